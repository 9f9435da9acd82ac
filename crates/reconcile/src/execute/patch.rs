//! Carries out a Patch, as [`crate::plan::patch`] decides.

use rondo_cluster::Verb;
use rondo_manifest::marks::Ownership;
use serde_json::Value;

use super::client::Place;
use super::session::Session;
use crate::gate::Refusal;
use crate::plan::patch::{self, ParsedPatch, PatchStep};
use crate::plan::{EntryOutcome, EntryRef, Fault, eno, states};

/// Runs the Patch of one entry. Its methods return `None` if the entry's state stays as it is.
pub struct PatchRunner<'a> {
    pub session: &'a Session<'a>,
    pub entry: EntryRef<'a>,
}

impl PatchRunner<'_> {
    pub async fn run(&self) -> Result<Option<EntryOutcome>, Fault> {
        let entry = self.entry;
        if eno::is_patch_at_rest(entry) {
            return Ok(None);
        }
        if let Some(why) = entry.awaits_definition() {
            return Ok(Some(EntryOutcome::of(states::postponed(entry, why))));
        }
        let Some((place, Some(live))) = self.session.client.locate(entry.object()).await? else {
            return Ok(Some(ParsedPatch::new(entry, None)?.done(None)));
        };
        self.run_on(&place, live).await.map(Some)
    }

    /// Lets the Patch have a last act, now that its Composition is being deleted.
    pub async fn run_on_deletion(&self) -> Result<Option<EntryOutcome>, Fault> {
        let entry = self.entry;
        if entry.state().deleted {
            return Ok(None);
        }
        let mut change = None;
        if patch::may_act_on_deletion(entry) {
            let live = self.session.client.read_any_version(entry.object()).await?;
            if patch::acts_on_deletion(entry, live.as_ref()) {
                change = self.run().await?.and_then(|outcome| outcome.change);
            }
        }
        Ok(Some(EntryOutcome { change, ..EntryOutcome::of(states::finished(entry.task(), None)) }))
    }

    async fn run_on(&self, place: &Place, mut live: Value) -> Result<EntryOutcome, Fault> {
        let Self { session, entry } = *self;
        let task = entry.task();
        let object = &place.object;
        let patch = ParsedPatch::new(entry, Some(&live))?;

        // An object that turned into a Patch is no longer ours, and must not look orphaned later.
        if entry.inventory.wanting(object).is_none() && task.owner.ownership(&live, object, None) == Ownership::Marked {
            session.sharing.release(place, &live, None).await?;
            live = session.client.read(place).await?.unwrap_or(live);
        }
        if patch.modes.hands_off() {
            return Ok(EntryOutcome::of(states::observed(entry, &patch.modes, Some(&live))));
        }
        task.check_scope(object)?;
        session.reach.check(object).await?;

        match patch.step(object, &live) {
            PatchStep::AlreadyDeleted => Ok(patch.already_deleted()),
            PatchStep::AlreadyEdited => Ok(patch.already_edited(&live)),
            PatchStep::Delete => self.delete_target(&patch, place, &live).await,
            PatchStep::Edit(operations) => {
                // Under a manager of its own, so that the fields are not taken for part of an applied manifest.
                let manager = format!("{}-patch", task.owner.manager);
                let after = session.client.as_manager(&manager).write(Verb::JsonPatch, place, &operations).await?;
                Ok(patch.edited(object, &live, &after))
            }
        }
    }

    async fn delete_target(&self, patch: &ParsedPatch<'_>, place: &Place, live: &Value) -> Result<EntryOutcome, Fault> {
        let request = patch.gate_request(&place.object, live);
        let remains = match self.session.gatekeeper.ask(self.entry, &request).await? {
            Ok(permit) => self.session.client.delete(place, permit).await?,
            Err(Refusal::AlreadyGoing) => Some(live.clone()),
            Err(refusal) if refusal.is_final() => {
                return Err(Fault::deletion_held(format!("the Patch would delete it, but {refusal}")));
            }
            Err(refusal) => return Err(refusal.into()),
        };
        Ok(patch.deleted(&place.object, live, remains.as_ref()))
    }
}
