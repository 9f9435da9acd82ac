//! Deletes or releases one object: read it, ask the gate, check the synthesis, and then delete what was read.

use rondo_manifest::marks::Ownership;
use rondo_objects::identity::Key;

use super::client::Place;
use super::session::Session;
use crate::gate::Refusal;
use crate::plan::removal::{self, Completion, UnwantedObject};
use crate::plan::{Action, Change, EntryOutcome, EntryRef, Fault, states};

/// Removes the object of one entry. Its methods return `None` if the entry's state stays as it is.
pub struct Remover<'a> {
    pub session: &'a Session<'a>,
    pub entry: EntryRef<'a>,
}

impl Remover<'_> {
    pub async fn remove(&self, completion: Completion) -> Result<Option<EntryOutcome>, Fault> {
        let Self { session, entry } = *self;
        if !removal::needs_a_read(entry) {
            return Ok(None);
        }
        let Some((place, Some(live))) = session.client.locate(entry.object()).await? else {
            return Ok(Some(removal::found_gone(entry)));
        };
        let unwanted = UnwantedObject { entry, object: &place.object, live: &live };
        if unwanted.is_spoken_for() {
            return Ok(Some(EntryOutcome::of(states::finished(entry.task(), None))));
        }

        let outcome = match session.gatekeeper.ask(entry, &unwanted.gate_request()?).await? {
            Ok(permit) => unwanted.deleted(session.client.delete(&place, permit).await?.as_ref(), completion)?,
            Err(Refusal::AlreadyGoing) => unwanted.deleted(Some(&live), completion)?,
            Err(Refusal::WantedBy(heir)) if entry.task().owner.claimants(&live).contains(&heir) => {
                self.hand_over(&place, unwanted, &heir).await?
            }
            Err(refusal) if refusal.is_final() => self.release(&place, unwanted).await?,
            Err(refusal) => unwanted.held(refusal),
        };
        Ok(Some(outcome))
    }

    /// Has the object watched while its prune waits.
    pub async fn postpone(&self) -> Result<Option<EntryOutcome>, Fault> {
        let Self { session, entry } = *self;
        if removal::is_watched(entry) {
            return Ok(None);
        }
        let Some((place, Some(live))) = session.client.locate(entry.object()).await? else {
            return Ok(Some(removal::found_gone(entry)));
        };
        if entry.task().owner.ownership(&live, &place.object, None) != Ownership::Marked {
            return Ok(Some(EntryOutcome::of(states::postponed(entry, String::new()))));
        }

        let unwanted = UnwantedObject { entry, object: &place.object, live: &live };
        // Handing the object over deletes nothing, and its heir may be what the prune waits for.
        if let Some(heir) = session.sharing.heir(&live).await? {
            return self.hand_over(&place, unwanted, &heir).await.map(Some);
        }
        Ok(Some(unwanted.watched()))
    }

    /// Gives the object to the heir that has kept it from being deleted, even if that is being deleted by now. Asking
    /// for an heir again could find none, and the object would be left to nobody.
    async fn hand_over(&self, place: &Place, unwanted: UnwantedObject<'_>, heir: &Key) -> Result<EntryOutcome, Fault> {
        let live = unwanted.live;
        self.session.client.merge(place, live, self.entry.task().owner.release(live, Some(heir))).await?;
        Ok(EntryOutcome { change: Some(Change::new(Action::Released, &place.object)), ..unwanted.left() })
    }

    /// Leaves the object where it is, to a claimant or to nobody.
    async fn release(&self, place: &Place, unwanted: UnwantedObject<'_>) -> Result<EntryOutcome, Fault> {
        let record = self.entry.stored().applied();
        let change = self.session.sharing.release(place, unwanted.live, record.as_ref()).await?;
        Ok(EntryOutcome { change, ..unwanted.left() })
    }
}
