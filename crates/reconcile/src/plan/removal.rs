//! What the gate is told about an object that is no longer desired, and what is recorded afterwards.

use std::collections::HashSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, ResourceState, keys};
use rondo_manifest::marks::{self, Origin, Ownership};
use rondo_manifest::overrides;
use rondo_manifest::policy::{Deletion, Modes};
use rondo_manifest::stub::HELM_HOOK;
use rondo_manifest::update::observe;
use rondo_objects::identity::is_pseudo;
use rondo_objects::json::text;
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use rondo_slices::codec;
use rondo_slices::entry::Entry;
use serde_json::Value;

use super::fault::Fault;
use super::inventory::{EntryRef, Inventory, Lifecycle};
use super::outcome::{Action, Change, EntryOutcome};
use super::scope::StateScope;
use super::task::Goal;
use super::{delivery, states};
use crate::gate::{self, DeletionRequest, Refusal};

/// When a removal is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// When the deletion has begun, unless the object's deletion strategy is `foreground`.
    ByStrategy,
    /// When the object is gone.
    WhenGone,
}

/// An unwanted object that has been read.
#[derive(Clone, Copy)]
pub struct UnwantedObject<'a> {
    pub entry: EntryRef<'a>,
    /// The object, without a namespace if it has none.
    pub object: &'a ObjectRef,
    pub live: &'a Value,
}

impl<'a> UnwantedObject<'a> {
    /// The request to delete the object. Its `origin` is the ownership check: the gate refuses what is not ours.
    pub fn gate_request(self) -> Result<DeletionRequest<'a>, Fault> {
        let Self { entry, object, live } = self;
        let task = entry.task();
        let origin = task.owner.origin(live, object, &entry.ownership(object, live));
        Ok(DeletionRequest {
            protected: self.is_protected()?,
            disposable: gate::is_disposable(&entry.stored().head.get()),
            over_limit: entry.inventory.over_prune_limit.as_deref(),
            failed_successor: self.failed_successor(),
            ..DeletionRequest::new(task.goal.removal_purpose(), object, live, origin, task.approvals)
        })
    }

    /// Whether anything that the entry, its Composition or the live object says keeps the object from being deleted.
    fn is_protected(self) -> Result<bool, Fault> {
        let Self { entry, live, .. } = self;
        let modes = self.modes()?;
        let is_protected_for_goal = match entry.task().goal {
            // Helm leaves a hook's object when the hook is over, and it may be a claim or hold a password.
            Goal::Apply(_) => {
                entry.rules().is_hook_in_group()
                    || entry.is_orphaned() && !marks::annotation(live, HELM_HOOK).is_empty()
            }
            Goal::Delete(_) => {
                modes.deletion == Deletion::Orphan || entry.is_orphaned() && marks::Keep::of(live).orphan
            }
            Goal::Release => true,
        };
        Ok(is_protected_for_goal || modes.hands_off() || !modes.prune || marks::protected(live))
    }

    /// The modes that govern the removal, after the entry's overrides have looked at the live object.
    fn modes(self) -> Result<Modes, Fault> {
        let task = self.entry.task();
        let Entry { stored, rules } = self.entry.get();
        let mut head = stored.head.get().into_owned();
        let result =
            overrides::apply(&rules.overrides, &mut head, Some(self.live), task.composition, &task.owner.manager);
        let mut modes = Modes::for_removal(&head, task.composition)?;

        // Overrides that are past a limit, or cannot be parsed, might have protected the object.
        let have_overrides_run = result.is_ok() && !rules.overrides.is_empty();
        if !have_overrides_run && codec::guards_deletion(&stored.head.get()) {
            modes.prune = false;
        }
        Ok(modes)
    }

    /// A desired object of the same kind that has failed. One that fails open counts as applied, but data must not go
    /// for a successor that never came.
    fn failed_successor(self) -> Option<&'a ObjectRef> {
        if !self.entry.task().is_applying() || !kinds::may_hold_data(&self.object.kind) {
            return None;
        }
        let has_failed = |other: &EntryRef| {
            other.get().wanted()
                && other.object().kind.kind == self.object.kind.kind
                && !other.state().reconciliation_error.is_empty()
                && !other.awaits_decision()
        };
        self.entry.inventory.iter().find(has_failed).map(EntryRef::object)
    }

    /// Whether a tombstone turns out to name an object that another entry speaks for: one that is cluster-scoped and
    /// was spelled with another namespace, or one that two API groups serve.
    pub fn is_spoken_for(self) -> bool {
        let Self { entry, object, live } = self;
        if !entry.stored().deleted {
            return false;
        }
        if entry.inventory.naming(object).any(|other| !other.stored().deleted) {
            return true;
        }
        if !entry.task().is_applying() || marks::made_for(marks::annotation(live, keys::HASH), object) {
            return false;
        }
        let uid = text(live, "/metadata/uid");
        let has_same_uid = |other: &Entry| other.stored.state.live.as_ref().is_some_and(|live| live.uid == uid);
        entry.inventory.entries.iter().any(|other| other.wanted() && has_same_uid(other))
    }

    /// The outcome of deleting the object, of which this `remains`.
    pub fn deleted(self, remains: Option<&Value>, completion: Completion) -> Result<EntryOutcome, Fault> {
        let task = self.entry.task();
        let is_awaited = completion == Completion::WhenGone || self.modes()?.deletion == Deletion::Foreground;
        let mut outcome = EntryOutcome::of(match remains {
            Some(remains) if is_awaited => ResourceState {
                deleted: false,
                ready: None,
                waiting: states::why_terminating(remains),
                follow: true,
                ..states::finished(task, Some(Live { failed: false, ..self.fingerprint(remains) }))
            },
            _ => states::finished(task, Some(Live { gone: true, ..states::unowned(self.live) })),
        });
        if !terminating(self.live) {
            outcome.change = Some(Change::new(Action::Deleted, self.object));
        }
        Ok(outcome)
    }

    /// The outcome for an object that stays for good.
    pub fn left(self) -> EntryOutcome {
        let record = match self.entry.ownership(self.object, self.live) {
            // Another Composition's object speaks for itself. Of any other that stays, only this record tells.
            Ownership::Other(_) => None,
            _ => Some(states::unowned(self.live)),
        };
        EntryOutcome::of(states::finished(self.entry.task(), record))
    }

    /// The outcome for an object of ours whose turn to be pruned has not come.
    pub fn watched(self) -> EntryOutcome {
        EntryOutcome::of(ResourceState { live: Some(self.fingerprint(self.live)), follow: true, ..Default::default() })
    }

    /// The outcome for an object whose deletion the gate holds. It is watched, since a claim on it or its removal ends
    /// the wait.
    pub fn held(self, refusal: Refusal) -> EntryOutcome {
        let mut outcome = states::failed(self.entry, refusal.into(), None);
        if marks::set_label(self.live) == self.entry.task().owner.set {
            outcome.state.live = Some(self.fingerprint(self.live));
            outcome.state.follow = true;
        }
        outcome
    }

    /// Nothing repairs an unwanted object. Its drift is noted, since the object may be wanted again.
    fn fingerprint(self, live: &Value) -> Live {
        let found = observe(live, marks::annotation(live, keys::HASH), &self.entry.task().owner.manager);
        let last = self.entry.stored().applied().and_then(|record| record.live);
        Live { drifted: last.is_some_and(|last| last.drifted || last.fields != found.fields), ..found }
    }
}

/// Forgets what the states say of applying, now that the Composition is being deleted.
pub fn begin_deletion(inventory: &mut Inventory) {
    let labelled = inventory.task.hints.orphans.iter().flat_map(|object| inventory.naming(object));
    let labelled: HashSet<usize> = labelled.filter(|entry| entry.is_own()).map(|entry| entry.index).collect();
    for (index, Entry { stored, .. }) in inventory.entries.iter_mut().enumerate() {
        // An object that was removed and is labelled all the same may have been created again by a stale applier.
        let has_returned = labelled.contains(&index) && stored.state.deleted && !stored.deleted && !stored.patch;
        let was_pruned = stored.deleted && stored.state.deleted;
        let is_about_applying = StateScope::of(&stored.state) != StateScope::Deletion && !was_pruned;
        if has_returned || is_about_applying {
            stored.begin_deletion();
        }
    }
}

/// Whether an entry has an object that this reconcile has yet to remove.
pub fn is_pending(entry: EntryRef) -> bool {
    !entry.stored().patch && !is_pseudo(&entry.object().kind) && entry.lifecycle() == Lifecycle::Unwanted
}

/// Whether removing an entry's object takes a read: not if that is done, or is only being waited for.
pub fn needs_a_read(entry: EntryRef) -> bool {
    let state = entry.state();
    let is_awaited = state.reconciled && state.follow && !entry.is_hinted();
    !state.deleted && !is_awaited
}

/// Whether a tombstone whose prune waits is being watched already, and its object has not changed.
pub fn is_watched(entry: EntryRef) -> bool {
    let state = entry.state();
    state.follow && state.reconciliation_error.is_empty() && !entry.is_hinted()
}

/// The outcome for an entry whose object does not exist.
pub fn found_gone(entry: EntryRef) -> EntryOutcome {
    let last = entry.state().live.clone();
    let record = last.map(|last| Live { gone: true, mark: String::new(), fields: String::new(), ..last });
    EntryOutcome::of(states::finished(entry.task(), record))
}

/// The gate's refusal to remove an entry's object that cannot be read, expecting the worst of its manifest.
pub fn refusal_unseen(entry: EntryRef) -> Option<Refusal> {
    let task = entry.task();
    let manifest = entry.manifest(None).unwrap_or_else(|_| entry.stored().head.get().into_owned());
    if task.managed_cluster.is_some() {
        return delivery::ask_gate(task, Some(entry.stored()), &manifest, task.goal.removal_purpose(), None).err();
    }
    let request = UnwantedObject { entry, object: entry.object(), live: &manifest }.gate_request().ok()?;
    gate::decide_blindly(&DeletionRequest { origin: Origin::Made, ..request }).err()
}

/// Whether an object that was found in the Namespace or CRD of `container` has been deleted by an entry of its own, or
/// is left to one that the container waits for. A Patch waits for none.
pub fn is_removed_separately(container: EntryRef, object: &ObjectRef, live: &Value) -> bool {
    container.inventory.naming(object).any(|entry| {
        let state = entry.state();
        if state.deleted {
            return state.live.as_ref().is_some_and(|last| last.gone && last.uid == text(live, "/metadata/uid"));
        }
        let is_ours = matches!(entry.ownership(object, live), Ownership::Marked | Ownership::Recorded { .. });
        is_ours && !container.stored().patch && !entry.stored().patch
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::DeletedBy;
    use crate::plan::testing::*;

    const DELETE: Goal = Goal::Delete(DeletedBy::Person);

    fn refusal(given: &Given, entry: Entry, live: &Value) -> Option<Refusal> {
        let inventory = given.inventory(vec![unwanted(entry)]);
        let entry = inventory.entry(0);
        gate::decide_blindly(&UnwantedObject { entry, object: entry.object(), live }.gate_request().unwrap()).err()
    }

    #[test]
    fn what_protects_an_object_depends_on_the_goal() {
        for (annotations, goal, is_protected) in [
            (vec![], APPLY, false),
            (vec![], DELETE, false),
            (vec![], Goal::Release, true),
            (vec![(keys::PRUNE, "false")], APPLY, true),
            (vec![(keys::PRUNE, "false")], DELETE, true),
            (vec![(keys::DELETION_STRATEGY, "orphan")], APPLY, false),
            (vec![(keys::DELETION_STRATEGY, "orphan")], DELETE, true),
            (vec![(keys::LIFECYCLE, "referred")], APPLY, true),
        ] {
            let given = Given { goal, ..Given::default() };
            let (entry, live) = given.applied(desired("ConfigMap", "a", &annotations));
            let expected = is_protected.then_some(Refusal::Protected);
            assert_eq!(refusal(&given, entry, &live), expected, "{annotations:?} {goal:?}");
        }
    }

    #[test]
    fn an_object_that_somebody_else_has_made_under_our_name_is_not_deleted() {
        let given = Given::default();
        let (entry, live) = given.applied(desired("ConfigMap", "a", &[]));
        assert_eq!(refusal(&given, entry, &somebody_elses(&live)), Some(Refusal::NotOwned));
    }

    #[test]
    fn a_claim_waits_for_approval() {
        let given = Given::default();
        let (entry, live) = given.applied(desired("PersistentVolumeClaim", "a", &[]));
        assert!(refusal(&given, entry, &live).unwrap().awaits_decision());
    }
}
