//! Delivery through an Open Cluster Management hub, whose agent applies ManifestWorks to a managed cluster.

mod layout;
mod work;

pub use layout::{Draft, Fate, LIMIT, lay_out, size};
pub use work::Work;

use rondo_api::{Composition, KindRef, keys};
use serde_json::Value;

use crate::entry::Entry;
use crate::identity;
use crate::policy::{Drift, Modes, Write};

/// The ManifestWork kind.
pub fn kind() -> KindRef {
    identity::kind("work.open-cluster-management.io/v1", "ManifestWork")
}

/// The managed cluster that a Composition's objects go to, if they go through a hub.
pub fn managed_cluster(composition: &Composition) -> Option<&str> {
    Some(&composition.spec.target.as_ref()?.manifest_work.as_ref()?.cluster)
}

/// What an entry asks for that takes a view of the live object, which a hub does not give.
pub fn unsupported(entry: &Entry, modes: &Modes) -> Option<&'static str> {
    let rules = &entry.rules;
    [
        ("a Patch", entry.stored.patch),
        (keys::OVERRIDES, !rules.overrides.is_empty()),
        (keys::READINESS, !rules.checks.is_empty()),
        (keys::READINESS_GROUP, rules.group.explicit),
        (keys::DELETION_GROUP, rules.deletion_group.is_some_and(|group| group.explicit)),
        (keys::FAIL_OPEN, rules.fail_open == Some(true)),
        (keys::DISABLE_UPDATES, modes.write == Write::CreateOnly),
        (keys::REPLACE, modes.write == Write::Replace),
        (keys::LIFECYCLE, modes.write == Write::Referred),
        (keys::RECONCILE_INTERVAL, modes.timed()),
        (keys::HEALTH, modes.auto_health),
        (keys::ON_IMMUTABLE, modes.recreate),
        (keys::OWNER_REFERENCE, modes.owner_reference),
        (keys::DRIFT, modes.drift.is_some_and(|drift| drift != Drift::Correct)),
    ]
    .into_iter()
    .find_map(|(feature, used)| used.then_some(feature))
}

/// A manifest as the hub stores it, so that the two compare equal: a merge patch drops nulls.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(map) => map
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests;
