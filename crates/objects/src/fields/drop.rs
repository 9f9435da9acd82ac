//! What the server removes from an object when an apply no longer sets some fields.

use serde_json::Value;

use super::set::{FieldSet, payload, same_step};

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
        let surviving = surviving.children.iter().find(|(other, _)| same_step(step, other));
        let surviving = surviving.map_or(&nothing, |(_, set)| set);
        match (&mut *value, step.strip_prefix("f:")) {
            (Value::Object(map), Some(name)) => {
                let Some(field) = map.get_mut(name) else { continue };
                remove(field, dropped, surviving);
                let emptied =
                    field.as_object().is_some_and(|map| map.is_empty()) || field.as_array().is_some_and(Vec::is_empty);
                if surviving.is_empty() && (emptied || dropped.children.is_empty()) {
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

/// Whether a `k:` or `v:` step names this item of a live list.
fn names(step: &str, item: &Value) -> bool {
    match payload(step, "k:") {
        Some(Value::Object(keys)) => keys.iter().all(|(key, value)| item.get(key) == Some(value)),
        _ => payload(step, "v:").as_ref() == Some(item),
    }
}
