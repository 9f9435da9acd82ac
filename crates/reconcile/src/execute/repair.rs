//! Gives an object whose update waits, or was refused, its last applied manifest again.

use rondo_objects::kinds;
use rondo_slices::history::{as_applied, recorded_mark, with_mark};
use rondo_slices::stored::Stored;

use super::record::Record;
use super::session::Session;
use super::settle::Settler;
use crate::plan::desired::{DesiredObject, Version};
use crate::plan::{EntryOutcome, EntryRef, Fault, repair};

/// Gives an object its last applied manifest again. Returns `None` if there is none to give.
pub async fn repair_object(session: &Session<'_>, entry: EntryRef<'_>) -> Result<Option<EntryOutcome>, Fault> {
    let stored = entry.stored();
    let Some((mut place, mut live)) = session.client.locate(&stored.object).await? else { return Ok(None) };
    let Some(record) = stored.applied() else { return Ok(None) };
    let mark = repair::mark_to_keep(&record, live.as_ref(), &entry.task().owner.manager);
    let Some(version) = version_with_mark(session.record, entry, mark).await? else { return Ok(None) };
    let earlier = as_applied(version, stored, &record, mark);

    // The manifest may be of another API version.
    if earlier.stored.object.kind != place.object.kind {
        let Some(other) = session.client.place(&earlier.stored.object).await? else { return Ok(None) };
        place = other;
        live = session.client.read(&place).await?;
    }
    let desired = DesiredObject::new(entry, Version::LastApplied(&earlier), &place.object, live.as_ref())?;

    let is_current_version = std::ptr::eq(version, stored);
    let would_rerun_old_job = live.is_none() && !is_current_version && kinds::runs_once(&desired.manifest.content);
    // The object was deleted for its successor, and would only be deleted again.
    let was_replaced = live.is_none() && record.live.as_ref().is_some_and(|was| was.awaited);
    let would_fail_again = entry.fault().is_some() && (is_current_version || was_replaced);
    if would_rerun_old_job || would_fail_again {
        return Ok(None);
    }
    Settler { session, place: &place, desired: &desired }.settle(live.as_ref()).await.map(Some)
}

/// The manifest of an entry's object that left this mark: the entry's own, or that of an earlier synthesis.
async fn version_with_mark<'a>(
    record: &'a dyn Record,
    entry: EntryRef<'a>,
    mark: &str,
) -> Result<Option<&'a Stored>, Fault> {
    let stored = entry.stored();
    if stored.applied().is_some_and(|prior| prior.unchanged && recorded_mark(&prior) == mark) {
        return Ok(Some(stored));
    }
    let versions = [vec![stored], record.history().await?.of(&stored.object)].concat();
    Ok(with_mark(&versions, mark, &entry.task().hash_key))
}
