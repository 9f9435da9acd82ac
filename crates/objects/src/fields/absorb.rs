//! Taking over the fields of other entries wholesale.

use serde_json::Value;

use super::entry::{text_field, transfer};
use super::set::FieldSet;

/// The fields that are never absorbed. The next apply would remove them, and they decide when an object may go.
const SPARED: [&str; 2] = ["metadata.finalizers", "metadata.ownerReferences"];

/// Moves fields into the Apply entry of `manager`, which is created with `api_version` if absent.
///
/// `from` picks entries by manager and operation, and `under` their fields by dotted prefix (all,
/// if it is empty). Finalizers, owner references and the entries of subresources stay as they are.
/// Returns the new list, or `None` if nothing would change.
pub fn absorb(
    entries: &[Value],
    manager: &str,
    api_version: &str,
    from: &dyn Fn(&str, &str) -> bool,
    under: &[String],
) -> Option<Vec<Value>> {
    transfer(entries, manager, api_version, FieldSet::default(), |entry, fields| {
        if !from(text_field(entry, "manager"), text_field(entry, "operation")) {
            return FieldSet::default();
        }
        let mut taken = if under.is_empty() {
            std::mem::take(fields)
        } else {
            under.iter().map(|prefix| fields.take_under(prefix)).collect()
        };
        for path in SPARED {
            fields.merge(taken.take_under(path));
        }
        taken
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::entry::build::*;
    use super::*;

    fn from_legacy(entries: &[Value], under: &[&str]) -> Option<Vec<Value>> {
        let under: Vec<_> = under.iter().map(|prefix| prefix.to_string()).collect();
        absorb(entries, "eno", "v1", &|manager, _| manager == "legacy", &under)
    }

    #[test]
    fn an_emptied_entry_vanishes_and_ours_is_created() {
        let entries = [update("legacy", data(&["a"])), update("other", data(&["b"]))];
        let result = from_legacy(&entries, &["data"]).unwrap();
        assert_eq!(result, [update("other", data(&["b"])), apply("eno", data(&["a"]))]);
        assert_eq!(from_legacy(&result, &["data"]), None);
    }

    #[test]
    fn a_prefix_matches_whole_names_even_with_dots() {
        let labels = |keys: Value| json!({"f:metadata": {"f:labels": keys}});
        let entries = [update("legacy", labels(json!({".": {}, "f:a.io/b": {}, "f:a.io/bc": {}})))];
        let expected = [
            update("legacy", labels(json!({".": {}, "f:a.io/bc": {}}))),
            apply("eno", labels(json!({"f:a.io/b": {}}))),
        ];
        assert_eq!(from_legacy(&entries, &["metadata.labels.a.io/b"]).unwrap(), expected);
        assert_eq!(from_legacy(&entries, &["meta", "metadata.label", ""]), None);
    }

    #[test]
    fn our_update_entry_folds_into_our_apply_entry() {
        let dated = |entry| with(entry, "time", "2024-01-01T00:00:00Z");
        let entries = [dated(apply("eno", data(&["a"]))), update("eno", json!({"f:data": {".": {}, "f:b": {}}}))];
        let fold = |entries: &[Value]| absorb(entries, "eno", "v1", &|name, _| name == "eno", &[]);
        let result = fold(&entries).unwrap();
        assert_eq!(result, [dated(apply("eno", json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}})))]);
        assert_eq!(fold(&result), None);
    }

    #[test]
    fn finalizers_owners_and_subresources_are_spared() {
        let spared = json!({"f:metadata": {
            "f:finalizers": {".": {}, r#"v:"a.io/b""#: {}},
            "f:ownerReferences": {r#"k:{"uid":"1"}"#: {}},
        }});
        let mut all = spared.clone();
        json_patch::merge(&mut all, &data(&["a"]));
        let scale = through("scale", "legacy", replicas());
        let status = through("status", "legacy", json!({"f:status": {}}));
        let result = from_legacy(&[update("legacy", all), scale.clone(), status.clone()], &[]).unwrap();
        assert_eq!(result, [update("legacy", spared), scale, status, apply("eno", data(&["a"]))]);
        assert_eq!(from_legacy(&result, &["metadata.finalizers", "spec"]), None);
    }
}
