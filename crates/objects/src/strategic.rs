//! Strategic merge patches. The lists that Kubernetes merges by a key are known by the names of their fields.

use serde_json::{Map, Value, json};

use crate::identity::subject;
use crate::kinds;

/// The key under which a patch gives an instruction, `replace` or `delete`.
const DIRECTIVE: &str = "$patch";

/// Built-in kinds whose `ports` are rules, and have no key.
const UNKEYED_KINDS: [&str; 3] = ["NetworkPolicy", "Endpoints", "EndpointSlice"];

/// Names of list fields, each with the keys that may tell their items apart.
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

/// How the lists of one object are patched.
#[derive(Clone, Copy, PartialEq)]
enum Lists {
    MergedByKey,
    Replaced,
}

/// Patches an object, whose kind and name stay as they are. In a custom resource every list is replaced whole.
pub fn patch(object: &mut Value, patch: &Value) {
    let mut patch = patch.clone();
    let without_identity = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
    json_patch::merge(&mut patch, &without_identity);

    let kind = subject(object, "").kind;
    let lists = if kinds::is_custom(&kind) || UNKEYED_KINDS.contains(&kind.kind.as_str()) {
        Lists::Replaced
    } else {
        Lists::MergedByKey
    };
    merge(object, &patch, "", lists);
}

/// Patches `value`, which its parent holds under the name `field`.
fn merge(value: &mut Value, patch: &Value, field: &str, lists: Lists) {
    match patch {
        Value::Object(changes) => {
            if !value.is_object() || patch[DIRECTIVE] == "replace" {
                *value = Value::Object(Map::new());
            }
            if let Value::Object(fields) = value {
                merge_map(fields, changes, lists);
            }
        }
        Value::Array(changes) => merge_list(value, changes, field, lists),
        scalar => value.clone_from(scalar),
    }
}

fn merge_map(fields: &mut Map<String, Value>, changes: &Map<String, Value>, lists: Lists) {
    for (name, change) in changes.iter().filter(|(name, _)| *name != DIRECTIVE) {
        if change.is_null() || is_deletion(change) {
            fields.remove(name);
        } else {
            merge(fields.entry(name).or_insert(Value::Null), change, name, lists);
        }
    }
}

fn merge_list(value: &mut Value, changes: &[Value], field: &str, lists: Lists) {
    if lists == Lists::MergedByKey
        && let Value::Array(items) = value
    {
        if field == "finalizers" {
            let added: Vec<Value> = changes.iter().filter(|change| !items.contains(change)).cloned().collect();
            items.extend(added);
            return;
        }
        if let Some((_, keys)) = KEYED.iter().find(|(fields, _)| fields.contains(&field))
            && !changes.iter().any(asks_to_replace_list)
        {
            merge_by_key(items, changes, keys);
            return;
        }
    }
    *value = changes.iter().filter(|change| !asks_to_replace_list(change) && !is_deletion(change)).cloned().collect();
}

/// As in Kustomize, the patch's items come first in the result.
fn merge_by_key(items: &mut Vec<Value>, changes: &[Value], keys: &[&str]) {
    let mut merged = Vec::new();
    for change in changes {
        let has_same_key = |item: &Value| keys.iter().any(|key| !change[key].is_null() && item[key] == change[key]);
        let mut item = match items.iter().position(has_same_key) {
            Some(index) => items.remove(index),
            None => Value::Null,
        };
        if !is_deletion(change) {
            merge(&mut item, change, "", Lists::MergedByKey);
            merged.push(item);
        }
    }
    items.splice(..0, merged);
}

fn is_deletion(change: &Value) -> bool {
    change[DIRECTIVE] == "delete"
}

/// Whether an item only says that its list is to be replaced.
fn asks_to_replace_list(item: &Value) -> bool {
    item[DIRECTIVE] == "replace" && item.as_object().is_some_and(|fields| fields.len() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_merged_by_key_only_in_built_in_kinds() {
        let a = json!({"name": "a", "value": "1"});
        let b = json!({"name": "b", "value": "2"});
        for (api_version, change, expected) in [
            ("v1", json!([{"name": "b", "value": "3"}]), json!([{"name": "b", "value": "3"}, a])),
            ("v1", json!([{"name": "a", "$patch": "delete"}]), json!([b])),
            ("v1", json!([{"$patch": "replace"}, {"name": "c"}]), json!([{"name": "c"}])),
            ("v1", Value::Null, Value::Null),
            ("example.com/v1", json!([{"name": "b"}]), json!([{"name": "b"}])),
        ] {
            let mut object = json!({"apiVersion": api_version, "kind": "Pod", "spec": {"env": [a, b]}});
            patch(&mut object, &json!({"kind": "Other", "spec": {"env": change}}));
            assert_eq!(object["spec"]["env"], expected, "{change}");
            assert_eq!(object["kind"], "Pod");
        }
    }
}
