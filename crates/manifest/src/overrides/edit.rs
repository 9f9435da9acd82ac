//! Setting and deleting at a path.

use rondo_objects::size;
use serde_json::{Map, Value};

use super::path::PathStep;

/// A write that would pass the limit on what overrides may add.
#[derive(Debug)]
pub(super) struct OverAllowance;

/// Stores `value` wherever `path` leads, and a null deletes. If any branch of the path does not fit, none is written.
///
/// The copies and the keys that lead to them are paid for from `allowance`, in bytes of JSON. If that is too little,
/// nothing is written.
pub(super) fn write(
    manifest: &mut Value,
    path: &[PathStep],
    value: &Value,
    allowance: &mut usize,
) -> Result<(), OverAllowance> {
    // `self` alone names no field.
    if path.is_empty() {
        return Ok(());
    }
    let copies = places(Some(manifest), path).unwrap_or(0);
    if copies == 0 {
        return Ok(());
    }

    let bytes_each = size::within(*allowance, value).ok_or(OverAllowance)? + created_key_bytes(path);
    let bytes = bytes_each.checked_mul(copies).ok_or(OverAllowance)?;
    *allowance = allowance.checked_sub(bytes).ok_or(OverAllowance)?;

    store(manifest, path, value);
    Ok(())
}

/// The size of the maps that a write may have to create: one for each key after the last step into a list.
fn created_key_bytes(path: &[PathStep]) -> usize {
    let mut bytes = 0;
    for step in path.iter().rev() {
        let PathStep::Key(key) = step else { break };
        bytes += key.len() + r#"{"":}"#.len();
    }
    bytes
}

/// How many places the path leads to, unless it meets a null, a wrong type or an index out of range.
fn places(node: Option<&Value>, path: &[PathStep]) -> Option<usize> {
    let Some((step, rest)) = path.split_first() else { return Some(1) };
    match (step, node) {
        (PathStep::Key(_), None) => places(None, rest),
        (PathStep::Key(key), Some(Value::Object(map))) => places(map.get(key), rest),
        (PathStep::Index(index), Some(Value::Array(items))) => places(Some(items.get(*index)?), rest),
        (PathStep::Key(_) | PathStep::Index(_), _) => None,
        // A container without `env` must not spoil `containers[*].env[name="x"]` for the others.
        (_, None) => Some(0),
        (_, Some(Value::Array(items))) => {
            let selected = items.iter().enumerate().filter(|(index, item)| selects(step, *index, item));
            selected.map(|(_, item)| places(Some(item), rest)).sum()
        }
        _ => None,
    }
}

fn selects(step: &PathStep, index: usize, item: &Value) -> bool {
    match step {
        PathStep::Key(_) => false,
        PathStep::Index(wanted) => index == *wanted,
        PathStep::Every => true,
        PathStep::Where { field, text } => item[field].as_str() == Some(text),
    }
}

/// Returns whether anything was written or deleted.
fn store(node: &mut Value, path: &[PathStep], value: &Value) -> bool {
    match (path, node) {
        ([], node) => {
            *node = value.clone();
            true
        }
        ([PathStep::Key(key)], Value::Object(map)) if value.is_null() => map.remove(key).is_some(),
        ([PathStep::Key(key), rest @ ..], Value::Object(map)) => {
            let existed = map.contains_key(key);
            let child = map.entry(key).or_insert_with(|| Value::Object(Map::new()));
            let changed = store(child, rest, value);
            let was_emptied = changed && value.is_null() && child.as_object().is_some_and(Map::is_empty);
            let was_created_in_vain = !existed && !changed;
            if was_emptied || was_created_in_vain {
                map.remove(key);
            }
            changed
        }
        ([step, rest @ ..], Value::Array(items)) => {
            let mut changed = false;
            for (index, item) in items.iter_mut().enumerate() {
                if selects(step, index, item) {
                    changed |= store(item, rest, value);
                }
            }
            changed
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::path;
    use super::*;

    fn written(mut manifest: Value, source: &str, value: Value) -> Value {
        write(&mut manifest, &path::parse(source).unwrap(), &value, &mut 1000).unwrap();
        manifest
    }

    #[test]
    fn a_value_replaces_the_node_and_creates_its_parents() {
        let manifest = json!({"a": {"b": 1}});
        assert_eq!(written(manifest.clone(), "self.a", json!({"c": 2})), json!({"a": {"c": 2}}));
        assert_eq!(written(manifest, "self.a['x.y'].z", json!(2)), json!({"a": {"b": 1, "x.y": {"z": 2}}}));
    }

    #[test]
    fn list_steps_reach_every_selected_item() {
        let list = || json!({"l": [{"n": "a"}, {"n": "b"}, {"n": "a", "env": [{"n": "x"}]}]});
        assert_eq!(
            written(list(), "self.l[n='a'].env", json!(1)),
            json!({"l": [{"n": "a", "env": 1}, {"n": "b"}, {"n": "a", "env": 1}]})
        );
        assert_eq!(
            written(list(), "self.l[*].env[n='x'].n", json!("y")),
            json!({"l": [{"n": "a"}, {"n": "b"}, {"n": "a", "env": [{"n": "y"}]}]})
        );
        assert_eq!(written(list(), "self.l[2]", Value::Null), json!({"l": [{"n": "a"}, {"n": "b"}, null]}));
    }

    #[test]
    fn deleting_takes_along_only_the_parents_that_it_empties() {
        let manifest = json!({"a": {"b": {"c": 1}}, "empty": {}, "l": [{"c": 1}]});
        let delete = |source| written(manifest.clone(), source, Value::Null);
        assert_eq!(delete("self.a.b.c"), json!({"empty": {}, "l": [{"c": 1}]}));
        assert_eq!(delete("self.l[0].c")["l"], json!([{}]));
        assert_eq!(delete("self.empty.c"), manifest);
        assert_eq!(delete("self.missing.b.c"), manifest);
    }

    #[test]
    fn a_path_that_does_not_fit_changes_nothing() {
        let manifest = json!({"nothing": null, "text": "x", "map": {}, "l": [{"a": {}}, {"a": 1}]});
        for source in [
            "self",
            "self.nothing.a",
            "self.text.a",
            "self.map[0]",
            "self.l.a",
            "self.l[2]",
            "self.l[*].a.b",
            "self.new.list[0]",
            "self.new.list[*].a",
        ] {
            assert_eq!(written(manifest.clone(), source, json!(7)), manifest, "{source}");
        }
    }

    fn manifest() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), Just(json!("text"))];
        let value = leaf.prop_recursive(3, 24, 3, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..3).prop_map(Value::from),
                btree_map("[ab]", inner, 0..3).prop_map(Value::from_iter),
            ]
        });
        btree_map("[ab]", value, 0..3).prop_map(Value::from_iter)
    }

    fn pointer(source: &str) -> String {
        source.replace("self", "").replace(['.', '['], "/").replace(']', "")
    }

    proptest! {
        #[test]
        fn a_value_arrives_or_nothing_changes(
            before in manifest(),
            source in r"self\.[ab](\.[ab]|\[[01]\]){0,3}",
        ) {
            let after = written(before.clone(), &source, json!(7));
            match after.pointer(&pointer(&source)) {
                Some(found) => prop_assert_eq!(found, &json!(7)),
                None => {
                    prop_assert_eq!(before.pointer(&pointer(&source)), None);
                    prop_assert_eq!(after, before);
                }
            }
        }

        #[test]
        fn a_deleted_key_is_gone_and_an_absent_one_changes_nothing(
            before in manifest(),
            source in r"self(\.[ab](\[[01]\])?){0,2}\.[ab]",
        ) {
            let after = written(before.clone(), &source, Value::Null);
            prop_assert_eq!(after.pointer(&pointer(&source)), None);
            prop_assert_eq!(after == before, before.pointer(&pointer(&source)).is_none());
        }

        #[test]
        fn a_manifest_grows_by_no_more_than_is_paid_and_not_at_all_if_that_is_too_much(
            before in manifest(),
            source in r"self(\.[abc]|\[[01*]\]|\[a='text'\]){1,4}",
            value in manifest(),
            allowance in 0..200usize,
        ) {
            let mut after = before.clone();
            let mut left = allowance;
            match write(&mut after, &path::parse(&source).unwrap(), &value, &mut left) {
                Ok(()) => prop_assert!(after.to_string().len() <= before.to_string().len() + allowance - left),
                Err(OverAllowance) => prop_assert_eq!(after, before),
            }
        }

        #[test]
        fn writing_twice_is_writing_once(
            before in manifest(),
            source in r"self(\.[ab]|\[[01*]\]|\[a='text'\]){1,4}",
            value in prop_oneof![Just(Value::Null), Just(json!(7))],
        ) {
            let once = written(before, &source, value.clone());
            prop_assert_eq!(written(once.clone(), &source, value), once);
        }
    }
}
