//! Acts on a desired object that has been read, as [`crate::plan::settle`] decides.

mod recreate;

use rondo_api::keys;
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::update::Purpose;
use rondo_objects::identity::Key;
use rondo_objects::rejection::Rejection;
use rondo_store::records::Presence;
use serde_json::Value;

use super::client::Place;
use super::session::Session;
use super::write::ObjectWriter;
use super::{adoption, eno, failure, stateful_set};
use crate::gate::Refusal;
use crate::plan::desired::DesiredObject;
use crate::plan::settle::{self, Comparison, Involvement, Update, WhenAbsent, WhenPresent};
use crate::plan::{Action, Change, EntryOutcome, Fault, applied, states};
use crate::reach;

/// Creates, updates, shares or leaves alone one desired object.
#[derive(Clone, Copy)]
pub struct Settler<'a> {
    pub session: &'a Session<'a>,
    pub place: &'a Place,
    pub desired: &'a DesiredObject<'a>,
}

impl<'a> Settler<'a> {
    /// `live` is `None` if the object does not exist, or is taken not to.
    pub async fn settle(&self, live: Option<&Value>) -> Result<EntryOutcome, Fault> {
        match settle::involvement(self.desired, live) {
            Involvement::HandsOff => return self.leave_alone(live).await,
            Involvement::Observe => return Ok(applied::observed(self.desired, live)),
            Involvement::Manage => {}
        }
        self.session.reach.check(self.desired.object).await?;
        match live {
            None => self.settle_absent().await,
            Some(live) => self.settle_present(live).await,
        }
    }

    fn writer(&self) -> ObjectWriter<'a> {
        let Self { session, place, desired } = *self;
        ObjectWriter { client: &session.client, record: session.record, place, desired }
    }

    /// A disabled or referred object is never written, except to take back what we had put on it.
    async fn leave_alone(&self, live: Option<&Value>) -> Result<EntryOutcome, Fault> {
        let mut change = None;
        if let Some(live) = live {
            change = self.session.sharing.release(self.place, live, self.desired.record.as_ref()).await?;
        }
        Ok(EntryOutcome { change, ..applied::left_alone(self.desired, live) })
    }

    async fn settle_absent(&self) -> Result<EntryOutcome, Fault> {
        let desired = self.desired;
        match settle::when_absent(desired) {
            WhenAbsent::Create => self.create().await,
            WhenAbsent::Expired => Ok(applied::expired(desired)),
            WhenAbsent::ReportDeletion => Ok(applied::drift_reported(desired, None, "was deleted")),
            WhenAbsent::IgnoreDeletion => Ok(applied::drift_ignored(desired, None)),
            WhenAbsent::DelayRepair => Err(applied::repair_delayed(None, desired.task().owner)),
            WhenAbsent::Wait(why) => Ok(EntryOutcome::of(states::postponed(desired.entry, why))),
        }
    }

    async fn create(&self) -> Result<EntryOutcome, Fault> {
        let Self { session, desired, .. } = *self;
        if desired.modes.recreate && desired.record.is_some() {
            stateful_set::delete_stranded_pods(&session.client, desired).await?;
        }
        if let Some(with_old_pods) = stateful_set::with_remaining_pods(&session.client, desired).await? {
            let live = ObjectWriter { desired: &with_old_pods, ..self.writer() }.create().await?;
            return Box::pin(self.settle_own(&live, &Ownership::Marked)).await;
        }
        Ok(applied::created(desired, &self.writer().create().await?))
    }

    async fn settle_present(&self, live: &Value) -> Result<EntryOutcome, Fault> {
        let Self { session, desired, .. } = *self;
        let ownership = desired.task().owner.ownership(live, desired.object, desired.record.as_ref());
        match settle::when_present(desired, &ownership) {
            WhenPresent::Observe => return Ok(applied::observed(desired, Some(live))),
            WhenPresent::Share(None) => return self.share(live, None).await,
            WhenPresent::Share(Some(other)) => {
                if session.record.presence(other).await? != Presence::Gone {
                    return self.share(live, Some(other)).await;
                }
            }
            WhenPresent::Write => {}
        }

        if desired.source().is_left_by_eno() && eno::is_in_order(&self.writer(), live).await? {
            let state = &desired.source().stored.state;
            if state.ready.is_none() {
                return Ok(applied::observed(desired, Some(live)));
            }
            return Ok(EntryOutcome::of(state.clone()));
        }
        if settle::needs_adoption_check(desired, &ownership) {
            adoption::check(&session.client, desired.entry.inventory, desired.object, live).await?;
        }
        self.settle_own(live, &ownership).await
    }

    /// Claims an object that another Composition owns. The entry fails if the two desire different content.
    async fn share(&self, live: &Value, other: Option<&Key>) -> Result<EntryOutcome, Fault> {
        let Self { session, place, desired } = *self;
        if let Some(refusal) = reach::refusal_to_share(desired.task().owner, other, desired.object) {
            return Err(Fault::stalled(refusal));
        }
        let newly_claimed = session.sharing.claim(place, live).await?;
        let action = if newly_claimed.is_some() { Action::Claimed } else { Action::Unchanged };
        let live = newly_claimed.as_ref().unwrap_or(live);

        let mut outcome = applied::observed(desired, Some(live));
        if !applied::owner_agrees(desired, live) {
            let owner = marks::annotation(live, keys::OWNER);
            let fault = Fault::stalled(format!("Composition {owner} owns it, and wants other content"));
            let seen = outcome.state.live;
            outcome = failure::outcome(&session.client, desired.entry, fault).await;
            outcome.state.live = seen;
        }
        outcome.state.follow = true;
        Ok(outcome.with(Change::new(action, desired.object)))
    }

    /// Settles an existing object that is this Composition's, or that it may take over.
    async fn settle_own(&self, live: &Value, ownership: &Ownership) -> Result<EntryOutcome, Fault> {
        let desired = self.desired;
        let owner = desired.task().owner;
        let purpose = match settle::update(desired, live, ownership) {
            Update::Keep => return Ok(applied::unchanged(desired, live)),
            Update::IgnoreDrift => return Ok(applied::drift_ignored(desired, Some(live))),
            Update::DelayRepair => return Err(applied::repair_delayed(Some(live), owner)),
            Update::Mark => {
                let after = self.writer().mark(live, ownership).await?;
                return Ok(applied::updated(desired, live, &after, ownership, Purpose::Change));
            }
            Update::Compare(purpose) => match self.compare(live, ownership, purpose).await? {
                Some(outcome) => return Ok(outcome),
                None => purpose,
            },
            Update::Write(purpose) => purpose,
        };

        if purpose == Purpose::Repair && desired.is_repair_delayed() {
            return Err(applied::repair_delayed(Some(live), owner));
        }
        if let Some(refusal) = stateful_set::refusal_to_shrink(&self.session.gatekeeper, desired, live).await? {
            return self.settle_without_shrinking(live, ownership, refusal).await;
        }
        match self.writer().update(live, ownership).await {
            Ok(after) => Ok(applied::updated(desired, live, &after, ownership, purpose)),
            Err(fault) if fault.rejection().is_some_and(Rejection::immutable) => {
                recreate::recreate(self, live, ownership, fault).await
            }
            Err(fault) => Err(fault),
        }
    }

    /// Dry-runs the write. Returns `None` if the write has to be made.
    async fn compare(
        &self,
        live: &Value,
        ownership: &Ownership,
        purpose: Purpose,
    ) -> Result<Option<EntryOutcome>, Fault> {
        let desired = self.desired;
        let manager = &desired.task().owner.manager;
        let after = match self.writer().preview(live, desired.body_over(live, ownership)).await {
            // The real write has remedies for some rejections, and reports the others.
            Err(fault) if purpose != Purpose::Report && !fault.is_conflict() => return Ok(None),
            after => after?,
        };
        Ok(match settle::comparison(live, &after, purpose, manager) {
            Comparison::Same => Some(applied::unchanged(desired, live)),
            Comparison::ReportDrift => {
                Some(applied::drift_reported(desired, Some(live), &applied::describe_drift(live, &after, manager)))
            }
            Comparison::Write => None,
        })
    }

    /// Applies all of a StatefulSet's manifest but the shrinking, which the gate has refused.
    async fn settle_without_shrinking(
        &self,
        live: &Value,
        ownership: &Ownership,
        refusal: Refusal,
    ) -> Result<EntryOutcome, Fault> {
        let unshrunk = self.desired.with_pods_of(live, Some(live))?;
        let settler = Settler { desired: &unshrunk, ..*self };
        let mut outcome = Box::pin(settler.settle_own(live, ownership)).await?;

        let fault = Fault::shrinking_refused(refusal);
        outcome.state.reconciled = fault.awaits_decision();
        outcome.state.reconciliation_error = fault.cause.message.clone();
        Ok(EntryOutcome { fault: Some(fault), ..outcome })
    }
}
