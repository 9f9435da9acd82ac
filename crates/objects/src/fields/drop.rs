//! What the server removes from an object when an apply no longer sets some fields.

use serde_json::Value;

use super::set::{FieldSet, payload};

/// Removes from `object` the fields that the `dropped` entries hold and the `surviving` ones do not.
pub fn drop_unheld<'a>(
    object: &mut Value,
    dropped: impl Iterator<Item = &'a Value>,
    surviving: impl Iterator<Item = &'a Value>,
) {
    remove(object, &dropped.map(FieldSet::of).collect(), &surviving.map(FieldSet::of).collect());
}

fn remove(value: &mut Value, dropped: &FieldSet, surviving: &FieldSet) {
    let nothing = FieldSet::default();
    for (step, dropped) in &dropped.children {
        let surviving = surviving.child(step).unwrap_or(&nothing);
        match (&mut *value, step.strip_prefix("f:")) {
            (Value::Object(map), Some(name)) => {
                let Some(field) = map.get_mut(name) else { continue };
                remove(field, dropped, surviving);
                if surviving.is_empty() && (is_empty_collection(field) || dropped.children.is_empty()) {
                    map.remove(name);
                }
            }
            (Value::Array(items), None) => {
                let Some(index) = items.iter().position(|item| names(step, item)) else { continue };
                if dropped.member && !surviving.member {
                    items.remove(index);
                } else {
                    remove(&mut items[index], dropped, surviving);
                }
            }
            _ => {}
        }
    }
}

fn is_empty_collection(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// Whether a `k:` or `v:` step names this item of a live list.
fn names(step: &str, item: &Value) -> bool {
    match payload(step, "k:") {
        Some(Value::Object(keys)) => keys.iter().all(|(key, value)| item.get(key) == Some(value)),
        _ => payload(step, "v:").as_ref() == Some(item),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::entry::build::*;
    use super::*;

    #[test]
    fn a_dropped_field_goes_unless_a_surviving_entry_holds_it() {
        let mut object = json!({"data": {"a": "1", "b": "2", "c": "3"}, "env": [{"name": "x"}, {"name": "y"}]});
        let dropped = [apply("eno", data(&["a", "b"])), apply("eno", json!({"f:env": {r#"k:{"name":"x"}"#: {}}}))];
        let surviving = [update("other", data(&["b"]))];

        drop_unheld(&mut object, dropped.iter(), surviving.iter());
        assert_eq!(object, json!({"data": {"b": "2", "c": "3"}, "env": [{"name": "y"}]}));
    }
}
