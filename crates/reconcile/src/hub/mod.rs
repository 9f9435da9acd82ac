//! ManifestWork delivery: applying objects through an Open Cluster Management hub.
//!
//! Rondo cannot reach a managed cluster. It writes a Composition's manifests into numbered ManifestWorks on the hub,
//! and an agent in the managed cluster applies those and reports back in each work's status. A work looks like this:
//!
//! ```text
//! spec.workload.manifests            the objects
//! spec.manifestConfigs               for each object, in the same order: how to update it and what to report of it
//! spec.deleteOption                  orphaning rules, for objects that must survive leaving the work
//! status.conditions                  whether the agent has acted on this generation of the work
//! status.resourceStatus.manifests    the agent's report of each object
//! ```
//!
//! - `item` is one manifest with its entry in `manifestConfigs`, and `desired` makes one from a desired object.
//! - `work` reads a live ManifestWork.
//! - `layout` decides which work holds which item, and when an item may leave. `draft` turns that into a patch.
//! - `readiness` reads from the agent's reports whether an object is ready.

mod desired;
mod draft;
mod item;
mod layout;
mod readiness;
mod work;

pub use desired::{DesiredObject, UnknownPlural};
pub use draft::Draft;
pub use item::{Item, scale_target};
pub use layout::{Fate, MAX_MANIFEST_BYTES, lay_out, size};
pub use readiness::{Earlier, ReadyWhen, current_view, item_readiness, screened};
use rondo_api::{KindRef, keys};
use rondo_manifest::policy::{Drift, Modes, Write};
use rondo_objects::identity;
use rondo_slices::entry::Entry;
use serde_json::{Number, Value};
pub use work::Work;

/// The ManifestWork kind.
pub fn kind() -> KindRef {
    identity::kind("work.open-cluster-management.io/v1", "ManifestWork")
}

/// The first feature that an entry uses and the agent does not have.
pub fn unsupported(entry: &Entry, modes: &Modes) -> Option<&'static str> {
    let rules = &entry.rules;
    let compares_quantities =
        rules.checks.iter().any(|check| check.expr.source().contains("compareResourceQuantities"));
    let features = [
        ("a Patch", entry.stored.patch),
        ("a list of hooks", entry.is_hooks()),
        (keys::OVERRIDES, !rules.overrides.is_empty()),
        ("a check with compareResourceQuantities", compares_quantities),
        (keys::DELETION_GROUP, rules.deletion_group.is_some_and(|group| group.explicit)),
        (keys::FAIL_OPEN, rules.fail_open == Some(true)),
        (keys::REPLACE, modes.write == Write::Replace),
        (keys::RECONCILE_INTERVAL, modes.timed()),
        (keys::ON_IMMUTABLE, modes.recreate),
        (keys::OWNER_REFERENCE, modes.owner_reference),
        (keys::DRIFT, modes.drift.is_some_and(|drift| drift != Drift::Correct)),
    ];
    let (feature, _) = features.into_iter().find(|(_, is_used)| *is_used)?;
    Some(feature)
}

/// Whether an entry asks for its group to be ready before the next is delivered. If none does, all go at once.
pub fn is_ordered(entry: &Entry, modes: &Modes) -> bool {
    let rules = &entry.rules;
    rules.group.explicit || !rules.checks.is_empty() || modes.auto_health || modes.write == Write::Referred
}

/// A cleaned manifest as the hub stores it, so that the two compare equal.
pub fn as_stored(mut manifest: Value) -> Value {
    const STORED_METADATA: [&str; 6] = ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
    if let Some(Value::Object(metadata)) = manifest.get_mut("metadata") {
        metadata.retain(|field, value| {
            let is_empty_list = value.as_array().is_some_and(Vec::is_empty);
            STORED_METADATA.contains(&field.as_str()) && !is_empty_list
        });
    }
    normalized(manifest)
}

/// A value without the nulls that a merge patch drops, and with its numbers as the server writes them.
fn normalized(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            let present = map.into_iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key, normalized(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(normalized).collect(),
        Value::Number(number) => normalized_number(number),
        scalar => scalar,
    }
}

/// The server writes `3.0` as `3`.
fn normalized_number(number: Number) -> Value {
    const EXACT_IN_A_FLOAT: f64 = 9e15;
    if number.is_f64()
        && let Some(float) = number.as_f64()
        && float.fract() == 0.0
        && float.abs() < EXACT_IN_A_FLOAT
    {
        return (float as i64).into();
    }
    number.into()
}

#[cfg(test)]
mod tests;
