//! From a manifest to the desired object, and to the body of a write.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, keys};
use rondo_objects::identity::{self, is_secret};
use rondo_objects::json::{combine, items, members, set};
use serde_json::{Map, Value, json};

use crate::marks::{self, Keep, Owner};
use crate::policy::{Deletion, Modes, Write};

/// Metadata that only the server sets. A function that copies an input brings it along.
pub const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// Fields that the server or a controller fills in, and that a whole-object write must not erase, by group and kind.
const SERVER_SET: [(&str, &str, &[&str]); 6] = [
    ("", "Service", &["/spec/clusterIP", "/spec/clusterIPs", "/spec/ipFamilies", "/spec/ipFamilyPolicy"]),
    ("", "PersistentVolumeClaim", &["/spec/storageClassName", "/spec/volumeName"]),
    ("", "PersistentVolume", &["/spec/claimRef"]),
    ("", "ServiceAccount", &["/secrets"]),
    ("", "Pod", &["/spec/nodeName"]),
    ("batch", "Job", &["/spec/selector"]),
];

/// A manifest as it is sent: without status, server metadata, Eno's keys or marks, and with `stringData` folded.
pub fn clean(mut manifest: Value, object: &ObjectRef) -> Value {
    if is_secret(&manifest) {
        fold_string_data(&mut manifest);
    }
    let Some(root) = manifest.as_object_mut() else { return manifest };
    root.remove("status");

    // Overrides may change anything but which object this is.
    root.insert("apiVersion".into(), object.kind.api_version.as_str().into());
    root.insert("kind".into(), object.kind.kind.as_str().into());
    let mut meta = match root.remove("metadata") {
        Some(Value::Object(meta)) => meta,
        _ => Map::new(),
    };
    meta.retain(|field, value| !SERVER_METADATA.contains(&field.as_str()) && field != "namespace" && !value.is_null());
    meta.insert("name".into(), object.name.as_str().into());
    if !object.namespace.is_empty() {
        meta.insert("namespace".into(), object.namespace.as_str().into());
    }

    marks::strip_keys(&mut meta, |key| key.starts_with(keys::ENO_PREFIX) || marks::is_mark(key));
    root.insert("metadata".into(), meta.into());
    manifest
}

/// An author's manifest as the body of an apply. It loses its namespace, which the request's path gives, and any server
/// metadata, so that what `kubectl get` printed can be applied too.
pub fn for_apply(manifest: &Value) -> Value {
    let mut body = manifest.clone();
    if let Some(meta) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        meta.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()) && field != "namespace");
    }
    body
}

/// Moves a Secret's `stringData` into `data`. The server never stores `stringData`, so nobody would own what it set:
/// removed keys would stay, and drift would go unseen.
pub fn fold_string_data(secret: &mut Value) {
    let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|secret| secret.remove("stringData")) else {
        return;
    };
    let text = |value: Value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let data: Map<_, _> =
        plain.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(text(value)).into())).collect();
    json_patch::merge(secret, &json!({"data": data}));
}

/// A desired object: its content, and what goes into its marks.
#[derive(Clone, Debug)]
pub struct Desired {
    /// The cleaned manifest.
    pub content: Value,
    /// The value of its hash mark.
    pub mark: String,
    /// Whether the object's deletion strategy is `orphan`.
    orphan: bool,
    owner_reference: Option<Value>,
}

impl Desired {
    /// Works out the marks for a cleaned manifest. `key` is the hash key if the manifest is sealed.
    ///
    /// `since` goes into the mark so that an object that is wanted again after a break always changes, which fails
    /// the preconditions of a delete that a stalled applier may yet send.
    pub fn new(
        content: Value,
        object: &ObjectRef,
        modes: &Modes,
        owner: &Owner,
        since: &str,
        key: Option<&[u8; 32]>,
    ) -> Self {
        let orphan = modes.deletion == Deletion::Orphan;
        let owner_reference = owner_reference(object, modes, owner);

        // The salt has all that changes the marks but not the content, so that such a change causes a write too.
        let salt = [
            since,
            if orphan { marks::ORPHAN } else { "" },
            if owner_reference.is_some() { &owner.uid } else { "" },
            &owner.home,
        ];
        let mark = marks::mark(object, &salt, &Self::hash(&content, modes, key));
        Self { content, mark, orphan, owner_reference }
    }

    /// The content digest. For an object that is never updated it covers only `rondo.dev/prune`, which is written with
    /// the marks, so that any other change to the manifest writes nothing.
    pub fn hash(content: &Value, modes: &Modes, key: Option<&[u8; 32]>) -> String {
        if modes.write == Write::CreateOnly {
            let prune = &content["metadata"]["annotations"][keys::PRUNE];
            return marks::content_hash(prune.to_string().as_bytes(), None);
        }
        marks::content_hash(&serde_json::to_vec(content).unwrap_or_default(), key)
    }

    /// Whether the object gets an owner reference.
    pub fn has_owner_reference(&self) -> bool {
        self.owner_reference.is_some()
    }

    /// The marks alone, as a merge patch for `live`.
    pub fn marks(&self, owner: &Owner, adopted: bool, live: &Value) -> Value {
        let mut patch = owner.marks(&self.mark, Keep { adopted, orphan: self.orphan });
        // Protection has to be on the object for the day that its slice is lost.
        if let Some(prune) = self.content["metadata"]["annotations"].get(keys::PRUNE) {
            patch["metadata"]["annotations"][keys::PRUNE] = prune.clone();
        }
        if let Some(reference) = &self.owner_reference {
            let mut references = items(&live["metadata"]["ownerReferences"]).to_vec();
            references.retain(|other| other["kind"] != "Composition" || other["name"] != reference["name"]);
            references.push(reference.clone());
            patch["metadata"]["ownerReferences"] = references.into();
        }
        patch
    }

    /// The content with the marks.
    pub fn marked(&self, owner: &Owner, adopted: bool) -> Value {
        let mut body = self.content.clone();
        json_patch::merge(&mut body, &self.marks(owner, adopted, &self.content));
        body
    }
}

/// The reference from an object to its Composition, if the manifest asks for one and it is safe.
fn owner_reference(object: &ObjectRef, modes: &Modes, owner: &Owner) -> Option<Value> {
    if !modes.owner_reference {
        return None;
    }
    // The garbage collector deletes an object whose owner it cannot find in the same cluster and namespace.
    if !owner.home.is_empty() || object.namespace != owner.key.namespace {
        return None;
    }
    // It would also delete what Rondo has been told to keep.
    if !modes.prune || modes.deletion == Deletion::Orphan {
        return None;
    }
    Some(json!({"apiVersion": API_VERSION, "kind": "Composition", "name": owner.key.name, "uid": owner.uid}))
}

/// Adds the preconditions that make a write fail unless the object is still as `live` shows it.
pub fn pinned(mut body: Value, live: &Value) -> Value {
    let meta = &live["metadata"];
    combine(&mut body, json!({"metadata": {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]}}));
    body
}

/// Completes the body of a whole-object write with what must survive it.
pub fn preserve(body: &mut Value, live: &Value, object: &ObjectRef) {
    // A Service that becomes an `ExternalName` has to lose its addresses.
    if body["spec"]["type"] != "ExternalName" {
        for (group, kind, pointers) in SERVER_SET {
            if identity::is_kind(&object.kind, group, kind) {
                for pointer in pointers {
                    copy_if_unset(body, live, pointer);
                }
            }
        }
    }
    copy_if_unset(body, live, "/metadata/finalizers");

    // The claims of other Compositions survive, and so does protection that somebody has added by hand.
    let sets_prune = body["metadata"]["annotations"].get(keys::PRUNE).is_some();
    copy_keys(body, live, "/metadata/annotations", |key| {
        key.starts_with(keys::CLAIM_PREFIX) || (key == keys::PRUNE && !sets_prune)
    });
    copy_keys(body, live, "/metadata/labels", |key| key.ends_with("/prune"));

    if identity::is_kind(&object.kind, "batch", "Job") {
        let is_generated = |key: &str| key.ends_with("controller-uid") || key.ends_with("job-name");
        copy_keys(body, live, "/spec/template/metadata/labels", is_generated);
    }
}

fn copy_if_unset(body: &mut Value, live: &Value, pointer: &str) {
    if body.pointer(pointer).is_none_or(Value::is_null)
        && let Some(value) = live.pointer(pointer)
    {
        set(body, pointer, value.clone());
    }
}

/// Copies the `wanted` keys of the live map at `pointer`. The body has that map afterwards, even if it is empty.
fn copy_keys(body: &mut Value, live: &Value, pointer: &str, wanted: impl Fn(&str) -> bool) {
    let map = live.pointer(pointer).unwrap_or(&Value::Null);
    let copied = members(map).filter(|(key, _)| wanted(key)).map(|(key, value)| (key.clone(), value.clone()));
    set(body, pointer, copied.collect());
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::subject;

    use super::*;

    #[test]
    fn cleaning_leaves_only_what_is_to_be_written() {
        let manifest = json!({
            "apiVersion": "v1", "kind": "Secret", "status": {},
            "metadata": {
                "name": "s", "uid": "1", "resourceVersion": "2", "creationTimestamp": null,
                "labels": {"eno.azure.io/x": "1", keys::SET: "theirs"},
                "annotations": {keys::READINESS: "true", keys::PRUNE: "false", "claim.rondo.dev/a": "a/b"},
            },
            "data": {"a": "b2xk", "b": "a2VwdA=="}, "stringData": {"a": "new"},
        });
        let expected = json!({
            "apiVersion": "v1", "kind": "Secret", "data": {"a": "bmV3", "b": "a2VwdA=="},
            "metadata": {"name": "s", "namespace": "home", "annotations": {keys::PRUNE: "false"}},
        });
        assert_eq!(clean(manifest.clone(), &subject(&manifest, "home")), expected);
    }

    #[test]
    fn a_whole_object_write_keeps_addresses_finalizers_claims_and_protection() {
        let kept_annotations = json!({"claim.rondo.dev/a": "a/b", keys::PRUNE: "false"});
        let mut live = json!({
            "metadata": {"finalizers": ["a.io/b"], "annotations": kept_annotations},
            "spec": {"clusterIP": "10.0.0.1"},
        });
        live["metadata"]["annotations"]["other"] = "dropped".into();

        for (service_type, cluster_ip) in [("ClusterIP", json!("10.0.0.1")), ("ExternalName", Value::Null)] {
            let mut body = json!({"apiVersion": "v1", "kind": "Service", "spec": {"type": service_type}});
            let object = subject(&body, "home");
            preserve(&mut body, &live, &object);

            assert_eq!(body["spec"]["clusterIP"], cluster_ip);
            assert_eq!(body["metadata"]["finalizers"], json!(["a.io/b"]));
            assert_eq!(body["metadata"]["annotations"], kept_annotations);
        }
    }
}
