//! What a StatefulSet leaves behind when it is deleted and created so that an immutable field can change.

use std::collections::BTreeMap;

use kube_core::{Selector, SelectorExt};
use rondo_objects::identity::text;
use serde::Deserialize;
use serde_json::Value;

/// The label that a StatefulSet puts on each of its pods.
pub const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

/// Whether a pod was left by an earlier StatefulSet of this name, and is not selected by the new one. That could then
/// neither adopt it nor make another of its name.
pub fn is_stranded(pod: &Value, stateful_set: &Value) -> bool {
    let (name, metadata) = (text(pod, "/metadata/name"), &pod["metadata"]);
    let numbered = name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
    let selector = Deserialize::deserialize(&stateful_set["spec"]["selector"]).ok();
    let selector = selector.and_then(|selector: rondo_api::LabelSelector| Selector::try_from(selector).ok());
    let labels = BTreeMap::deserialize(&metadata["labels"]).unwrap_or_default();
    numbered.is_some_and(|(set, _)| set == text(stateful_set, "/metadata/name"))
        && metadata["labels"][POD_NAME_LABEL] == name
        && metadata["ownerReferences"][0].is_null()
        && selector.is_some_and(|selector| !selector.matches(&labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_stranded_if_it_has_the_name_but_not_the_labels_and_no_owner() {
        let set = json!({"metadata": {"name": "db"}, "spec": {"selector": {"matchLabels": {"app": "new"}}}});
        let pod = |name: &str, app: &str, owners: Value| json!({"metadata": {"name": name, "labels": {"app": app, POD_NAME_LABEL: name}, "ownerReferences": owners}});
        assert!(is_stranded(&pod("db-0", "old", Value::Null), &set));
        for other in
            [pod("db-0", "new", Value::Null), pod("db-0", "old", json!([{}])), pod("db-a-0", "old", Value::Null)]
        {
            assert!(!is_stranded(&other, &set), "{other}");
        }
    }
}
