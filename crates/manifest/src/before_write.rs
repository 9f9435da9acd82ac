//! What has to change in an object's bookkeeping before a write can do all that is meant.

use rondo_objects::identity::{subject, text};
use rondo_objects::json::combine;
use rondo_objects::rejection::Rejection;
use rondo_objects::{compare, fields, kinds};
use serde_json::{Map, Value, json};

use crate::marks::{self, Owner};

/// The field managers of Helm and of Flux, which runs it as a library.
const HELM_MANAGERS: [&str; 2] = ["helm", "helm-controller"];

/// Field managers whose fields Rondo takes over.
#[derive(Clone, Debug, Default)]
pub struct Migration {
    /// Their names.
    pub managers: Vec<String>,
    /// The dotted paths under which it does so.
    pub fields: Vec<String>,
}

impl Migration {
    /// The `managedFields` after the migration, if it changes them.
    pub fn apply(&self, entries: &[Value], manager: &str, api_version: &str) -> Option<Vec<Value>> {
        let listed = |other: &str, _: &str| self.managers.iter().any(|name| name == other);
        (!self.fields.is_empty()).then(|| fields::absorb(entries, manager, api_version, &listed, &self.fields))?
    }
}

/// The merge patch that must precede a server-side apply of `next`, if any must: it makes ours the fields that the
/// apply is to remove, and takes away what would let an earlier owner delete the object.
pub fn before_apply(
    live: &Value,
    next: &Value,
    previous: Option<&Value>,
    owner: &Owner,
    migration: &Migration,
) -> Option<Value> {
    let (manager, api_version) = (owner.manager.as_str(), text(next, "/apiVersion"));
    let original = marks::managed_fields(live);
    let mut entries = original.to_vec();
    let mut rewrite = |change: &dyn Fn(&[Value]) -> Option<Vec<Value>>| {
        entries = change(&entries).unwrap_or(std::mem::take(&mut entries))
    };
    rewrite(&|entries| {
        fields::absorb(
            entries,
            manager,
            api_version,
            &|other, operation| other == manager && operation == "Update",
            &[],
        )
    });
    rewrite(&|entries| migration.apply(entries, manager, api_version));
    if owner.was_helms(live) {
        rewrite(&|entries| {
            fields::absorb(entries, manager, api_version, &|other, _| HELM_MANAGERS.contains(&other), &[])
        });
    }
    let own = own_entry(live, manager).filter(|own| own["apiVersion"] == api_version);
    let held = own.filter(|_| !fields::others(original, manager).is_empty()).map(|own| project(live, &own["fieldsV1"]));
    // With `managedFields` wiped, claiming a dropped map would prune the keys of others along with ours.
    for earlier in previous.into_iter().chain(&held).filter(|_| !original.is_empty()) {
        rewrite(&|entries| fields::reclaim(entries, manager, api_version, earlier, next));
    }

    let mut patch = disown(live, owner);
    if entries != original {
        patch["metadata"]["managedFields"] = entries.into();
    }
    // Eno applied `stringData`, which left the keys that it set without an owner.
    let set_as_text = own.and_then(|own| own["fieldsV1"]["f:stringData"].as_object()).into_iter().flatten();
    for key in
        set_as_text.filter_map(|(field, _)| field.strip_prefix("f:")).filter(|key| next["data"].get(key).is_none())
    {
        patch["data"][key] = Value::Null;
    }
    (patch != json!({"metadata": {}})).then_some(patch)
}

fn own_entry<'a>(live: &'a Value, manager: &str) -> Option<&'a Value> {
    marks::managed_fields(live).iter().find(|entry| entry["manager"] == manager && entry["operation"] == "Apply")
}

/// The API version in which a custom resource was last applied, if that is not the one in which it was read.
pub fn applied_in_other_version<'a>(live: &'a Value, manager: &str) -> Option<&'a str> {
    let version = own_entry(live, manager)?["apiVersion"].as_str()?;
    (live["apiVersion"] != version && kinds::is_custom(&subject(live, "").kind)).then_some(version)
}

/// The merge patch that moves all ownership of a custom resource to the version in which it was read, if any is not.
pub fn move_to_version(live: &Value) -> Option<Value> {
    let moved = fields::move_to_version(marks::managed_fields(live), text(live, "/apiVersion"))?;
    kinds::is_custom(&subject(live, "").kind).then(|| json!({"metadata": {"managedFields": moved}}))
}

/// The merge patch that clears leftover ownership, if that may be why the server refused an apply of `next`.
pub fn after_refusal(rejection: &Rejection, live: &Value, next: &Value, manager: &str) -> Option<Value> {
    if let Some(patch) = rejection.is_about_versions().then(|| move_to_version(live)).flatten() {
        return Some(patch);
    }
    let own = own_entry(live, manager).filter(|_| rejection.is_about_content())?;
    let (held, api_version) = (project(live, &own["fieldsV1"]), text(next, "/apiVersion"));
    let blamed = |path: &str| rejection.blames(path);
    let entries = fields::reclaim_whole(marks::managed_fields(live), manager, api_version, (&held, next), &blamed)?;
    Some(json!({"metadata": {"managedFields": entries}}))
}

/// One merge patch that comes close to `remedy` followed by an apply of `next`, for a dry run of both.
pub fn with_remedy(mut remedy: Value, live: &Value, next: &Value, manager: &str) -> Value {
    remedy["metadata"] = json!({});
    let held = own_entry(live, manager).map_or(json!({}), |own| project(live, &own["fieldsV1"]));
    combine(&mut remedy, compare::merge_diff(&held, next));
    remedy
}

/// The merge patch that removes wrangler's set membership, and our own claim, from an object that becomes ours.
pub fn disown(live: &Value, owner: &Owner) -> Value {
    let mut patch = json!({"metadata": {}});
    let (claim, adopting) = (owner.claim_key(), marks::set_label(live) != owner.set);
    for field in ["labels", "annotations"] {
        for key in live["metadata"][field].as_object().into_iter().flat_map(Map::keys) {
            if *key == claim || adopting && key.starts_with("objectset.rio.cattle.io/") && !key.ends_with("/prune") {
                patch["metadata"][field][key] = Value::Null;
            }
        }
    }
    patch
}

/// The part of a live value that a field set names: what that manager last applied, as far as it still holds it.
fn project(live: &Value, set: &Value) -> Value {
    let members = || set.as_object().into_iter().flatten().filter(|(member, _)| *member != ".");
    match live {
        _ if members().next().is_none() && !live.is_object() => live.clone(),
        Value::Object(map) => {
            let field = |(member, set): (&String, &Value)| {
                let name = member.strip_prefix("f:")?;
                Some((name.to_string(), project(map.get(name)?, set)))
            };
            Value::Object(members().filter_map(field).collect())
        }
        Value::Array(items) => {
            let item = |(member, set): (&String, &Value)| {
                let named: Value = serde_json::from_str(member.get(2..)?).ok()?;
                if member.starts_with("v:") {
                    return Some(named);
                }
                let keys = named.as_object()?;
                let mut item = project(
                    items.iter().find(|item| keys.iter().all(|(key, value)| item.get(key) == Some(value)))?,
                    set,
                );
                json_patch::merge(&mut item, &named);
                Some(item)
            };
            Value::Array(members().filter_map(item).collect())
        }
        scalar => scalar.clone(),
    }
}

/// The result of an apply that follows this `patch`, from a dry run that did not: what the patch makes
/// ours alone and the apply does not set is gone.
pub fn foresee(mut applied: Value, mut patch: Value, manager: &str) -> Value {
    let ours = |entry: &&Value| entry["manager"] == manager && entry["operation"] == "Apply";
    let handed = patch["metadata"].as_object_mut().and_then(|meta| meta.remove("managedFields"));
    let handed = handed.as_ref().and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let held = marks::managed_fields(&applied).to_vec();
    let surviving = handed.iter().filter(|entry| !ours(entry)).chain(held.iter().filter(ours));
    fields::drop_unheld(&mut applied, handed.iter().filter(ours), surviving);
    json_patch::merge(&mut applied, &patch);
    applied
}
