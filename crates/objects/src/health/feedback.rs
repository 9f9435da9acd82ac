//! Health for an object that is delivered in a ManifestWork, and so cannot be read.
//!
//! The agent in the managed cluster reports single values of an object, each under a name and by a JSONPath that the
//! work's `feedbackRules` give. [`for_health`] asks for all the values that the health rules read, and [`view`] puts
//! the reported values together into a partial object to which those rules apply.

use rondo_api::keys;
use serde_json::{Value, json};

use super::rules::group_and_kind;
use crate::json::{self, combine, items, members, text};

/// The name under which the agent reports who has scaled an object.
const SCALER: &str = "scaler";

/// Where a reported value belongs in the object. The value's name says so.
enum Place<'a> {
    /// `annotation/KEY`.
    Annotation(&'a str),
    /// A path such as `status/replicas`.
    Field,
    /// A field of a condition, such as `Ready/status`.
    Condition { kind: &'a str, field: &'a str },
}

impl<'a> Place<'a> {
    fn of(name: &'a str) -> Self {
        match name.split_once('/').unwrap_or_default() {
            ("annotation", key) => Self::Annotation(key),
            ("metadata" | "spec" | "status", _) => Self::Field,
            (kind, field) => Self::Condition { kind, field },
        }
    }
}

/// The entry of `jsonPaths` that asks for the value with this name.
fn json_path(name: &str) -> Value {
    let path = match Place::of(name) {
        Place::Annotation(key) => format!(".metadata.annotations.{}", key.replace('.', "\\.")),
        Place::Field => format!(".{}", name.replace('/', ".")),
        Place::Condition { kind, field } => format!(".status.conditions[?(@.type==\"{kind}\")].{field}"),
    };
    json!({"name": name, "path": path})
}

/// The `jsonPaths` for all that the health rules read of an object of this manifest's kind, and for its hash mark.
pub fn for_health(manifest: &Value) -> Vec<Value> {
    let mut paths: Vec<Value> = fields_read(manifest).into_iter().map(json_path).collect();
    for kind in ["Stalled", "Reconciling"].iter().chain(conditions_read(manifest)) {
        for field in ["status", "reason", "message"] {
            paths.push(json_path(&format!("{kind}/{field}")));
        }
    }
    paths.push(json_path(&format!("annotation/{}", keys::HASH)));
    paths
}

/// The fields that the health rules read. Changing their order would rewrite every ManifestWork.
fn fields_read(manifest: &Value) -> Vec<&'static str> {
    const REPLICAS: [&str; 4] =
        ["spec/replicas", "status/replicas", "status/readyReplicas", "status/availableReplicas"];
    let mut fields =
        vec!["metadata/uid", "metadata/generation", "metadata/deletionTimestamp", "status/observedGeneration"];
    match group_and_kind(manifest) {
        ("apps" | "extensions", "Deployment") => {
            fields.extend(REPLICAS);
            fields.extend(["spec/progressDeadlineSeconds", "status/updatedReplicas", "status/unavailableReplicas"]);
        }
        ("apps" | "extensions", "ReplicaSet") => {
            fields.extend(REPLICAS);
            fields.push("status/fullyLabeledReplicas");
        }
        ("apps", "StatefulSet") => {
            fields.extend(REPLICAS);
            fields.extend([
                "spec/updateStrategy/type",
                "spec/updateStrategy/rollingUpdate/partition",
                "status/updatedReplicas",
                "status/currentReplicas",
                "status/currentRevision",
                "status/updateRevision",
            ]);
        }
        ("apps" | "extensions", "DaemonSet") => fields.extend([
            "status/desiredNumberScheduled",
            "status/currentNumberScheduled",
            "status/updatedNumberScheduled",
            "status/numberAvailable",
            "status/numberReady",
            "spec/updateStrategy/type",
        ]),
        ("", "PersistentVolumeClaim") => fields.extend([
            "status/phase",
            "spec/volumeName",
            "spec/storageClassName",
            "annotation/volume.kubernetes.io/selected-node",
            "annotation/volume.kubernetes.io/storage-provisioner",
        ]),
        ("", "Service") => fields.extend(["spec/type", "spec/clusterIP"]),
        ("", "Pod") => fields.extend(["status/phase", "status/reason", "status/message"]),
        ("batch", "Job") => fields.extend(["status/active", "status/succeeded", "status/failed"]),
        _ => {}
    }
    fields
}

/// The types of condition that the rules for this kind read.
fn conditions_read(manifest: &Value) -> &'static [&'static str] {
    match group_and_kind(manifest) {
        ("apps" | "extensions", "Deployment") => &["Progressing", "Available"],
        ("apps" | "extensions", "ReplicaSet") => &["ReplicaFailure"],
        ("apps", "StatefulSet") | ("apps" | "extensions", "DaemonSet") => &[],
        ("", "PersistentVolumeClaim" | "Service") => &[],
        ("", "Pod") => &["Ready", "PodScheduled"],
        ("batch", "Job") => &["Complete", "Failed", "Suspended"],
        ("apiextensions.k8s.io", "CustomResourceDefinition") => &["Established", "NamesAccepted"],
        _ => &["Ready"],
    }
}

/// The entry of `jsonPaths` that asks who has set the replicas through the `scale` subresource.
pub fn scaler() -> Value {
    json!({"name": SCALER, "path": r#".metadata.managedFields[?(@.subresource=="scale")].manager"#})
}

/// The names and values in the agent's report of one object.
fn values(report: &Value) -> impl Iterator<Item = (&str, &Value)> {
    items(&report["statusFeedback"]["values"]).iter().filter_map(|value| {
        let found = ["integer", "string", "boolean"].iter().find_map(|kind| value["fieldValue"].get(kind))?;
        Some((text(value, "/name"), found))
    })
}

/// The field manager that has scaled the object, by the agent's report.
pub fn scaled_by(report: &Value) -> Option<&str> {
    let (_, manager) = values(report).find(|(name, _)| *name == SCALER)?;
    manager.as_str()
}

/// As much of the live object as a report has. Gives `None` until the agent has reported the values of [`for_health`].
pub fn view(manifest: &Value, report: &Value) -> Option<Value> {
    let mut object = json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"]});
    let mut conditions_by_type = json!({});
    for (name, value) in values(report) {
        match Place::of(name) {
            Place::Annotation(key) => combine(&mut object, json!({"metadata": {"annotations": {key: value}}})),
            Place::Field => json::set(&mut object, name, value.clone()),
            Place::Condition { kind, field } => {
                combine(&mut conditions_by_type, json!({kind: {"type": kind, field: value}}));
            }
        }
    }

    let conditions: Vec<&Value> = members(&conditions_by_type).map(|(_, condition)| condition).collect();
    combine(&mut object, json!({"status": {"conditions": conditions}}));
    object["metadata"]["uid"].is_string().then_some(object)
}

/// What the agent would report of an object.
#[cfg(test)]
pub(super) fn report(object: &Value) -> Value {
    let reported = |path: Value| {
        let name = text(&path, "/name");
        let found = match Place::of(name) {
            Place::Annotation(key) => object["metadata"]["annotations"].get(key)?,
            Place::Field if name == "metadata/uid" => &json!("uid"),
            Place::Field => object.pointer(&format!("/{name}"))?,
            Place::Condition { kind, field } => {
                items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind)?.get(field)?
            }
        };
        Some(json!({"name": name, "fieldValue": {"string": found}}))
    };
    let values: Vec<Value> = for_health(object).into_iter().filter_map(reported).collect();
    json!({"statusFeedback": {"values": values}})
}
