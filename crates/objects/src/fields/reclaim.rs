//! Taking back the fields that a manifest has dropped, so that the next apply prunes them.
//!
//! An apply removes a field only if the applier is its last owner. Once somebody else has edited the field, it would
//! stay for ever, although the manifest no longer has it.

use serde_json::{Map, Value, json};

use super::entry::{of_manager, transfer, without_status};
use super::set::{FieldSet, payload};

/// Moves the fields that `previous` set and `next` does not into the Apply entry of `manager`.
///
/// What `previous` never set stays with its owner, and so does all that is held through a
/// subresource. If `manager` owns nothing, as after managedFields were wiped, it also claims the
/// dropped fields that nobody owns; the server then prunes a dropped map or list whole, unless
/// someone owns a part of it. Returns the new list, or `None` if nothing would change.
pub fn reclaim(
    entries: &[Value],
    manager: &str,
    api_version: &str,
    previous: &Value,
    next: &Value,
) -> Option<Vec<Value>> {
    let mut claimed = FieldSet::default();
    let owns_nothing = of_manager(entries, manager).all(|entry| FieldSet::of(entry).is_empty());
    if owns_nothing {
        let owned_by_others: FieldSet = without_status(entries).map(FieldSet::of).collect();
        claimed = unowned(previous, Some(next), Some(&owned_by_others));
        for path in ["status", "metadata.namespace", "metadata.creationTimestamp"] {
            claimed.take_under(path);
        }
    }
    transfer(entries, manager, api_version, claimed, |_, owned| take_dropped(owned, previous, Some(next)))
}

/// Moves all that others own under the subtrees that `previous` has and `next` lacks into the Apply entry of `manager`.
///
/// That is done for list items, and for the fields whose dotted paths `blamed` picks. Without a schema, a struct that
/// is invalid in parts looks like a map whose other keys should stay.
pub fn reclaim_whole(
    entries: &[Value],
    manager: &str,
    api_version: &str,
    previous: &Value,
    next: &Value,
    blamed: &dyn Fn(&str) -> bool,
) -> Option<Vec<Value>> {
    transfer(entries, manager, api_version, FieldSet::default(), |_, owned| {
        take_subtrees(owned, previous, Some(next), "", blamed)
    })
}

/// Removes and returns the subtrees of `owned` that [`reclaim_whole`] takes. `path` is the dotted path of `owned`.
fn take_subtrees(
    owned: &mut FieldSet,
    previous: &Value,
    next: Option<&Value>,
    path: &str,
    blamed: &dyn Fn(&str) -> bool,
) -> FieldSet {
    owned.take_from_children(|step, child| {
        if step == "f:metadata" {
            return FieldSet::default();
        }
        let Some(previous) = descend(previous, step) else { return FieldSet::default() };
        let next = next.and_then(|next| descend(next, step));

        // Items of lists add nothing to a dotted path.
        let field = step.strip_prefix("f:");
        let path = match field {
            None | Some("") => path.to_owned(),
            Some(name) if path.is_empty() => name.to_owned(),
            Some(name) => format!("{path}.{name}"),
        };

        let is_list_item = field.is_none();
        if next.is_none() && (is_list_item || blamed(&path)) {
            std::mem::take(child)
        } else {
            take_subtrees(child, previous, next, &path, blamed)
        }
    })
}

/// Removes and returns the part of `owned` that is in `previous` and not in `next`.
fn take_dropped(owned: &mut FieldSet, previous: &Value, next: Option<&Value>) -> FieldSet {
    owned.take_from_children(|step, child| {
        let Some(previous) = descend(previous, step) else { return FieldSet::default() };
        let next = next.and_then(|next| descend(next, step));
        let mut taken = take_dropped(child, previous, next);
        // A map or list stays while it holds more. A list item cannot: it is losing its keys.
        if next.is_none() && (child.children.is_empty() || step.starts_with("k:")) {
            taken.member = std::mem::take(&mut child.member);
        }
        taken
    })
}

/// What a manifest has at one step of `fieldsV1`.
pub(super) fn descend<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    if let Some(name) = step.strip_prefix("f:") {
        return value.get(name).filter(|value| !value.is_null());
    }
    let items = value.as_array()?;
    items.get(position_of(items, step)?)
}

/// Which item of a list a `k:` or `v:` step names.
pub(super) fn position_of(items: &[Value], step: &str) -> Option<usize> {
    if let Some(Value::Object(keys)) = payload(step, "k:") {
        let candidates = items.iter().enumerate().filter_map(|(index, item)| Some((keys_spelled(item, &keys)?, index)));
        return candidates.max().map(|(_, index)| index);
    }
    let wanted = payload(step, "v:")?;
    items.iter().position(|item| *item == wanted)
}

/// How many of `keys` a manifest's item spells out, if it is the item that they name. A manifest may leave out a key
/// that the server defaults.
pub(super) fn keys_spelled(item: &Value, keys: &Map<String, Value>) -> Option<usize> {
    let mut spelled = 0;
    for (key, wanted) in keys {
        match &item[key] {
            // Port 53 without a protocol is not somebody else's port 53 over UDP.
            Value::Null if key == "protocol" && (wanted == "UDP" || wanted == "SCTP") => {
                return None;
            }
            Value::Null => {}
            value if value == wanted => spelled += 1,
            _ => return None,
        }
    }
    (spelled > 0).then_some(spelled)
}

/// The dropped fields that are not in `owned`, as far as they can be named without a schema.
fn unowned(previous: &Value, next: Option<&Value>, owned: Option<&FieldSet>) -> FieldSet {
    let mut claimed = FieldSet::default();
    let steps: Vec<_> = match previous {
        Value::Null => return claimed,
        Value::Object(map) => map.iter().map(|(name, value)| (format!("f:{name}"), value)).collect(),
        Value::Array(items) if next.is_some() || owned.is_some_and(|set| !set.children.is_empty()) => {
            items.iter().filter_map(|item| Some((item_step(item, owned)?, item))).collect()
        }
        // Claiming a whole list is right whether or not it is keyed.
        _ => Vec::new(),
    };
    claimed.member = steps.is_empty() && next.is_none() && owned.is_none();
    for (step, previous) in steps {
        let next = next.and_then(|next| descend(next, &step));
        let mut child = unowned(previous, next, owned.and_then(|owned| owned.child(&step)));
        let is_dropped_item = next.is_none() && previous.is_object() && step.starts_with("k:");
        if is_dropped_item {
            child.member = true;
        }
        claimed.add(&step, child);
    }
    claimed
}

/// Names a list item by the keys that others use in that list, or else by `name`.
///
/// A wrong guess names no field, and is gone after the next apply.
fn item_step(item: &Value, owned: Option<&FieldSet>) -> Option<String> {
    if !item.is_object() {
        return Some(format!("v:{item}"));
    }
    let mut known = owned.into_iter().flat_map(|set| set.children.keys());
    let sample = known.find_map(|step| payload(step, "k:")).unwrap_or_else(|| json!({"name": ""}));

    let mut keys = Map::new();
    for key in sample.as_object()?.keys() {
        let value = match item.get(key) {
            Some(value) => value.clone(),
            None if key == "protocol" => json!("TCP"),
            None => return None,
        };
        keys.insert(key.clone(), value);
    }
    Some(format!("k:{}", Value::Object(keys)))
}

#[cfg(test)]
mod tests {
    use super::super::entry::build::*;
    use super::*;

    const TCP: &str = r#"k:{"port":53,"protocol":"TCP"}"#;
    const UDP: &str = r#"k:{"port":53,"protocol":"UDP"}"#;

    /// Splits the fields of another manager into those taken and those left.
    fn split(theirs: Value, previous: Value, next: Value) -> Option<(Value, Value)> {
        let entries = [apply("eno", json!({"f:kept": {}})), update("other", theirs)];
        let result = reclaim(&entries, "eno", "v1", &previous, &next)?;
        assert_eq!(reclaim(&result, "eno", "v1", &previous, &next), None);
        let mut taken = result[0]["fieldsV1"].clone();
        taken.as_object_mut().unwrap().remove("f:kept").unwrap();
        Some((taken, result.get(1).map_or(Value::Null, |entry| entry["fieldsV1"].clone())))
    }

    #[test]
    fn only_dropped_fields_are_taken() {
        let previous = json!({"data": {"dropped": "1", "wanted": "2", "unowned": "3"}});
        let next = json!({"data": {"wanted": "2"}});
        assert_eq!(
            split(data(&["dropped", "wanted", "theirs"]), previous.clone(), next.clone()),
            Some((data(&["dropped"]), data(&["wanted", "theirs"])))
        );
        assert_eq!(split(data(&["wanted", "theirs"]), previous, next), None);
    }

    #[test]
    fn a_dropped_map_goes_only_if_nothing_else_is_in_it() {
        let previous = || json!({"data": {"a": "1"}});
        let only_ours = json!({"f:data": {".": {}, "f:a": {}}});
        assert_eq!(split(only_ours.clone(), previous(), json!({})), Some((only_ours, Value::Null)));
        assert_eq!(
            split(json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}}), previous(), json!({})),
            Some((data(&["a"]), json!({"f:data": {".": {}, "f:b": {}}})))
        );
    }

    #[test]
    fn keyed_items_match_without_their_defaulted_keys() {
        let item = || json!({".": {}, "f:port": {}, "f:name": {}, "f:protocol": {}});
        let theirs = || json!({"f:ports": {".": {}, TCP: item(), UDP: item()}});
        let previous = || json!({"ports": [{"port": 53, "name": "dns"}]});

        let (taken, _) = split(theirs(), previous(), json!({"ports": [{"port": 53}]})).unwrap();
        assert_eq!(taken, json!({"f:ports": {TCP: {"f:name": {}}}}));

        let (taken, left) = split(theirs(), previous(), json!({})).unwrap();
        assert_eq!(taken, json!({"f:ports": {TCP: {".": {}, "f:port": {}, "f:name": {}}}}));
        assert_eq!(left, json!({"f:ports": {".": {}, TCP: {"f:protocol": {}}, UDP: item()}}));

        let spelled_out = json!({"ports": [{"port": 53, "name": "dns", "protocol": "TCP"}]});
        assert_eq!(split(theirs(), previous(), spelled_out), None);
    }

    #[test]
    fn sets_lose_single_values_and_atomic_lists_go_whole() {
        let theirs = json!({"f:set": {r#"v:"a""#: {}, r#"v:"b""#: {}}, "f:args": {}});
        let previous = json!({"set": ["a"], "args": ["x"]});
        let taken = json!({"f:set": {r#"v:"a""#: {}}, "f:args": {}});
        let left = json!({"f:set": {r#"v:"b""#: {}}});
        assert_eq!(split(theirs, previous, json!({})), Some((taken, left)));
    }

    #[test]
    fn a_dropped_subtree_is_taken_whole_only_if_it_is_blamed() {
        let theirs = json!({"f:spec": {"f:probe": {"f:timeout": {}}, "f:selector": {"f:zone": {}}}});
        let entries = [apply("eno", json!({"f:kept": {}})), update("other", theirs)];
        let previous = json!({"spec": {"probe": {"port": 1}, "selector": {"a": "b"}}});
        let next = json!({"spec": {}});
        let after = |blamed: &str| reclaim_whole(&entries, "eno", "v1", &previous, &next, &|path| path == blamed);
        assert_eq!(after("spec.probe").unwrap()[1], update("other", json!({"f:spec": {"f:selector": {"f:zone": {}}}})));
        assert_eq!(after("spec"), None);
    }

    #[test]
    fn an_autoscaler_keeps_its_replicas() {
        let previous = json!({"spec": {"replicas": 2}});
        let next = json!({"spec": {}});
        let entries = [through("scale", "hpa", replicas()), apply("eno", data(&["a"]))];
        assert_eq!(reclaim(&entries, "eno", "v1", &previous, &next), None);
        assert_eq!(reclaim(&entries[..1], "eno", "v1", &previous, &next), None);
    }

    #[test]
    fn a_manager_that_owns_nothing_claims_all_that_was_dropped() {
        let previous = json!({
            "data": {"a": "1", "b": "2"},
            "args": ["x"],
            "env": [{"name": "old", "value": "1"}, {"name": "kept", "value": "2"}],
            "ports": [{"port": 53}],
            "status": {"phase": "x"},
        });
        let next = json!({"env": [{"name": "kept", "value": "3"}]});
        let theirs = json!({"f:data": {"f:b": {}, "f:c": {}}, "f:ports": {UDP: {}}});
        let claimed = json!({
            "f:data": {"f:a": {}, "f:b": {}},
            "f:args": {},
            "f:env": {r#"k:{"name":"old"}"#: {".": {}, "f:name": {}, "f:value": {}}},
            "f:ports": {TCP: {".": {}, "f:port": {}}},
        });
        let left = json!({"f:data": {"f:c": {}}, "f:ports": {UDP: {}}});
        let result = reclaim(&[update("other", theirs)], "eno", "v1", &previous, &next);
        assert_eq!(result.unwrap(), [update("other", left), apply("eno", claimed)]);
        assert_eq!(reclaim(&[], "eno", "v1", &next, &next), None);
    }
}
