//! Decides whether a Patch acts. It does so once for each synthesis and target, and an edit also at its interval.

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, ResourceState, keys};
use rondo_manifest::patch::Patch;
use rondo_manifest::policy::Modes;
use rondo_manifest::{marks, overrides};
use rondo_objects::fields;
use rondo_objects::json::text;
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use super::fault::Fault;
use super::inventory::EntryRef;
use super::outcome::{Action, Change, EntryOutcome, changed_fields};
use super::task::Goal;
use super::{eno, states};
use crate::gate::{self, DeletedBy, DeletionRequest, Purpose};

/// A Patch, after its overrides have looked at its target.
pub struct ParsedPatch<'a> {
    entry: EntryRef<'a>,
    pub modes: Modes,
    patch: Patch,
    /// What `state.patched` holds once these operations have run.
    digest: String,
}

/// What a Patch does to a target that exists.
#[derive(Debug, PartialEq)]
pub enum PatchStep {
    /// The Patch has deleted its target. What somebody has made under that name since is theirs.
    AlreadyDeleted,
    /// The Patch has edited this target, or has no operations.
    AlreadyEdited,
    /// The target is deleted if the gate permits, or is waited for if its deletion has begun.
    Delete,
    /// This JSON patch is sent.
    Edit(Value),
}

impl<'a> ParsedPatch<'a> {
    pub fn new(entry: EntryRef<'a>, live: Option<&Value>) -> Result<Self, Fault> {
        let task = entry.task();
        let manifest = entry.manifest(live)?;
        let modes = Modes::parse(&manifest, task.composition)?;
        let patch = Patch::parse(&manifest).map_err(|error| Fault::stalled(error.to_string()))?;
        let digest = patch.digest(task.hash_key_for(entry.get())?);
        Ok(Self { entry, modes, patch, digest })
    }

    /// What to do to `live`, the target.
    pub fn step(&self, object: &ObjectRef, live: &Value) -> PatchStep {
        let entry = self.entry;
        let is_same_target = entry.get().is_left_by_eno()
            || entry.state().live.as_ref().is_some_and(|was| was.uid == text(live, "/metadata/uid"));
        let has_run = self.has_run_in_this_synthesis();

        let Patch::Edit(operations) = &self.patch else {
            let is_still_going = is_same_target && terminating(live);
            return if has_run && !is_still_going { PatchStep::AlreadyDeleted } else { PatchStep::Delete };
        };

        // An object of a later group has taken over from the Patch, and patching it again would flap.
        let own_group = entry.rules().group.number;
        let is_retired = entry.inventory.wanting(object).is_some_and(|other| other.rules.group.number > own_group);
        let is_done = has_run && (is_retired || is_same_target && !entry.is_due());
        if is_done || operations.is_empty() {
            return PatchStep::AlreadyEdited;
        }
        let version = &live["metadata"]["resourceVersion"];
        let pin = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
        PatchStep::Edit(operations.iter().cloned().chain([pin]).collect())
    }

    fn has_run_in_this_synthesis(&self) -> bool {
        let entry = self.entry;
        let by_eno = entry.get().is_left_by_eno() || self.patch == Patch::Delete && eno::has_deleted_by_patch(entry);
        entry.is_seen_in_this_synthesis() && (entry.state().patched == self.digest || by_eno)
    }

    /// The request to delete the target.
    pub fn gate_request<'r>(&'r self, object: &'r ObjectRef, live: &'r Value) -> DeletionRequest<'r> {
        let task = self.entry.task();
        let origin = task.owner.origin_even_if_released(live, object);
        let has_consent = task.goal == Goal::Delete(DeletedBy::Person)
            || gate::is_disposable(&self.entry.stored().head.get())
            || gate::is_disposable(live);
        DeletionRequest {
            protected: marks::protected(live),
            disposable: has_consent,
            ..DeletionRequest::new(Purpose::Patch, object, live, origin, task.approvals)
        }
    }

    /// The outcome for a Patch that has nothing more to do, with the target as it is now.
    pub fn done(&self, live: Option<&Value>) -> EntryOutcome {
        EntryOutcome::of(ResourceState {
            patched: self.digest.clone(),
            ..states::observed(self.entry, &self.modes, live)
        })
    }

    /// The outcome for [`PatchStep::AlreadyDeleted`].
    pub fn already_deleted(&self) -> EntryOutcome {
        let mut outcome = self.done(None);
        outcome.state.follow = false;
        outcome
    }

    pub fn edited(&self, object: &ObjectRef, before: &Value, after: &Value) -> EntryOutcome {
        let fields = changed_fields(before, after);
        let action = if fields.is_empty() { Action::Unchanged } else { Action::Patched };
        let change = Change::new(action, object).with_fields(fields).showing(self.entry.task(), before, after);
        let mut outcome = self.done(Some(after)).with(change);
        // The Composition that has applied these fields will take the edit for drift.
        let is_of_other_composition = self.entry.inventory.wanting(object).is_none();
        if is_of_other_composition && self.applied_fields(before) != self.applied_fields(after) {
            follow_fields(&mut outcome.state, self.applied_fields(after));
        }
        outcome
    }

    /// The outcome for [`PatchStep::AlreadyEdited`]. A Patch that has been repaired away has failed.
    pub fn already_edited(&self, live: &Value) -> EntryOutcome {
        let mut outcome = self.done(Some(live));
        let recorded = self.entry.state().live.as_ref().filter(|was| was.uid == text(live, "/metadata/uid"));
        let Some(Live { fields, .. }) = recorded.filter(|was| !was.fields.is_empty()) else { return outcome };

        let state = &mut outcome.state;
        follow_fields(state, fields.clone());
        if *fields != self.applied_fields(live) && self.patch.would_change(live) {
            let owner = marks::annotation(live, keys::OWNER);
            state.ready = None;
            state.waiting = format!("the Patch was undone by Composition {owner}, whose manifest sets the same fields");
            state.live.get_or_insert_default().failed = true;
        }
        outcome
    }

    /// A digest of the fields that any Composition has applied to an object.
    fn applied_fields(&self, live: &Value) -> String {
        fields::fingerprint(marks::managed_fields(live), &self.entry.task().owner.manager)
    }

    /// The outcome of deleting `live`, of which this `remains`.
    pub fn deleted(&self, object: &ObjectRef, live: &Value, remains: Option<&Value>) -> EntryOutcome {
        let mut outcome = self.done(None);
        if let Some(remains) = remains {
            let state = &mut outcome.state;
            state.ready = None;
            state.waiting = states::why_terminating(remains);
            state.live = Some(states::unowned(remains));
            state.follow = true;
        }
        if !terminating(live) {
            outcome.change = Some(Change::new(Action::Deleted, object));
        }
        outcome
    }
}

/// Has a Patch's target watched, and records the applied fields that the Patch has left it.
fn follow_fields(state: &mut ResourceState, fields: String) {
    state.follow = true;
    state.live.get_or_insert_default().fields = fields;
}

/// Whether a Patch might have something new to do now that its Composition is being deleted. Only overrides can
/// arrange that.
pub fn may_act_on_deletion(entry: EntryRef) -> bool {
    matches!(entry.task().goal, Goal::Delete(_))
        && !entry.rules().overrides.is_empty()
        && entry.stored().content.is_ok()
}

/// Whether the deletion of the Composition changes the operations of such a Patch.
pub fn acts_on_deletion(entry: EntryRef, live: Option<&Value>) -> bool {
    let task = entry.task();
    let Ok(content) = &entry.stored().content else { return false };
    let mut staying = task.composition.clone();
    staying["metadata"]["deletionTimestamp"] = Value::Null;

    // A Patch that is past a limit can never run, and must not hold up the deletion.
    let mut before = serde_json::from_str(&content.text).unwrap_or_default();
    if overrides::apply(&entry.rules().overrides, &mut before, live, &staying, &task.owner.manager).is_err() {
        return false;
    }
    entry.manifest(live).is_ok_and(|after| after["patch"] != before["patch"])
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;
    use rondo_slices::entry::Entry;

    use super::*;
    use crate::plan::testing::*;

    fn patch(operation: Value) -> Entry {
        entry(json!({
            "apiVersion": "eno.azure.io/v1",
            "kind": "Patch",
            "metadata": {"name": "a", "namespace": "home", "annotations": {keys::RECONCILE_INTERVAL: "1s"}},
            "patch": {"apiVersion": "v1", "kind": "ConfigMap", "ops": [operation]},
        }))
    }

    fn target(uid: &str) -> Value {
        json!({"metadata": {"uid": uid, "resourceVersion": "5"}})
    }

    fn step(given: &Given, patch: &Entry, live: &Value) -> PatchStep {
        let inventory = given.inventory(vec![patch.clone()]);
        ParsedPatch::new(inventory.entry(0), Some(live)).unwrap().step(&patch.stored.object, live)
    }

    /// The entry after it has acted on the target with the UID `first`.
    fn after_running(patch: &Entry) -> Entry {
        let given = Given::default();
        let inventory = given.inventory(vec![patch.clone()]);
        let state = ParsedPatch::new(inventory.entry(0), None).unwrap().done(Some(&target("first"))).state;
        with(patch.clone(), |stored| stored.state = state)
    }

    fn at_its_interval() -> Given {
        let mut given = Given::default();
        given.hints.due = vec![1000];
        given
    }

    #[test]
    fn an_edit_is_repeated_for_a_new_synthesis_target_or_interval() {
        let new = patch(json!({"op": "add", "path": "/data", "value": {}}));
        let done = after_running(&new);
        for (case, given, patch, uid, edits) in [
            ("new", Given::default(), &new, "first", true),
            ("done", Given::default(), &done, "first", false),
            ("another target", Given::default(), &done, "second", true),
            ("another synthesis", Given { synthesis: "next", ..Given::default() }, &done, "first", true),
            ("due", at_its_interval(), &done, "first", true),
        ] {
            assert_eq!(matches!(step(&given, patch, &target(uid)), PatchStep::Edit(_)), edits, "{case}");
        }
    }

    #[test]
    fn a_deletion_is_repeated_only_by_a_new_synthesis() {
        let new = patch(json!({"op": "add", "path": "/metadata/deletionTimestamp", "value": "now"}));
        let done = after_running(&new);
        let terminating = json!({"metadata": {"uid": "first", "deletionTimestamp": "2030-01-01T00:00:00Z"}});
        for (given, patch, live, expected) in [
            (Given::default(), &new, target("first"), PatchStep::Delete),
            (Given::default(), &done, terminating, PatchStep::Delete),
            (Given::default(), &done, target("second"), PatchStep::AlreadyDeleted),
            (at_its_interval(), &done, target("second"), PatchStep::AlreadyDeleted),
            (Given { synthesis: "next", ..Given::default() }, &done, target("second"), PatchStep::Delete),
        ] {
            assert_eq!(step(&given, patch, &live), expected, "{live}");
        }
    }
}
