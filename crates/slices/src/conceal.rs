//! Two states of an object, fit to show to an author.

use rondo_manifest::desired;
use rondo_objects::identity::is_secret;
use rondo_objects::{lists, meta};
use serde_json::{Value, json};

use crate::mask::{HIDDEN, Mask};

/// An object without what only servers and tools keep on it.
pub fn essence(object: Value) -> Value {
    let mut object = desired::unmarked(object);
    object.as_object_mut().map(|root| root.remove("status"));
    if let Some(meta) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        meta.retain(|field, _| !desired::SERVER_METADATA.contains(&field.as_str()));
        desired::strip_keys(meta, |key| key == rondo_objects::meta::LAST_APPLIED);
    }
    object
}

/// Hides a Secret's data, and the values that `mask` knows. Where that would hide a change too, each side says which
/// it is. An absent side is null.
pub fn conceal(before: &mut Value, after: &mut Value, mask: &Mask) {
    let secret = is_secret(before) || is_secret(after);
    walk(before, after, &|key| secret && matches!(key, "data" | "stringData"), mask, false);
}

/// Like [`conceal`], for an object any changed value of which may be secret.
pub fn conceal_all(before: &mut Value, after: &mut Value) {
    walk(before, after, &|key| !matches!(key, "apiVersion" | "kind"), &Mask::default(), false);
}

fn walk(before: &mut Value, after: &mut Value, secret: &dyn Fn(&str) -> bool, mask: &Mask, all: bool) {
    let (mut no_before, mut no_after) = (Value::Null, Value::Null);
    let steps = |value: &Value| match value {
        Value::Object(map) => map.keys().map(|key| key.replace('~', "~0").replace('/', "~1")).collect(),
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    };
    for step in steps(before).into_iter().chain(steps(after)).collect::<std::collections::BTreeSet<_>>() {
        let pointer = format!("/{step}");
        let old = before.pointer_mut(&pointer).unwrap_or(&mut no_before);
        let new = after.pointer_mut(&pointer).unwrap_or(&mut no_after);
        walk(old, new, &|_| false, mask, all || secret(&step));
    }
    let differed = !before.is_object() && !before.is_array() && before != after;
    hide(before, mask, all);
    hide(after, mask, all);
    if differed && before == after {
        for (value, side) in [(before, "before"), (after, "after")] {
            let text = value.as_str().unwrap_or(HIDDEN);
            *value = format!("{} ({side})", text.trim_end()).into();
        }
    }
}

/// Hides a scalar, or the keys of a map.
fn hide(value: &mut Value, mask: &Mask, all: bool) {
    let text = match value {
        Value::Null | Value::Array(_) => return,
        Value::Object(map) => {
            return *map = std::mem::take(map).into_iter().map(|(key, field)| (mask.hide(&key), field)).collect();
        }
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    // A short value is known to the mask only in quotes.
    let whole = all || !text.is_empty() && mask.hide(&Value::from(text.as_str()).to_string()) == HIDDEN;
    let shown = if whole { HIDDEN.into() } else { mask.hide(&text) };
    if shown != text {
        *value = shown.into();
    }
}

/// An object, or a list of them, without the data of Secrets and without the fields that hold a value of `secrets`, in
/// their text, their number or their key. An object keeps its name, which is no secret.
pub fn without_secrets(mut found: Value, secrets: &Mask) -> Value {
    fn is_kept(value: &mut Value, mask: &Mask) -> bool {
        match value {
            Value::String(text) => return !mask.is_in(text),
            Value::Number(number) => return !mask.is_in(&number.to_string()),
            Value::Array(items) => items.retain_mut(|item| is_kept(item, mask)),
            Value::Object(fields) => fields.retain(|key, field| !mask.is_in(key) && is_kept(field, mask)),
            Value::Null | Value::Bool(_) => {}
        }
        true
    }
    if lists::items(&found).is_some() {
        let items = found["items"].as_array_mut().into_iter().flatten();
        items.for_each(|item| *item = without_secrets(item.take(), secrets));
        return found;
    }
    if is_secret(&found) {
        let annotations = json!({meta::LAST_APPLIED: null});
        json_patch::merge(
            &mut found,
            &json!({"data": null, "stringData": null, "metadata": {"annotations": annotations}}),
        );
    }
    found.as_object_mut().into_iter().for_each(|fields| {
        fields.retain(|name, field| match (name.as_str(), field) {
            ("apiVersion" | "kind", _) => true,
            ("metadata", Value::Object(metadata)) => {
                metadata.retain(|name, field| name == "name" || name == "namespace" || is_kept(field, secrets));
                true
            }
            (_, field) => is_kept(field, secrets),
        })
    });
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_hidden_and_their_changes_are_not() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "data": data});
        let (mut before, mut after) =
            (secret(json!({"a": "eA==", "b": "eQ=="})), secret(json!({"a": "eg==", "b": "eQ=="})));
        let mut mask = Mask::default();
        conceal(&mut before, &mut after, &mask);
        assert_eq!(before["data"], json!({"a": "*** (before)", "b": "***"}));
        assert_eq!(after["data"], json!({"a": "*** (after)", "b": "***"}));

        mask.learn(
            &json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "hunter2", "b": "5432", "c": "x"}}),
        );
        let (mut before, mut after) = (json!({"port": 5432}), json!({"port": {"hunter2": ["u:hunter2@h", "x", "xy"]}}));
        conceal(&mut before, &mut after, &mask);
        assert_eq!((before, after), (json!({"port": "***"}), json!({"port": {"***": ["u:***@h", "***", "xy"]}})));
    }

    #[test]
    fn outputs_see_no_field_with_a_secret_value_in_its_text_number_or_key() {
        let mut mask = Mask::default();
        mask.learn(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "hunter2", "pin": "48151623"}}));
        let status =
            json!({"url": "db://app:hunter2@db", "pin": 48151623, "users": {"hunter2": 1, "guest": 2}, "port": 5432});
        let found = without_secrets(json!({"kind": "Database", "status": status}), &mask);
        assert_eq!(found, json!({"kind": "Database", "status": {"users": {"guest": 2}, "port": 5432}}));
    }
}
