//! Reading entries of managedFields, and moving fields between them.

use serde_json::{Value, json};

use super::set::FieldSet;

/// A text field of an entry; empty if absent.
pub(super) fn text_field<'a>(entry: &'a Value, field: &str) -> &'a str {
    entry[field].as_str().unwrap_or_default()
}

/// All entries but those of the `status` subresource.
pub(super) fn without_status(entries: &[Value]) -> impl Iterator<Item = &Value> {
    entries.iter().filter(|entry| text_field(entry, "subresource") != "status")
}

/// The entries of `manager`, without those of the `status` subresource.
pub(super) fn of_manager<'a>(entries: &'a [Value], manager: &'a str) -> impl Iterator<Item = &'a Value> {
    without_status(entries).filter(move |entry| text_field(entry, "manager") == manager)
}

/// Moves what `take` removes from each entry into the Apply entry of `manager`, and adds `claimed`.
///
/// Entries of subresources are not offered. Returns `None` if nothing moves.
pub(super) fn transfer(
    entries: &[Value],
    manager: &str,
    api_version: &str,
    claimed: FieldSet,
    take: impl Fn(&Value, &mut FieldSet) -> FieldSet,
) -> Option<Vec<Value>> {
    let is_main = |entry: &Value| entry.is_object() && text_field(entry, "subresource").is_empty();
    let is_ours = |entry: &Value| {
        is_main(entry) && text_field(entry, "manager") == manager && text_field(entry, "operation") == "Apply"
    };

    let mut moved = claimed;
    let mut result = Vec::with_capacity(entries.len() + 1);
    for entry in entries {
        let mut entry = entry.clone();
        if is_main(&entry) && !is_ours(&entry) {
            let mut fields = FieldSet::of(&entry);
            let taken = take(&entry, &mut fields);
            if !taken.is_empty() {
                moved.merge(taken);
                if fields.is_empty() {
                    continue;
                }
                entry["fieldsV1"] = fields.to_json();
            }
        }
        result.push(entry);
    }
    if moved.is_empty() {
        return None;
    }

    if !result.iter().any(is_ours) {
        // The server needs no time, and sets one at the next apply.
        result.push(json!({"manager": manager, "operation": "Apply", "apiVersion": api_version}));
    }
    let ours = result.iter_mut().find(|entry| is_ours(entry))?;
    moved.merge(FieldSet::of(ours));
    ours["fieldsType"] = "FieldsV1".into();
    ours["fieldsV1"] = moved.to_json();
    Some(result)
}

/// Builders for the tests of this module.
#[cfg(test)]
pub(super) mod build {
    use serde_json::{Value, json};

    pub fn apply(manager: &str, fields: Value) -> Value {
        json!({
            "manager": manager,
            "operation": "Apply",
            "apiVersion": "v1",
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        })
    }

    pub fn update(manager: &str, fields: Value) -> Value {
        with(apply(manager, fields), "operation", "Update")
    }

    pub fn through(subresource: &str, manager: &str, fields: Value) -> Value {
        with(update(manager, fields), "subresource", subresource)
    }

    pub fn with(mut entry: Value, field: &str, value: &str) -> Value {
        entry[field] = value.into();
        entry
    }

    /// The set of these keys of `data`.
    pub fn data(keys: &[&str]) -> Value {
        json!({"f:data": keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect::<Value>()})
    }

    pub fn replicas() -> Value {
        json!({"f:spec": {"f:replicas": {}}})
    }
}
