//! Which object a manifest is about: its kind, namespace and name, and how messages spell them.

use std::fmt;

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{API_VERSION, Composition, KindRef, ObjectMeta};
use serde_json::Value;

use crate::builtin;
use crate::json::text;

/// The namespace and name of an object whose kind is known from the context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The namespace; empty for a cluster-scoped object.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl Key {
    /// The key with this namespace and name.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The key of a typed object.
    pub fn of(meta: &ObjectMeta) -> Self {
        Self::new(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
    }

    /// The key of an object in JSON.
    pub fn of_live(live: &Value) -> Self {
        Self::new(text(live, "/metadata/namespace"), text(live, "/metadata/name"))
    }

    /// Parses `namespace/name`. Neither part may be empty.
    pub fn parse(text: &str) -> Option<Self> {
        let (namespace, name) = text.split_once('/')?;
        if namespace.is_empty() || name.is_empty() {
            return None;
        }
        Some(Self::new(namespace, name))
    }
}

impl From<&Job> for Key {
    fn from(job: &Job) -> Self {
        Self::new(&job.namespace, &job.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// Names one synthesis of a Composition in a message.
pub fn job(composition: &Composition, synthesis: &str) -> Job {
    let Key { namespace, name } = Key::of(&composition.metadata);
    Job { namespace, name, uid: composition.metadata.uid.clone().unwrap_or_default(), synthesis: synthesis.into() }
}

/// The UUID of a Composition's current synthesis; empty if it has none.
pub fn current_uuid(composition: &Composition) -> &str {
    composition.status.current_synthesis.as_ref().map_or("", |current| &current.uuid)
}

/// What makes two manifests the same object. Unlike an [`ObjectRef`], it has no API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace and name.
    pub key: Key,
}

impl From<&ObjectRef> for Identity {
    fn from(object: &ObjectRef) -> Self {
        let key = Key::new(&object.namespace, &object.name);
        Self { group: group(&object.kind).into(), kind: object.kind.kind.clone(), key }
    }
}

/// The API group of a kind; empty for the core group.
pub fn group(kind: &KindRef) -> &str {
    kind.api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether this is the given kind, in any version.
pub fn is_kind(kind: &KindRef, in_group: &str, name: &str) -> bool {
    kind.kind == name && group(kind) == in_group
}

/// Whether this is the Namespace kind.
pub fn is_namespace(kind: &KindRef) -> bool {
    is_kind(kind, "", "Namespace")
}

/// Whether this is the CustomResourceDefinition kind.
pub fn is_crd(kind: &KindRef) -> bool {
    is_kind(kind, "apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Whether deleting an object of this kind deletes others with it.
pub fn is_container(kind: &KindRef) -> bool {
    is_namespace(kind) || is_crd(kind)
}

/// Whether a manifest is a core Secret.
pub fn is_secret(manifest: &Value) -> bool {
    manifest["kind"] == "Secret" && manifest["apiVersion"] == "v1"
}

/// Whether a manifest has the given kind in Rondo's API group, such as `Composition`.
pub fn is_own(manifest: &Value, kind: &str) -> bool {
    manifest["kind"] == kind && manifest["apiVersion"] == API_VERSION
}

/// Whether a manifest is Eno's Patch pseudo-kind.
pub fn is_patch(manifest: &Value) -> bool {
    is_own(manifest, "Patch")
}

/// The API version of Rondo's own pseudo-kinds.
pub const RONDO_VERSION: &str = "rondo.dev/v1";

/// Whether this is the pseudo-kind that holds the hooks of one event.
pub fn is_hooks(kind: &KindRef) -> bool {
    kind.kind == "Hooks" && kind.api_version == RONDO_VERSION
}

/// The pseudo-kind that stands in for an object whose name depends on a value that is still awaited.
pub const UNNAMED: &str = "AwaitedObject";

/// Whether this is the pseudo-kind of an object that has no name yet.
pub fn is_unnamed(kind: &KindRef) -> bool {
    kind.kind == UNNAMED && kind.api_version == RONDO_VERSION
}

/// Whether no cluster has this kind, since it has meaning only in a slice.
pub fn is_pseudo(kind: &KindRef) -> bool {
    is_hooks(kind) || is_unnamed(kind)
}

/// The objects that a manifest stands for: its hooks if it holds some, and otherwise itself.
pub fn unwrapped(manifest: &Value) -> &[Value] {
    match manifest["objects"].as_array() {
        Some(hooks) if is_hooks(&subject(manifest, "").kind) => hooks,
        _ => std::slice::from_ref(manifest),
    }
}

/// A reference to the kind with this API version and name.
pub fn kind(api_version: &str, kind: &str) -> KindRef {
    KindRef { api_version: api_version.into(), kind: kind.into() }
}

/// A reference to the object with this kind, namespace and name.
pub fn object(kind: &KindRef, key: &Key) -> ObjectRef {
    ObjectRef { kind: kind.clone(), namespace: key.namespace.clone(), name: key.name.clone() }
}

/// A reference to the Namespace with this name.
pub fn namespace(name: &str) -> ObjectRef {
    object(&kind("v1", "Namespace"), &Key::new("", name))
}

/// The object that a manifest is about: for a Patch, its target.
///
/// The namespace is defaulted even for a cluster-scoped kind, since only the target cluster knows a kind's scope.
pub fn subject(manifest: &Value, default_namespace: &str) -> ObjectRef {
    let typed = if is_patch(manifest) { &manifest["patch"] } else { manifest };
    let namespace = match text(manifest, "/metadata/namespace") {
        "" => default_namespace,
        namespace => namespace,
    };
    let kind = kind(text(typed, "/apiVersion"), text(typed, "/kind"));
    ObjectRef { kind, namespace: namespace.into(), name: text(manifest, "/metadata/name").into() }
}

/// An object in words: `Deployment shop/web`. A kind that is known to have no namespaces is given none.
pub fn describe(object: &ObjectRef) -> String {
    if is_hooks(&object.kind) {
        return format!("{} hooks", object.name);
    }
    if is_unnamed(&object.kind) {
        return "an object with no name yet".into();
    }
    let is_cluster_scoped = builtin::namespaced(group(&object.kind), &object.kind.kind) == Some(false);
    let namespace = if is_cluster_scoped { "" } else { &object.namespace };
    format!("{} {}", object.kind.kind, Key::new(namespace, &object.name))
}

/// The first `length` hex digits of a hash over the parts. Digests are stored in names and marks, so the encoding must
/// not change.
pub fn digest(parts: &[&str], length: usize) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize().to_hex().chars().take(length).collect()
}

/// A resourceVersion as a number, so that two views of a kind can be ordered. Gives 0 if it is no number.
pub fn version_number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

/// A valid object name: as much of `base` as fits, a dash, and `suffix`.
pub fn suffixed(base: &str, suffix: &str, limit: usize) -> String {
    let base: String = base.chars().take(limit.saturating_sub(suffix.len() + 1)).collect();
    format!("{}-{suffix}", base.trim_end_matches(['.', '-']))
}

/// The name of a Synthesizer's revision or snapshot. If the Synthesizer's name has to be cut short, a digest of it
/// keeps the result apart from those of other Synthesizers.
pub fn numbered(synthesizer: &str, number: i64) -> String {
    const MAX_NAME: usize = 253;
    let name = format!("{synthesizer}-{number}");
    if name.len() <= MAX_NAME {
        return name;
    }
    suffixed(synthesizer, &format!("{}-{number}", digest(&[synthesizer], 16)), MAX_NAME)
}

/// The group and kind that a CRD defines.
pub fn defined_by(crd: &Value) -> (&str, &str) {
    (text(crd, "/spec/group"), text(crd, "/spec/names/kind"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_needs_both_of_its_parts() {
        assert_eq!(Key::parse("shop/web"), Some(Key::new("shop", "web")));
        for text in ["", "web", "/web", "shop/"] {
            assert_eq!(Key::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_manifest_is_described_by_the_object_that_it_is_about() {
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
        for (mut manifest, expected) in [
            (deployment.clone(), "Deployment shop/web"),
            (json!({"apiVersion": API_VERSION, "kind": "Patch", "patch": deployment}), "Deployment shop/web"),
            (json!({"apiVersion": "v1", "kind": "Namespace"}), "Namespace web"),
            (json!({"apiVersion": API_VERSION, "kind": "Synthesizer"}), "Synthesizer web"),
            (json!({"apiVersion": RONDO_VERSION, "kind": "Hooks"}), "web hooks"),
        ] {
            manifest["metadata"] = json!({"name": "web"});
            assert_eq!(describe(&subject(&manifest, "shop")), expected);
        }
    }

    #[test]
    fn long_names_that_differ_only_at_the_end_get_different_revisions() {
        let [first, second] = ["a", "b"].map(|end| numbered(&format!("{}{end}", "x".repeat(252)), 12));
        assert_ne!(first, second);
        assert_eq!((first.len(), numbered("web", 12).as_str()), (253, "web-12"));
    }
}
