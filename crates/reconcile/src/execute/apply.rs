//! Applies one desired object, with as few requests as it takes.

use serde_json::Value;

use super::client::{MAX_TRIES, Place};
use super::session::Session;
use super::settle::Settler;
use crate::plan::desired::{DesiredObject, Version};
use crate::plan::need::{self, Need};
use crate::plan::{EntryOutcome, EntryRef, Fault, applied, states};

/// Makes an entry's object as its manifest says. Returns `None` if the entry's state stays as it is.
pub async fn apply_object(session: &Session<'_>, entry: EntryRef<'_>) -> Result<Option<EntryOutcome>, Fault> {
    let need = match need::of(entry)? {
        Need::Nothing => return Ok(None),
        Need::Wait(why) => return Ok(Some(EntryOutcome::of(states::postponed(entry, why)))),
        need @ (Need::Manifest | Need::LiveObject) => need,
    };
    let Some(place) = session.client.place(entry.object()).await? else {
        return need::kind_not_served(entry).map(Some);
    };
    if let Some(outcome) = need::duplicate(entry, &place.object)? {
        return Ok(Some(outcome));
    }
    converge(session, entry, &place, need).await.map(Some)
}

/// Reads as little as it can, and writes until the object is as its manifest says.
async fn converge(
    session: &Session<'_>,
    entry: EntryRef<'_>,
    place: &Place,
    need: Need,
) -> Result<EntryOutcome, Fault> {
    let desired_given = |live: Option<&Value>| DesiredObject::new(entry, Version::Current, &place.object, live);
    let mut has_read = need == Need::LiveObject;
    let mut live = if has_read { session.client.read(place).await? } else { None };
    let mut desired = desired_given(live.as_ref())?;
    if !has_read {
        if let Some(outcome) = applied::unchanged_by_record(&desired) {
            return Ok(outcome);
        }
        if desired.is_read_first() {
            live = session.client.read(place).await?;
            has_read = true;
        }
    }

    let mut tries = 0;
    // The outcome of an earlier write, whose change is the one to report.
    let mut earlier: Option<EntryOutcome> = None;
    loop {
        tries += 1;
        let mut outcome = match (Settler { session, place, desired: &desired }).settle(live.as_ref()).await {
            Ok(outcome) => outcome,
            Err(fault) => {
                // Any rejection of a blind create may mean that the object exists: the server finds a port taken
                // before the name.
                let may_exist = !has_read && fault.rejection().is_some();
                let has_changed = fault.is_conflict() && tries < MAX_TRIES;
                if !may_exist && !has_changed {
                    return applied::explain_missing_namespace(&desired, fault);
                }
                live = session.client.read(place).await?;
                has_read = true;
                desired = desired_given(live.as_ref())?;
                continue;
            }
        };
        outcome.has_owner_reference = desired.manifest.has_owner_reference();
        if let Some(earlier) = earlier.take() {
            outcome.change = earlier.change;
            outcome.drifted = earlier.drifted;
        }

        // Overrides may have something else to say about what has just been written.
        live = outcome.written.take();
        if live.is_none() || tries >= MAX_TRIES || entry.task().dry_run {
            return Ok(outcome);
        }
        let next = desired_given(live.as_ref())?;
        if next.manifest.mark == desired.manifest.mark {
            return Ok(outcome);
        }
        desired = next;
        earlier = Some(outcome);
    }
}
