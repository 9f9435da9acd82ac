//! Taking back a list item whose key somebody has changed, such as a port with another number.
//!
//! To the server, that edit removes one item and adds another, which is all the editor's. An apply would only put the
//! first one back beside it, and would be refused if the two have the same name.

use serde_json::{Map, Value};

use super::entry::{text_field, transfer};
use super::owners::is_hand_tool;
use super::reclaim::{descend, keys_spelled};
use super::set::{FieldSet, payload};
use crate::json::{items, members, text};

/// Moves each item of `live` that is an item of the manifest `applied` under another key into the Apply entry of
/// `manager`, so that the next apply removes it. Returns the new list, or `None` if there is no such item.
pub fn reclaim_rekeyed(entries: &[Value], manager: &str, live: &Value, applied: &Value) -> Option<Vec<Value>> {
    transfer(entries, manager, text(live, "/apiVersion"), FieldSet::default(), |entry, owned| {
        take_rekeyed(owned, live, applied, is_hand_tool(text_field(entry, "manager")))
    })
}

/// Removes and returns the parts of `owned` that are such items.
fn take_rekeyed(owned: &mut FieldSet, live: &Value, applied: &Value, is_by_hand: bool) -> FieldSet {
    owned.take_from_children(|step, child| match (descend(live, step), descend(applied, step)) {
        // Owners of different kinds often have one name.
        _ if step == "f:ownerReferences" => FieldSet::default(),
        (Some(live), Some(applied)) => take_rekeyed(child, live, applied, is_by_hand),
        (Some(item), None) => match payload(step, "k:") {
            Some(Value::Object(keys)) if is_rekeyed(item, &keys, items(live), items(applied), is_by_hand) => {
                std::mem::take(child)
            }
            _ => FieldSet::default(),
        },
        (None, _) => FieldSet::default(),
    })
}

/// Whether `item`, which has these `keys` and is not in the manifest, takes the place of an item that is missing.
///
/// The same name shows that. Otherwise all other fields must agree, and a person must have written the item, since a
/// controller may well add one that happens to look alike.
fn is_rekeyed(item: &Value, keys: &Map<String, Value>, live: &[Value], applied: &[Value], is_by_hand: bool) -> bool {
    let keys_of = |item: &Value| keys.keys().map(|key| (key.clone(), item[key].clone())).collect();
    let is_missing = |original: &Value| !live.iter().any(|other| keys_spelled(original, &keys_of(other)).is_some());

    applied.iter().enumerate().any(|(position, original)| {
        let mut other_fields = members(original).filter(|(name, _)| !keys.contains_key(*name)).peekable();
        let looks_alike = match other_fields.peek() {
            Some(_) => other_fields.all(|(name, value)| contains(&item[name], value)),
            None => live.get(position) == Some(item),
        };
        let has_same_name = original["name"].is_string() && original["name"] == item["name"];
        (has_same_name || (is_by_hand && looks_alike)) && is_missing(original)
    })
}

/// Whether a live value has all that a manifest's has. The server adds defaults.
fn contains(live: &Value, manifest: &Value) -> bool {
    match manifest {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, value)| contains(&live[name], value)),
        Value::Array(wanted) => wanted.iter().enumerate().all(|(index, value)| contains(&live[index], value)),
        scalar => live == scalar,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::entry::build::update;
    use super::*;

    /// Whether the last item of `live`, which `editor` has written and `key` names, is taken back.
    fn is_taken(editor: &str, key: &str, applied: Value, live: Value) -> bool {
        let step = format!("k:{}", json!({key: items(&live).last().unwrap()[key]}));
        let entries = [update(editor, json!({"f:list": {step: {".": {}, format!("f:{key}"): {}}}}))];
        reclaim_rekeyed(&entries, "rondo", &json!({"list": live}), &json!({"list": applied})).is_some()
    }

    #[test]
    fn an_item_of_the_same_name_is_taken_back_from_anybody() {
        let http = |port| json!({"name": "http", "port": port});
        assert!(is_taken("script", "port", json!([http(80)]), json!([http(8080)])));
        assert!(!is_taken("script", "port", json!([http(80)]), json!([http(80), http(8080)])));
    }

    #[test]
    fn an_item_that_only_looks_alike_is_taken_back_from_a_person() {
        let level = |name| json!({"name": name, "value": "info"});
        assert!(is_taken("kubectl-edit", "name", json!([level("A")]), json!([level("B")])));
        assert!(!is_taken("injector", "name", json!([level("A")]), json!([level("B")])));
        assert!(!is_taken("kubectl-edit", "name", json!([level("A")]), json!([{"name": "B", "value": "1"}])));
        assert!(!is_taken("kubectl-edit", "name", json!([level("A")]), json!([level("A"), level("B")])));
    }

    #[test]
    fn an_item_with_nothing_but_its_key_is_known_by_its_place() {
        let [a, b, c] = ["a", "b", "c"].map(|name| json!({"name": name}));
        assert!(is_taken("kubectl-edit", "name", json!([a, b]), json!([a, c])));
        assert!(!is_taken("kubectl-edit", "name", json!([a, b]), json!([b, c])));
    }
}
