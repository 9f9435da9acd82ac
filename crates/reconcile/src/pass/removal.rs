//! Asks the gate about an object that is no longer wanted, and records what has become of it.

use std::collections::HashSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, ResourceState, keys};
use rondo_manifest::marks::{self, Origin, Ownership};
use rondo_manifest::overrides;
use rondo_manifest::policy::{Deletion, Modes};
use rondo_manifest::stub::HELM_HOOK;
use rondo_manifest::update::observe;
use rondo_objects::identity::{is_pseudo, text};
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use rondo_slices::codec;
use rondo_slices::entry::Entry;
use serde_json::Value;

use super::{Action, Fault, Goal, ObjectState, Outcome, Pass};
use crate::gate::{self, DeletedBy, Purpose, Refusal, Request};

/// In `state.synthesis`: the state is about the deletion of the Composition.
const DELETION: &str = "deletion";

impl Pass<'_> {
    /// Why an object that this pass removes is to go.
    pub fn removal_purpose(&self) -> Purpose {
        match self.task.goal {
            Goal::Apply(_) => Purpose::Prune,
            Goal::Delete(by) => Purpose::Teardown(by),
            Goal::Release => Purpose::Teardown(DeletedBy::Rondo),
        }
    }

    /// The request to delete an entry's object, which is no longer wanted.
    pub fn removal<'r>(&'r self, index: usize, object: &'r ObjectRef, live: &'r Value) -> Result<Request<'r>, Fault> {
        let (stored, owner) = (&self.entries[index].stored, self.task.owner);
        let ownership = owner.judge(live, object, stored.applied().as_ref());
        let origin = owner.origin(live, object, &ownership);
        let may_be_data = self.pruning() && kinds::may_hold_data(&object.kind);
        Ok(Request {
            protected: self.is_protected(index, live)?,
            disposable: gate::is_disposable(&stored.head.get()),
            over_limit: self.brake.as_deref(),
            failed_successor: if may_be_data { self.failed_successor(object) } else { None },
            ..Request::new(self.removal_purpose(), object, live, origin, self.task.approvals)
        })
    }

    /// The entries whose objects this pass has yet to remove.
    pub fn going(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|index| {
            let stored = &self.entries[*index].stored;
            !stored.patch && !is_pseudo(&stored.object.kind) && self.state(*index) == ObjectState::Unwanted
        })
    }

    /// The gate's refusal to remove an entry's object that cannot be read, expecting the worst of its manifest.
    pub fn refusal_unseen(&self, index: usize) -> Option<Refusal> {
        let stored = &self.entries[index].stored;
        let manifest = self.manifest(&self.entries[index], None).unwrap_or_else(|_| stored.head.get().into_owned());
        if self.task.managed_cluster.is_some() {
            return self.ask_gate_of_delivered(Some(index), &manifest, self.removal_purpose(), None).err();
        }
        let request = self.removal(index, &stored.object, &manifest).ok()?;
        gate::decide_blindly(&Request { origin: Origin::Made, ..request }).err()
    }

    /// Whether anything that the entry, its Composition or the object says keeps it from being deleted.
    fn is_protected(&self, index: usize, live: &Value) -> Result<bool, Fault> {
        let (entry, modes) = (&self.entries[index], self.removal_modes(index, live)?);
        let is_stray = entry.stored.places.is_empty();
        let protected_for_goal = match self.task.goal {
            // Helm leaves a hook's object when the hook is over, and it may be a claim or hold a password.
            Goal::Apply(_) => {
                entry.rules.is_hook_in_group() || is_stray && !marks::annotation(live, HELM_HOOK).is_empty()
            }
            Goal::Delete(_) => modes.deletion == Deletion::Orphan || is_stray && marks::is_kept_as(live, marks::ORPHAN),
            Goal::Release => true,
        };
        Ok(protected_for_goal || modes.hands_off() || !modes.prune || marks::protected(live))
    }

    /// The modes that govern removing an entry's object, after its overrides have looked at it.
    fn removal_modes(&self, index: usize, live: &Value) -> Result<Modes, Fault> {
        let (entry, composition) = (&self.entries[index], self.task.composition);
        let mut head = entry.stored.head.get().into_owned();
        let applied =
            overrides::apply(&entry.rules.overrides, &mut head, Some(live), composition, &self.task.owner.manager);
        // Overrides that are past a limit, or cannot be parsed, might have protected it.
        let in_doubt =
            (applied.is_err() || entry.rules.overrides.is_empty()) && codec::guards_deletion(&entry.stored.head.get());
        let mut modes = Modes::for_removal(&head, composition)?;
        modes.prune &= !in_doubt;
        Ok(modes)
    }

    /// An object that failed open counts as applied, but data must not go for a successor that never came.
    fn failed_successor(&self, object: &ObjectRef) -> Option<&ObjectRef> {
        let has_failed = |(index, entry): &(usize, &Entry)| {
            let stored = &entry.stored;
            entry.wanted()
                && stored.object.kind.kind == object.kind.kind
                && !stored.state.reconciliation_error.is_empty()
                && !self.awaits_decision(*index)
        };
        self.entries.iter().enumerate().find(has_failed).map(|(_, entry)| &entry.stored.object)
    }

    /// Whether the gate has held an entry's deletion of data in this pass.
    pub fn awaits_decision(&self, index: usize) -> bool {
        self.faults[index].as_ref().is_some_and(Fault::awaits_decision)
    }

    /// Whether an object that was found in the Namespace or CRD of the entry at `container` has been deleted by an
    /// entry of its own, or is left to one that the container waits for. A Patch waits for none.
    pub fn removes_separately(&self, container: usize, object: &ObjectRef, live: &Value) -> bool {
        let is_patch = self.entries[container].stored.patch;
        let is_this_and_gone = |last: &Live| last.gone && last.uid == text(live, "/metadata/uid");
        self.index.naming(object).map(|index| &self.entries[index].stored).any(|stored| {
            if stored.state.deleted {
                return stored.state.live.as_ref().is_some_and(is_this_and_gone);
            }
            let ownership = self.task.owner.judge(live, object, stored.applied().as_ref());
            !is_patch && !stored.patch && matches!(ownership, Ownership::Marked | Ownership::Recorded { .. })
        })
    }

    /// Whether a tombstone turns out to name an object that another entry speaks for: one that is cluster-scoped and
    /// was spelled with another namespace, or one that two API groups serve.
    pub fn spoken_for(&self, index: usize, object: &ObjectRef, live: &Value) -> bool {
        if !self.entries[index].stored.deleted {
            return false;
        }
        let uid = text(live, "/metadata/uid");
        let same_uid =
            |entry: &Entry| entry.wanted() && entry.stored.state.live.as_ref().is_some_and(|live| live.uid == uid);
        let aliased =
            || !marks::made_for(marks::annotation(live, keys::HASH), object) && self.entries.iter().any(same_uid);
        self.index.naming(object).any(|other| !self.entries[other].stored.deleted) || self.pruning() && aliased()
    }

    /// Forgets what the states say of applying, now that the Composition is being deleted.
    pub(super) fn begin_deletion(&mut self) {
        // An object that was seen off and is labelled all the same may have been created again by a stale applier.
        let labelled = self.task.hints.strays.iter().flat_map(|object| self.index.naming(object));
        let labelled: HashSet<_> = labelled.filter(|index| self.report.is_own(*index)).collect();
        for (index, Entry { stored, .. }) in self.entries.iter_mut().enumerate() {
            let returned = labelled.contains(&index) && stored.state.deleted && !stored.deleted && !stored.patch;
            if returned || stored.state.synthesis != DELETION && !(stored.deleted && stored.state.deleted) {
                stored.begin_deletion();
            }
        }
    }

    /// Whether removing an entry's object takes a look at it: not if that is done, or is only being waited for.
    pub fn needs_removing(&self, index: usize) -> bool {
        let state = &self.entries[index].stored.state;
        !(state.deleted || state.reconciled && state.follow && !self.hinted(index))
    }

    /// Whether a tombstone whose prune waits is being watched already, and its object has not changed.
    pub fn is_watched(&self, index: usize) -> bool {
        let state = &self.entries[index].stored.state;
        state.follow && state.reconciliation_error.is_empty() && !self.hinted(index)
    }

    /// The state of an entry that there is nothing more to do for. `live` is its object, if that stays.
    pub fn finished(&self, live: Option<Live>) -> ResourceState {
        let synthesis = if self.pruning() { "" } else { DELETION }.into();
        ResourceState {
            reconciled: true,
            deleted: true,
            ready: Some(self.now()),
            live,
            synthesis,
            ..Default::default()
        }
    }

    /// The outcome for an entry whose object does not exist.
    pub fn found_gone(&self, index: usize) -> Outcome {
        let last = self.entries[index].stored.state.live.clone();
        Outcome::of(self.finished(last.map(|live| Live {
            gone: true,
            mark: String::new(),
            fields: String::new(),
            ..live
        })))
    }

    /// The outcome of deleting `live`, of which this remains. If `awaited`, it is not done until it is gone.
    pub fn deleted(
        &self,
        index: usize,
        object: &ObjectRef,
        live: &Value,
        remains: Option<&Value>,
        awaited: bool,
    ) -> Result<Outcome, Fault> {
        let awaited = awaited || self.removal_modes(index, live)?.deletion == Deletion::Foreground;
        let outcome = Outcome::of(match remains.filter(|_| awaited) {
            None => self.finished(Some(Live { gone: true, ..observe(live, "", "") })),
            Some(remains) => {
                let going = self.finished(Some(Live { failed: false, ..self.as_marked(remains) }));
                ResourceState { deleted: false, ready: None, waiting: lingers(remains), follow: true, ..going }
            }
        });
        Ok(if terminating(live) { outcome } else { outcome.with(Action::Deleted, object, Vec::new()) })
    }

    /// The outcome for an entry whose object stays. `released` is whether it was ours.
    pub fn left(&self, index: usize, object: &ObjectRef, live: &Value, released: bool) -> Outcome {
        // Another set's object speaks for itself; of any other that stays, only this record tells.
        let ownership = self.task.owner.judge(live, object, self.entries[index].stored.applied().as_ref());
        let outcome =
            Outcome::of(self.finished((!matches!(ownership, Ownership::Other(_))).then(|| observe(live, "", ""))));
        if released { outcome.with(Action::Released, object, Vec::new()) } else { outcome }
    }

    /// The outcome for an object of ours whose prune waits.
    pub fn watched(&self, live: &Value) -> Outcome {
        Outcome::of(ResourceState { live: Some(self.as_marked(live)), follow: true, ..Default::default() })
    }

    /// The outcome for an object whose deletion waits. It is watched, since a claim on it or its removal ends the wait.
    pub fn held(&self, index: usize, live: &Value, refusal: Refusal) -> Outcome {
        let mut outcome = self.failure(index, refusal.into(), None);
        if marks::set_label(live) == self.task.owner.set {
            outcome.state.live = Some(self.as_marked(live));
            outcome.state.follow = true;
        }
        outcome
    }

    fn as_marked(&self, live: &Value) -> Live {
        observe(live, marks::annotation(live, keys::HASH), &self.task.owner.manager)
    }
}

/// Why a terminating object is still there.
pub fn lingers(live: &Value) -> String {
    let finalizers: Vec<_> = kinds::finalizers(live).collect();
    match finalizers.as_slice() {
        [] => "it is being deleted".into(),
        names => format!("it is being deleted, and waits for the finalizers {}", names.join(", ")),
    }
}
