//! What to do about a wanted object, once it has been read.

use rondo_api::{Live, keys};
use serde_json::{Map, Value, json};

use crate::fields;
use crate::identity::text;
use crate::marks::{self, Owner};
use crate::policy::{Drift, Write};

/// The fingerprint of a live object. `mark` is empty unless it is ours.
pub fn observe(live: &Value, mark: &str, manager: &str) -> Live {
    Live {
        uid: text(live, "/metadata/uid").into(),
        resource_version: text(live, "/metadata/resourceVersion").into(),
        mark: mark.into(),
        fields: if mark.is_empty() { String::new() } else { fields::fingerprint(marks::managed_fields(live), manager) },
        ..Default::default()
    }
}

/// Whether deletion of a live object has begun.
pub fn terminating(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

/// What is known of a wanted object, apart from the object itself.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// How it is written.
    pub write: Write,
    /// What is done about drift.
    pub drift: Drift,
    /// The mark that it should have.
    pub mark: &'a str,
    /// How it was left when that mark was applied; `None` if it never was.
    pub applied: Option<&'a Live>,
    /// Whether its reconcile interval has come round.
    pub due: bool,
    /// Whether this synthesis has to write it afresh, as it does for a replaced or patched object.
    pub renew: bool,
}

/// Why an object is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Something else is wanted than before.
    Change,
    /// Somebody else changed it.
    Repair,
    /// It is not: the difference is only reported.
    Report,
}

/// The next step for an object that exists, and that no other Composition owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It is as it should be.
    Keep,
    /// It has drifted, and stays so.
    Tolerate,
    /// Only the marks are written.
    Mark,
    /// It is written.
    Write(Purpose),
    /// A dry run tells whether it differs.
    Compare(Purpose),
}

/// The next step for an existing object. `marked` says whether it carries our marks.
pub fn step(situation: Situation, live: &Value, marked: bool, manager: &str) -> Step {
    let Situation { write, drift, mark, applied, due, renew } = situation;
    let (entries, live_mark) = (marks::managed_fields(live), marks::annotation(live, keys::HASH));
    let carries_mark = marked && live_mark == mark;
    if write == Write::CreateOnly {
        return if carries_mark { Step::Keep } else { Step::Mark };
    }
    // The mark is there without a record when a pass was cut short after its write.
    let Some(applied) = applied.filter(|_| !renew) else {
        return if carries_mark { Step::Compare(Purpose::Change) } else { Step::Write(Purpose::Change) };
    };
    // Another mark under our own manager is a stale applier's doing, which is undone whatever the drift mode.
    if live_mark != mark && fields::holds(entries, manager, &["metadata", "annotations", keys::HASH]) {
        return Step::Write(Purpose::Change);
    }
    let now = observe(live, mark, manager);
    let touched = !carries_mark || applied.gone || (&now.uid, &now.fields) != (&applied.uid, &applied.fields);
    match drift {
        _ if !touched && !applied.drifted && !due => Step::Keep,
        Drift::Ignore if !due => Step::Tolerate,
        Drift::Report => Step::Compare(Purpose::Report),
        Drift::Correct if touched && write == Write::Apply && fields::scaled_by(entries).is_none() => {
            Step::Write(Purpose::Repair)
        }
        Drift::Correct | Drift::Ignore => Step::Compare(Purpose::Repair),
    }
}

/// Why an object that is absent is created, or `Report` if it stays absent.
pub fn absent(situation: Situation) -> Purpose {
    match situation.drift {
        _ if situation.applied.is_none() || situation.renew => Purpose::Change,
        Drift::Correct => Purpose::Repair,
        Drift::Ignore if situation.due => Purpose::Repair,
        Drift::Ignore | Drift::Report => Purpose::Report,
    }
}

/// Whether the cluster removes this object by itself once it has done its work.
pub fn expires(manifest: &Value) -> bool {
    manifest["apiVersion"] == "batch/v1"
        && manifest["kind"] == "Job"
        && manifest["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// Leaves the replica count to an autoscaler that holds it.
pub fn yield_replicas(body: &mut Value, live: &Value, whole_object: bool) {
    if fields::scaled_by(marks::managed_fields(live)).is_some()
        && let Some(spec) = body.get_mut("spec").and_then(Value::as_object_mut)
    {
        match live["spec"].get("replicas").filter(|_| whole_object) {
            Some(replicas) => spec.insert("replicas".into(), replicas.clone()),
            None => spec.remove("replicas"),
        };
    }
}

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
pub fn groundwork(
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
    let own = original.iter().find(|entry| {
        entry["manager"] == manager && entry["operation"] == "Apply" && entry["apiVersion"] == api_version
    });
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
