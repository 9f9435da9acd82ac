//! Gives a manifest its previous values in the places that come out differently each time a chart is rendered.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

/// Gives `new` the values of `previous` wherever a second rendering, `other`, has come out differently. Returns the
/// paths of those places.
pub(super) fn restore(new: &mut Value, other: &Value, previous: &Value) -> Vec<String> {
    if new == other {
        return Vec::new();
    }
    match (new, other) {
        (Value::Object(new), Value::Object(other)) => restore_fields(new, other, previous),
        (Value::Array(new), Value::Array(other)) if new.len() == other.len() => restore_items(new, other, previous),
        (new, _) => {
            if !previous.is_null() {
                new.clone_from(previous);
            }
            vec![String::new()]
        }
    }
}

fn restore_fields(new: &mut Map<String, Value>, other: &Map<String, Value>, previous: &Value) -> Vec<String> {
    let keys: BTreeSet<String> = new.keys().chain(other.keys()).cloned().collect();
    let mut paths = Vec::new();
    for key in keys {
        if let (Some(new), Some(other)) = (new.get_mut(&key), other.get(&key)) {
            let inner = restore(new, other, &previous[&key]);
            paths.extend(inner.into_iter().map(|path| format!(".{key}{path}")));
            continue;
        }
        // Only one rendering has this key, so the key itself is unstable. It stays if the object has had it.
        if let Some(value) = previous.get(&key) {
            new.insert(key, value.clone());
        } else if previous.is_object() {
            new.remove(&key);
        }
    }
    paths
}

fn restore_items(new: &mut [Value], other: &[Value], previous: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (index, (item, other)) in new.iter_mut().zip(other).enumerate() {
        // Items may have come or gone since, so one with a stable name is found by that name.
        let previous_item = match item.get("name") {
            Some(name) if other.get("name") == Some(name) => {
                previous.as_array().into_iter().flatten().find(|old| old.get("name") == Some(name))
            }
            _ => previous.get(index),
        };
        let inner = restore(item, other, previous_item.unwrap_or(&Value::Null));
        paths.extend(inner.into_iter().map(|path| format!("[{index}]{path}")));
    }
    paths
}

/// Gives each key of a Secret the value that it has had, if it has had one. Returns whether that changed any.
pub(super) fn restore_secret(new: &mut Value, previous: &Value) -> bool {
    let Some(Value::Object(data)) = new.get_mut("data") else { return false };
    let mut changed = false;
    for (key, value) in data {
        if let Some(old) = previous["data"].get(key)
            && old != value
        {
            value.clone_from(old);
            changed = true;
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_between_two_renderings_is_kept() {
        let rendering =
            |key: &str| json!({"image": "new", "env": [{"name": "A"}, {"name": "KEY", "value": key}], key: 1});
        let mut new = rendering("x");
        let previous = json!({"image": "old", "env": [{"name": "KEY", "value": "kept"}], "y": 2});
        assert_eq!(restore(&mut new, &rendering("y"), &previous), [".env[1].value"]);
        assert_eq!(new, json!({"image": "new", "env": [{"name": "A"}, {"name": "KEY", "value": "kept"}], "y": 2}));
    }

    #[test]
    fn a_secret_keeps_its_old_values_and_gains_only_new_keys() {
        let mut new = json!({"data": {"password": "new", "added": "new"}});
        let previous = json!({"data": {"password": "old", "removed": "old"}});
        assert!(restore_secret(&mut new, &previous));
        assert_eq!(new, json!({"data": {"password": "old", "added": "new"}}));
        assert!(!restore_secret(&mut new, &previous));
    }
}
