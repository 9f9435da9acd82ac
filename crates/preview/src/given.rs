//! The objects of an author's files, as they would be once applied.

use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, Api, KindRef, Selector};
use rondo_manifest::desired;
use rondo_objects::identity::{self, Identity, Key, digest, is_secret, subject};
use rondo_objects::selector::selects;
use rondo_objects::{lists, scope};
use rondo_typed::definition;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Diagnostic;

/// The objects of an author's files.
pub struct FileObjects {
    objects: Vec<Value>,
    /// Of an object that is given twice, the later counts.
    index: BTreeMap<Identity, usize>,
}

impl FileObjects {
    pub(super) const EMPTY: Self = Self { objects: Vec::new(), index: BTreeMap::new() };

    /// From objects as a server stores them.
    pub(super) fn new(objects: Vec<Value>) -> Self {
        let entry = |(index, object)| (Identity::from(&subject(object, "")), index);
        Self { index: objects.iter().enumerate().map(entry).collect(), objects }
    }

    /// From manifests with their CRD's defaults, completed as a server would store them.
    pub fn offline(mut objects: Vec<Value>, namespace: &str) -> Self {
        let (length, synthesizers) = (objects.len(), objects.iter().filter(|one| identity::is_own(one, "Synthesizer")));
        let apis = synthesizers.filter_map(|one| Api::deserialize(&one["spec"]["api"]).ok());
        // The CRDs tell that instances have a namespace.
        objects.extend(Vec::from_iter(apis.filter_map(|api| definition::crd(&api).ok())));
        scope::default_namespaces(&mut objects, namespace);
        objects.truncate(length);
        objects.iter_mut().for_each(complete);
        Self::new(objects)
    }

    pub(super) fn object(&self, index: usize) -> &Value {
        &self.objects[index]
    }

    /// The indexes of the objects that count, in the order of the files.
    pub(super) fn indexes(&self) -> Vec<usize> {
        let mut indexes: Vec<usize> = self.index.values().copied().collect();
        indexes.sort_unstable();
        indexes
    }

    /// The index and content of an object. One that has no namespace is taken to be cluster-scoped.
    pub(super) fn find(&self, kind: &KindRef, key: &Key) -> Option<(usize, &Value)> {
        let look = |key: &Key| self.index.get(&Identity::from(&identity::object(kind, key)));
        look(key).or_else(|| look(&Key::new("", &key.name))).map(|index| (*index, &self.objects[*index]))
    }

    /// The objects that meet a selector, in a namespace or in all: the given ones, and those of `live` that are not given.
    pub(super) fn list(&self, kind: &KindRef, namespace: &str, selector: &Selector, live: &[Value]) -> Value {
        let matches = |object: &&Value| {
            let labels: BTreeMap<String, String> =
                Deserialize::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
            let named = subject(object, "");
            identity::is_kind(&named.kind, identity::group(kind), &kind.kind)
                && (namespace.is_empty() || ["", namespace].contains(&&*named.namespace))
                && selects(selector, |key| labels.get(key))
        };
        let given = self.index.values().map(|index| &self.objects[*index]).filter(matches);
        let live = live.iter().filter(|object| self.find(kind, &Key::of_live(object)).is_none());
        lists::new(kind, given.chain(live).cloned().collect())
    }

    /// What a lookup finds among them.
    pub(super) fn look_up(&self, object: &ObjectRef) -> Option<Value> {
        match object.name.as_str() {
            "" => Some(self.list(&object.kind, &object.namespace, &Selector::default(), &[])),
            name => self.find(&object.kind, &Key::new(&object.namespace, name)).map(|(_, found)| found.clone()),
        }
    }

    /// The index of an object of one of Rondo's kinds.
    pub(super) fn position(&self, kind: &str, key: &Key) -> Option<usize> {
        self.find(&identity::kind(API_VERSION, kind), key).map(|(index, _)| index)
    }

    /// The objects of one of Rondo's kinds, in the order of the files.
    pub(super) fn all<K: DeserializeOwned>(&self, kind: &str) -> Result<Vec<(usize, K)>, Diagnostic> {
        let mut indexes = self.indexes();
        indexes.retain(|index| identity::is_own(&self.objects[*index], kind));
        let read = |index: usize| match K::deserialize(&self.objects[index]) {
            Ok(object) => Ok((index, object)),
            Err(error) => Err(Diagnostic::new(Some(index), "", error)),
        };
        indexes.into_iter().map(read).collect()
    }
}

/// Does to a new object what the server does. What it would draw by chance is the same each time.
fn complete(object: &mut Value) {
    if is_secret(object) {
        desired::fold_string_data(object);
        if object["type"].is_null() {
            object["type"] = "Opaque".into();
        }
    }
    let named = subject(object, "");
    let hex = digest(&[&identity::describe(&named)], 32);
    let mut made = vec![("uid", Value::from(uuid::Uuid::try_parse(&hex).unwrap_or_default().to_string()))];
    if named.kind.api_version == API_VERSION {
        // Outputs stay, so that a file can stand for a Composition that another reads.
        let outputs =
            object.as_object_mut().and_then(|object| Some(object.remove("status")?.get_mut("outputs")?.take()));
        outputs.into_iter().for_each(|outputs| rondo_objects::json::set(object, "/status/outputs", outputs));
        made.push(("generation", 1.into()));
    }
    for (field, value) in made {
        if object["metadata"][field].is_null() {
            rondo_objects::json::set(object, &format!("/metadata/{field}"), value);
        }
    }
}
