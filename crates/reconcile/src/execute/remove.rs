//! Deletes or releases one object: read it, ask the gate, check the synthesis, then delete what was read.

use rondo_manifest::marks::Ownership;
use serde_json::Value;

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::gate::Refusal;
use crate::pass::{Fault, Goal, Outcome};

impl Executor<'_> {
    /// If `awaited`, the entry is not done until its object is gone.
    pub(crate) async fn remove(&self, index: usize, awaited: bool) -> Result<Option<Outcome>, Fault> {
        if self.entries[index].stored.patch {
            return self.end_patch(index).await;
        }
        if !self.needs_removing(index) {
            return Ok(None);
        }
        let Some((place, Some(live))) = self.locate(&self.entries[index].stored.object).await? else {
            return Ok(Some(self.found_gone(index)));
        };
        if self.spoken_for(index, &place.object, &live) {
            return Ok(Some(Outcome::of(self.finished(None))));
        }
        let remains = match self.ask_gate(index, &self.removal(index, &place.object, &live)?).await? {
            Ok(permit) => self.delete(&place, permit).await?,
            Err(Refusal::AlreadyGoing) => Some(live.clone()),
            Err(refusal) if refusal.is_final() => return self.hand_over(index, &place, &live).await.map(Some),
            Err(refusal) => return Ok(Some(self.held(index, &live, refusal))),
        };
        self.deleted(index, &place.object, &live, remains.as_ref(), awaited).map(Some)
    }

    /// Is done with an entry whose object stays: it goes to a claimant, or to nobody.
    async fn hand_over(&self, index: usize, place: &Place, live: &Value) -> Result<Outcome, Fault> {
        let released = self.let_go(place, live, self.entries[index].stored.applied().as_ref()).await?;
        Ok(self.left(index, &place.object, live, released))
    }

    /// Lets a Patch have a last act, now that its Composition is being deleted.
    async fn end_patch(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        if self.entries[index].stored.state.deleted {
            return Ok(None);
        }
        let acts = matches!(self.task.goal, Goal::Delete(_)) && self.acts_on_deletion(index).await?;
        let change = if acts { self.patch(index).await?.and_then(|outcome| outcome.change) } else { None };
        Ok(Some(Outcome { change, ..Outcome::of(self.finished(None)) }))
    }

    /// Has an object watched while its prune waits. Handing it over deletes nothing, and its heir may be what is waited for.
    pub(crate) async fn postpone_prune(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        let (stored, owner) = (&self.entries[index].stored, self.task.owner);
        if self.is_watched(index) {
            return Ok(None);
        }
        let Some((place, Some(live))) = self.locate(&stored.object).await? else {
            return Ok(Some(self.found_gone(index)));
        };
        if owner.judge(&live, &place.object, None) != Ownership::Marked {
            return Ok(Some(Outcome::of(self.postponed(index, String::new()))));
        }
        if self.heir(&live).await?.is_some() {
            return self.hand_over(index, &place, &live).await.map(Some);
        }
        Ok(Some(self.watched(&live)))
    }
}
