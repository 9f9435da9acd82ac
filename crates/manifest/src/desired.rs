//! From a manifest to the body of a write.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, keys};
use rondo_objects::identity::{self, is_secret};
use rondo_objects::json::{combine, set};
use serde_json::{Map, Value, json};

use crate::marks::{self, Owner};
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

/// Fields that the server or a controller fills in, and that a whole-object write must not erase.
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
    strip_keys(&mut meta, |key| key.starts_with(keys::ENO_PREFIX) || marks::is_mark(key));
    root.insert("metadata".into(), meta.into());
    manifest
}

/// An author's manifest as the body of an apply, whose path says the namespace. What `kubectl get` printed does too.
pub fn for_apply(manifest: &Value) -> Value {
    let mut body = manifest.clone();
    if let Some(meta) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        meta.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()) && field != "namespace");
    }
    body
}

/// Removes the labels and annotations whose keys are `unwanted`.
pub fn strip_keys(meta: &mut Map<String, Value>, unwanted: impl Fn(&str) -> bool) {
    for field in ["labels", "annotations"] {
        if let Some(map) = meta.get_mut(field).and_then(Value::as_object_mut) {
            map.retain(|key, _| !unwanted(key));
            if map.is_empty() {
                meta.remove(field);
            }
        }
    }
}

/// A live object without Rondo's marks, as users and their expressions know it.
pub fn unmarked(mut live: Value) -> Value {
    if let Some(meta) = live.get_mut("metadata").and_then(Value::as_object_mut) {
        strip_keys(meta, marks::is_mark);
    }
    live
}

/// The server never stores `stringData`, so nobody would own what it set: removed keys would stay and drift go unseen.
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

/// What an object should be.
#[derive(Clone, Debug)]
pub struct Desired {
    /// The cleaned manifest.
    pub content: Value,
    /// The value of its hash mark.
    pub mark: String,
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
        // The garbage collector would delete what Rondo has been told to keep.
        let allowed = owner.home.is_empty() && object.namespace == owner.key.namespace && modes.prune && !orphan;
        let owner_reference = (modes.owner_reference && allowed).then(
            || json!({"apiVersion": API_VERSION, "kind": "Composition", "name": owner.key.name, "uid": owner.uid}),
        );
        let salt = [
            since,
            if orphan { marks::ORPHAN } else { "" },
            if owner_reference.is_some() { &owner.uid } else { "" },
            &owner.home,
        ];
        let mark = marks::mark(object, &salt, &Self::hash(&content, modes, key));
        Self { content, mark, orphan, owner_reference }
    }

    /// The content digest. What is never updated has a constant one, so that a change to it writes nothing.
    pub fn hash(content: &Value, modes: &Modes, key: Option<&[u8; 32]>) -> String {
        match modes.write {
            Write::CreateOnly => {
                marks::content_hash(content["metadata"]["annotations"][keys::PRUNE].to_string().as_bytes(), None)
            }
            _ => marks::content_hash(&serde_json::to_vec(content).unwrap_or_default(), key),
        }
    }

    /// Whether the object gets an owner reference.
    pub fn has_owner_reference(&self) -> bool {
        self.owner_reference.is_some()
    }

    /// The marks alone, as a merge patch for `live`.
    pub fn marks(&self, owner: &Owner, adopted: bool, live: &Value) -> Value {
        let keep = match (adopted, self.orphan) {
            (true, true) => format!("{},{}", marks::ADOPTED, marks::ORPHAN),
            (true, false) => marks::ADOPTED.into(),
            (false, true) => marks::ORPHAN.into(),
            (false, false) => String::new(),
        };
        let mut patch = owner.marks(&self.mark, &keep);
        // Protection has to be on the object for the day that its slice is lost.
        if let Some(prune) = self.content["metadata"]["annotations"].get(keys::PRUNE) {
            patch["metadata"]["annotations"][keys::PRUNE] = prune.clone();
        }
        if let Some(reference) = &self.owner_reference {
            let mut references = live["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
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

/// Adds the preconditions that make a write fail unless the object is still as `live` shows it.
pub fn pinned(mut body: Value, live: &Value) -> Value {
    let meta = &live["metadata"];
    combine(&mut body, json!({"metadata": {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]}}));
    body
}

/// Completes the body of a whole-object write with what must survive it.
pub fn preserve(body: &mut Value, live: &Value, object: &ObjectRef) {
    let of_kind = SERVER_SET.iter().filter(|(group, kind, _)| identity::is_kind(&object.kind, group, kind));
    let external = body["spec"]["type"] == "ExternalName";
    for pointer in of_kind.flat_map(|(_, _, pointers)| *pointers).filter(|_| !external).chain(&["/metadata/finalizers"])
    {
        if let (None | Some(Value::Null), Some(value)) = (body.pointer(pointer), live.pointer(pointer)) {
            set(body, pointer, value.clone());
        }
    }
    let keep = |map: &Value, wanted: &dyn Fn(&str) -> bool| -> Value {
        map.as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| wanted(key))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    };
    let meta = &live["metadata"];
    let unset = |key: &str| body["metadata"]["annotations"].get(key).is_none();
    let annotations =
        keep(&meta["annotations"], &|key| key.starts_with(keys::CLAIM_PREFIX) || key == keys::PRUNE && unset(key));
    set(body, "/metadata/annotations", annotations);
    set(body, "/metadata/labels", keep(&meta["labels"], &|key| key.ends_with("/prune")));
    if identity::is_kind(&object.kind, "batch", "Job") {
        let generated = |key: &str| key.ends_with("controller-uid") || key.ends_with("job-name");
        set(body, "/spec/template/metadata/labels", keep(&live["spec"]["template"]["metadata"]["labels"], &generated));
    }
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
}
