//! Stubs. A stub is the part of a manifest that identifies an object and governs its deletion, and is all that a
//! tombstone keeps.

use rondo_api::keys;
use rondo_objects::identity::{is_crd, is_patch, subject};
use rondo_objects::json::members;
use serde_json::{Map, Value, json};

/// The annotation that makes an object of a chart a hook.
pub const HELM_HOOK: &str = "helm.sh/hook";

/// The annotation on a manifest that is carried over from the last synthesis, because an object that has no name yet
/// may turn out to be the same one. Its readiness group blocks nothing.
pub const CARRIED: &str = "rondo.dev/carried";

/// The annotations that govern an object's deletion.
const DELETION_ANNOTATIONS: [&str; 8] = [
    keys::READINESS_GROUP,
    keys::DELETION_GROUP,
    keys::DELETION_STRATEGY,
    keys::FAIL_OPEN,
    keys::DISABLE_RECONCILIATION,
    keys::PRUNE,
    keys::LIFECYCLE,
    HELM_HOOK,
];

/// The stub of a manifest. It has no expressions, since those may hold secrets.
pub fn minimal(manifest: &Value) -> Value {
    build(manifest, |key| DELETION_ANNOTATIONS.contains(&key))
}

/// The stub of a manifest whose overrides may protect the object, and so have to be kept.
pub fn with_overrides(manifest: &Value) -> Value {
    build(manifest, |key| key == keys::OVERRIDES || DELETION_ANNOTATIONS.contains(&key))
}

fn build(manifest: &Value, keeps_annotation: impl Fn(&str) -> bool) -> Value {
    let source = &manifest["metadata"];
    let annotations: Map<_, _> = members(&source["annotations"])
        .filter(|(key, _)| keeps_annotation(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();

    let mut stub =
        json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {"name": source["name"]}});
    if source["namespace"].is_string() {
        stub["metadata"]["namespace"] = source["namespace"].clone();
    }
    if !annotations.is_empty() {
        stub["metadata"]["annotations"] = annotations.into();
    }

    // The order of deletion depends on a Patch's target, and on the kind that a CRD defines.
    if is_patch(manifest) {
        stub["patch"] = json!({"apiVersion": manifest["patch"]["apiVersion"], "kind": manifest["patch"]["kind"]});
    } else if is_crd(&subject(manifest, "").kind) {
        let spec = &manifest["spec"];
        stub["spec"] = json!({"group": spec["group"], "names": {"kind": spec["names"]["kind"]}});
    }
    stub
}
