//! Reads the unwanted objects that may keep a desired one out. [`crate::plan::conflicts`] decides which of them go.

use rondo_objects::rejection::Rejection;

use super::session::Session;
use crate::gate::{DeletionRequest, Refusal};
use crate::plan::conflicts::{self, Rival};
use crate::plan::removal::UnwantedObject;
use crate::plan::{EntryRef, Inventory};

/// Those of these tombstones that have to go first. Where none may, the rejected entry is told what would help.
pub async fn find_blockers(session: &Session<'_>, inventory: &mut Inventory<'_>, tombstones: &[usize]) -> Vec<usize> {
    let rejected = conflicts::rejected_objects(inventory);
    let mut rivals = Vec::new();
    for &index in tombstones {
        let entry = inventory.entry(index);
        if rejected.iter().any(|new| Rejection::may_be_blocked_by(&new.object, &entry.object().kind))
            && let Some(rival) = read_rival(session, entry).await
        {
            rivals.push(rival);
        }
    }
    conflicts::resolve(inventory, &rejected, &rivals)
}

/// A tombstone's object, if a prune would delete it. An object that cannot be read or checked is no rival.
async fn read_rival(session: &Session<'_>, entry: EntryRef<'_>) -> Option<Rival> {
    let Ok(Some((place, Some(live)))) = session.client.locate(entry.object()).await else { return None };
    let request = UnwantedObject { entry, object: &place.object, live: &live }.gate_request().ok()?;
    // The question is only whether data would be lost. The prune itself asks the gate in full.
    let request = DeletionRequest { over_limit: None, failed_successor: None, ..request };
    let holds_data = match session.gatekeeper.ask(entry, &request).await.ok()? {
        Ok(_) | Err(Refusal::AlreadyGoing) => false,
        Err(refusal) if refusal.is_final() => return None,
        Err(_) => true,
    };
    Some(Rival { index: entry.index, object: place.object, live, holds_data })
}
