//! The part of a manifest that identifies an object and governs its deletion.

use rondo_api::keys;
use rondo_objects::identity::{is_crd, is_patch, subject};
use serde_json::{Map, Value, json};

/// The annotation that makes an object of a chart a hook.
pub const HELM_HOOK: &str = "helm.sh/hook";

/// On a manifest that is kept only because the unnamed object may be its successor. Its group blocks nothing.
pub const CARRIED: &str = "rondo.dev/carried";

/// What it takes to identify and delete an object. Expressions, which may hold secrets, are kept only on request.
pub fn stub(manifest: &Value, with_overrides: bool) -> Value {
    let wanted = |key: &str| match key {
        keys::OVERRIDES => with_overrides,
        keys::READINESS_GROUP | keys::DELETION_GROUP | keys::DELETION_STRATEGY | keys::FAIL_OPEN => true,
        keys::DISABLE_RECONCILIATION | keys::PRUNE | keys::LIFECYCLE | HELM_HOOK => true,
        _ => false,
    };
    let source = &manifest["metadata"];
    let annotations = source["annotations"].as_object().into_iter().flatten();
    let annotations: Map<_, _> =
        annotations.filter(|(key, _)| wanted(key)).map(|(k, v)| (k.clone(), v.clone())).collect();
    let mut stub =
        json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {"name": source["name"]}});
    if source["namespace"].is_string() {
        stub["metadata"]["namespace"] = source["namespace"].clone();
    }
    if !annotations.is_empty() {
        stub["metadata"]["annotations"] = annotations.into();
    }
    if is_patch(manifest) {
        stub["patch"] = json!({"apiVersion": manifest["patch"]["apiVersion"], "kind": manifest["patch"]["kind"]});
    } else if is_crd(&subject(manifest, "").kind) {
        let spec = &manifest["spec"];
        stub["spec"] = json!({"group": spec["group"], "names": {"kind": spec["names"]["kind"]}});
    }
    stub
}
