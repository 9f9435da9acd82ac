//! When the hooks of an event run, and what their entry records.

use rondo_api::messages::ObjectRef;
use rondo_api::{HookProgress, Live, ResourceState, keys};
use rondo_manifest::policy::Deletion;
use rondo_manifest::update::observe;
use rondo_objects::identity::describe;
use rondo_slices::messages;
use serde_json::Value;

use super::{Fault, Goal, Outcome, Pass};
use crate::hooks::{POST_DELETE, PRE_DELETE};

impl Pass<'_> {
    /// Whether an entry's hooks are for what this pass is to achieve.
    pub fn hooks_are_due(&self, index: usize) -> Result<bool, Fault> {
        let entry = &self.entries[index];
        let (modes, for_deletion) =
            (self.static_modes(entry)?, [PRE_DELETE, POST_DELETE].contains(&&*entry.stored.object.name));
        let skipped = self.task.composition["metadata"]["annotations"][keys::SKIP_HOOKS] == "true";
        // Before any object was applied, there is nothing to tidy and perhaps no account to do it with.
        let installed = || {
            self.entries
                .iter()
                .any(|other| other.stored.prior.is_some() || other.stored.state.live.is_some() && !other.is_hooks())
        };
        Ok(!modes.hands_off()
            && match self.task.goal {
                Goal::Apply(_) => !for_deletion,
                Goal::Delete(_) => {
                    for_deletion && !skipped && modes.prune && modes.deletion != Deletion::Orphan && installed()
                }
                Goal::Release => false,
            })
    }

    /// The outcome for hooks that are over, or are not due.
    pub fn hooks_over(&self, index: usize, hooks: Option<Box<HookProgress>>) -> Outcome {
        let ready = self.entries[index].stored.state.ready.clone().or(Some(self.now()));
        let state = if self.pruning() {
            ResourceState { reconciled: true, ready, ..Default::default() }
        } else {
            self.finished(None)
        };
        Outcome::of(ResourceState { hooks, ..state })
    }

    /// The outcome for hooks whose progress has to be recorded before they go on.
    pub fn hooks_pause(&self, hooks: HookProgress, waiting: &str) -> Outcome {
        let over = self.finished(None);
        let state =
            ResourceState { deleted: false, ready: None, waiting: waiting.into(), hooks: Some(hooks.into()), ..over };
        Outcome { again: true, ..Outcome::of(state) }
    }

    /// The outcome for hooks of which one is waited for or, if `progress` says so, has failed.
    pub fn hooks_wait(&self, progress: HookProgress, object: &ObjectRef, live: Option<&Value>, why: &str) -> Outcome {
        let failed = progress.failed == self.task.synthesis;
        let remedy = match (failed, self.pruning()) {
            (false, _) => String::new(),
            (true, true) => "; a new synthesis runs it again".into(),
            (true, false) => format!("; {}: \"true\" on the Composition skips it", keys::SKIP_HOOKS),
        };
        let why = messages::screened_text(why.into(), live.unwrap_or(&Value::Null), self.has_secrets);
        let seen = live.map_or(Live { gone: true, ..Default::default() }, |live| observe(live, "", ""));
        let progress = HookProgress { awaited: Some(object.clone()), ..progress };
        let state = self.hooks_pause(progress, &format!("{}: {why}{remedy}", describe(object))).state;
        Outcome::of(ResourceState { live: Some(Live { failed, ..seen }), follow: true, ..state })
    }
}
