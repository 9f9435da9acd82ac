//! Hides secret values in objects: in the two sides of a diff, and in what a template may look up.

use std::collections::BTreeSet;

use rondo_manifest::{desired, marks};
use rondo_objects::identity::is_secret;
use rondo_objects::{lists, meta};
use serde_json::{Value, json};

use crate::mask::{HIDDEN, Mask};

/// An object without its status, Rondo's marks, and the metadata that only servers and kubectl keep on it.
pub fn essence(object: Value) -> Value {
    let mut object = marks::unmarked(object);
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| !desired::SERVER_METADATA.contains(&field.as_str()));
        marks::strip_keys(metadata, |key| key == meta::LAST_APPLIED);
    }
    object
}

/// Which values are hidden within a field.
#[derive(Clone, Copy, PartialEq)]
enum Hide {
    /// The values that the mask knows.
    Known,
    /// Every scalar.
    All,
}

/// Hides a Secret's data, and the values that `mask` knows, in two states of an object. An absent state is null.
///
/// Where hiding would hide a change too, the two sides read `*** (before)` and `*** (after)`.
pub fn conceal(before: &mut Value, after: &mut Value, mask: &Mask) {
    let is_a_secret = is_secret(before) || is_secret(after);
    let hide_in = |field: &str| match field {
        "data" | "stringData" if is_a_secret => Hide::All,
        _ => Hide::Known,
    };
    conceal_children(before, after, mask, &hide_in);
    conceal_node(before, after, mask, Hide::Known);
}

/// Like [`conceal`], for an object in which any value but the kind may be secret.
pub fn conceal_all(before: &mut Value, after: &mut Value) {
    let mask = Mask::default();
    let hide_in = |field: &str| match field {
        "apiVersion" | "kind" => Hide::Known,
        _ => Hide::All,
    };
    conceal_children(before, after, &mask, &hide_in);
    conceal_node(before, after, &mask, Hide::Known);
}

/// Conceals everything below two values. `hide_in` says what to hide within each of their fields or items.
fn conceal_children(before: &mut Value, after: &mut Value, mask: &Mask, hide_in: &dyn Fn(&str) -> Hide) {
    let tokens: BTreeSet<String> = child_tokens(before).into_iter().chain(child_tokens(after)).collect();
    for token in tokens {
        let pointer = format!("/{token}");
        let mut absent_before = Value::Null;
        let mut absent_after = Value::Null;
        let old = before.pointer_mut(&pointer).unwrap_or(&mut absent_before);
        let new = after.pointer_mut(&pointer).unwrap_or(&mut absent_after);

        let hide = hide_in(&token);
        conceal_children(old, new, mask, &|_| hide);
        conceal_node(old, new, mask, hide);
    }
}

/// The JSON pointer token of each field or item of a value.
fn child_tokens(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.keys().map(|key| key.replace('~', "~0").replace('/', "~1")).collect(),
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    }
}

/// Conceals two values themselves, and keeps a change between two scalars visible.
fn conceal_node(before: &mut Value, after: &mut Value, mask: &Mask, hide: Hide) {
    let is_changed_scalar = !before.is_object() && !before.is_array() && before != after;
    hide_value(before, mask, hide);
    hide_value(after, mask, hide);

    if is_changed_scalar && before == after {
        for (value, side) in [(before, "before"), (after, "after")] {
            let text = value.as_str().unwrap_or(HIDDEN);
            *value = format!("{} ({side})", text.trim_end()).into();
        }
    }
}

/// Hides a scalar, or the keys of a map.
fn hide_value(value: &mut Value, mask: &Mask, hide: Hide) {
    let text = match value {
        Value::Null | Value::Array(_) => return,
        Value::Object(fields) => {
            *fields = std::mem::take(fields).into_iter().map(|(key, field)| (mask.hide(&key), field)).collect();
            return;
        }
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    let shown = if hide == Hide::All || is_wholly_secret(&text, mask) { HIDDEN.into() } else { mask.hide(&text) };
    if shown != text {
        *value = shown.into();
    }
}

/// Whether a text is a short secret value, which the mask knows only in quotes.
fn is_wholly_secret(text: &str, mask: &Mask) -> bool {
    !text.is_empty() && mask.hide(&Value::from(text).to_string()) == HIDDEN
}

/// An object, or a list of objects, without any secret.
///
/// A Secret loses its data. Any object loses the fields that hold a value of `secrets` in their text, their number or
/// their key. The kind, name and namespace always stay.
pub fn without_secrets(mut found: Value, secrets: &Mask) -> Value {
    if lists::items(&found).is_some() {
        for item in found["items"].as_array_mut().into_iter().flatten() {
            *item = without_secrets(item.take(), secrets);
        }
        return found;
    }

    if is_secret(&found) {
        let no_data =
            json!({"data": null, "stringData": null, "metadata": {"annotations": {meta::LAST_APPLIED: null}}});
        json_patch::merge(&mut found, &no_data);
    }
    if let Some(fields) = found.as_object_mut() {
        fields.retain(|name, field| match (name.as_str(), field) {
            ("apiVersion" | "kind", _) => true,
            ("metadata", Value::Object(metadata)) => {
                metadata.retain(|name, field| name == "name" || name == "namespace" || scrub(field, secrets));
                true
            }
            (_, field) => scrub(field, secrets),
        });
    }
    found
}

/// Removes what is secret from within a value. Returns whether the value itself may stay.
fn scrub(value: &mut Value, mask: &Mask) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::String(text) => !mask.is_in(text),
        Value::Number(number) => !mask.is_in(&number.to_string()),
        Value::Array(items) => {
            items.retain_mut(|item| scrub(item, mask));
            true
        }
        Value::Object(fields) => {
            fields.retain(|key, field| !mask.is_in(key) && scrub(field, mask));
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_hidden_and_their_changes_are_not() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "data": data});
        let mut before = secret(json!({"a": "eA==", "b": "eQ=="}));
        let mut after = secret(json!({"a": "eg==", "b": "eQ=="}));
        let mut mask = Mask::default();
        conceal(&mut before, &mut after, &mask);
        assert_eq!(before["data"], json!({"a": "*** (before)", "b": "***"}));
        assert_eq!(after["data"], json!({"a": "*** (after)", "b": "***"}));

        mask.learn(
            &json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "hunter2", "b": "5432", "c": "x"}}),
        );
        let mut before = json!({"port": 5432});
        let mut after = json!({"port": {"hunter2": ["u:hunter2@h", "x", "xy"]}});
        conceal(&mut before, &mut after, &mask);
        assert_eq!(before, json!({"port": "***"}));
        assert_eq!(after, json!({"port": {"***": ["u:***@h", "***", "xy"]}}));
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
