//! The objects of an author's files, as they would be once applied.

use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, Api, KindRef, Selector};
use rondo_manifest::desired;
use rondo_objects::identity::{self, Identity, Key, digest, is_secret, subject};
use rondo_objects::selector::selects;
use rondo_objects::{json, lists, scope};
use rondo_typed::definition;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Diagnostic;

/// The objects of an author's files. An object's index is its position in those files.
pub struct FileObjects {
    objects: Vec<Value>,
    /// The index of each object. If the files have an object twice, this is the later one.
    by_identity: BTreeMap<Identity, usize>,
}

impl FileObjects {
    pub(crate) const EMPTY: Self = Self { objects: Vec::new(), by_identity: BTreeMap::new() };

    /// Takes objects as a server stores them.
    pub(crate) fn new(objects: Vec<Value>) -> Self {
        let mut by_identity = BTreeMap::new();
        for (index, object) in objects.iter().enumerate() {
            by_identity.insert(Identity::from(&subject(object, "")), index);
        }
        Self { objects, by_identity }
    }

    /// Takes manifests that have their CRD's defaults, and completes them as a server would.
    pub fn offline(mut objects: Vec<Value>, namespace: &str) -> Self {
        // The CRDs of the files' APIs join the objects for this one step, since they tell that instances are
        // namespaced.
        let file_count = objects.len();
        objects.extend(crds_of_apis(&objects));
        scope::default_namespaces(&mut objects, namespace);
        objects.truncate(file_count);

        objects.iter_mut().for_each(complete_as_a_server_would);
        Self::new(objects)
    }

    pub(crate) fn object(&self, index: usize) -> &Value {
        &self.objects[index]
    }

    /// The indexes of the objects in the order of the files, without those that a later copy replaces.
    pub(crate) fn indexes(&self) -> Vec<usize> {
        let mut indexes: Vec<usize> = self.by_identity.values().copied().collect();
        indexes.sort_unstable();
        indexes
    }

    /// The index and content of an object. An object that has no namespace is taken to be cluster-scoped.
    pub(crate) fn find(&self, kind: &KindRef, key: &Key) -> Option<(usize, &Value)> {
        let index_of = |key: &Key| self.by_identity.get(&Identity::from(&identity::object(kind, key))).copied();
        let index = index_of(key).or_else(|| index_of(&Key::new("", &key.name)))?;
        Some((index, &self.objects[index]))
    }

    pub(crate) fn has_namespace(&self, name: &str) -> bool {
        self.find(&identity::kind("v1", "Namespace"), &Key::new("", name)).is_some()
    }

    /// A list of the files' objects that match a selector, followed by those of `live` that the files do not replace.
    /// An empty `namespace` means all namespaces.
    pub(crate) fn list(&self, kind: &KindRef, namespace: &str, selector: &Selector, live: &[Value]) -> Value {
        let matches = |object: &&Value| {
            let labels: BTreeMap<String, String> =
                Deserialize::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
            let named = subject(object, "");
            let in_scope = namespace.is_empty() || named.namespace.is_empty() || named.namespace == namespace;
            identity::is_kind(&named.kind, identity::group(kind), &kind.kind)
                && in_scope
                && selects(selector, |key| labels.get(key))
        };
        let from_files = self.by_identity.values().map(|index| &self.objects[*index]).filter(matches);
        let from_cluster = live.iter().filter(|object| self.find(kind, &Key::of_live(object)).is_none());
        lists::new(kind, from_files.chain(from_cluster).cloned().collect())
    }

    /// What a function's `lookup` finds once the files are applied: one object, or a list if no name is given. `live`
    /// is what it finds in the cluster, if there is one.
    pub(crate) fn look_up(&self, object: &ObjectRef, live: Option<Value>) -> Option<Value> {
        if object.name.is_empty() {
            let live = live.as_ref().and_then(lists::items).unwrap_or_default();
            return Some(self.list(&object.kind, &object.namespace, &Selector::default(), live));
        }
        let in_files = self.find(&object.kind, &Key::new(&object.namespace, &object.name));
        in_files.map(|(_, found)| found.clone()).or(live)
    }

    /// The index of an object of one of Rondo's kinds.
    pub(crate) fn position(&self, kind: &str, key: &Key) -> Option<usize> {
        self.find(&identity::kind(API_VERSION, kind), key).map(|(index, _)| index)
    }

    /// The objects of one of Rondo's kinds with their indexes, in the order of the files.
    pub(crate) fn all<K: DeserializeOwned>(&self, kind: &str) -> Result<Vec<(usize, K)>, Diagnostic> {
        let mut found = Vec::new();
        for index in self.indexes() {
            let object = &self.objects[index];
            if identity::is_own(object, kind) {
                let parsed = K::deserialize(object).map_err(|error| Diagnostic::new(Some(index), "", error))?;
                found.push((index, parsed));
            }
        }
        Ok(found)
    }
}

/// The CRDs that the Synthesizers among these objects define with `spec.api`.
fn crds_of_apis(objects: &[Value]) -> Vec<Value> {
    objects
        .iter()
        .filter(|object| identity::is_own(object, "Synthesizer"))
        .filter_map(|synthesizer| Api::deserialize(&synthesizer["spec"]["api"]).ok())
        .filter_map(|api| definition::crd(&api).ok())
        .collect()
}

/// Does to a new object what the server does. The UID is derived from the name, so that output is reproducible.
fn complete_as_a_server_would(object: &mut Value) {
    if is_secret(object) {
        desired::fold_string_data(object);
        if object["type"].is_null() {
            object["type"] = "Opaque".into();
        }
    }

    let named = subject(object, "");
    if object["metadata"]["uid"].is_null() {
        let hex = digest(&[&identity::describe(&named)], 32);
        let uid = uuid::Uuid::try_parse(&hex).unwrap_or_default();
        json::set(object, "/metadata/uid", uid.to_string().into());
    }
    if named.kind.api_version == API_VERSION {
        drop_status_except_outputs(object);
        if object["metadata"]["generation"].is_null() {
            json::set(object, "/metadata/generation", 1.into());
        }
    }
}

/// The outputs stay, so that a file can stand for a Composition that another one reads.
fn drop_status_except_outputs(object: &mut Value) {
    let Some(mut status) = object.as_object_mut().and_then(|fields| fields.remove("status")) else { return };
    if let Some(outputs) = status.get_mut("outputs") {
        json::set(object, "/status/outputs", outputs.take());
    }
}
