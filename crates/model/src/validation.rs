//! The few rules on content that the model knows: some immutable fields, and the keys of a ConfigMap.

use serde_json::Value;

use crate::kinds::Kind;
use crate::object::{finalizers, is_terminating, text};
use crate::refusal::Refusal;

const IMMUTABLE: &str = "Invalid value: field is immutable";
const CLAIM_IS_IMMUTABLE: &str = "Forbidden: spec is immutable after creation except resources.requests";
const STATEFUL_SET_IS_IMMUTABLE: &str =
    "Forbidden: updates to statefulset spec for fields other than 'replicas' and 'template' are forbidden";

/// Each with its kind and the server's complaint.
const IMMUTABLE_FIELDS: [(&str, &str, &str); 10] = [
    ("Deployment", "/spec/selector", IMMUTABLE),
    ("Job", "/spec/template", IMMUTABLE),
    ("Secret", "/type", IMMUTABLE),
    ("Service", "/spec/clusterIP", "Invalid value: may not change once set"),
    ("RoleBinding", "/roleRef", "Invalid value: cannot change roleRef"),
    ("PersistentVolumeClaim", "/spec/accessModes", CLAIM_IS_IMMUTABLE),
    ("PersistentVolumeClaim", "/spec/storageClassName", CLAIM_IS_IMMUTABLE),
    ("StatefulSet", "/spec/selector", STATEFUL_SET_IS_IMMUTABLE),
    ("StatefulSet", "/spec/serviceName", STATEFUL_SET_IS_IMMUTABLE),
    ("StatefulSet", "/spec/volumeClaimTemplates", STATEFUL_SET_IS_IMMUTABLE),
];

/// Checks an object by itself.
pub(crate) fn check_content(kind: &Kind, object: &Value) -> Result<(), Refusal> {
    let is_valid = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));

    if has_data(kind)
        && let Some(data) = object["data"].as_object()
        && let Some(key) = data.keys().find(|key| !is_valid(key))
    {
        let why = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'";
        return Err(invalid(kind, object, &format!("data[{key}]"), &format!("Invalid value: {key:?}: {why}")));
    }
    Ok(())
}

/// Checks that one state of an object may follow another.
pub(crate) fn check_change(kind: &Kind, live: &Value, next: &Value) -> Result<(), Refusal> {
    for (of_kind, pointer, why) in IMMUTABLE_FIELDS {
        if kind.name == of_kind && live.pointer(pointer) != next.pointer(pointer) {
            return Err(invalid(kind, live, &pointer[1..].replace('/', "."), why));
        }
    }

    if has_data(kind) && live["immutable"] == true {
        for field in ["immutable", "data"] {
            if live[field] != next[field] {
                return Err(invalid(kind, live, field, "Forbidden: field is immutable when `immutable` is set"));
            }
        }
    }

    if is_terminating(live) && finalizers(next).iter().any(|finalizer| !finalizers(live).contains(finalizer)) {
        let why = "Forbidden: no new finalizers can be added if the object is being deleted";
        return Err(invalid(kind, live, "metadata.finalizers", why));
    }
    Ok(())
}

fn has_data(kind: &Kind) -> bool {
    kind.name == "ConfigMap" || kind.name == "Secret"
}

fn invalid(kind: &Kind, object: &Value, field: &str, why: &str) -> Refusal {
    Refusal::invalid(kind, text(&object["metadata"]["name"]), field, why)
}
