//! Manifests of objects that await a value.
//!
//! A function may need a value that does not exist yet, such as an address in another object's status. The manifest
//! that lacks it is *held*: it gets the annotation `rondo.dev/await` and is not applied, while the rest of the output
//! is. If even the object's name is missing, a stand-in of a pseudo-kind takes its place.

use rondo_api::keys;
use rondo_manifest::stub::CARRIED;
use rondo_objects::identity::{RONDO_VERSION, UNNAMED, subject};
use rondo_objects::json::combine;
use serde_json::{Map, Value, json};

use crate::codec::Content;

/// Whether a manifest is held back.
pub fn is_held(manifest: &Value) -> bool {
    manifest["metadata"]["annotations"][keys::AWAIT].as_str().is_some_and(|why| !why.is_empty())
}

/// Holds a manifest back, for a reason that users will see.
pub fn hold(manifest: &mut Value, why: &str) {
    combine(manifest, json!({"metadata": {"annotations": {keys::AWAIT: why}}}));
}

/// Replaces each held manifest that names no object yet with a numbered stand-in.
pub fn name_all(manifests: &mut [Value]) {
    let unnamed = manifests.iter_mut().filter(|manifest| is_held(manifest) && !names_an_object(manifest));
    for (index, manifest) in unnamed.enumerate() {
        *manifest = stand_in(manifest, index + 1);
    }
}

fn names_an_object(manifest: &Value) -> bool {
    let object = subject(manifest, "");
    !object.kind.api_version.is_empty() && !object.kind.kind.is_empty() && !object.name.is_empty()
}

/// A stand-in keeps only why the manifest waits, and in which readiness group.
fn stand_in(manifest: &Value, number: usize) -> Value {
    let mut annotations = Map::new();
    for key in [keys::AWAIT, keys::READINESS_GROUP] {
        let value = &manifest["metadata"]["annotations"][key];
        if !value.is_null() {
            annotations.insert(key.into(), value.clone());
        }
    }
    let metadata = json!({"name": number.to_string(), "annotations": annotations});
    json!({"apiVersion": RONDO_VERSION, "kind": UNNAMED, "metadata": metadata})
}

/// A manifest that has left the output, in the form in which it is kept while some object's name is awaited.
pub(crate) fn carried(content: &Content) -> Option<Content> {
    let mut manifest: Value = serde_json::from_str(&content.text).ok()?;
    hold(&mut manifest, "it stays as it is until the names of all objects are known");
    combine(&mut manifest, json!({"metadata": {"annotations": {CARRIED: "true"}}}));
    Some(Content { text: manifest.to_string(), ..content.clone() })
}
