//! The cluster that objects go to.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, keys};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_reconcile::pass::Part;
use serde_json::{Value, json};

use crate::home::NAMESPACE;
use crate::world::World;

pub const MANAGER: &str = "eno";

/// They read a field that a tombstone has only if it keeps its manifest.
pub static PARTS: LazyLock<[Part; 2]> =
    LazyLock::new(|| ["self.spec.odd", "!self.spec.odd"].map(|filter| Part::parse(filter).unwrap()));

pub type Name = u8;

/// An object of an output.
#[derive(Clone, Debug)]
pub struct Spec {
    pub name: Name,
    pub value: u8,
    pub group: Option<u8>,
    /// Whether it is unready after each change, until its controller gets to it.
    pub slow: bool,
    pub finalizer: bool,
    pub data: Data,
}

/// Whether an object holds data, which a custom resource shows by a finalizer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data {
    None,
    Precious,
    /// Its manifest allows its deletion.
    Disposable,
}

pub fn kind() -> KindRef {
    identity::kind("example.com/v1", "Widget")
}

pub fn reference(name: Name) -> ObjectRef {
    identity::object(&kind(), &Key::new(NAMESPACE, &name.to_string()))
}

impl Spec {
    pub fn content(&self) -> Value {
        json!({"value": self.value, "odd": self.name % 2 == 1, "slow": self.slow, "finalizer": self.finalizer, "data": self.data != Data::None})
    }

    pub fn manifest(&self) -> Value {
        let group = self.group.map(|group| (keys::READINESS_GROUP, group.to_string()));
        let health = self.slow.then(|| (keys::HEALTH, "auto".into()));
        let prune = (self.data == Data::Disposable).then(|| (keys::PRUNE, "true".into()));
        let annotations = Value::from_iter([group, health, prune].into_iter().flatten());
        let mut metadata = json!({"name": self.name.to_string(), "annotations": annotations});
        if self.data != Data::None {
            metadata["finalizers"] = json!(["example.com/disk"]);
        }
        json!({"apiVersion": kind().api_version, "kind": kind().kind, "metadata": metadata, "spec": self.content()})
    }
}

/// All that etcd holds.
#[derive(Clone, Default)]
pub struct Target {
    pub version: u64,
    pub objects: BTreeMap<Name, Value>,
}

fn managed_fields(holds_spec: bool) -> Value {
    let marks =
        json!({"f:labels": {format!("f:{}", keys::SET): {}}, "f:annotations": {format!("f:{}", keys::HASH): {}}});
    let fields = if holds_spec { json!({"f:metadata": marks, "f:spec": {}}) } else { json!({"f:metadata": marks}) };
    json!([{"manager": MANAGER, "operation": "Apply", "apiVersion": kind().api_version, "fieldsV1": fields}])
}

fn readiness(ready: bool) -> Value {
    json!({"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]})
}

impl World {
    /// Stores or removes an object, and tells the watches.
    pub fn put(&mut self, name: Name, mut new: Option<Value>) -> Option<Value> {
        let old = self.target.objects.get(&name).cloned();
        if old == new {
            return new;
        }
        self.target.version += 1;
        if let Some(new) = &mut new {
            new["metadata"]["resourceVersion"] = self.target.version.to_string().into();
            if new["metadata"]["uid"].is_null() {
                new["metadata"]["uid"] = self.new_id().into();
            }
            self.facts.saw(name, new);
            self.target.objects.insert(name, new.clone());
        } else {
            self.target.objects.remove(&name);
        }
        self.processes
            .iter_mut()
            .for_each(|process| process.object_changed(old.as_ref(), new.as_ref(), self.target.version));
        new
    }

    pub fn change(&mut self, name: Name, change: impl FnOnce(&mut Value)) -> Option<Value> {
        let mut object = self.target.objects.get(&name).cloned()?;
        change(&mut object);
        self.put(name, Some(object))
    }

    /// A server-side apply.
    pub fn apply(&mut self, name: Name, mut body: Value) -> Value {
        let old = self.target.objects.get(&name).cloned().unwrap_or_default();
        for field in ["uid", "resourceVersion", "deletionTimestamp"] {
            body["metadata"][field] = old["metadata"][field].clone();
        }
        body["metadata"]["managedFields"] = managed_fields(true);
        body["status"] =
            if old["spec"] == body["spec"] { old["status"].clone() } else { readiness(body["spec"]["slow"] == false) };
        self.put(name, Some(body)).unwrap()
    }

    /// Returns what remains of it.
    pub fn delete(&mut self, name: Name) -> Option<Value> {
        match self.target.objects.get(&name)?["spec"]["finalizer"] == true {
            true => self.change(name, |object| object["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into()),
            false => self.put(name, None),
        }
    }

    pub fn finalize(&mut self, name: Name) {
        if self.target.objects.get(&name).is_some_and(meta::terminating) {
            self.put(name, None);
        }
    }

    pub fn make_ready(&mut self, name: Name) {
        self.change(name, |object| object["status"] = readiness(true));
    }

    pub fn tamper(&mut self, name: Name) {
        self.change(name, |object| {
            object["spec"]["value"] = "tampered".into();
            if object["metadata"]["managedFields"].is_array() {
                object["metadata"]["managedFields"] = managed_fields(false);
            }
        });
    }

    /// Somebody replaces an object with one of their own.
    pub fn put_own_in_place(&mut self, name: Name) {
        self.put(name, None);
        let metadata = json!({"name": name.to_string(), "namespace": NAMESPACE});
        self.put(name, Some(json!({"metadata": metadata, "spec": {"theirs": true}})));
    }
}
