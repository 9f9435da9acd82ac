//! The manifest of a pod.

use std::collections::BTreeMap;

use rondo_api::messages::Job;
use rondo_api::{API_VERSION, Synthesizer};
use rondo_launcher::{IN_IMAGE, INSTALLED_AS};
use rondo_objects::meta;
use serde_json::{Value, json};

use super::pool_key::{PoolKey, Sharing};
use super::settings::{Pair, Settings};

/// The label that holds the subject prefix of the shard that made a pod.
pub(super) const SHARD_LABEL: &str = "rondo.dev/function-of";
/// The label that holds the id of the worker that made a pod.
pub(super) const WORKER_LABEL: &str = "rondo.dev/worker";
/// The container of the Synthesizer's image. It and the init container are named as in Eno.
pub(super) const CONTAINER: &str = "executor";
/// The init container, which copies the launcher into the pod.
pub(super) const INSTALLER: &str = "synth-installer";

const LAUNCHER_FOLDER: &str = "/.rondo";
/// The one writable folder of Eno's pods. A volume on /tmp would hide what an image keeps there.
const SCRATCH: &str = "/eno";
const USER: u32 = 65532;
/// Seconds that a launcher waits beyond what its worker would, before it takes the worker for dead.
const GRACE_SECONDS: u64 = 30;
const MAX_LABEL: usize = 63;

/// Who wants a pod, and what for.
pub(super) struct PodRequest<'a> {
    /// The pod's name.
    pub name: &'a str,
    /// The shard's subject prefix.
    pub prefix: &'a str,
    /// The worker's id.
    pub worker: &'a str,
    /// The Synthesizer whose image the pod runs.
    pub synthesizer: &'a Synthesizer,
    /// The pod's first run.
    pub job: &'a Job,
    /// The runs that the pod may serve.
    pub pool: &'a PoolKey,
}

/// A pod that meets the restricted Pod Security level.
pub(super) fn pod(request: &PodRequest, settings: &Settings) -> Value {
    let synthesizer = request.synthesizer;
    let overrides = &synthesizer.spec.pod_overrides;
    let container = |name: &str, image: Option<&String>, command: Value, mounts: Value| {
        json!({
            "name": name,
            "image": image,
            "command": command,
            "volumeMounts": mounts,
            // A quota may demand resources of the init container too. Kubernetes does not add them up.
            "resources": overrides.resources,
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        })
    };

    let mut installer = container(
        INSTALLER,
        settings.executor_image.as_ref(),
        json!([IN_IMAGE, "install", LAUNCHER_FOLDER]),
        json!([{"name": "launcher", "mountPath": LAUNCHER_FOLDER}]),
    );
    installer["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
    let function = container(
        CONTAINER,
        Some(&synthesizer.spec.image),
        json!([launcher_path(), "wait", request.name, GRACE_SECONDS.to_string()]),
        json!([
            {"name": "launcher", "mountPath": LAUNCHER_FOLDER, "readOnly": true},
            {"name": "scratch", "mountPath": SCRATCH},
        ]),
    );

    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": request.name,
            "labels": labels(request, settings),
            "annotations": BTreeMap::from_iter(settings.annotations.iter().chain(&overrides.annotations)),
            "ownerReferences": [{
                "apiVersion": API_VERSION,
                "kind": "Synthesizer",
                "name": synthesizer.metadata.name,
                "uid": meta::uid(&synthesizer.metadata),
                // An autoscaler will not move a pod that has no controller.
                "controller": true,
            }],
        },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "enableServiceLinks": false,
            "serviceAccountName": settings.service_account,
            "automountServiceAccountToken": settings.service_account.is_some(),
            "imagePullSecrets": Vec::from_iter(settings.pull_secrets.iter().map(|name| json!({"name": name}))),
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "tolerations": Vec::from_iter(settings.toleration.iter().map(toleration)),
            "affinity": affinity(overrides.affinity.as_ref(), request.prefix, settings.node_affinity.as_ref()),
            "initContainers": [installer],
            "containers": [function],
            "volumes": [
                {"name": "launcher", "emptyDir": {"medium": "Memory"}},
                {"name": "scratch", "emptyDir": {"medium": "Memory"}},
            ],
        },
    })
}

/// The pod without its user and group, for a cluster that assigns those. It still may not run as root.
pub(super) fn with_assigned_user(mut pod: Value) -> Value {
    json_patch::merge(&mut pod, &json!({"spec": {"securityContext": {"runAsUser": null, "runAsGroup": null}}}));
    pod
}

/// The command that the worker runs in the pod of this name, to talk to its launcher.
pub(super) fn serve_command(name: &str, settings: &Settings) -> Vec<String> {
    let idle_seconds = (settings.idle_timeout.as_secs() + GRACE_SECONDS).to_string();
    [&launcher_path(), "serve", name, &idle_seconds, SCRATCH, "/dev/shm", "/dev/mqueue"].map(String::from).into()
}

fn launcher_path() -> String {
    format!("{LAUNCHER_FOLDER}/{INSTALLED_AS}")
}

fn toleration(Pair { key, value }: &Pair) -> Value {
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    json!({"key": key, "value": value, "operator": operator, "effect": "NoSchedule"})
}

/// A pod's labels. The operator's override the defaults, the Synthesizer's override those, and Rondo's own always win.
fn labels<'a>(request: &PodRequest<'a>, settings: &'a Settings) -> BTreeMap<&'a str, &'a str> {
    let mut labels = default_labels(request);
    for (key, value) in settings.labels.iter().chain(&request.synthesizer.spec.pod_overrides.labels) {
        labels.insert(key, value);
    }
    labels.insert(SHARD_LABEL, request.prefix);
    labels.insert(WORKER_LABEL, request.worker);
    labels
}

/// The labels that Eno gives its pods, as far as they are true of every run in this pod.
fn default_labels<'a>(request: &PodRequest<'a>) -> BTreeMap<&'a str, &'a str> {
    let PodRequest { synthesizer, job, pool, .. } = request;
    let mut labels = BTreeMap::from([
        ("app.kubernetes.io/managed-by", "rondo"),
        ("eno.azure.io/synthesizer-name", synthesizer.metadata.name.as_deref().unwrap_or_default()),
    ]);
    if pool.sharing != Sharing::AnyNamespace {
        labels.insert("eno.azure.io/composition-namespace", &job.namespace);
    }
    if !pool.reuses_pods() {
        labels.insert("eno.azure.io/composition-name", &job.name);
        labels.insert("eno.azure.io/synthesis-uuid", &job.synthesis);
    }
    labels.retain(|_, value| value.len() <= MAX_LABEL);
    labels
}

/// The Synthesizer's affinity, narrowed to the operator's nodes, with a preference for spreading.
fn affinity(wanted: Option<&Value>, prefix: &str, nodes: Option<&Pair>) -> Value {
    let mut affinity = wanted.cloned().unwrap_or_default();

    let same_shard = json!({"matchLabels": {SHARD_LABEL: prefix}});
    let spread = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": same_shard});
    edit_list(&mut affinity, &["podAntiAffinity", "preferredDuringSchedulingIgnoredDuringExecution"], |terms| {
        terms.push(json!({"weight": 100, "podAffinityTerm": spread}));
    });

    if let Some(Pair { key, value }) = nodes {
        let operator = if value.is_some() { "In" } else { "Exists" };
        let rule = json!({"key": key, "operator": operator, "values": value.as_slice()});
        let required = ["nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];
        edit_list(&mut affinity, &required, |terms| {
            if terms.is_empty() {
                terms.push(Value::Null);
            }
            // Terms are alternatives, so each must carry the operator's rule.
            for term in terms {
                edit_list(term, &["matchExpressions"], |rules| rules.push(rule.clone()));
            }
        });
    }
    affinity
}

/// Changes the list at a path, after creating whatever is missing on the way.
fn edit_list(mut place: &mut Value, path: &[&str], change: impl FnOnce(&mut Vec<Value>)) {
    for field in path {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[field];
    }
    let mut items = serde_json::from_value(place.take()).unwrap_or_default();
    change(&mut items);
    *place = Value::Array(items);
}
