//! Manifests that stand for objects which await a value.

use rondo_api::keys;
use rondo_manifest::stub::CARRIED;
use rondo_objects::identity::{RONDO_VERSION, UNNAMED, subject};
use rondo_objects::json::combine;
use serde_json::{Value, json};

use super::codec::Content;

/// Whether a manifest is held back.
pub fn is_held(manifest: &Value) -> bool {
    manifest["metadata"]["annotations"][keys::AWAIT].as_str().is_some_and(|why| !why.is_empty())
}

/// Holds a manifest back.
pub fn hold(manifest: &mut Value, why: &str) {
    combine(manifest, json!({"metadata": {"annotations": {keys::AWAIT: why}}}));
}

/// Gives a stand-in to each held manifest that names no object yet.
pub fn name_all(manifests: &mut [Value]) {
    let lacks_a_name = |manifest: &&mut Value| {
        let object = subject(manifest, "");
        is_held(manifest) && [object.kind.api_version, object.kind.kind, object.name].iter().any(String::is_empty)
    };
    for (index, manifest) in manifests.iter_mut().filter(lacks_a_name).enumerate() {
        let kept = [keys::AWAIT, keys::READINESS_GROUP].map(|key| (key, &manifest["metadata"]["annotations"][key]));
        let annotations: Value =
            kept.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone())).collect();
        let metadata = json!({"name": (index + 1).to_string(), "annotations": annotations});
        *manifest = json!({"apiVersion": RONDO_VERSION, "kind": UNNAMED, "metadata": metadata});
    }
}

/// A manifest that the output no longer has, as it is kept while some object's name is awaited.
pub(super) fn carried(content: &Content) -> Option<Content> {
    let mut manifest: Value = serde_json::from_str(&content.text).ok()?;
    hold(&mut manifest, "it stays as it is until the names of all objects are known");
    combine(&mut manifest, json!({"metadata": {"annotations": {CARRIED: "true"}}}));
    Some(Content { text: manifest.to_string(), ..content.clone() })
}
