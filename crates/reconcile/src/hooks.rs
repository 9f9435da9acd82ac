//! Helm's hooks: what to do next for one hook of a chart, going by its live object.
//!
//! The hooks of one event, such as `pre-upgrade`, are stored together as one manifest of the pseudo-kind `Hooks`. They
//! go one after another, once in each *run*. A hook's object gets no ownership marks, so that it stays when its event
//! is over, as it does under Helm. Instead, the annotation [`keys::HOOK_RUN`] says which run made it, from which
//! manifest and in which synthesis: see `MadeBy`.
//!
//! Nothing that shows a hook to have finished is deleted before a slice has recorded that, in a [`HookProgress`].

use rondo_api::messages::ObjectRef;
use rondo_api::{HookProgress, keys};
use rondo_manifest::marks::{self, Owner, Ownership};
use rondo_manifest::policy::{Malformed, Modes};
use rondo_manifest::stub::HELM_HOOK;
use rondo_manifest::{desired, update};
use rondo_objects::health::{self, Verdict};
use rondo_objects::identity::{self, RONDO_VERSION, describe, digest, is_kind};
use rondo_objects::json::text;
use rondo_objects::{kinds, meta};
use serde_json::{Value, json};

use crate::gate::{self, Approvals, DeletionRequest, Purpose};

/// The event before a Composition's objects are deleted.
pub const PRE_DELETE: &str = "pre-delete";
/// The event after a Composition's objects have been deleted.
pub const POST_DELETE: &str = "post-delete";

/// The manifest that stands for the hooks of an event, in order. They run once for each value of `run`.
pub fn manifest(event: &str, run: &str, group: i64, objects: Vec<Value>) -> Value {
    let metadata = json!({"name": event, "annotations": {keys::READINESS_GROUP: group.to_string()}});
    json!({"apiVersion": RONDO_VERSION, "kind": "Hooks", "metadata": metadata, "run": run, "objects": objects})
}

/// What is known of a run, from the records of several syntheses. The newest record comes first.
pub fn progress<'a>(run: &str, records: impl Iterator<Item = &'a HookProgress>) -> HookProgress {
    let mut known = HookProgress { run: run.into(), ..Default::default() };
    for (age, record) in records.filter(|record| record.run == run).enumerate() {
        known.finished.extend(record.finished.iter().cloned());
        known.succeeded |= record.succeeded;
        known.done |= record.done;
        if age == 0 {
            known.awaited = record.awaited.clone();
            known.failed = record.failed.clone();
        }
    }
    known.finished.sort();
    known.finished.dedup();
    known
}

/// What to do next for a hook.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Apply [`Hook::body`].
    Write,
    /// Delete the live object if the gate permits, so that it can be made anew.
    Delete,
    /// Wait, for this reason.
    Wait(String),
    /// Stop, because the hook has failed for this reason.
    Failed(String),
    /// Go on to the next hook.
    Finished,
}

/// A value of the annotation `helm.sh/hook-delete-policy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletePolicy {
    /// The object of an earlier run is deleted before the hook is created. This is the default.
    BeforeCreation,
    /// The object is deleted once all hooks of its event have succeeded.
    Succeeded,
    /// The object is deleted if the hook fails.
    Failed,
}

impl DeletePolicy {
    /// The word for the policy in `helm.sh/hook-delete-policy`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BeforeCreation => "before-hook-creation",
            Self::Succeeded => "hook-succeeded",
            Self::Failed => "hook-failed",
        }
    }
}

/// How closely the origin of a live object matches a hook. Each variant implies the match of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum MadeBy {
    /// Another run made the object, or no hook did.
    Another,
    /// This run made the object, but from another manifest.
    ThisRun,
    /// This run made the object from this manifest, but in an earlier synthesis.
    ThisManifest,
    /// This run made the object from this manifest, in this synthesis.
    ThisAttempt,
}

/// One hook in one run.
pub struct Hook<'a> {
    manifest: &'a Value,
    object: &'a ObjectRef,
    // The three parts of the annotation `keys::HOOK_RUN`.
    run_digest: String,
    manifest_digest: String,
    synthesis_digest: String,
}

impl<'a> Hook<'a> {
    /// One `manifest` of those that `hooks` holds. `uid` is the Composition's, so that the hooks which an earlier
    /// Composition of its name has left do not count as having run.
    pub fn new(hooks: &Value, manifest: &'a Value, object: &'a ObjectRef, uid: &str, synthesis: &str) -> Self {
        Self {
            manifest,
            object,
            run_digest: digest(&[uid, text(hooks, "/run"), text(hooks, "/metadata/name")], 12),
            manifest_digest: digest(&[&manifest.to_string()], 4),
            synthesis_digest: digest(&[synthesis], 6),
        }
    }

    /// Whether the hook is a Job or a Pod. Later hooks wait for its work, which must not be done twice.
    pub fn runs(&self) -> bool {
        self.is_job() || is_kind(&self.object.kind, "", "Pod")
    }

    fn is_job(&self) -> bool {
        is_kind(&self.object.kind, "batch", "Job")
    }

    /// The hook's entry in [`HookProgress::finished`].
    pub fn id(&self) -> String {
        digest(&[&describe(self.object)], 8)
    }

    /// The body that creates the hook's object. A Job gets its TTL only later, or it could go before its outcome is
    /// seen.
    pub fn body(&self, owner: &Owner) -> Value {
        let mut body = desired::clean(self.manifest.clone(), self.object);

        let run = format!("{}.{}.{}", self.run_digest, self.manifest_digest, self.synthesis_digest);
        // The object is marked as released, so that the Composition may take it over as an ordinary object one day.
        let annotations = json!({keys::HOOK_RUN: run, keys::RELEASED_BY: owner.key.to_string()});
        json_patch::merge(&mut body, &json!({"metadata": {"annotations": annotations}}));

        if update::expires(self.manifest) {
            json_patch::merge(&mut body, &json!({"spec": {"ttlSecondsAfterFinished": null}}));
        }
        body
    }

    /// The merge patch that gives a Job the TTL of its manifest, if that has one.
    pub fn ttl(&self) -> Option<Value> {
        if !update::expires(self.manifest) {
            return None;
        }
        Some(json!({"spec": {"ttlSecondsAfterFinished": self.manifest["spec"]["ttlSecondsAfterFinished"]}}))
    }

    /// Whether the hook's `helm.sh/hook-delete-policy` names this policy.
    pub fn asks_for(&self, policy: DeletePolicy) -> bool {
        let policies = marks::annotation(self.manifest, "helm.sh/hook-delete-policy");
        policies.split(',').any(|named| named.trim().eq_ignore_ascii_case(policy.as_str()))
    }

    /// Whether the hook's object is to be deleted, or given its TTL, when it has succeeded and its event is over.
    pub fn needs_cleaning_up(&self) -> bool {
        self.asks_for(DeletePolicy::Succeeded) || self.ttl().is_some()
    }

    fn made_by(&self, live: &Value) -> MadeBy {
        let mut parts = marks::annotation(live, keys::HOOK_RUN).split('.');
        if parts.next() != Some(&self.run_digest) {
            return MadeBy::Another;
        }
        if parts.next() != Some(&self.manifest_digest) {
            return MadeBy::ThisRun;
        }
        if parts.next() != Some(&self.synthesis_digest) {
            return MadeBy::ThisManifest;
        }
        MadeBy::ThisAttempt
    }

    /// Whether this run made a live object, and no Composition has taken it over since.
    pub fn made(&self, live: &Value) -> bool {
        self.made_by(live) >= MadeBy::ThisRun && marks::set_label(live).is_empty()
    }

    /// Whether the object of an earlier hook may be replaced without asking whether it can be adopted.
    pub fn may_replace(&self, old: &Value, composition: &Value) -> Result<bool, Malformed> {
        // Release 0.2.0 did not record which Composition had made a hook's object.
        let is_anonymous = !marks::annotation(old, keys::HOOK_RUN).is_empty() && marks::former_owner(old).is_none();
        if self.made_by(old) >= MadeBy::ThisRun || is_anonymous {
            return Ok(true);
        }
        Ok(Modes::parse(self.manifest, composition)?.adopt)
    }

    /// The request to the gate for deleting the hook's live object by a policy.
    pub fn deletion<'r>(
        &'r self,
        live: &'r Value,
        policy: DeletePolicy,
        owner: &Owner,
        approvals: &'r Approvals,
    ) -> DeletionRequest<'r> {
        let origin = owner.origin_even_if_released(live, self.object);
        DeletionRequest {
            protected: self.is_protected(live, policy),
            disposable: gate::is_disposable(self.manifest),
            ..DeletionRequest::new(Purpose::Hook, self.object, live, origin, approvals)
        }
    }

    fn is_protected(&self, live: &Value, policy: DeletePolicy) -> bool {
        let kind = &self.object.kind;
        if identity::is_container(kind) {
            return true;
        }
        // A Job or Pod has to go before it can run again, whatever its annotations say.
        if !self.runs() && marks::protected(live) {
            return true;
        }
        // A custom resource or a volume goes only by a policy that the chart spells out, and never by the default.
        kinds::may_hold_data(kind) && !kinds::is_stateful_set(kind) && !self.asks_for(policy)
    }

    /// What to do next. `wanted` is whether the output also has the object as an ordinary one.
    pub fn step(&self, live: Option<&Value>, ownership: &Ownership, wanted: bool) -> Step {
        let Some(live) = live else { return Step::Write };
        let made_by = self.made_by(live);
        let readiness = self.readiness(live);

        if matches!(readiness, Verdict::Ready(_)) && self.is_fulfilled_by(live, made_by) {
            return Step::Finished;
        }
        if meta::terminating(live) {
            return Step::Wait("an earlier one is being deleted".into());
        }
        match readiness {
            Verdict::Waiting(why) if made_by >= MadeBy::ThisManifest => return Step::Wait(why),
            // A hook that failed in an earlier synthesis is tried again.
            Verdict::Failed(why) if made_by == MadeBy::ThisAttempt => return Step::Failed(why),
            // A running migration must not be cut off. One that cannot start may be what this run is meant to fix.
            Verdict::Waiting(_) if is_running(live) => {
                return Step::Wait("an earlier one is still running; delete it to go on without it".into());
            }
            _ => {}
        }

        let is_in_use = match ownership {
            Ownership::Other(_) => true,
            Ownership::Marked => wanted,
            Ownership::Recorded { .. } | Ownership::Free => false,
        };
        let was_hook = made_by >= MadeBy::ThisRun || !marks::annotation(live, HELM_HOOK).is_empty();
        if was_hook && !is_in_use { Step::Delete } else { self.beside_unrelated_object() }
    }

    /// Whether a live object that is ready counts as this hook having been done.
    fn is_fulfilled_by(&self, live: &Value, made_by: MadeBy) -> bool {
        match made_by {
            MadeBy::Another => false,
            // Work is done once in a run, and a Secret keeps its generated values for as long as the run takes.
            MadeBy::ThisRun => self.runs() || identity::is_secret(live),
            MadeBy::ThisManifest | MadeBy::ThisAttempt => true,
        }
    }

    /// What to do when the gate refuses to delete the object of an earlier run. It is updated in place, if it can be.
    pub fn when_deletion_is_refused(&self) -> Step {
        if self.runs() || kinds::is_claim(&self.object.kind) { self.beside_unrelated_object() } else { Step::Write }
    }

    /// What to do when an object of the hook's name stays as it is. A Job or Pod cannot run then.
    fn beside_unrelated_object(&self) -> Step {
        if self.runs() {
            Step::Failed("an object of that name exists, and is no hook or may not be deleted".into())
        } else {
            Step::Finished
        }
    }

    /// Whether a live object has done its part.
    pub fn has_succeeded(&self, live: &Value) -> bool {
        matches!(self.readiness(live), Verdict::Ready(_))
    }

    /// Only a CRD, a Job or a Pod is waited for.
    fn readiness(&self, live: &Value) -> Verdict {
        if identity::is_crd(&self.object.kind) {
            return health::established(live);
        }
        if self.is_job() {
            return health::evaluate(live);
        }
        if !self.runs() {
            return Verdict::Ready(None);
        }
        match text(live, "/status/phase") {
            "Succeeded" => Verdict::Ready(None),
            "Failed" => Verdict::Failed("it has failed".into()),
            _ => Verdict::Waiting("it has not finished".into()),
        }
    }
}

/// Whether a Job has a ready pod, or a Pod is running.
pub fn is_running(live: &Value) -> bool {
    let status = &live["status"];
    status["ready"].as_i64().is_some_and(|pods| pods > 0) || status["phase"] == "Running"
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::subject;
    use rondo_slices::fixtures::composition;

    use super::*;

    /// The run, the content of the manifest, and the synthesis.
    type Attempt = (&'static str, &'static str, &'static str);

    const THIS_ATTEMPT: Attempt = ("run", "content", "synthesis");
    const EARLIER_SYNTHESIS: Attempt = ("run", "content", "earlier");
    const EARLIER_MANIFEST: Attempt = ("run", "earlier", "earlier");
    const EARLIER_RUN: Attempt = ("earlier", "content", "earlier");

    fn with_hook<T>(kind: &str, (run, content, synthesis): Attempt, act: impl Fn(&Hook) -> T) -> T {
        let metadata = json!({"name": "a", "annotations": {HELM_HOOK: "pre-install"}});
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "content": content});
        let hooks = manifest("pre-install", run, 0, vec![object.clone()]);
        act(&Hook::new(&hooks, &object, &subject(&object, "home"), "uid", synthesis))
    }

    /// What this attempt does with the object that the attempt `maker` has left in this phase.
    fn next_action(kind: &str, maker: Attempt, phase: &str, ownership: Ownership) -> &'static str {
        let mut live = with_hook(kind, maker, |hook| hook.body(&Owner::of(&composition(), "", "eno")));
        live["status"] = json!({"phase": phase});
        match with_hook(kind, THIS_ATTEMPT, |hook| hook.step(Some(&live), &ownership, true)) {
            Step::Write => "write",
            Step::Delete => "delete",
            Step::Wait(_) => "wait",
            Step::Failed(_) => "fail",
            Step::Finished => "finish",
        }
    }

    #[test]
    fn a_pod_runs_once_in_a_run_and_is_never_cut_off() {
        for (maker, expected) in [
            (THIS_ATTEMPT, ["wait", "wait", "finish", "fail"]),
            (EARLIER_SYNTHESIS, ["wait", "wait", "finish", "delete"]),
            (EARLIER_MANIFEST, ["delete", "wait", "finish", "delete"]),
            (EARLIER_RUN, ["delete", "wait", "delete", "delete"]),
        ] {
            let phases = ["Pending", "Running", "Succeeded", "Failed"];
            assert_eq!(phases.map(|phase| next_action("Pod", maker, phase, Ownership::Free)), expected, "{maker:?}");
        }
    }

    #[test]
    fn another_kind_is_replaced_unless_it_is_current_or_in_use() {
        for (kind, maker, ownership, expected) in [
            ("ConfigMap", EARLIER_SYNTHESIS, Ownership::Free, "finish"),
            ("ConfigMap", EARLIER_MANIFEST, Ownership::Free, "delete"),
            ("Secret", EARLIER_MANIFEST, Ownership::Free, "finish"),
            ("Secret", EARLIER_RUN, Ownership::Free, "delete"),
            ("Secret", EARLIER_RUN, Ownership::Marked, "finish"),
            ("Pod", EARLIER_RUN, Ownership::Other(None), "fail"),
        ] {
            assert_eq!(next_action(kind, maker, "", ownership), expected, "{kind} of {maker:?}");
        }
    }
}
