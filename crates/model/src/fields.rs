//! Who owns which field, and the server-side apply that rests on it.
//!
//! An object is seen as a set of leaves, each with a path in the steps of `fieldsV1`: `f:name` for a field, `v:value`
//! for a finalizer and `k:key` for an owner reference. Any other list is one leaf. A writer takes the leaves that it
//! changes from their owners. An applier also shares those that it leaves as they are, and a leaf that it no longer
//! sends is removed unless somebody else owns it too. Nobody owns a status, which Rondo never asks about.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::object::{items, set_field};

type FieldPath = Vec<String>;
type FieldSet = BTreeSet<FieldPath>;

/// The parts of the metadata that can be owned.
const OWNED_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// Who makes a write.
pub(crate) struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    pub time: &'a str,
}

/// The object after a forced server-side apply of `manifest`. `live` is null if there is none yet.
pub(crate) fn apply(live: &Value, manifest: &Value, writer: &Writer) -> Value {
    let mut managers = Managers::of(live);
    let sent: FieldSet = leaves(manifest).into_keys().collect();
    let own = managers.position(writer, "Apply");
    let sent_before = std::mem::replace(&mut managers.0[own].fields, sent);

    let mut next = live.clone();
    merge(&mut next, manifest, &mut Vec::new());
    for dropped in sent_before.iter().filter(|path| !managers.is_in_use(path)) {
        remove(&mut next, dropped, 0, &managers);
    }

    managers.take_changed(own, live, &next, writer);
    managers.store(&mut next);
    next
}

/// Records in `next` that a write other than an apply has made it from `live`.
pub(crate) fn record_update(live: &Value, next: &mut Value, writer: &Writer) {
    // A client may rewrite the entries, but not by leaving them out.
    let has_entries = !items(&next["metadata"]["managedFields"]).is_empty();
    let mut managers = Managers::of(if has_entries { next } else { live });
    let own = managers.position(writer, "Update");

    let changed = managers.take_changed(own, live, next, writer);
    managers.0[own].fields.extend(changed);
    managers.store(next);
}

/// One entry of `managedFields`.
struct Manager {
    /// The entry as it is stored, without its fields.
    header: Value,
    fields: FieldSet,
}

struct Managers(Vec<Manager>);

impl Managers {
    fn of(object: &Value) -> Self {
        let parse = |entry: &Value| {
            let mut header = entry.clone();
            let mut fields = FieldSet::new();
            read_set(&header["fieldsV1"].take(), &mut Vec::new(), &mut fields);
            Manager { header, fields }
        };
        Self(items(&object["metadata"]["managedFields"]).iter().map(parse).collect())
    }

    /// The index of a writer's entry, which is added if there is none.
    fn position(&mut self, writer: &Writer, operation: &str) -> usize {
        let is_own = |one: &Manager| one.header["manager"] == writer.manager && one.header["operation"] == operation;
        self.0.iter().position(is_own).unwrap_or_else(|| {
            let header = json!({
                "manager": writer.manager,
                "operation": operation,
                "apiVersion": writer.api_version,
                "fieldsType": "FieldsV1",
                "time": writer.time,
            });
            self.0.push(Manager { header, fields: FieldSet::new() });
            self.0.len() - 1
        })
    }

    /// Whether anybody owns this path or something under it.
    fn is_in_use(&self, path: &[String]) -> bool {
        self.0.iter().any(|manager| manager.fields.iter().any(|owned| owned.starts_with(path)))
    }

    /// Takes the leaves that a write has removed from everybody, and those that it has changed or added from all but
    /// the entry `own`. Returns the latter.
    fn take_changed(&mut self, own: usize, live: &Value, next: &Value, writer: &Writer) -> FieldSet {
        let before = leaves(live);
        let after = leaves(next);
        let is_changed = |path: &&FieldPath| before.get(*path) != after.get(*path);
        let changed: FieldSet = after.keys().filter(is_changed).cloned().collect();

        for (index, manager) in self.0.iter_mut().enumerate() {
            manager.fields.retain(|path| {
                let exists = after.contains_key(path) || after.keys().any(|leaf| leaf.starts_with(path));
                exists && (index == own || !changed.contains(path))
            });
        }
        if !changed.is_empty() {
            self.0[own].header["time"] = writer.time.into();
            self.0[own].header["apiVersion"] = writer.api_version.into();
        }
        changed
    }

    fn store(self, object: &mut Value) {
        let mut entries = Vec::new();
        for Manager { mut header, fields } in self.0 {
            if !fields.is_empty() {
                header["fieldsV1"] = write_set(&fields);
                entries.push(header);
            }
        }
        object["metadata"]["managedFields"] = entries.into();
    }
}

fn read_set(node: &Value, path: &mut FieldPath, fields: &mut FieldSet) {
    let Some(children) = node.as_object() else { return };
    if children.is_empty() && !path.is_empty() {
        fields.insert(path.clone());
    }
    for (step, child) in children {
        if step == "." {
            fields.insert(path.clone());
        } else {
            path.push(step.clone());
            read_set(child, path, fields);
            path.pop();
        }
    }
}

/// A path sorts before those under it, so a node that is owned itself is already `{}` when its first child comes.
fn write_set(fields: &FieldSet) -> Value {
    let mut root = Value::Null;
    for path in fields {
        let mut node = &mut root;
        for step in path {
            if node.as_object().is_some_and(|children| children.is_empty()) {
                node["."] = json!({});
            }
            node = &mut node[step];
        }
        *node = json!({});
    }
    root
}

/// Whether the items of the list at this path are owned one by one.
fn is_keyed_list(path: &[String]) -> bool {
    matches!(path, [parent, list] if parent == "f:metadata" && (list == "f:finalizers" || list == "f:ownerReferences"))
}

fn item_step(item: &Value) -> String {
    if item.is_string() { format!("v:{item}") } else { format!("k:{}", json!({"uid": item["uid"]})) }
}

fn can_be_owned(parent: &[String], field: &str) -> bool {
    match parent {
        [] => !["apiVersion", "kind", "status"].contains(&field),
        [only] if only == "f:metadata" => OWNED_METADATA.contains(&field),
        _ => true,
    }
}

fn leaves(object: &Value) -> BTreeMap<FieldPath, &Value> {
    let mut found = BTreeMap::new();
    collect_leaves(object, &mut Vec::new(), &mut found);
    found
}

fn collect_leaves<'a>(value: &'a Value, path: &mut FieldPath, found: &mut BTreeMap<FieldPath, &'a Value>) {
    match value {
        Value::Null => {}
        Value::Object(map) if !map.is_empty() => {
            for (field, child) in map {
                if can_be_owned(path, field) {
                    path.push(format!("f:{field}"));
                    collect_leaves(child, path, found);
                    path.pop();
                }
            }
        }
        Value::Array(list) if is_keyed_list(path) => {
            for item in list {
                found.insert([&path[..], &[item_step(item)]].concat(), item);
            }
        }
        leaf => {
            found.insert(path.clone(), leaf);
        }
    }
}

fn merge(live: &mut Value, sent: &Value, path: &mut FieldPath) {
    match (live, sent) {
        (live @ Value::Object(_), Value::Object(sent)) => {
            for (field, value) in sent {
                path.push(format!("f:{field}"));
                merge(&mut live[field], value, path);
                path.pop();
            }
        }
        (Value::Array(live), Value::Array(sent)) if is_keyed_list(path) => {
            for item in sent {
                match live.iter_mut().find(|known| item_step(known) == item_step(item)) {
                    Some(known) => *known = item.clone(),
                    None => live.push(item.clone()),
                }
            }
        }
        (live, sent) => *live = sent.clone(),
    }
}

/// Removes the leaf at `path` from the value that its first `depth` steps lead to, and the maps that are left empty.
fn remove(value: &mut Value, path: &[String], depth: usize, managers: &Managers) {
    let step = &path[depth];
    if let Value::Array(list) = value {
        list.retain(|item| item_step(item) != *step);
        return;
    }

    let field = step.trim_start_matches("f:");
    let Some(child) = value.get_mut(field) else { return };
    let is_last = depth + 1 == path.len();
    if !is_last {
        remove(child, path, depth + 1, managers);
    }

    let is_left_empty = child.as_object().is_some_and(|map| map.is_empty()) && !managers.is_in_use(&path[..=depth]);
    if is_last || is_left_empty {
        set_field(value, field, Value::Null);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writer(manager: &str) -> Writer<'_> {
        Writer { manager, api_version: "v1", time: "2030-01-01T00:00:00Z" }
    }

    fn owned_by(object: &Value, manager: &str) -> Value {
        let entry = items(&object["metadata"]["managedFields"]).iter().find(|entry| entry["manager"] == manager);
        entry.map_or(Value::Null, |entry| entry["fieldsV1"].clone())
    }

    #[test]
    fn a_dropped_field_goes_unless_another_manager_owns_it_too() {
        let live = apply(&Value::Null, &json!({"data": {"a": "1", "b": "1", "c": "1"}}), &writer("first"));
        let live = apply(&live, &json!({"data": {"b": "1"}}), &writer("second"));
        let live = apply(&live, &json!({"data": {"c": "1"}}), &writer("first"));

        assert_eq!(live["data"], json!({"b": "1", "c": "1"}));
        assert_eq!(owned_by(&live, "first"), json!({"f:data": {"f:c": {}}}));
    }

    #[test]
    fn an_update_takes_only_the_fields_that_it_changes() {
        let live = apply(&Value::Null, &json!({"data": {"a": "1", "b": "1"}}), &writer("applier"));
        let mut edited = live.clone();
        edited["data"]["a"] = "2".into();
        record_update(&live, &mut edited, &writer("editor"));

        assert_eq!(owned_by(&edited, "applier"), json!({"f:data": {"f:b": {}}}));
        assert_eq!(owned_by(&edited, "editor"), json!({"f:data": {"f:a": {}}}));
    }

    #[test]
    fn finalizers_are_owned_one_by_one() {
        let with = |finalizers: Value| json!({"metadata": {"finalizers": finalizers}});
        let live = apply(&Value::Null, &with(json!(["a"])), &writer("first"));
        let live = apply(&live, &with(json!(["b"])), &writer("second"));
        let live = apply(&live, &with(json!(["c"])), &writer("first"));

        assert_eq!(live["metadata"]["finalizers"], json!(["b", "c"]));
    }
}
