//! Delivery through an Open Cluster Management hub, whose agent applies ManifestWorks to a managed cluster.

mod item;
mod layout;
mod verdict;
mod wish;
mod work;

pub use item::{Item, scale_target};
pub use layout::{Draft, Fate, LIMIT, lay_out, size};
use rondo_api::{KindRef, keys};
use rondo_manifest::policy::{Drift, Modes, Write};
use rondo_objects::identity;
use rondo_slices::entry::Entry;
use serde_json::Value;
pub use verdict::{judge, screened};
pub use wish::Wish;
pub use work::Work;

/// The ManifestWork kind.
pub fn kind() -> KindRef {
    identity::kind("work.open-cluster-management.io/v1", "ManifestWork")
}

/// What an entry asks for that the agent cannot do.
pub fn unsupported(entry: &Entry, modes: &Modes) -> Option<&'static str> {
    let rules = &entry.rules;
    [
        ("a Patch", entry.stored.patch),
        ("a list of hooks", entry.is_hooks()),
        (keys::OVERRIDES, !rules.overrides.is_empty()),
        (
            "a check with compareResourceQuantities",
            rules.checks.iter().any(|check| check.expr.source().contains("compareResourceQuantities")),
        ),
        (keys::DELETION_GROUP, rules.deletion_group.is_some_and(|group| group.explicit)),
        (keys::FAIL_OPEN, rules.fail_open == Some(true)),
        (keys::REPLACE, modes.write == Write::Replace),
        (keys::RECONCILE_INTERVAL, modes.timed()),
        (keys::ON_IMMUTABLE, modes.recreate),
        (keys::OWNER_REFERENCE, modes.owner_reference),
        (keys::DRIFT, modes.drift.is_some_and(|drift| drift != Drift::Correct)),
    ]
    .into_iter()
    .find_map(|(feature, used)| used.then_some(feature))
}

/// Whether an entry asks for its group to be ready before the next is delivered. If none does, all go at once.
pub fn is_ordered(entry: &Entry, modes: &Modes) -> bool {
    let rules = &entry.rules;
    rules.group.explicit || !rules.checks.is_empty() || modes.auto_health || modes.write == Write::Referred
}

/// A cleaned manifest as the hub stores it, so that the two compare equal.
pub fn as_stored(mut manifest: Value) -> Value {
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        let known = ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
        metadata.retain(|field, value| {
            known.contains(&field.as_str()) && value.as_array().is_none_or(|items| !items.is_empty())
        });
    }
    plain(manifest)
}

/// Without the nulls that a merge patch drops, and with whole numbers as the server writes them.
fn plain(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, plain(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Number(number) => {
            match number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15) {
                Some(whole) => (whole as i64).into(),
                None => number.into(),
            }
        }
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests;
