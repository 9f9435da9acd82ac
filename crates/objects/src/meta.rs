//! Questions about an object's metadata.

use jiff::Timestamp;
use rondo_api::{API_VERSION, Composition, ObjectMeta, OwnerReference, Time, keys};
use serde_json::{Value, json};

use crate::identity::digest;

/// Where kubectl keeps the manifest that it applied last.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An annotation's value.
pub fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}

/// A label's value.
pub fn label<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.labels.as_ref()?.get(key).map(String::as_str)
}

/// The UID, or an empty string.
pub fn uid(meta: &ObjectMeta) -> &str {
    meta.uid.as_deref().unwrap_or_default()
}

/// The resourceVersion, or an empty string.
pub fn version(meta: &ObjectMeta) -> &str {
    meta.resource_version.as_deref().unwrap_or_default()
}

/// The generation, or 0.
pub fn generation(meta: &ObjectMeta) -> i64 {
    meta.generation.unwrap_or_default()
}

/// Whether the deletion of a typed object has begun.
pub fn deleting(meta: &ObjectMeta) -> bool {
    meta.deletion_timestamp.is_some()
}

/// Whether Rondo's finalizer is present.
pub fn finalized(meta: &ObjectMeta) -> bool {
    meta.finalizers.iter().flatten().any(|name| name == keys::FINALIZER)
}

/// The controlling owner, if it has the given kind in Rondo's API group.
pub fn controller<'a>(meta: &'a ObjectMeta, kind: &str) -> Option<&'a OwnerReference> {
    let mut owners = meta.owner_references.iter().flatten();
    owners.find(|owner| owner.controller == Some(true) && owner.kind == kind && owner.api_version == API_VERSION)
}

/// A controlling, blocking reference to one of Rondo's kinds.
pub fn controlled_by(kind: &str, owner: &ObjectMeta) -> OwnerReference {
    OwnerReference {
        api_version: API_VERSION.into(),
        kind: kind.into(),
        name: owner.name.clone().unwrap_or_default(),
        uid: uid(owner).into(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

/// The annotations of an instance that protect its objects, as they would on its Composition.
pub fn protections(instance_metadata: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    const PROTECTING: [(&str, &str); 2] = [(keys::PRUNE, "false"), (keys::DELETION_STRATEGY, "orphan")];
    PROTECTING.into_iter().filter(|(key, protecting)| {
        instance_metadata["annotations"][key].as_str().is_some_and(|value| value.eq_ignore_ascii_case(protecting))
    })
}

/// What CEL expressions see as `composition`, and what its objects take their modes from.
pub fn cel_view(composition: &Composition) -> Value {
    let meta = &composition.metadata;
    let mut annotations = meta.annotations.clone().unwrap_or_default();
    if let Some(instance) = composition.spec.instance.get("metadata") {
        annotations.extend(protections(instance).map(|(key, value)| (key.into(), value.into())));
    }
    json!({"metadata": {
        "name": meta.name,
        "namespace": meta.namespace,
        "labels": meta.labels.clone().unwrap_or_default(),
        "annotations": annotations,
        "deletionTimestamp": meta.deletion_timestamp,
    }})
}

/// A digest of what a reconcile depends on besides the slices: the Composition's labels, annotations, deletion and
/// approvals. When the digest changes, the Composition has to be reconciled again.
pub fn context(composition: &Composition) -> String {
    let mut view = cel_view(composition);
    if let Some(annotations) = view["metadata"]["annotations"].as_object_mut() {
        annotations.remove(keys::FORCE_RESYNTHESIS);
        annotations.remove(LAST_APPLIED);
    }
    if !composition.status.approvals.is_empty() {
        view["approvals"] = json!(composition.status.approvals);
    }
    // A reconcile is what begins the monitoring of the objects.
    if annotation(&composition.metadata, keys::HEALTH) == Some("auto") {
        view["monitored"] = true.into();
    }
    digest(&[&view.to_string()], 12)
}

/// Parses a boolean as Go's `strconv.ParseBool` does.
pub fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// Whether the deletion of an object in JSON has begun.
pub fn terminating(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

/// A time as the API stores it: in whole seconds.
pub fn stamp(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
