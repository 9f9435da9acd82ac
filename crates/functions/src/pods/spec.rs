//! The manifest of a pod.

use std::collections::BTreeMap;

use rondo_api::messages::Job;
use rondo_api::{API_VERSION, Synthesizer};
use rondo_launcher::{IN_IMAGE, INSTALLED_AS};
use rondo_objects::meta;
use serde_json::{Value, json};

use super::{Pair, Pool, Settings};

/// The label that holds the subject prefix of the shard that made a pod.
pub const POOL: &str = "rondo.dev/function-of";
/// The label that holds the id of the worker that made it.
pub const WORKER: &str = "rondo.dev/worker";
/// The container of the Synthesizer's image. It and the init container are named as in Eno.
pub const CONTAINER: &str = "executor";
pub(super) const INSTALLER: &str = "synth-installer";

const LAUNCHER_FOLDER: &str = "/.rondo";
/// The one writable folder of Eno's pods. A volume on /tmp would hide what an image keeps there.
const SCRATCH: &str = "/eno";
const USER: u32 = 65532;
/// Seconds that a launcher waits beyond what its worker would, before it takes the worker for dead.
const MARGIN: u64 = 30;
const MAX_LABEL: usize = 63;

/// Who wants a pod, and what for.
pub struct Order<'a> {
    /// The pod's name.
    pub name: &'a str,
    /// The shard's subject prefix.
    pub prefix: &'a str,
    /// The worker's id.
    pub worker: &'a str,
    /// The Synthesizer whose image it runs.
    pub synthesizer: &'a Synthesizer,
    /// Its first run.
    pub job: &'a Job,
    /// The runs that it may serve.
    pub pool: &'a Pool,
}

/// A pod that meets the restricted Pod Security level.
pub fn pod(order: &Order, settings: &Settings) -> Value {
    let (synthesizer, overrides) = (order.synthesizer, &order.synthesizer.spec.pod_overrides);
    let container = |name: &str, image: Option<&String>, command: Value, mounts: Value| {
        json!({
            "name": name,
            "image": image,
            "command": command,
            "volumeMounts": mounts,
            // The init container too, since a quota may demand them. They are not added up.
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
        json!([launcher(), "wait", order.name, MARGIN.to_string()]),
        json!([
            {"name": "launcher", "mountPath": LAUNCHER_FOLDER, "readOnly": true},
            {"name": "scratch", "mountPath": SCRATCH},
        ]),
    );
    let toleration = |Pair { key, value }: &Pair| json!({"key": key, "value": value, "operator": if value.is_some() { "Equal" } else { "Exists" }, "effect": "NoSchedule"});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": order.name,
            "labels": labels(order, settings),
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
            "affinity": affinity(overrides.affinity.as_ref(), order.prefix, settings.node_affinity.as_ref()),
            "initContainers": [installer],
            "containers": [function],
            "volumes": [
                {"name": "launcher", "emptyDir": {"medium": "Memory"}},
                {"name": "scratch", "emptyDir": {"medium": "Memory"}},
            ],
        },
    })
}

/// What the worker runs in the pod of this name.
pub fn serve_command(name: &str, settings: &Settings) -> Vec<String> {
    let patience = (settings.idle_timeout.as_secs() + MARGIN).to_string();
    [&launcher(), "serve", name, &patience, SCRATCH, "/dev/shm", "/dev/mqueue"].map(String::from).into()
}

fn launcher() -> String {
    format!("{LAUNCHER_FOLDER}/{INSTALLED_AS}")
}

/// Eno's, as far as they hold for every run in the pod; then the operator's and the Synthesizer's; then ours.
fn labels<'a>(order: &Order<'a>, settings: &'a Settings) -> BTreeMap<&'a str, &'a str> {
    let Order { synthesizer, job, pool, .. } = order;
    let defaults = [
        ("app.kubernetes.io/managed-by", "rondo", true),
        ("eno.azure.io/synthesizer-name", synthesizer.metadata.name.as_deref().unwrap_or_default(), true),
        ("eno.azure.io/composition-namespace", &job.namespace, !pool.namespace.is_empty()),
        ("eno.azure.io/composition-name", &job.name, !pool.reuses()),
        ("eno.azure.io/synthesis-uuid", &job.synthesis, !pool.reuses()),
    ];
    let defaults = defaults.into_iter().filter(|(_, value, holds)| *holds && value.len() <= MAX_LABEL);
    let given = settings.labels.iter().chain(&synthesizer.spec.pod_overrides.labels);
    (defaults.map(|(key, value, _)| (key, value)))
        .chain(given.map(|(key, value)| (key.as_str(), value.as_str())))
        .chain([(POOL, order.prefix), (WORKER, order.worker)])
        .collect()
}

/// The Synthesizer's affinity, narrowed to the operator's nodes, with a preference for spreading.
fn affinity(wanted: Option<&Value>, prefix: &str, nodes: Option<&Pair>) -> Value {
    let mut affinity = wanted.cloned().unwrap_or_default();
    list(&mut affinity, &["podAntiAffinity", "preferredDuringSchedulingIgnoredDuringExecution"], |terms| {
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {POOL: prefix}}});
        terms.push(json!({"weight": 100, "podAffinityTerm": term}));
    });
    if let Some(Pair { key, value }) = nodes {
        let rule = json!({"key": key, "operator": if value.is_some() { "In" } else { "Exists" }, "values": Vec::from_iter(value)});
        let required = ["nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];
        list(&mut affinity, &required, |terms| {
            if terms.is_empty() {
                terms.push(Value::Null);
            }
            // Terms are alternatives, so each must carry the operator's rule.
            terms.iter_mut().for_each(|term| list(term, &["matchExpressions"], |rules| rules.push(rule.clone())));
        });
    }
    affinity
}

/// Changes the list at a path, making whatever is missing.
fn list(mut place: &mut Value, path: &[&str], change: impl FnOnce(&mut Vec<Value>)) {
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
