//! A merge patch that does what a server-side apply would, for a manifest that cannot be applied.
//!
//! An apply removes what its manager no longer sets, and leaves what others hold. A merge patch replaces each list
//! whole, so it has to repeat the others' parts of that list.

use serde_json::{Map, Value};

use super::entry::{of_manager, text_field, without_status};
use super::reclaim::position_of;
use super::set::FieldSet;
use crate::compare::merge_diff;
use crate::json::items;

/// The merge patch for `live` that comes closest to `manager` applying `next`.
pub fn like_apply(entries: &[Value], manager: &str, live: &Value, next: &Value) -> Value {
    let ours: FieldSet = of_manager(entries, manager).map(FieldSet::of).collect();
    let others = without_status(entries).filter(|entry| text_field(entry, "manager") != manager);

    let mut wanted = next.clone();
    add_held(&mut wanted, live, &others.map(FieldSet::of).collect());
    let before = if ours.is_empty() { Map::new().into() } else { held_fields(live, &ours) };
    merge_diff(&before, &wanted)
}

/// The fields of `live` that are in the set. Lists, and maps that are held as a whole, are taken whole.
fn held_fields(live: &Value, held: &FieldSet) -> Value {
    if !live.is_object() || held.children.is_empty() {
        return live.clone();
    }
    let field = |(step, held): (&String, &FieldSet)| {
        let name = step.strip_prefix("f:")?;
        Some((name.to_owned(), held_fields(live.get(name)?, held)))
    };
    held.children.iter().filter_map(field).collect()
}

/// Adds to `wanted` the parts of `live` that are in the set, wherever `wanted` has nothing to say.
fn add_held(wanted: &mut Value, live: &Value, held: &FieldSet) {
    for (step, held) in &held.children {
        match (step.strip_prefix("f:"), &mut *wanted) {
            (Some(name), Value::Object(fields)) => {
                let Some(live) = live.get(name) else { continue };
                let field = fields.entry(name).or_insert(Value::Null);
                if field.is_null() {
                    *field = start_for(live, held);
                }
                add_held(field, live, held);
            }
            (None, Value::Array(list)) => {
                let Some(live) = position_of(items(live), step).map(|index| &live[index]) else { continue };
                match position_of(list, step) {
                    Some(index) => add_held(&mut list[index], live, held),
                    None if held.member => list.push(live.clone()),
                    None => {}
                }
            }
            _ => {}
        }
    }
}

/// The value itself if it is held as a whole, and otherwise an empty one of its type for the parts that are held.
fn start_for(live: &Value, held: &FieldSet) -> Value {
    match live {
        Value::Object(_) if !held.children.is_empty() => Map::new().into(),
        Value::Array(_) if !held.children.is_empty() => Value::Array(Vec::new()),
        whole => whole.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::entry::build::{apply, update};
    use super::*;

    #[test]
    fn what_was_dropped_goes_and_what_others_hold_stays() {
        let [web, sidecar] = [r#"k:{"name":"web"}"#, r#"k:{"name":"sidecar"}"#];
        let ours = json!({"f:selector": {}, "f:notes": {"f:ours": {}}, "f:list": {web: {".": {}, "f:image": {}}}});
        let theirs = json!({"f:notes": {"f:theirs": {}}, "f:list": {web: {"f:ca": {}}, sidecar: {".": {}}}});
        let live = json!({
            "selector": {"pool": "a"},
            "notes": {"ours": "1", "theirs": "2"},
            "list": [{"name": "web", "image": "1", "ca": "injected"}, {"name": "sidecar"}],
            "allocated": "by the server",
        });
        let next = json!({"selector": {"zone": "b"}, "list": [{"name": "web", "image": "2"}]});

        let mut after = live.clone();
        json_patch::merge(&mut after, &like_apply(&[apply("us", ours), update("them", theirs)], "us", &live, &next));

        let expected = json!({
            "selector": {"zone": "b"},
            "notes": {"theirs": "2"},
            "list": [{"name": "web", "image": "2", "ca": "injected"}, {"name": "sidecar"}],
            "allocated": "by the server",
        });
        assert_eq!(after, expected);
    }
}
