//! Reading and editing JSON values.

use serde_json::{Value, json};

/// The string at a JSON pointer, or an empty string if there is none.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    // `Value::pointer` copies each step twice in order to unescape it, and this is called all the time.
    let found = if pointer.contains('~') {
        value.pointer(pointer)
    } else {
        pointer.split('/').skip(1).try_fold(value, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            other => other.get(step),
        })
    };
    found.and_then(Value::as_str).unwrap_or_default()
}

/// The items of an array. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The keys and values of a map. Any other value has none.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Adds the merge patch `more` to `patch`. Unlike applying `more`, this keeps its nulls.
pub fn combine(patch: &mut Value, more: Value) {
    match (patch, more) {
        (Value::Object(patch), Value::Object(more)) => {
            for (key, value) in more {
                combine(patch.entry(key).or_insert(Value::Null), value);
            }
        }
        (patch, more) => *patch = more,
    }
}

/// Merges `value` in at a pointer of plain keys, and creates the maps on the way. A null removes the last key.
pub fn set(target: &mut Value, pointer: &str, value: Value) {
    let mut patch = value;
    for key in pointer.rsplit('/').filter(|key| !key.is_empty()) {
        patch = json!({key: patch});
    }
    json_patch::merge(target, &patch);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn combining_keeps_nulls_and_setting_applies_them() {
        let mut patch = json!({"a": {"b": 1, "c": 2}});
        combine(&mut patch, json!({"a": {"b": null}}));
        assert_eq!(patch, json!({"a": {"b": null, "c": 2}}));

        set(&mut patch, "/a/b", Value::Null);
        set(&mut patch, "/d/e", json!(3));
        assert_eq!(patch, json!({"a": {"c": 2}, "d": {"e": 3}}));
    }
}
