//! What makes two manifests the same object.

use std::fmt;

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{API_VERSION, Composition, KindRef, ObjectMeta};
use serde_json::Value;

/// A namespaced name: of a Composition, Symphony or slice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The namespace; empty for a cluster-scoped object.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl Key {
    /// From its two parts.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Of an object.
    pub fn of(meta: &ObjectMeta) -> Self {
        Self::new(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
    }

    /// Of an object as a server sent it.
    pub fn of_live(live: &Value) -> Self {
        Self::new(text(live, "/metadata/namespace"), text(live, "/metadata/name"))
    }

    /// From `namespace/name`.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('/').filter(|(a, b)| !a.is_empty() && !b.is_empty()).map(|(a, b)| Self::new(a, b))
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

/// An object, whatever the API version it is spoken of in.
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

/// Whether a manifest is of this one of Rondo's kinds.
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

/// The pseudo-kind of an object whose very name is awaited.
pub const UNNAMED: &str = "AwaitedObject";

/// Whether this is that kind.
pub fn is_unnamed(kind: &KindRef) -> bool {
    kind.kind == UNNAMED && kind.api_version == RONDO_VERSION
}

/// Whether no cluster has this kind, since it has meaning only in a slice.
pub fn is_pseudo(kind: &KindRef) -> bool {
    is_hooks(kind) || is_unnamed(kind)
}

/// The objects that a manifest stands for: its hooks if it holds some, and otherwise itself.
pub fn unwrapped(manifest: &Value) -> &[Value] {
    let hooks = manifest["objects"].as_array().filter(|_| is_hooks(&subject(manifest, "").kind));
    hooks.map_or(std::slice::from_ref(manifest), Vec::as_slice)
}

/// A kind from its two parts.
pub fn kind(api_version: &str, kind: &str) -> KindRef {
    KindRef { api_version: api_version.into(), kind: kind.into() }
}

/// An object from its parts.
pub fn object(kind: &KindRef, key: &Key) -> ObjectRef {
    ObjectRef { kind: kind.clone(), namespace: key.namespace.clone(), name: key.name.clone() }
}

/// The Namespace of a name.
pub fn namespace(name: &str) -> ObjectRef {
    object(&kind("v1", "Namespace"), &Key::new("", name))
}

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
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
    let namespaced = crate::builtin::namespaced(group(&object.kind), &object.kind.kind) != Some(false);
    format!("{} {}", object.kind.kind, Key::new(if namespaced { &object.namespace } else { "" }, &object.name))
}

/// The first `length` hex digits of a hash over the parts.
pub fn digest(parts: &[&str], length: usize) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize().to_hex().chars().take(length).collect()
}

/// A resourceVersion as a number, so that two views of a kind can be ordered; 0 if it is none.
pub fn version_number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

/// A valid object name: as much of `base` as fits, a dash, and `suffix`.
pub fn suffixed(base: &str, suffix: &str, limit: usize) -> String {
    let base: String = base.chars().take(limit.saturating_sub(suffix.len() + 1)).collect();
    format!("{}-{suffix}", base.trim_end_matches(['.', '-']))
}

/// The group and kind that a CRD defines.
pub fn defined_by(crd: &Value) -> (&str, &str) {
    (text(crd, "/spec/group"), text(crd, "/spec/names/kind"))
}
