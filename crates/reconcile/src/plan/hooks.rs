//! When the hooks of an event run, and the record that keeps each of them from running twice.
//!
//! One entry holds all hooks of an event. [`crate::hooks`] says what a single hook calls for. When all have succeeded,
//! that is recorded first, and only the next reconcile deletes those whose policy asks for it. As under Helm, that policy
//! also deletes the hooks before one that has failed.

use rondo_api::messages::ObjectRef;
use rondo_api::{HookProgress, Live, ResourceState, keys};
use rondo_manifest::marks::Ownership;
use rondo_manifest::policy::{Deletion, Modes};
use rondo_objects::identity::{describe, is_secret};
use rondo_objects::meta::terminating;
use rondo_slices::history::History;
use rondo_slices::messages;
use serde_json::Value;

use super::fault::Fault;
use super::inventory::{EntryRef, Inventory};
use super::outcome::EntryOutcome;
use super::states;
use super::task::{Goal, Task};
use crate::hooks::{self, DeletePolicy, Hook, POST_DELETE, PRE_DELETE, Step};

/// Whether an entry's hooks are for what this reconcile is to achieve.
pub fn are_due(entry: EntryRef) -> Result<bool, Fault> {
    let task = entry.task();
    let modes = entry.static_modes()?;
    if modes.hands_off() {
        return Ok(false);
    }
    let is_for_deletion = [PRE_DELETE, POST_DELETE].contains(&entry.object().name.as_str());
    Ok(match task.goal {
        Goal::Apply(_) => !is_for_deletion,
        Goal::Delete(_) => {
            is_for_deletion && !are_skipped(task) && !objects_stay(&modes) && was_installed(entry.inventory)
        }
        Goal::Release => false,
    })
}

/// Whether a person has said that no hook is to hold up the Composition's deletion.
pub fn are_skipped(task: &Task) -> bool {
    task.composition["metadata"]["annotations"][keys::SKIP_HOOKS] == "true"
}

fn objects_stay(modes: &Modes) -> bool {
    !modes.prune || modes.deletion == Deletion::Orphan
}

/// Whether hooks that are not due were cut short by the Composition's deletion, and may have left objects that their
/// policy would have deleted.
pub fn are_cut_short(entry: EntryRef) -> Result<bool, Fault> {
    let modes = entry.static_modes()?;
    if !matches!(entry.task().goal, Goal::Delete(_)) || objects_stay(&modes) || modes.hands_off() {
        return Ok(false);
    }
    let state = entry.state();
    Ok(!state.deleted && state.hooks.as_ref().is_some_and(|progress| !progress.done))
}

/// Before any object was applied, there is nothing for a hook to clean up, and perhaps no account to do it with.
fn was_installed(inventory: &Inventory) -> bool {
    inventory
        .iter()
        .any(|entry| entry.stored().prior.is_some() || entry.state().live.is_some() && !entry.get().is_hooks())
}

/// The outcome for hooks that are over, or are not due.
pub fn over(entry: EntryRef, progress: Option<Box<HookProgress>>) -> EntryOutcome {
    let state = if entry.task().is_applying() {
        ResourceState { reconciled: true, ready: Some(entry.ready_or_now()), ..Default::default() }
    } else {
        states::finished(entry.task(), None)
    };
    EntryOutcome::of(ResourceState { hooks: progress, ..state })
}

/// How far the hooks of one event have come.
pub struct HookRecord<'a> {
    entry: EntryRef<'a>,
    progress: HookProgress,
}

impl<'a> HookRecord<'a> {
    /// What the entry's own state records of a run.
    pub fn new(entry: EntryRef<'a>, run: &str) -> Self {
        Self { entry, progress: hooks::progress(run, entry.state().hooks.as_deref().into_iter()) }
    }

    /// Whether a reconcile of the synthesis before may have got further since the slicer copied its record.
    pub fn may_be_behind(&self) -> bool {
        !self.progress.done && self.entry.task().is_applying()
    }

    /// Adds what the slices of earlier syntheses record of the same run.
    pub fn catch_up(&mut self, history: &History) {
        let own = self.entry.state().hooks.as_deref();
        let earlier = history.of(self.entry.object()).into_iter().filter_map(|old| old.state.hooks.as_deref());
        self.progress = hooks::progress(&self.progress.run, own.into_iter().chain(earlier));
    }

    /// Whether all hooks have succeeded, so that only their delete policies and TTLs remain.
    pub fn has_succeeded(&self) -> bool {
        self.progress.succeeded
    }

    /// Whether nothing at all remains.
    pub fn is_done(&self) -> bool {
        self.progress.done
    }

    /// Whether a Job or Pod has done its work in this run, even if its object has gone since.
    pub fn has_finished(&self, hook: &Hook) -> bool {
        self.progress.finished.contains(&hook.id())
    }

    /// Whether a hook has to outlast the failure of a later one. A Job that has finished does not run again, so a Secret
    /// must keep the values that it has used.
    pub fn is_needed_by_next_try(&self, manifest: &Value) -> bool {
        is_secret(manifest) && !self.progress.finished.is_empty()
    }

    /// Whether a slice has recorded that this hook failed in this synthesis.
    pub fn has_recorded_failure(&self, object: &ObjectRef) -> bool {
        self.has_failed() && self.progress.awaited.as_ref() == Some(object)
    }

    /// Whether a hook has failed in this synthesis.
    pub fn has_failed(&self) -> bool {
        self.progress.failed == self.entry.task().synthesis
    }

    pub fn note_finished(&mut self, hook: &Hook) {
        if hook.runs() {
            self.progress.finished.push(hook.id());
        }
    }

    pub fn note_waiting(&mut self) {
        self.progress.failed.clear();
    }

    pub fn note_failed(&mut self) {
        self.progress.failed = self.entry.task().synthesis.into();
    }

    /// What a hook that has not finished calls for.
    pub fn next_step(&self, hook: &Hook, object: &ObjectRef, live: Option<&Value>) -> Step {
        let is_gone = live.is_none_or(terminating);
        if is_gone && self.has_recorded_failure(object) && hook.asks_for(DeletePolicy::Failed) {
            return Step::Failed("it has failed, and its policy has deleted it".into());
        }
        let ownership = live.map_or(Ownership::Free, |live| self.entry.task().owner.ownership(live, object, None));
        hook.step(live, &ownership, self.entry.inventory.wanting(object).is_some())
    }

    /// Whether a hook that the event stops at has failed, and its policy asks for its object to be deleted.
    pub fn asks_to_delete_failed(&self, hook: &Hook, live: &Value) -> bool {
        !self.progress.failed.is_empty() && hook.asks_for(DeletePolicy::Failed) && hook.made(live) && !terminating(live)
    }

    /// The outcome when every hook has had its turn.
    pub fn completed(&self) -> EntryOutcome {
        let was_recorded = self.has_succeeded();
        let run = self.progress.run.clone();
        let progress = HookProgress { run, succeeded: true, done: was_recorded, ..Default::default() };
        if was_recorded || self.entry.task().dry_run {
            return over(self.entry, Some(progress.into()));
        }
        EntryOutcome { can_continue: true, ..EntryOutcome::of(self.unfinished(progress, "they have succeeded".into())) }
    }

    /// The outcome when the event stops at a hook that is still running, or has failed.
    pub fn stopped_at(&self, object: &ObjectRef, live: Option<&Value>, why: String) -> EntryOutcome {
        let failed = self.has_failed();
        let remedy = if !failed {
            String::new()
        } else if self.entry.task().is_applying() {
            "; a new synthesis runs it again".into()
        } else {
            format!("; {}: \"true\" on the Composition skips it", keys::SKIP_HOOKS)
        };
        let why = messages::screen_message(why, live.unwrap_or(&Value::Null), self.entry.inventory.has_secrets);

        let progress = HookProgress { awaited: Some(object.clone()), ..self.progress.clone() };
        let state = self.unfinished(progress, format!("{}: {why}{remedy}", describe(object)));
        let seen = live.map_or(Live { gone: true, ..Default::default() }, states::unowned);
        EntryOutcome::of(ResourceState { live: Some(Live { failed, ..seen }), follow: true, ..state })
    }

    fn unfinished(&self, progress: HookProgress, waiting: String) -> ResourceState {
        let over = states::finished(self.entry.task(), None);
        ResourceState { deleted: false, ready: None, waiting, hooks: Some(progress.into()), ..over }
    }
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::subject;
    use rondo_slices::entry::Entry;
    use serde_json::json;

    use super::*;
    use crate::gate::DeletedBy;
    use crate::plan::testing::*;

    fn job(policy: &str) -> Value {
        let annotations = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": policy});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate", "annotations": annotations}})
    }

    fn recorded(outcome: EntryOutcome) -> Entry {
        with(hooks_entry("pre-install"), |stored| stored.state = outcome.state)
    }

    #[test]
    fn the_hooks_of_a_deletion_run_only_if_there_was_an_install() {
        let delete = Goal::Delete(DeletedBy::Person);
        for (event, goal, is_installed, expected) in [
            ("pre-install", APPLY, false, true),
            ("pre-install", delete, true, false),
            (PRE_DELETE, APPLY, true, false),
            (PRE_DELETE, delete, true, true),
            (PRE_DELETE, delete, false, false),
            (POST_DELETE, Goal::Release, true, false),
        ] {
            let given = Given { goal, ..Given::default() };
            let mut object = desired("ConfigMap", "a", &[]);
            if is_installed {
                object = given.applied(object).0;
            }
            let inventory = given.inventory(vec![hooks_entry(event), object]);
            assert_eq!(are_due(inventory.entry(0)).unwrap(), expected, "{event} {goal:?}");
        }
    }

    #[test]
    fn a_finished_job_stays_finished_for_its_run_alone() {
        let given = Given::default();
        let manifest = job(DeletePolicy::Succeeded.as_str());
        let object = subject(&manifest, "home");
        let hook = Hook::new(&Value::Null, &manifest, &object, "uid", given.synthesis);
        let first = given.inventory(vec![hooks_entry("pre-install")]);
        let mut record = HookRecord::new(first.entry(0), "run");
        record.note_finished(&hook);

        let second = given.inventory(vec![recorded(record.stopped_at(&object, None, "another waits".into()))]);
        assert!(HookRecord::new(second.entry(0), "run").has_finished(&hook));
        assert!(!HookRecord::new(second.entry(0), "next run").has_finished(&hook));
    }

    #[test]
    fn success_is_recorded_before_anything_is_cleaned_up() {
        let given = Given::default();
        let first = given.inventory(vec![hooks_entry("pre-install")]);
        let outcome = HookRecord::new(first.entry(0), "run").completed();
        assert!(outcome.can_continue && outcome.state.ready.is_none());

        let second = given.inventory(vec![recorded(outcome)]);
        let record = HookRecord::new(second.entry(0), "run");
        assert!(record.has_succeeded() && !record.is_done());
        assert!(record.completed().state.ready.is_some());
    }

    #[test]
    fn a_failed_job_that_its_policy_has_deleted_runs_again_only_in_a_new_synthesis() {
        let given = Given::default();
        let manifest = job(DeletePolicy::Failed.as_str());
        let object = subject(&manifest, "home");
        let hook = Hook::new(&Value::Null, &manifest, &object, "uid", given.synthesis);
        let first = given.inventory(vec![hooks_entry("pre-install")]);
        let mut record = HookRecord::new(first.entry(0), "run");
        record.note_failed();
        let failed = recorded(record.stopped_at(&object, None, "it has failed".into()));

        let step = |given: &Given| {
            HookRecord::new(given.inventory(vec![failed.clone()]).entry(0), "run").next_step(&hook, &object, None)
        };
        assert!(matches!(step(&given), Step::Failed(_)));
        assert_eq!(step(&Given { synthesis: "next", ..Given::default() }), Step::Write);
    }
}
