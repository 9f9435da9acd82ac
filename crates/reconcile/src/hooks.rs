//! The hooks of one event of a chart: what each calls for, going by its live object.
//!
//! A hook's object gets no marks, so that it stays when its event is over, as it does under Helm. An annotation says
//! which run made it. Nothing that shows a hook to have finished is deleted before a slice has recorded that.

use rondo_api::messages::ObjectRef;
use rondo_api::{HookProgress, keys};
use rondo_manifest::marks::{self, Owner, Ownership};
use rondo_manifest::policy::{Malformed, Modes};
use rondo_manifest::readiness::{Verdict, health};
use rondo_manifest::stub::HELM_HOOK;
use rondo_manifest::{desired, update};
use rondo_objects::identity::{self, RONDO_VERSION, describe, digest, is_kind, text};
use rondo_objects::{kinds, meta};
use serde_json::{Value, json};

use crate::gate::{self, Approvals, Purpose, Request};

/// The event before a Composition's objects are deleted.
pub const PRE_DELETE: &str = "pre-delete";
/// The event after that.
pub const POST_DELETE: &str = "post-delete";
const TTL: &str = "/spec/ttlSecondsAfterFinished";

/// The manifest that stands for the hooks of an event, in order. They run once for each value of `run`.
pub fn manifest(event: &str, run: &str, group: i64, objects: Vec<Value>) -> Value {
    let metadata = json!({"name": event, "annotations": {keys::READINESS_GROUP: group.to_string()}});
    json!({"apiVersion": RONDO_VERSION, "kind": "Hooks", "metadata": metadata, "run": run, "objects": objects})
}

/// What is known of a run, from the records of several syntheses.
pub fn progress<'a>(run: &str, records: impl Iterator<Item = &'a HookProgress>) -> HookProgress {
    let mut known = HookProgress { run: run.into(), ..Default::default() };
    for (age, record) in records.filter(|record| record.run == run).enumerate() {
        known.finished.extend(record.finished.iter().cloned());
        (known.succeeded, known.done) = (known.succeeded || record.succeeded, known.done || record.done);
        if age == 0 {
            (known.awaited, known.failed) = (record.awaited.clone(), record.failed.clone());
        }
    }
    known.finished.sort();
    known.finished.dedup();
    known
}

/// What a hook calls for.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Apply [`Hook::body`].
    Write,
    /// Delete the object if the gate permits, so that it can be made anew.
    Delete,
    /// Nothing yet, for this reason.
    Wait(String),
    /// It has failed, for this reason.
    Failed(String),
    /// The next hook may go.
    Finished,
}

/// One hook in one run.
pub struct Hook<'a> {
    manifest: &'a Value,
    object: &'a ObjectRef,
    /// The run and event, the manifest, and the synthesis, as the annotation names them.
    tag: [String; 3],
}

impl<'a> Hook<'a> {
    /// The hook that `manifest` is among `hooks`. `uid` is the Composition's, since one of its name may have left hooks.
    pub fn new(hooks: &Value, manifest: &'a Value, object: &'a ObjectRef, uid: &str, synthesis: &str) -> Self {
        let run = digest(&[uid, text(hooks, "/run"), text(hooks, "/metadata/name")], 12);
        Self { manifest, object, tag: [run, digest(&[&manifest.to_string()], 4), digest(&[synthesis], 6)] }
    }

    /// Whether it does work, which later hooks wait for and which must not be done twice.
    pub fn runs(&self) -> bool {
        is_kind(&self.object.kind, "batch", "Job") || is_kind(&self.object.kind, "", "Pod")
    }

    /// What [`HookProgress::finished`] holds for it.
    pub fn id(&self) -> String {
        digest(&[&describe(self.object)], 8)
    }

    /// What its object is made from. A Job gets its TTL only afterwards, or it could go before its outcome is seen.
    pub fn body(&self, owner: &Owner) -> Value {
        let mut body = desired::clean(self.manifest.clone(), self.object);
        // It is nobody's, but the Composition may come to want it as an ordinary object.
        let annotations = json!({keys::HOOK_RUN: self.tag.join("."), keys::RELEASED_BY: owner.key.to_string()});
        json_patch::merge(&mut body, &json!({"metadata": {"annotations": annotations}}));
        if self.ttl().is_some() {
            json_patch::merge(&mut body, &json!({"spec": {"ttlSecondsAfterFinished": null}}));
        }
        body
    }

    /// The patch that gives a Job its TTL.
    pub fn ttl(&self) -> Option<Value> {
        let ttl = self.manifest.pointer(TTL).filter(|_| update::expires(self.manifest))?;
        Some(json!({"spec": {"ttlSecondsAfterFinished": ttl}}))
    }

    /// Whether its `helm.sh/hook-delete-policy` names this policy.
    pub fn asks_for(&self, policy: &str) -> bool {
        let policies = marks::annotation(self.manifest, "helm.sh/hook-delete-policy");
        policies.split(',').any(|one| one.trim().eq_ignore_ascii_case(policy))
    }

    /// How many parts of a live object's annotation are this hook's: its run, its manifest, its attempt.
    fn agreement(&self, live: &Value) -> usize {
        marks::annotation(live, keys::HOOK_RUN).split('.').zip(&self.tag).take_while(|(a, b)| a == b).count()
    }

    /// Whether this run made a live object, and nothing has taken it over since.
    pub fn made(&self, live: &Value) -> bool {
        self.agreement(live) > 0 && marks::set_label(live).is_empty()
    }

    /// Whether the object of an earlier hook is this run's, or may be taken over.
    pub fn may_replace(&self, old: &Value, composition: &Value) -> Result<bool, Malformed> {
        // Release 0.2.0 did not record which Composition had made a hook's object.
        let is_unsigned = !marks::annotation(old, keys::HOOK_RUN).is_empty() && marks::former_owner(old).is_none();
        Ok(self.agreement(old) > 0 || is_unsigned || Modes::parse(self.manifest, composition)?.adopt)
    }

    /// The request to delete its live object by one of its policies. The default policy deletes no custom resource.
    pub fn deletion<'r>(
        &'r self,
        live: &'r Value,
        policy: &str,
        owner: &Owner,
        approvals: &'r Approvals,
    ) -> Request<'r> {
        let kind = &self.object.kind;
        let origin = owner.origin_even_if_released(live, self.object);
        Request {
            protected: identity::is_container(kind)
                || !self.runs() && marks::protected(live)
                || kinds::may_hold_data(kind) && !kinds::is_stateful_set(kind) && !self.asks_for(policy),
            disposable: gate::is_disposable(self.manifest),
            ..Request::new(Purpose::Hook, self.object, live, origin, approvals)
        }
    }

    /// What it calls for. `wanted` is whether the output also has the object as an ordinary one.
    pub fn step(&self, live: Option<&Value>, ownership: &Ownership, wanted: bool) -> Step {
        let Some(live) = live else { return Step::Write };
        let agreement = self.agreement(live);
        match self.judge(live) {
            // A Secret keeps its values for as long as an install takes.
            Verdict::Ready(_) if agreement > 1 || agreement > 0 && (self.runs() || identity::is_secret(live)) => {
                return Step::Finished;
            }
            _ if meta::terminating(live) => return Step::Wait("an earlier one is being deleted".into()),
            Verdict::Waiting(why) if agreement > 1 => return Step::Wait(why),
            Verdict::Failed(why) if agreement > 2 => return Step::Failed(why),
            // A migration must not be cut off. One that cannot start may be what this run is to mend.
            Verdict::Waiting(_)
                if live["status"]["ready"].as_i64() > Some(0) || live["status"]["phase"] == "Running" =>
            {
                return Step::Wait("an earlier one is still running; delete it to go on without it".into());
            }
            _ => {}
        }
        let in_use = matches!(ownership, Ownership::Other(_)) || wanted && *ownership == Ownership::Marked;
        let was_hook = !marks::annotation(live, HELM_HOOK).is_empty() || agreement > 0;
        if !in_use && was_hook { Step::Delete } else { self.beside_earlier(false) }
    }

    /// What it calls for while an object of its name stays. `is_own` is whether that is the object of an earlier run.
    pub fn beside_earlier(&self, is_own: bool) -> Step {
        if self.runs() {
            Step::Failed("an object of that name exists, and is no hook or may not be deleted".into())
        } else if is_own && !kinds::is_claim(&self.object.kind) {
            Step::Write
        } else {
            Step::Finished
        }
    }

    fn judge(&self, live: &Value) -> Verdict {
        match text(live, "/status/phase") {
            _ if identity::is_crd(&self.object.kind) => health::established(live),
            _ if !self.runs() => Verdict::Ready(None),
            _ if self.object.kind.kind == "Job" => health::judge(live),
            "Succeeded" => Verdict::Ready(None),
            "Failed" => Verdict::Failed("it has failed".into()),
            _ => Verdict::Waiting("it has not finished".into()),
        }
    }
}
