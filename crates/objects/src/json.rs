//! Edits of JSON values.

use serde_json::{Value, json};

/// Adds one merge patch to another. Unlike applying it, this keeps its nulls.
pub fn combine(patch: &mut Value, more: Value) {
    match (patch, more) {
        (Value::Object(patch), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| combine(patch.entry(key).or_insert(Value::Null), value));
        }
        (patch, more) => *patch = more,
    }
}

/// Sets the value at a pointer of plain keys, making the maps on the way.
pub fn set(target: &mut Value, pointer: &str, value: Value) {
    let patch = pointer.rsplit('/').filter(|key| !key.is_empty()).fold(value, |inner, key| json!({key: inner}));
    json_patch::merge(target, &patch);
}
