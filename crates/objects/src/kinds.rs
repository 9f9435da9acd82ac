//! What objects of certain kinds mean for the order and the safety of writes.

use rondo_api::messages::ObjectRef;
use rondo_api::{GROUP, KindRef, keys};
use serde_json::Value;

use crate::identity::{self, group, is_container, is_kind, subject};
use crate::json::items;
use crate::{builtin, stateful_set};

/// The groups and names of the kinds whose deletion loses something that no manifest can bring back.
const DATA_KINDS: [(&str, &str); 5] = [
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
    (GROUP, "Symphony"),
];

/// Whether this is the PersistentVolumeClaim kind.
pub fn is_claim(kind: &KindRef) -> bool {
    is_kind(kind, "", "PersistentVolumeClaim")
}

/// Whether this is the StatefulSet kind.
pub fn is_stateful_set(kind: &KindRef) -> bool {
    is_kind(kind, "apps", "StatefulSet")
}

/// Whether Kubernetes itself does not define this kind.
pub fn is_custom(kind: &KindRef) -> bool {
    !builtin::has_group(group(kind))
}

/// Whether an object of this kind can be data or hold some, other than by owning a claim.
pub fn may_hold_data(kind: &KindRef) -> bool {
    is_container(kind) || is_stateful_set(kind) || is_custom(kind) || is_data_kind(kind)
}

fn is_data_kind(kind: &KindRef) -> bool {
    DATA_KINDS.iter().any(|(group, name)| is_kind(kind, group, name))
}

/// Whether deleting a live object loses data, whatever it holds or owns.
pub fn is_data_itself(kind: &KindRef, live: &Value) -> bool {
    if is_data_kind(kind) {
        return true;
    }
    if is_stateful_set(kind) {
        return stateful_set::deletes_claims_when_deleted(live);
    }
    // A controller with a finalizer on a custom resource may delete a disk or a database. Rondo's own finalizers do not
    // count, because Rondo can look at the objects that they stand for.
    let is_foreign = |finalizer: &str| finalizer != keys::FINALIZER && finalizer != keys::API_FINALIZER;
    is_custom(kind) && finalizers(live).any(is_foreign)
}

/// Whether Kubernetes puts this object in every namespace.
pub fn is_in_every_namespace(ObjectRef { kind, name, .. }: &ObjectRef) -> bool {
    match name.as_str() {
        "default" => is_kind(kind, "", "ServiceAccount"),
        "kube-root-ca.crt" => is_kind(kind, "", "ConfigMap"),
        _ => false,
    }
}

/// Whether objects of this kind only record what is running at the moment.
pub fn is_transient(kind: &KindRef) -> bool {
    is_kind(kind, "", "Endpoints") || is_kind(kind, "coordination.k8s.io", "Lease")
}

/// The finalizers of a live object.
pub fn finalizers(live: &Value) -> impl Iterator<Item = &str> {
    items(&live["metadata"]["finalizers"]).iter().filter_map(Value::as_str)
}

/// The PersistentVolumeClaim kind.
pub fn claim() -> KindRef {
    identity::kind("v1", "PersistentVolumeClaim")
}

/// Whether a live object has a finalizer, and so outlasts the request to delete it.
pub fn has_finalizers(live: &Value) -> bool {
    live["metadata"]["finalizers"][0].is_string()
}

/// Whether objects of this kind make the API server refuse or change other requests.
pub fn intercepts(kind: &KindRef) -> bool {
    group(kind) == "admissionregistration.k8s.io"
        && (kind.kind.ends_with("WebhookConfiguration") || kind.kind.ends_with("PolicyBinding"))
}

/// Whether creating this object starts work that is meant to be done once.
pub fn runs_once(manifest: &Value) -> bool {
    let kind = subject(manifest, "").kind;
    if is_kind(&kind, "", "Pod") {
        return manifest["spec"]["restartPolicy"].as_str().is_some_and(|policy| policy != "Always");
    }
    is_kind(&kind, "batch", "Job")
}

/// Whether this is the Composition kind.
pub fn is_composition(kind: &KindRef) -> bool {
    is_kind(kind, GROUP, "Composition")
}

/// Whether a live object is a Composition or an instance, and so has objects of its own.
pub fn is_nested(kind: &KindRef, live: &Value) -> bool {
    let is_instance =
        finalizers(live).any(|finalizer| finalizer == keys::API_FINALIZER) && !is_kind(kind, GROUP, "Synthesizer");
    is_instance || is_composition(kind)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_is_known_by_kind_retention_policy_or_a_custom_finalizer() {
        let retention = |policy| {
            let policy = json!({"whenDeleted": policy});
            json!({"spec": {"persistentVolumeClaimRetentionPolicy": policy, "volumeClaimTemplates": [{}]}})
        };
        let finalized = json!({"metadata": {"finalizers": ["example.com/tidy"]}});
        for (api_version, kind, live, expected) in [
            ("v1", "PersistentVolumeClaim", json!({}), true),
            ("v1", "Namespace", json!({}), false),
            ("eno.azure.io/v1", "Composition", json!({"metadata": {"finalizers": [keys::FINALIZER]}}), false),
            ("apps/v1", "StatefulSet", retention("Delete"), true),
            ("apps/v1", "StatefulSet", retention("Retain"), false),
            ("example.com/v1", "Database", finalized.clone(), true),
            ("example.com/v1", "Namespace", json!({}), false),
            ("v1", "Service", finalized, false),
        ] {
            let kind = identity::kind(api_version, kind);
            assert_eq!(is_data_itself(&kind, &live), expected, "{kind:?} {live}");
        }
    }
}
