//! What a StatefulSet leaves behind when it is deleted and created so that an immutable field can change.

use std::collections::BTreeMap;

use kube_core::{Selector, SelectorExt};
use rondo_api::LabelSelector;
use rondo_objects::json::text;
use serde::Deserialize;
use serde_json::Value;

/// The label that a StatefulSet puts on each of its pods.
pub const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

/// Whether a pod was left by an earlier StatefulSet of this name, and is not selected by the new one. The new
/// StatefulSet could then neither adopt the pod nor make another of its name.
pub fn is_stranded(pod: &Value, stateful_set: &Value) -> bool {
    let has_owner = !pod["metadata"]["ownerReferences"][0].is_null();
    if has_owner || !is_named_after(pod, stateful_set) {
        return false;
    }
    // A selector that cannot be read is no reason to delete a pod.
    let Some(selector) = selector_of(stateful_set) else { return false };
    let labels = BTreeMap::deserialize(&pod["metadata"]["labels"]).unwrap_or_default();
    !selector.matches(&labels)
}

/// Whether a pod has the name and the name label that this StatefulSet gives its pods.
fn is_named_after(pod: &Value, stateful_set: &Value) -> bool {
    let name = text(pod, "/metadata/name");
    let Some((stem, ordinal)) = name.rsplit_once('-') else { return false };
    stem == text(stateful_set, "/metadata/name")
        && ordinal.parse::<u32>().is_ok()
        && pod["metadata"]["labels"][POD_NAME_LABEL] == name
}

/// The selector of a workload's pods.
pub(crate) fn selector_of(workload: &Value) -> Option<Selector> {
    let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok()?;
    Selector::try_from(selector).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_stranded_if_it_has_the_name_but_not_the_labels_and_no_owner() {
        let set = json!({"metadata": {"name": "db"}, "spec": {"selector": {"matchLabels": {"app": "new"}}}});
        let pod = |name: &str, app: &str, owners: Value| {
            let labels = json!({"app": app, POD_NAME_LABEL: name});
            json!({"metadata": {"name": name, "labels": labels, "ownerReferences": owners}})
        };
        assert!(is_stranded(&pod("db-0", "old", Value::Null), &set));
        for other in
            [pod("db-0", "new", Value::Null), pod("db-0", "old", json!([{}])), pod("db-a-0", "old", Value::Null)]
        {
            assert!(!is_stranded(&other, &set), "{other}");
        }
    }
}
