//! The stored objects, the log of their changes, and the answers to reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::call::{Call, Verb};
use crate::discovery;
use crate::kinds::Kind;
use crate::object::{Id, is_terminating, metadata_only, owners};
use crate::refusal::Refusal;
use crate::selector::Selection;

/// Rondo sends the version 1 with a create, and counts on no object having it.
const FIRST_VERSION: u64 = 100;

/// One API server with its storage.
#[derive(Clone)]
pub struct Server {
    /// The time that the server stamps objects with. It stands still unless the test moves it.
    pub now: Timestamp,
    name: String,
    stored: Snapshot,
    log: Vec<Change>,
    /// How many UIDs have been given out, and how many restores there have been. A restore resets neither.
    uids: u64,
    restores: usize,
    /// The length of the log at the last restore.
    restored_at: usize,
    /// False while it is known that no controller has anything to do.
    pub(crate) may_have_chores: bool,
}

/// All that the server's storage holds at one moment.
#[derive(Clone)]
pub struct Snapshot {
    version: u64,
    objects: BTreeMap<Id, Arc<Value>>,
    kinds: Vec<Kind>,
}

/// One write that has changed an object.
#[derive(Clone, Debug)]
pub struct Change {
    /// The server's version after the write.
    pub version: u64,
    /// The object.
    pub id: Id,
    /// `None` if the write created the object.
    pub before: Option<Arc<Value>>,
    /// `None` if the object is gone.
    pub after: Option<Arc<Value>>,
}

impl Server {
    /// A server with the namespaces `default` and `kube-system`. Its name keeps its UIDs apart from those of others.
    pub fn new(name: &str, now: Timestamp) -> Self {
        let stored = Snapshot { version: FIRST_VERSION, objects: BTreeMap::new(), kinds: Kind::built_in() };
        let mut server = Self {
            now,
            name: name.into(),
            stored,
            log: Vec::new(),
            uids: 0,
            restores: 0,
            restored_at: 0,
            may_have_chores: false,
        };

        for name in ["default", "kube-system"] {
            let metadata = json!({"name": name, "uid": server.new_uid()});
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            server.store(&Id::of_namespace(name), namespace);
        }
        server
    }

    /// Answers a call. The answer to a watch is that to a list; [`Server::watch`] follows the changes.
    pub fn answer(&mut self, call: &Call) -> Result<Value, Refusal> {
        if call.verb == Verb::Discover {
            return discovery::document(&self.stored.kinds, &call.api_version);
        }

        let kind = self.kind_called(call)?.clone();
        let id = kind.id(&call.namespace, &call.name);
        let present = |object: &Value| {
            if call.wants_metadata_only {
                return metadata_only(object);
            }
            let mut converted = object.clone();
            converted["apiVersion"] = kind.api_version.as_str().into();
            converted
        };

        match call.verb {
            Verb::List | Verb::Watch => {
                let mut list = json!({"metadata": {"resourceVersion": self.version().to_string()}});
                list["items"] = self.list(&call.selection(&kind)).iter().map(|object| present(object)).collect();
                Ok(list)
            }
            Verb::Get => Ok(present(self.existing(&kind, &id)?)),
            Verb::Delete => self.delete(&kind, &id, call),
            _ => Ok(present(&*self.write(&kind, &id, call)?)),
        }
    }

    /// Answers a read with the object as it was before its last change, if it existed then.
    pub(crate) fn answer_from_old_cache(&mut self, call: &Call) -> Result<Value, Refusal> {
        let id = self.kind_called(call)?.id(&call.namespace, &call.name);
        let last_change = self.log[self.restored_at..].iter().rfind(|change| change.id == id);
        match last_change.and_then(|change| change.before.as_deref()) {
            Some(before) => Ok(before.clone()),
            None => self.answer(call),
        }
    }

    /// The kind that a call is about.
    pub fn kind_called(&self, call: &Call) -> Result<&Kind, Refusal> {
        let is_called = |kind: &&Kind| kind.plural == call.plural && kind.api_version == call.api_version;
        self.stored.kinds.iter().find(is_called).ok_or_else(Refusal::no_such_path)
    }

    /// A kind in its preferred version, if it is served.
    pub fn kind(&self, group: &str, name: &str) -> Option<&Kind> {
        self.stored.kinds.iter().find(|kind| kind.name == name && kind.group() == group)
    }

    /// An object, if it exists.
    pub fn get(&self, id: &Id) -> Option<&Arc<Value>> {
        self.stored.objects.get(id)
    }

    pub(crate) fn existing(&self, kind: &Kind, id: &Id) -> Result<&Arc<Value>, Refusal> {
        self.get(id).ok_or_else(|| Refusal::not_found(kind, &id.name))
    }

    /// Every object.
    pub fn objects(&self) -> &BTreeMap<Id, Arc<Value>> {
        &self.stored.objects
    }

    /// The selected objects, by namespace and name.
    pub fn list(&self, selection: &Selection) -> Vec<Arc<Value>> {
        let selected =
            self.objects().iter().filter(|(id, object)| selection.covers(id) && selection.has_labels(object));
        selected.map(|(_, object)| object.clone()).collect()
    }

    /// The `resourceVersion` of the last write.
    pub fn version(&self) -> u64 {
        self.stored.version
    }

    /// Every change so far, also those that a restore has undone.
    pub fn log(&self) -> &[Change] {
        &self.log
    }

    /// A backup of the storage.
    pub fn snapshot(&self) -> Snapshot {
        self.stored.clone()
    }

    /// Goes back to a backup, versions and all. Every watch breaks.
    pub fn restore(&mut self, snapshot: Snapshot) {
        self.stored = snapshot;
        self.restores += 1;
        self.restored_at = self.log.len();
        self.may_have_chores = true;
    }

    pub(crate) fn restores(&self) -> usize {
        self.restores
    }

    pub(crate) fn new_uid(&mut self) -> String {
        self.uids += 1;
        format!("{}-uid-{}", self.name, self.uids)
    }

    /// The time as the server writes it, in whole seconds.
    pub(crate) fn timestamp(&self) -> String {
        format!("{:.0}", self.now)
    }

    /// Stores an object under a new version.
    pub(crate) fn store(&mut self, id: &Id, mut object: Value) -> Arc<Value> {
        self.stored.version += 1;
        object["metadata"]["resourceVersion"] = self.stored.version.to_string().into();

        let object = Arc::new(object);
        let before = self.stored.objects.insert(id.clone(), object.clone());
        self.record(id, before, Some(object.clone()));
        object
    }

    /// Removes an object from the storage, whatever finalizers it has.
    pub fn erase(&mut self, id: &Id) {
        if let Some(before) = self.stored.objects.remove(id) {
            self.stored.version += 1;
            self.record(id, Some(before), None);
        }
    }

    fn record(&mut self, id: &Id, before: Option<Arc<Value>>, after: Option<Arc<Value>>) {
        if id.is_definition() {
            let definitions = self.objects().iter().filter(|(id, _)| id.is_definition());
            let custom = definitions.flat_map(|(_, crd)| Kind::defined_by(crd));
            self.stored.kinds = Kind::built_in().into_iter().chain(custom).collect();
        }

        self.may_have_chores |= after.as_ref().is_none_or(|after| is_terminating(after) || !owners(after).is_empty());
        self.log.push(Change { version: self.stored.version, id: id.clone(), before, after });
    }
}
