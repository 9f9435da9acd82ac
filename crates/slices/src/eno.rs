//! What Eno's slices say about the objects that Eno applied.
//!
//! Eno puts no ownership marks on objects. When Rondo takes over, Eno's slices are therefore the only evidence of which
//! Composition an object belongs to.

use jiff::Timestamp;
use rondo_api::{Composition, ResourceSlice, Time};
use rondo_manifest::marks;
use rondo_manifest::policy::{Modes, Write};
use rondo_objects::identity::{Identity, Key, is_kind, is_patch, subject};
use rondo_objects::selector::Shard;
use serde_json::Value;

use crate::codec;
use crate::stored::{self, Stored};

/// Whether Eno may have written a slice, judging by its metadata. Only Rondo sets `spec.format`.
pub fn may_be_enos(slice: &Value) -> bool {
    let sets_format = |writer: &Value| writer["fieldsV1"]["f:spec"]["f:format"].is_object();
    !marks::managed_fields(slice).iter().any(sets_format)
}

/// The objects that have been applied from a slice, or are to be.
///
/// A slice does not say whether a kind is cluster-scoped, so each object is listed with and without its namespace.
pub fn outputs(slice: &ResourceSlice) -> Vec<Identity> {
    let namespace = Key::of(&slice.metadata).namespace;
    let mut objects = Vec::new();
    for entry in slice.spec.resources.iter().filter(|entry| !entry.deleted) {
        let Ok(head) = stored::head(codec::readable(entry)) else { continue };
        if is_patch(&head) || Modes::parse(&head, &Value::Null).is_ok_and(|modes| modes.hands_off()) {
            continue;
        }
        let namespaced = Identity::from(&subject(&head, &namespace));
        objects.push(Identity { key: Key::new("", &namespaced.key.name), ..namespaced.clone() });
        objects.push(namespaced);
    }
    objects
}

/// Whether Eno recorded that it applied an object, in a way that leaves Eno's field manager on the live object.
pub fn bears_enos_trace(stored: &Stored, composition: &Value) -> bool {
    if !stored.applied().is_some_and(|record| record.confirmed && !record.bare) {
        return false;
    }
    // A Job may have been removed since Eno applied it.
    if is_kind(&stored.object.kind, "batch", "Job") {
        return false;
    }
    // If updates are disabled, Eno does not write an object that exists already.
    Modes::parse(&stored.head.get(), composition)
        .is_ok_and(|modes| !modes.hands_off() && modes.write != Write::CreateOnly)
}

/// Whether `other` applies its objects to the default target of `asking`.
///
/// `remote_shard` is the shard of `asking`, if its default target is a remote cluster.
pub fn same_target(asking: &Composition, other: &Composition, remote_shard: Option<&Shard>) -> bool {
    if other.spec.target.is_some() {
        return false;
    }
    let own_cluster = &asking.status.target.cluster;
    let other_cluster = &other.status.target.cluster;
    if own_cluster.is_empty() || other_cluster.is_empty() {
        // Eno records no cluster, so go by the shard, whose Compositions share one default target.
        return remote_shard.is_none_or(|shard| shard.holds(&other.metadata));
    }
    own_cluster == other_cluster
}

/// Whether Eno's slices list an object, which then belongs to this Composition already.
pub fn is_listed_by_eno(stored: &Stored) -> bool {
    stored.from_eno || stored.prior.as_ref().is_some_and(|prior| prior.live.is_none())
}

/// Whether Eno applied an object and Rondo has not written it since.
pub fn is_left_by_eno(stored: &Stored) -> bool {
    let state = &stored.state;
    let is_applied = state.reconciled && state.reconciliation_error.is_empty();
    // For a Patch, Eno's `deleted` describes the patched object and not the entry.
    let is_gone = state.deleted && !stored.patch;
    let is_marked = state.live.as_ref().is_some_and(|live| !live.mark.is_empty());
    stored.from_eno && is_applied && !is_gone && !is_marked
}

/// Marks a tombstone that Eno has finished as ready.
///
/// Eno runs a tombstone's readiness checks on an object that is gone, so Eno itself never records it as ready.
pub(crate) fn mark_finished_tombstone_ready(stored: &mut Stored) {
    if stored.from_eno && stored.is_finished_tombstone() {
        stored.state.ready.get_or_insert(Time(Timestamp::UNIX_EPOCH));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn compositions_of_other_clusters_share_no_object() {
        let of = |namespace: &str, cluster: &str| -> Composition {
            let fields = json!({"metadata": {"namespace": namespace}, "status": {"target": {"cluster": cluster}}});
            serde_json::from_value(fields).unwrap()
        };
        let shard = Shard { namespace: Some("a".into()), ..Default::default() };
        assert!(same_target(&of("a", "local"), &of("b", ""), None));
        assert!(same_target(&of("a", "edge"), &of("a", ""), Some(&shard)));
        assert!(same_target(&of("a", "edge"), &of("b", "edge"), Some(&shard)));
        assert!(!same_target(&of("a", "edge"), &of("b", ""), Some(&shard)));
        assert!(!same_target(&of("a", "local"), &of("b", "edge"), None));
    }
}
