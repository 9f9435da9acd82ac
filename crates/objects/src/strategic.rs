//! Strategic merge patches. The lists that Kubernetes merges by a key are known by the names of their fields.

use serde_json::Value;

use crate::identity::subject;
use crate::kinds;

/// A field, and the keys that may tell its items apart.
const KEYED: [(&[&str], &[&str]); 7] = [
    (
        &[
            "containers",
            "initContainers",
            "ephemeralContainers",
            "env",
            "volumes",
            "imagePullSecrets",
            "secrets",
            "webhooks",
            "resourceClaims",
            "schedulingGates",
            "matchConditions",
        ],
        &["name"],
    ),
    (&["volumeMounts"], &["mountPath"]),
    (&["volumeDevices"], &["devicePath"]),
    (&["ports"], &["containerPort", "port"]),
    (&["hostAliases"], &["ip"]),
    (&["topologySpreadConstraints"], &["topologyKey"]),
    (&["ownerReferences"], &["uid"]),
];

/// Patches an object, whose kind and name stay as they are. In a custom resource every list is replaced whole.
pub fn patch(object: &mut Value, patch: &Value) {
    let mut patch = patch.clone();
    let identity = serde_json::json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
    json_patch::merge(&mut patch, &identity);
    let kind = subject(object, "").kind;
    // The ports of these are rules, not things with names.
    let by_key = !kinds::is_custom(&kind) && !["NetworkPolicy", "Endpoints", "EndpointSlice"].contains(&&*kind.kind);
    merge(object, &patch, "", by_key);
}

fn merge(value: &mut Value, patch: &Value, field: &str, by_key: bool) {
    let keys = KEYED.iter().find(|(fields, _)| by_key && fields.contains(&field)).map(|(_, keys)| *keys);
    match (patch, &mut *value) {
        (Value::Object(fields), _) => {
            if !value.is_object() || patch["$patch"] == "replace" {
                *value = Value::Object(Default::default());
            }
            for (name, change) in fields.iter().filter(|(name, _)| *name != "$patch") {
                match change.is_null() || change["$patch"] == "delete" {
                    true => _ = value.as_object_mut().map(|fields| fields.remove(name)),
                    false => merge(&mut value[name], change, name, by_key),
                }
            }
        }
        (Value::Array(changes), Value::Array(items)) if by_key && field == "finalizers" => {
            let added = Vec::from_iter(changes.iter().filter(|change| !items.contains(change)).cloned());
            items.extend(added);
        }
        (Value::Array(changes), Value::Array(items))
            if let Some(keys) = keys
                && !changes.iter().any(is_directive) =>
        {
            // As in Kustomize, the patch's items come first.
            let mut merged = Vec::new();
            for change in changes {
                let same = |item: &Value| keys.iter().any(|key| !change[key].is_null() && item[key] == change[key]);
                let mut item = items.iter().position(same).map_or(Value::Null, |at| items.remove(at));
                merge(&mut item, change, "", by_key);
                merged.extend((change["$patch"] != "delete").then_some(item));
            }
            items.splice(..0, merged);
        }
        (Value::Array(changes), _) => {
            *value =
                changes.iter().filter(|change| !is_directive(change) && change["$patch"] != "delete").cloned().collect()
        }
        _ => value.clone_from(patch),
    }
}

/// Whether an item only says that its list is to be replaced.
fn is_directive(item: &Value) -> bool {
    item["$patch"] == "replace" && item.as_object().is_some_and(|fields| fields.len() == 1)
}
