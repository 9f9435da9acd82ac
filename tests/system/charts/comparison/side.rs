//! A cluster in which hooks succeed, and whose objects can be listed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rondo_cluster::{Source, Survey};
use rondo_devcluster::{ControlPlane, Options};
use rondo_objects::identity;
use rondo_objects::json::text;

use super::facts::Step;
use crate::charts::{complete, fail};
use crate::support::*;

/// What the servers make by themselves, and Rondo's own records.
const UNRELATED: [&str; 8] = [
    "Event",
    "Lease",
    "IPAddress",
    "ComponentStatus",
    "Composition",
    "Synthesizer",
    "SynthesizerRevision",
    "ResourceSlice",
];

/// The cluster of one of the two tools.
pub struct Side {
    pub plane: ControlPlane,
}

impl Side {
    /// Starts a cluster without webhooks or the protection of claims. No pod runs here, so nothing could answer a
    /// chart's webhooks or remove the finalizer of a claim.
    pub fn start() -> Self {
        let plugins = "ValidatingAdmissionWebhook,MutatingAdmissionWebhook,StorageObjectInUseProtection,ServiceAccount";
        let options = Options { audit: false, controllers: false };
        let flags = [format!("--disable-admission-plugins={plugins}")];
        let plane = ControlPlane::start_with(programs(), options, &[], &flags).unwrap();
        let kube = Kube::new(&plane, "default");
        for crd in &rondo_api::crds() {
            kube.define(crd);
        }
        Self { plane }
    }

    /// A client for a new namespace, which has the account that no controller makes here.
    pub fn namespace(&self, name: &str) -> Kube {
        let kube = Kube::new(&self.plane, name);
        kube.apply(&object("v1", "ServiceAccount", "default"));
        kube
    }

    /// Takes the steps in turn. Returns for each the hooks that ran, and the objects that are new since before the first.
    pub fn observe(&self, kube: &Kube, steps: [&dyn Fn(); 3]) -> [Step; 3] {
        let before = BTreeSet::from_iter(everything(kube).iter().map(Manifest::uid));
        steps.map(|step| {
            let hooks = finishing_hooks(kube, step);
            Step::new(hooks, everything(kube).into_iter().filter(|object| !before.contains(&object.uid())))
        })
    }
}

/// Takes a step while another thread lets each hook succeed. Returns the hooks' names, in order.
fn finishing_hooks(kube: &Kube, step: &dyn Fn()) -> Vec<String> {
    std::thread::scope(|scope| {
        let (working, done) = channel::<()>();
        let finisher = scope.spawn(move || {
            let mut hooks = Vec::new();
            while done.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                hooks.extend(finish_running_hooks(kube));
            }
            hooks
        });
        step();
        drop(working);
        finisher.join().unwrap()
    })
}

/// Ends the hooks that are running, and returns their names. All succeed but a Job that is called `fail`.
fn finish_running_hooks(kube: &Kube) -> Vec<String> {
    let mut finished = Vec::new();
    for (api, kind) in [("batch/v1", "Job"), ("v1", "Pod")] {
        for hook in kube.list(api, kind) {
            let over = hook["status"]["succeeded"] == 1
                || hook["status"]["failed"] == 1
                || hook["status"]["phase"] == "Succeeded";
            if !over && hook["metadata"]["annotations"]["helm.sh/hook"].is_string() {
                let named = object(api, kind, hook.name());
                if hook.name() == "fail" {
                    fail(kube, &named);
                } else if kind == "Job" {
                    complete(kube, &named);
                } else {
                    kube.set_status(&named, json!({"phase": "Succeeded"}));
                }
                finished.push(hook.name().into());
            }
        }
    }
    finished
}

/// Creates CRDs, and waits until discovery has them.
pub fn define_all(kube: &Kube, crds: &[Value]) {
    for crd in crds {
        kube.define(crd);
    }
    until("discovery to have every CRD", || complete_survey(kube));
}

/// A survey that has every kind. Discovery trails a new CRD by a moment, and can time out on a busy machine.
fn complete_survey(kube: &Kube) -> Option<Arc<Survey>> {
    let crds = kube.list("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let survey = block_on(kube.cluster.survey(Duration::ZERO)).unwrap();
    let is_surveyed = |crd: &Value| {
        let (group, kind) = identity::defined_by(crd);
        let mut apis = survey.apis.iter().filter(|(api, _)| api.starts_with(&format!("{group}/")));
        crd.terminating() || apis.any(|(_, kinds)| kinds.iter().flatten().any(|known| known == kind))
    };
    // No pod runs here, so the server of a chart's APIService stays unavailable.
    let has_timed_out = survey.apis.iter().any(|(_, kinds)| kinds.as_ref().is_err_and(|error| error.code() != 503));
    (!has_timed_out && crds.iter().all(is_surveyed)).then_some(survey)
}

/// Every object in the cluster, less the tools' own records, what the servers make, and what is being deleted.
fn everything(kube: &Kube) -> Vec<Value> {
    let survey = until("discovery to have every CRD", || complete_survey(kube));
    let mut objects = Vec::new();
    let mut seen = BTreeSet::new();
    for (api, kinds) in &survey.apis {
        for kind in kinds.iter().flatten().filter(|kind| !UNRELATED.contains(&kind.as_str())) {
            let resolve = || block_on(kube.cluster.resolve(&identity::kind(api, kind))).ok();
            let Some(resource) = until(kind, resolve) else { continue };
            let source = Source { path: resource.collection(""), metadata_only: false };
            let list = || match block_on(kube.cluster.list(&source, |json| serde_json::from_str::<Value>(json).ok())) {
                Ok((items, _)) => Some(items),
                // Some kinds cannot be listed, and a CRD may just have gone.
                Err(error) if matches!(error.code(), 404 | 405) => Some(Vec::new()),
                // The server's cache of a new kind is not ready yet.
                Err(_) => None,
            };
            let listed = until(kind, list).into_iter();
            objects.extend(listed.filter(|one| seen.insert(one.uid())).map(|one| one.with(json!({"kind": kind}))));
        }
    }

    let is_record =
        |object: &Value| text(object, "/type") == "helm.sh/release.v1" || object.name() == "rondo-sealing-key";
    let is_automatic =
        |object: &Value| object["metadata"]["labels"]["kube-aggregator.kubernetes.io/automanaged"].is_string();
    objects.retain(|object| !is_record(object) && !is_automatic(object) && !object.terminating());
    objects
}
