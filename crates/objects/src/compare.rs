//! Differences between two versions of an object.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

/// The JSON merge patch (RFC 7386) from the object `old` to `new`; `{}` if they are equal.
///
/// The format cannot store a null, so a null in `new` counts as an absent key.
pub fn merge_diff(old: &Value, new: &Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => Value::Object(diff_maps(old, new)),
        _ if old == new => Value::Object(Map::new()),
        _ => new.clone(),
    }
}

fn diff_maps(old: &Map<String, Value>, new: &Map<String, Value>) -> Map<String, Value> {
    let mut patch = Map::new();
    for key in old.keys() {
        if !new.contains_key(key) {
            patch.insert(key.clone(), Value::Null);
        }
    }
    for (key, value) in new {
        match (old.get(key).unwrap_or(&Value::Null), value) {
            (Value::Object(old), Value::Object(new)) => insert_unless_empty(&mut patch, key, diff_maps(old, new)),
            (old, new) if old != new => {
                patch.insert(key.clone(), new.clone());
            }
            _ => {}
        }
    }
    patch
}

/// The merge patch that writes all of `next`, and removes what only `previous` had.
///
/// A dropped map is removed key by key, since others may have added to it. The map itself stays.
pub fn merge_update(previous: Option<&Value>, next: &Value) -> Value {
    let mut patch = next.clone();
    if let (Some(Value::Object(previous)), Value::Object(patch)) = (previous, &mut patch) {
        add_removals(previous, patch);
    }
    patch
}

fn add_removals(previous: &Map<String, Value>, patch: &mut Map<String, Value>) {
    for (key, value) in previous {
        match (value, patch.get_mut(key)) {
            (Value::Object(previous), Some(Value::Object(patch))) => add_removals(previous, patch),
            (_, Some(_)) | (Value::Null, None) => {}
            (Value::Object(previous), None) => {
                let mut removals = Map::new();
                add_removals(previous, &mut removals);
                insert_unless_empty(patch, key, removals);
            }
            (_, None) => {
                patch.insert(key.clone(), Value::Null);
            }
        }
    }
}

fn insert_unless_empty(patch: &mut Map<String, Value>, key: &str, changes: Map<String, Value>) {
    if !changes.is_empty() {
        patch.insert(key.to_owned(), Value::Object(changes));
    }
}

/// Where two live objects differ, leaving out `status` and the server's bookkeeping.
///
/// Paths read `spec.containers[0].image`, or `metadata.labels["example.com/tier"]`.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    collect_changes(Some(before), Some(after), "", &mut paths);
    paths
}

fn collect_changes(old: Option<&Value>, new: Option<&Value>, path: &str, paths: &mut Vec<String>) {
    const IGNORED: [&str; 6] = [
        "status",
        "metadata.uid",
        "metadata.resourceVersion",
        "metadata.generation",
        "metadata.creationTimestamp",
        "metadata.managedFields",
    ];
    if IGNORED.contains(&path) || old == new {
        return;
    }
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                collect_changes(old.get(key), new.get(key), &join(path, key), paths);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                collect_changes(old.get(index), new.get(index), &format!("{path}[{index}]"), paths);
            }
        }
        _ => paths.push(path.to_owned()),
    }
}

fn join(path: &str, key: &str) -> String {
    let needs_quotes = key.is_empty() || key.contains(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    if needs_quotes {
        format!("{path}[{}]", Value::from(key))
    } else if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn merged(mut object: Value, patch: &Value) -> Value {
        json_patch::merge(&mut object, patch);
        object
    }

    /// Objects with few distinct keys and values, so that two of them overlap.
    fn object() -> impl Strategy<Value = Value> {
        let value = (0..3).prop_map(Value::from).prop_recursive(3, 24, 3, |inner| {
            prop_oneof![
                1 => vec(inner.clone(), 0..3).prop_map(Value::from),
                3 => btree_map("[a-c]", inner, 0..4).prop_map(Value::from_iter),
            ]
        });
        btree_map("[a-c]", value, 0..4).prop_map(Value::from_iter)
    }

    #[test]
    fn a_diff_holds_only_what_changed() {
        let old = json!({"same": {"a": 1}, "gone": {"a": 1}, "map": {"a": 1, "b": 2}, "list": [1, 2]});
        let new = json!({"same": {"a": 1}, "new": {}, "map": {"a": 1, "b": 3}, "list": [1]});
        let expected = json!({"gone": null, "new": {}, "map": {"b": 3}, "list": [1]});
        assert_eq!(merge_diff(&old, &new), expected);
    }

    #[test]
    fn an_update_repairs_drift_and_spares_the_keys_of_others() {
        let previous = json!({"labels": {"ours": "x"}, "notes": {}, "spec": {"a": 1, "b": [2]}});
        let next = json!({"spec": {"a": 1}});
        let patch = merge_update(Some(&previous), &next);
        assert_eq!(patch, json!({"labels": {"ours": null}, "spec": {"a": 1, "b": null}}));

        let live = json!({"labels": {"ours": "x", "theirs": "y"}, "spec": {"a": 9, "b": [2]}});
        assert_eq!(merged(live, &patch), json!({"labels": {"theirs": "y"}, "spec": {"a": 1}}));
        assert_eq!(merge_update(None, &next), next);
    }

    #[test]
    fn paths_name_each_change_and_no_bookkeeping() {
        let before = json!({
            "metadata": {"uid": "1", "resourceVersion": "1", "labels": {"example.com/tier": "a"}},
            "spec": {"containers": [{"image": "a"}], "status": 1, "paused": true},
            "status": {"ready": 1},
        });
        let after = json!({
            "metadata": {"uid": "2", "generation": 2, "managedFields": [], "labels": {}},
            "spec": {"containers": [{"image": "b"}, {"image": "c"}], "status": 2},
        });
        let expected = [
            r#"metadata.labels["example.com/tier"]"#,
            "spec.containers[0].image",
            "spec.containers[1]",
            "spec.paused",
            "spec.status",
        ];
        assert_eq!(changed_paths(&before, &after), expected);
    }

    proptest! {
        #[test]
        fn a_diff_turns_old_into_new(old in object(), new in object()) {
            let patch = merge_diff(&old, &new);
            prop_assert_eq!(patch == json!({}), old == new);
            prop_assert_eq!(changed_paths(&old, &new).is_empty(), old == new);
            prop_assert_eq!(merged(old, &patch), new);
        }

        #[test]
        fn an_update_leaves_all_of_next(previous in object(), next in object(), live in object()) {
            let updated = merged(live, &merge_update(Some(&previous), &next));
            prop_assert_eq!(merged(updated.clone(), &next), updated);
        }
    }
}
