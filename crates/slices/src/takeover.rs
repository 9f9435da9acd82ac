//! What the slices that Eno wrote say of objects that carry no marks.

use rondo_api::{Composition, ResourceSlice};
use rondo_manifest::marks;
use rondo_manifest::policy::{Modes, Write};
use rondo_objects::identity::{Identity, Key, is_kind, is_patch, subject};
use rondo_objects::selector::Shard;
use serde_json::Value;

use crate::stored::Stored;
use crate::{codec, stored};

/// Whether a slice may be Eno's, judging by its metadata. Only Rondo sets `spec.format`.
pub fn may_be_enos(slice: &Value) -> bool {
    !marks::managed_fields(slice).iter().any(|entry| entry["fieldsV1"]["f:spec"]["f:format"].is_object())
}

/// The objects that a slice has applied or is to. Their scope is not known, so each is there without a namespace too.
pub fn outputs(slice: &ResourceSlice) -> Vec<Identity> {
    let wanted = slice.spec.resources.iter().filter(|entry| !entry.deleted);
    let heads = wanted.filter_map(|entry| stored::head(codec::readable(entry)).ok());
    let written =
        |head: &Value| !is_patch(head) && !Modes::parse(head, &Value::Null).is_ok_and(|modes| modes.hands_off());
    let both = |head: Value| {
        let identity = Identity::from(&subject(&head, &Key::of(&slice.metadata).namespace));
        [Identity { key: Key::new("", &identity.key.name), ..identity.clone() }, identity]
    };
    heads.filter(written).flat_map(both).collect()
}

/// Whether Eno recorded that it had applied an entry's object, and would have left its field manager on that.
pub fn bears_enos_trace(stored: &Stored, composition: &Value) -> bool {
    let is_recorded = stored.applied().is_some_and(|record| record.confirmed && !record.bare);
    // Eno does not write what exists if updates are disabled, and a Job may have been removed since.
    let is_written = |modes: Modes| !modes.hands_off() && modes.write != Write::CreateOnly;
    is_recorded
        && !is_kind(&stored.object.kind, "batch", "Job")
        && Modes::parse(&stored.head.get(), composition).is_ok_and(is_written)
}

/// Whether `other` applies to the default target of `asking`. `remote_shard` is the asker's, if that target is remote.
pub fn same_target(asking: &Composition, other: &Composition, remote_shard: Option<&Shard>) -> bool {
    let recorded = [asking, other].map(|one| one.status.target.cluster.as_str());
    other.spec.target.is_none()
        && match recorded {
            // Eno recorded no cluster.
            ["", _] | [_, ""] => remote_shard.is_none_or(|shard| shard.holds(&other.metadata)),
            [own, theirs] => own == theirs,
        }
}

/// Whether Eno's slices list an entry's object, which is then this Composition's already.
pub fn is_listed_by_eno(stored: &Stored) -> bool {
    stored.from_eno || stored.prior.as_ref().is_some_and(|prior| prior.live.is_none())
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
