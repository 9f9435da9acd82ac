//! Which claims a StatefulSet has, and when it deletes them.

use std::ops::Range;

use rondo_api::keys;
use serde_json::{Value, json};

use crate::json::{items, text};

/// The two fields of `persistentVolumeClaimRetentionPolicy`.
const WHEN_DELETED: &str = "whenDeleted";
const WHEN_SCALED: &str = "whenScaled";

fn claim_templates(stateful_set: &Value) -> impl Iterator<Item = &Value> {
    items(&stateful_set["spec"]["volumeClaimTemplates"]).iter()
}

fn policy<'a>(stateful_set: &'a Value, when: &str) -> &'a Value {
    &stateful_set["spec"]["persistentVolumeClaimRetentionPolicy"][when]
}

/// Whether a StatefulSet has a claim template that `rondo.dev/prune: "true"` does not mark as disposable.
fn has_data_claims(stateful_set: &Value) -> bool {
    claim_templates(stateful_set).any(|template| template["metadata"]["annotations"][keys::PRUNE] != "true")
}

/// Whether deleting a StatefulSet deletes claims that are not disposable.
pub fn deletes_claims_when_deleted(stateful_set: &Value) -> bool {
    policy(stateful_set, WHEN_DELETED) == "Delete" && has_data_claims(stateful_set)
}

/// Whether scaling a StatefulSet down deletes claims that are not disposable.
pub fn deletes_claims_when_scaled(stateful_set: &Value) -> bool {
    policy(stateful_set, WHEN_SCALED) == "Delete" && has_data_claims(stateful_set)
}

/// The ordinals of a StatefulSet's pods.
pub fn ordinals(stateful_set: &Value) -> Range<i64> {
    let start = stateful_set["spec"]["ordinals"]["start"].as_i64().unwrap_or(0);
    start..start.saturating_add(stateful_set["spec"]["replicas"].as_i64().unwrap_or(1))
}

/// The names of the claims of a StatefulSet's first pod.
pub fn first_claims(stateful_set: &Value) -> impl Iterator<Item = String> {
    let pod = format!("{}-{}", text(stateful_set, "/metadata/name"), ordinals(stateful_set).start);
    claim_templates(stateful_set).map(move |template| format!("{}-{pod}", text(template, "/metadata/name")))
}

/// The ordinal of the pod that a claim of this name is for, if it is one of the StatefulSet's.
pub fn ordinal_of_claim(stateful_set: &Value, claim: &str) -> Option<i64> {
    let (stem, ordinal) = claim.rsplit_once('-')?;
    let template = stem.strip_suffix(text(stateful_set, "/metadata/name"))?.strip_suffix('-')?;
    if !claim_templates(stateful_set).any(|known| text(known, "/metadata/name") == template) {
        return None;
    }
    ordinal.parse().ok()
}

/// Whether going from `before` to `after` deletes claims. A policy that `after` leaves out may stay in force.
pub fn sheds_claims(before: &Value, after: &Value) -> bool {
    let governing = if policy(after, WHEN_SCALED).is_null() { before } else { after };
    let old = ordinals(before);
    let new = ordinals(after);
    let loses_pods = !old.is_empty() && (new.start > old.start || new.end < old.end);
    loses_pods && policy(governing, WHEN_SCALED) == "Delete" && has_data_claims(before)
}

/// Gives a manifest the replicas and ordinals of `before`, so that applying it removes no pod.
pub fn keep_pods(manifest: &mut Value, before: &Value) {
    let spec = json!({"replicas": before["spec"]["replicas"], "ordinals": before["spec"]["ordinals"]});
    json_patch::merge(manifest, &json!({"spec": spec}));
}

/// A StatefulSet with its ordinals widened to those of its `pods`; `None` if it has them all already.
pub fn with_pods<'a>(stateful_set: &Value, pods: impl IntoIterator<Item = &'a Value>) -> Option<Value> {
    let stem = format!("{}-", text(stateful_set, "/metadata/name"));
    let ordinal = |pod: &Value| text(pod, "/metadata/name").strip_prefix(&stem)?.parse::<u16>().ok().map(i64::from);
    let own = ordinals(stateful_set);
    let mut all = own.clone();
    for ordinal in pods.into_iter().filter_map(ordinal) {
        all = all.start.min(ordinal)..all.end.max(ordinal + 1);
    }
    if all == own {
        return None;
    }
    let spec = json!({"replicas": all.end.saturating_sub(all.start), "ordinals": {"start": all.start}});
    let mut widened = stateful_set.clone();
    json_patch::merge(&mut widened, &json!({"spec": spec}));
    Some(widened)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(start: i64, replicas: i64, when_scaled: Option<&str>) -> Value {
        json!({"metadata": {"name": "db-main"}, "spec": {
            "replicas": replicas,
            "ordinals": {"start": start},
            "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        }})
    }

    #[test]
    fn claims_are_shed_when_an_ordinal_goes_under_a_deleting_policy() {
        let delete = Some("Delete");
        let retain = Some("Retain");
        for (before, after, sheds) in [
            (set(0, 3, delete), set(0, 2, delete), true),
            (set(0, 3, retain), set(0, 2, delete), true),
            (set(0, 3, delete), set(0, 2, None), true),
            (set(0, 3, delete), set(1, 3, delete), true),
            (set(0, 3, delete), set(0, 2, retain), false),
            (set(0, 3, delete), set(0, 4, delete), false),
            (set(0, 0, delete), set(5, 1, delete), false),
        ] {
            assert_eq!(sheds_claims(&before, &after), sheds, "{before} to {after}");
            let mut kept = after;
            keep_pods(&mut kept, &before);
            assert!(!sheds_claims(&before, &kept));
        }
    }

    #[test]
    fn a_set_is_widened_only_to_pods_of_its_own_name() {
        let widened = |names: &[&str]| {
            let pods: Vec<Value> = names.iter().map(|name| json!({"metadata": {"name": name}})).collect();
            with_pods(&set(1, 1, None), &pods).as_ref().map(ordinals)
        };
        assert_eq!(widened(&["db-main-1", "db-3", "db-main-old-2"]), None);
        assert_eq!(widened(&["db-main-0", "db-main-2"]), Some(0..3));
    }

    #[test]
    fn a_claim_is_known_by_its_template_and_its_set() {
        let ordinals = ["data-db-main-12", "logs-db-main-0", "data-db-0", "data-db-main-x"]
            .map(|claim| ordinal_of_claim(&set(0, 1, None), claim));
        assert_eq!(ordinals, [Some(12), None, None, None]);
    }
}
