//! What has to change in an object's bookkeeping before a write can do all that is meant.
//!
//! A server-side apply removes only the fields that its manager alone owns. So before an apply, Rondo may send one
//! merge patch that rewrites `managedFields` ([`before_apply`]). If the server then refuses the apply because of what
//! others still own, a second patch clears more ([`after_refusal`]). [`rondo_objects::fields`] explains the list.

use rondo_objects::identity::subject;
use rondo_objects::json::{combine, items, members, text};
use rondo_objects::rejection::Rejection;
use rondo_objects::{compare, fields, kinds};
use serde_json::{Value, json};

use crate::eno;
use crate::marks::{self, Owner};

/// The field managers of Helm and of Flux, which runs Helm as a library.
const HELM_MANAGERS: [&str; 2] = ["helm", "helm-controller"];
/// The prefix of the labels and annotations with which wrangler tracks, and prunes, a set of objects.
const WRANGLER_PREFIX: &str = "objectset.rio.cattle.io/";

/// The field managers whose fields Rondo takes over, by `--migrating-field-managers` and `--migrating-fields`.
#[derive(Clone, Debug, Default)]
pub struct Migration {
    /// The names of the managers.
    pub managers: Vec<String>,
    /// The dotted paths under which their fields are taken over.
    pub fields: Vec<String>,
}

impl Migration {
    /// The `managedFields` after the migration, if it changes them.
    pub fn apply(&self, entries: &[Value], manager: &str, api_version: &str) -> Option<Vec<Value>> {
        if self.fields.is_empty() {
            return None;
        }
        let is_listed = |other: &str, _operation: &str| self.managers.iter().any(|name| name == other);
        fields::absorb(entries, manager, api_version, &is_listed, &self.fields)
    }
}

/// The merge patch that must precede a server-side apply of `next`, if any must. It gives Rondo the fields that the
/// apply is to remove, and takes away what would let an earlier owner delete the object.
///
/// `previous` is the manifest that was applied before, if that is known.
pub fn before_apply(
    live: &Value,
    next: &Value,
    previous: Option<&Value>,
    owner: &Owner,
    migration: &Migration,
) -> Option<Value> {
    let manager = owner.manager.as_str();
    let api_version = text(next, "/apiVersion");
    let original = marks::managed_fields(live);
    let own_entry = own_entry(live, manager).filter(|entry| entry["apiVersion"] == api_version);

    let mut entries = absorb_earlier_managers(live, api_version, owner, migration);

    // With `managedFields` wiped, reclaiming a dropped map would prune the keys of others along with Rondo's.
    if !original.is_empty() {
        if let Some(previous) = previous {
            entries = fields::reclaim(&entries, manager, api_version, previous, next).unwrap_or(entries);
        }
        // Rondo's own entry shows what it last applied even if no manifest does. Others may share those fields.
        if let Some(own_entry) = own_entry
            && !fields::others(original, manager).is_empty()
        {
            let last_applied = project(live, &own_entry["fieldsV1"]);
            entries = fields::reclaim(&entries, manager, api_version, &last_applied, next).unwrap_or(entries);
        }
    }

    entries = with_rekeyed_items(&entries, manager, live, next, previous).unwrap_or(entries);

    let mut patch = disown(live, owner);
    if entries != original {
        patch["metadata"]["managedFields"] = entries.into();
    }
    if let Some(own_entry) = own_entry {
        for key in eno::string_data_keys(own_entry) {
            if next["data"].get(key).is_none() {
                patch["data"][key] = Value::Null;
            }
        }
    }

    let is_empty = patch == json!({"metadata": {}});
    if is_empty { None } else { Some(patch) }
}

/// The `entries` after Rondo has taken back the list items whose key was edited, if there are any. That needs the
/// manifest that was applied, since an item that is only new in `next` is not missing.
pub fn with_rekeyed_items(
    entries: &[Value],
    manager: &str,
    live: &Value,
    next: &Value,
    previous: Option<&Value>,
) -> Option<Vec<Value>> {
    let applied = if marks::has_same_hash(live, next) { next } else { previous? };
    fields::reclaim_rekeyed(entries, manager, live, applied)
}

/// The `managedFields` of `live`, after Rondo's Apply entry has taken over from Rondo's own updates, from the managers
/// of `migration`, and from the release that the Composition replaces.
fn absorb_earlier_managers(live: &Value, api_version: &str, owner: &Owner, migration: &Migration) -> Vec<Value> {
    let manager = owner.manager.as_str();
    let mut entries = marks::managed_fields(live).to_vec();

    let is_own_update = |other: &str, operation: &str| other == manager && operation == "Update";
    entries = fields::absorb(&entries, manager, api_version, &is_own_update, &[]).unwrap_or(entries);

    entries = migration.apply(&entries, manager, api_version).unwrap_or(entries);

    if owner.replaces_manager_of(live) {
        let replaced = if owner.was_helms(live) { HELM_MANAGERS } else { marks::ARGO_CD_MANAGERS };
        let is_replaced = |other: &str, _operation: &str| replaced.contains(&other);
        entries = fields::absorb(&entries, manager, api_version, &is_replaced, &[]).unwrap_or(entries);
    }
    entries
}

fn is_apply_entry_of(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply"
}

fn own_entry<'a>(live: &'a Value, manager: &str) -> Option<&'a Value> {
    marks::managed_fields(live).iter().find(|entry| is_apply_entry_of(entry, manager))
}

fn is_custom_resource(live: &Value) -> bool {
    kinds::is_custom(&subject(live, "").kind)
}

/// The API version in which a custom resource was last applied, if that is not the one in which it was read.
pub fn applied_in_other_version<'a>(live: &'a Value, manager: &str) -> Option<&'a str> {
    let version = own_entry(live, manager)?["apiVersion"].as_str()?;
    (live["apiVersion"] != version && is_custom_resource(live)).then_some(version)
}

/// The merge patch that moves all ownership of a custom resource to the version in which it was read, if any is not.
pub fn move_to_version(live: &Value) -> Option<Value> {
    let moved = fields::move_to_version(marks::managed_fields(live), text(live, "/apiVersion"))?;
    is_custom_resource(live).then(|| json!({"metadata": {"managedFields": moved}}))
}

/// The merge patch that clears leftover ownership, if that may be why the server refused an apply of `next`.
pub fn after_refusal(rejection: &Rejection, live: &Value, next: &Value, manager: &str) -> Option<Value> {
    if rejection.is_about_versions()
        && let Some(patch) = move_to_version(live)
    {
        return Some(patch);
    }
    if !rejection.is_about_content() {
        return None;
    }

    let last_applied = project(live, &own_entry(live, manager)?["fieldsV1"]);
    let api_version = text(next, "/apiVersion");
    let is_blamed = |path: &str| rejection.blames(path);
    let entries =
        fields::reclaim_whole(marks::managed_fields(live), manager, api_version, &last_applied, next, &is_blamed)?;
    Some(json!({"metadata": {"managedFields": entries}}))
}

/// One merge patch that comes close to `remedy` followed by an apply of `next`, for a dry run of both.
pub fn with_remedy(mut remedy: Value, live: &Value, next: &Value, manager: &str) -> Value {
    let last_applied = match own_entry(live, manager) {
        Some(entry) => project(live, &entry["fieldsV1"]),
        None => json!({}),
    };
    remedy["metadata"] = json!({});
    combine(&mut remedy, compare::merge_diff(&last_applied, next));
    remedy
}

/// The merge patch for an object that the Composition comes to own. It removes the Composition's claim, and takes the
/// object out of any set of wrangler's, which would otherwise prune it.
pub fn disown(live: &Value, owner: &Owner) -> Value {
    let claim = owner.claim_key();
    let is_adopting = marks::set_label(live) != owner.set;

    let mut patch = json!({"metadata": {}});
    for field in ["labels", "annotations"] {
        for (key, _) in members(&live["metadata"][field]) {
            // Wrangler's `prune` label protects the object, so it stays.
            let is_set_membership = key.starts_with(WRANGLER_PREFIX) && !key.ends_with("/prune");
            if *key == claim || (is_adopting && is_set_membership) {
                patch["metadata"][field][key] = Value::Null;
            }
        }
    }
    patch
}

/// The part of a live value that a `fieldsV1` set names: what its manager last applied, as far as it still holds that.
fn project(live: &Value, set: &Value) -> Value {
    let mut steps = members(set).filter(|(step, _)| *step != ".").peekable();
    match live {
        Value::Object(map) => {
            let field = |(step, set): (&String, &Value)| {
                let name = step.strip_prefix("f:")?;
                Some((name.to_string(), project(map.get(name)?, set)))
            };
            Value::Object(steps.filter_map(field).collect())
        }
        Value::Array(items) if steps.peek().is_some() => {
            Value::Array(steps.filter_map(|(step, set)| project_item(items, step, set)).collect())
        }
        // A scalar, or a list that is owned as a whole.
        _ => live.clone(),
    }
}

/// The projection of the list item that a step names: `v:` and its value, or `k:` and its keys.
fn project_item(items: &[Value], step: &str, set: &Value) -> Option<Value> {
    let named: Value = serde_json::from_str(step.get(2..)?).ok()?;
    if step.starts_with("v:") {
        return Some(named);
    }
    let keys = named.as_object()?;
    let item = items.iter().find(|item| keys.iter().all(|(key, value)| item.get(key) == Some(value)))?;

    let mut projected = project(item, set);
    json_patch::merge(&mut projected, &named);
    Some(projected)
}

/// Predicts the result of `patch` followed by an apply. `applied` is the result of a dry run of the apply alone.
///
/// The fields that the patch gives to `manager` alone, and that the apply does not set, are gone from the prediction.
pub fn foresee(mut applied: Value, mut patch: Value, manager: &str) -> Value {
    let rewritten = patch["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
    let rewritten = rewritten.unwrap_or_default();
    let (ours, others): (Vec<&Value>, Vec<&Value>) =
        items(&rewritten).iter().partition(|entry| is_apply_entry_of(entry, manager));

    let after_apply = marks::managed_fields(&applied).to_vec();
    let still_ours = after_apply.iter().filter(|entry| is_apply_entry_of(entry, manager));
    fields::drop_unheld(&mut applied, ours.into_iter(), others.into_iter().chain(still_ours));

    json_patch::merge(&mut applied, &patch);
    applied
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner() -> Owner {
        let composition = serde_json::from_value(json!({"metadata": {"namespace": "home", "name": "c"}})).unwrap();
        Owner::of(&composition, "", "eno")
    }

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({
            "manager": manager,
            "operation": operation,
            "apiVersion": "v1",
            "fieldsType": "FieldsV1",
            "fieldsV1": fields,
        })
    }

    /// The patch before an apply whose `data` has only the key `kept`.
    fn patch_for(live: &Value, previous: Option<&Value>) -> Option<Value> {
        let next = json!({"apiVersion": "v1", "data": {"kept": "1"}});
        before_apply(live, &next, previous, &owner(), &Migration::default())
    }

    #[test]
    fn a_dropped_field_that_somebody_has_edited_is_reclaimed() {
        let ours = entry("eno", "Apply", json!({"f:data": {"f:kept": {}}}));
        let theirs = entry("kubectl", "Update", json!({"f:data": {"f:dropped": {}}}));
        let with =
            |entries: Value| json!({"metadata": {"managedFields": entries}, "data": {"kept": "1", "dropped": "2"}});
        let live = with(json!([ours, theirs]));
        assert_eq!(patch_for(&live, None), None);

        let patch = patch_for(&live, Some(&json!({"data": {"kept": "1", "dropped": "0"}}))).unwrap();
        let all_ours = entry("eno", "Apply", json!({"f:data": {"f:kept": {}, "f:dropped": {}}}));
        assert_eq!(patch, json!({"metadata": {"managedFields": [all_ours]}}));
        assert_eq!(foresee(live, patch, "eno")["data"], json!({"kept": "1"}));
    }

    #[test]
    fn a_dropped_key_that_eno_applied_as_string_data_is_removed() {
        let ours = entry("eno", "Apply", json!({"f:stringData": {"f:kept": {}, "f:dropped": {}}}));
        let live = json!({"metadata": {"managedFields": [ours]}});
        assert_eq!(patch_for(&live, None), Some(json!({"metadata": {}, "data": {"dropped": null}})));
    }

    #[test]
    fn an_adopted_object_leaves_wranglers_set_but_stays_protected() {
        let labels = json!({"objectset.rio.cattle.io/hash": "1", "objectset.rio.cattle.io/prune": "false"});
        let patch = disown(&json!({"metadata": {"labels": labels}}), &owner());
        assert_eq!(patch, json!({"metadata": {"labels": {"objectset.rio.cattle.io/hash": null}}}));
    }
}
