//! Keeps the CRD of an API as its Synthesizer says, as far as that harms no instance.
//!
//! A change to a CRD reaches all instances at once, so [`plan`] departs from the wanted CRD in three ways.
//!
//! - A default that would change an instance is held back until the rollout is complete.
//! - Every earlier version stays served, since instances are stored in it and files still name it.
//! - A schema that would refuse an instance, or drop one of its fields, is not written at all.
//!
//! The watcher of every shard does this. The annotation `rondo.dev/defined-at` keeps one that lags from undoing the
//! write of another.

mod live;
mod pending_defaults;

use rondo_api::{Cause, Severity, Synthesizer, keys, phases, reasons};
use rondo_manifest::marks::annotation;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::{cause, count, first_few};
use serde_json::{Value, json};

pub use self::live::{is_established, kind, owner, unserved};
use crate::instance::Instance;
use crate::schema::storage_version;
use crate::validate::{Validator, schema_of};

/// Where one version of a CRD has the schema of `spec`.
const SPEC_SCHEMA: &str = "/schema/openAPIV3Schema/properties/spec";

/// What becomes of a CRD.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The CRD to write, if the live one has to change.
    pub write: Option<Value>,
    /// Whether a default waits for the rollout.
    pub defaults_pending: bool,
}

/// Compares the CRD that a Synthesizer wants with the `live` one, which is null if there is none.
pub fn plan(synthesizer: &Synthesizer, wanted: Value, live: &Value, instances: &[&Instance]) -> Result<Plan, Cause> {
    let mut next = wanted.clone();
    if !instances.is_empty()
        && !is_rolled_out(synthesizer)
        && let Some(published) = storage_version(live).pointer(SPEC_SCHEMA)
        && let Some(schema) = next["spec"]["versions"][0].pointer_mut(SPEC_SCHEMA)
    {
        pending_defaults::hold_back(schema, published, instances);
    }
    let defaults_pending = next != wanted;
    keep_earlier_versions(&mut next, live);

    let is_up_to_date = has_same_definition(&next, live) && owner(live) == Key::of(&synthesizer.metadata).name;
    if is_up_to_date || is_from_later_generation(live, synthesizer) {
        return Ok(Plan { write: None, defaults_pending });
    }

    let broken = broken(&wanted, live, instances.iter().copied());
    if !broken.is_empty() {
        let how_many = count(broken.len(), "instance");
        let why = format!("the schema is not changed, because that would break {how_many}: {}", first_few(broken));
        return Err(cause(reasons::BREAKS_INSTANCES, Severity::Stalled, why));
    }

    if live.is_object() {
        next["metadata"] = live["metadata"].clone();
    }
    json_patch::merge(&mut next["metadata"], &ownership_marks(synthesizer));
    Ok(Plan { write: Some(next), defaults_pending })
}

/// Whether the rollout of the Synthesizer as it now is has ended, so that its defaults can be published.
pub fn is_rolled_out(Synthesizer { metadata, status, .. }: &Synthesizer) -> bool {
    status.observed_generation == meta::generation(metadata) && status.phase == phases::COMPLETE
}

/// The labels and annotations that say which Synthesizer a CRD was written from.
fn ownership_marks(Synthesizer { metadata, .. }: &Synthesizer) -> Value {
    let defined_at = format!("{}/{}", meta::uid(metadata), meta::generation(metadata));
    json!({
        "labels": {keys::API: "true"},
        "annotations": {keys::DEFINED_BY: Key::of(metadata).name, keys::DEFINED_AT: defined_at},
    })
}

/// Whether another shard has written the CRD from a later generation of the Synthesizer than this one has seen.
fn is_from_later_generation(live: &Value, Synthesizer { metadata, .. }: &Synthesizer) -> bool {
    let Some((uid, generation)) = annotation(live, keys::DEFINED_AT).split_once('/') else { return false };
    uid == meta::uid(metadata) && generation.parse().is_ok_and(|written: i64| written > meta::generation(metadata))
}

/// Names each instance that the CRD `wanted` would refuse or take a field from, with the reason.
pub fn broken<'a>(wanted: &Value, live: &Value, instances: impl Iterator<Item = &'a Instance>) -> Vec<String> {
    let mut instances = instances.filter(|instance| !meta::deleting(&instance.metadata)).peekable();
    if instances.peek().is_none() {
        return Vec::new();
    }
    let Ok(new) = Validator::new(schema_of(wanted)) else { return Vec::new() };
    let Ok(old) = Validator::new(schema_of(live)) else { return Vec::new() };

    let mut broken = Vec::new();
    for instance in instances {
        let object = json!({"spec": instance.spec});
        let Err(flaw) = new.check(&object) else { continue };
        // A flaw that the live CRD finds too is no fault of the change.
        if old.check(&object).err().as_ref() != Some(&flaw) {
            broken.push(format!("{}: {flaw}", Key::of(&instance.metadata)));
        }
    }
    broken
}

/// Adds the other versions of the live CRD to the one version of `next`, each with the new schema.
fn keep_earlier_versions(next: &mut Value, live: &Value) {
    let newest = next["spec"]["versions"][0].take();
    let mut versions = vec![newest.clone()];
    for earlier in live["spec"]["versions"].as_array().into_iter().flatten() {
        if earlier["name"] != newest["name"] {
            let mut version = newest.clone();
            version["name"] = earlier["name"].clone();
            version["storage"] = false.into();
            versions.push(version);
        }
    }
    next["spec"]["versions"] = versions.into();
}

fn has_same_definition(next: &Value, live: &Value) -> bool {
    ["names", "versions"].iter().all(|field| as_stored(&next["spec"][field]) == as_stored(&live["spec"][field]))
}

/// A part of a CRD as the server would store it, which leaves out what is empty or false, except for a default.
fn as_stored(value: &Value) -> Value {
    match value {
        // The server does not tell `1` from `1.0`.
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(as_stored).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), as_stored(field)))
            .filter(|(key, field)| key == "default" || !is_blank(field))
            .collect(),
        other => other.clone(),
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Bool(true) | Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Refuses an instance that has no `spec` although `spec` has a required field. The server accepts such an instance.
pub fn check_spec(crd: &Value, instance: &Instance) -> Result<(), Cause> {
    if !instance.spec.is_null() {
        return Ok(());
    }
    let Ok(validator) = Validator::new(schema_of(crd)) else { return Ok(()) };
    validator
        .check(&json!({"spec": {}}))
        .map_err(|flaw| cause(reasons::INVALID_INSTANCE, Severity::Stalled, flaw.message))
}

#[cfg(test)]
mod tests;
