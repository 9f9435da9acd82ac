//! Creates, changes and deletes objects.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::call::{Call, Verb};
use crate::controllers::{CRD_FINALIZER, ORPHAN_FINALIZER};
use crate::fields::{self, Writer};
use crate::kinds::Kind;
use crate::object::{Id, drop_empty_fields, finalizers, is_terminating, set_field, text};
use crate::refusal::Refusal;
use crate::server::Server;
use crate::validation;

/// The metadata that no update can change.
const SET_BY_THE_SERVER: [&str; 7] =
    ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"];

impl Server {
    /// Carries out any write but a delete, and returns the object as that leaves it.
    pub(crate) fn write(&mut self, kind: &Kind, id: &Id, call: &Call) -> Result<Arc<Value>, Refusal> {
        let is_new = call.verb == Verb::Create || call.verb == Verb::Apply && self.get(id).is_none();
        if is_new { self.create(kind, id, call) } else { self.update(kind, id, call) }
    }

    fn create(&mut self, kind: &Kind, id: &Id, call: &Call) -> Result<Arc<Value>, Refusal> {
        if call.verb == Verb::Apply && call.body["metadata"]["uid"].is_string() {
            let why = "uid mismatch: the provided object specified a UID, and no existing object was found";
            return Err(Refusal::conflict(kind, &id.name, why));
        }
        self.check_containers(kind, id)?;

        let mut object = self.proposed(kind, &Value::Null, call)?;
        validation::check_content(kind, &object)?;
        if self.get(id).is_some() {
            return Err(Refusal::already_exists(kind, &id.name));
        }

        let mut assigned = json!({"name": id.name, "uid": self.new_uid(), "creationTimestamp": self.timestamp()});
        if !id.namespace.is_empty() {
            assigned["namespace"] = id.namespace.as_str().into();
        }
        if kind.has_generation() {
            assigned["generation"] = 1.into();
        }
        copy_server_fields(&assigned, &mut object);

        if id.is_definition() {
            let holds = |condition: &str| json!({"type": condition, "status": "True"});
            object["status"] = json!({"conditions": [holds("NamesAccepted"), holds("Established")]});
        } else if id.is_namespace() {
            object["status"] = json!({"phase": "Active"});
        }
        Ok(if call.is_dry_run() { Arc::new(object) } else { self.store(id, object) })
    }

    /// Nothing can be created in a Namespace, or of a CRD, that is going.
    fn check_containers(&self, kind: &Kind, id: &Id) -> Result<(), Refusal> {
        if !id.namespace.is_empty() {
            let namespace = self.get(&Id::of_namespace(&id.namespace));
            if is_terminating(namespace.ok_or_else(|| Refusal::no_namespace(&id.namespace))?) {
                let why = format!(
                    "unable to create new content in namespace {} because it is being terminated",
                    id.namespace
                );
                return Err(Refusal::forbidden(kind, &id.name, &why));
            }
        }

        let resource = kind.resource();
        let mut definitions = self.objects().iter().filter(|(id, _)| id.is_definition());
        if definitions.any(|(id, crd)| id.name == resource && is_terminating(crd)) {
            let why = "create not allowed while custom resource definition is terminating";
            return Err(Refusal::forbidden(kind, &id.name, why));
        }
        Ok(())
    }

    fn update(&mut self, kind: &Kind, id: &Id, call: &Call) -> Result<Arc<Value>, Refusal> {
        let live = self.existing(kind, id)?.clone();
        let mut next = self.proposed(kind, &live, call)?;
        check_preconditions(kind, &live, &next["metadata"])?;

        if call.subresource == "status" {
            let status = next["status"].take();
            next = Value::clone(&live);
            set_field(&mut next, "status", status);
        } else {
            copy_server_fields(&live["metadata"], &mut next);
            next["apiVersion"] = live["apiVersion"].clone();
            validation::check_content(kind, &next)?;
            validation::check_change(kind, &live, &next)?;
            if !content(&live).eq(content(&next)) {
                count_generation(&mut next);
            }
        }

        if call.is_dry_run() || next == *live {
            return Ok(Arc::new(next));
        }
        Ok(self.store_or_finish_deletion(id, next))
    }

    /// The object that a write asks for, with the owners of its fields. `live` is null for a new object.
    fn proposed(&self, kind: &Kind, live: &Value, call: &Call) -> Result<Value, Refusal> {
        let time = self.timestamp();
        let writer = Writer { manager: call.manager(), api_version: &kind.api_version, time: &time };

        let mut next = match call.verb {
            Verb::Merge | Verb::JsonPatch => patched(live, call)?,
            _ => call.body.clone(),
        };
        if !next["metadata"].is_object() {
            return Err(Refusal::new(400, "the object has no metadata"));
        }
        drop_empty_fields(&mut next);
        if call.subresource == "status" {
            return Ok(next);
        }

        if call.verb == Verb::Apply {
            next = fields::apply(live, &next, &writer);
            set_defaults(kind, &mut next);
        } else {
            set_defaults(kind, &mut next);
            fields::record_update(live, &mut next, &writer);
        }
        if kind.has_status {
            set_field(&mut next, "status", live["status"].clone());
        }
        next["apiVersion"] = kind.api_version.as_str().into();
        next["kind"] = kind.name.as_str().into();
        drop_empty_fields(&mut next);
        Ok(next)
    }

    /// Answers with the object if finalizers hold it, and with a `Status` if it is gone.
    pub(crate) fn delete(&mut self, kind: &Kind, id: &Id, call: &Call) -> Result<Value, Refusal> {
        let mut object = Value::clone(self.existing(kind, id)?);
        check_preconditions(kind, &object, &call.body["preconditions"])?;

        if !call.is_dry_run() {
            if call.body["propagationPolicy"] == "Orphan" {
                add_finalizer(&mut object, ORPHAN_FINALIZER);
            }
            self.begin_deletion(id, object);
        }
        Ok(match self.get(id) {
            Some(remains) => Value::clone(remains),
            None => json!({"apiVersion": "v1", "kind": "Status", "status": "Success"}),
        })
    }

    pub(crate) fn begin_deletion(&mut self, id: &Id, mut object: Value) {
        if is_terminating(&object) {
            return;
        }
        object["metadata"]["deletionTimestamp"] = self.timestamp().into();
        count_generation(&mut object);

        if id.is_definition() {
            add_finalizer(&mut object, CRD_FINALIZER);
        } else if id.is_namespace() {
            object["status"] = json!({"phase": "Terminating"});
        }
        self.store_or_finish_deletion(id, object);
    }

    /// An object that is being deleted goes with its last finalizer. A Namespace waits for its controller.
    pub(crate) fn store_or_finish_deletion(&mut self, id: &Id, object: Value) -> Arc<Value> {
        if is_terminating(&object) && finalizers(&object).is_empty() && !id.is_namespace() {
            self.erase(id);
            return Arc::new(object);
        }
        self.store(id, object)
    }
}

fn patched(live: &Value, call: &Call) -> Result<Value, Refusal> {
    let mut next = live.clone();
    if call.verb == Verb::Merge {
        json_patch::merge(&mut next, &call.body);
        return Ok(next);
    }

    let operations: json_patch::Patch =
        serde_json::from_value(call.body.clone()).map_err(|error| Refusal::new(400, error.to_string()))?;
    match json_patch::patch(&mut next, &operations) {
        Ok(()) => Ok(next),
        Err(_) => Err(Refusal::new(422, "the server rejected our request due to an error in our request")),
    }
}

/// Fails if `expected` names another UID or version than the live object has.
fn check_preconditions(kind: &Kind, live: &Value, expected: &Value) -> Result<(), Refusal> {
    let metadata = &live["metadata"];
    let differs = |field: &str| !text(&expected[field]).is_empty() && expected[field] != metadata[field];

    let why = if differs("uid") {
        let expected = text(&expected["uid"]);
        let found = text(&metadata["uid"]);
        format!("Precondition failed: UID in precondition: {expected}, UID in object meta: {found}")
    } else if differs("resourceVersion") {
        "the object has been modified; please apply your changes to the latest version and try again".into()
    } else {
        return Ok(());
    };
    Err(Refusal::conflict(kind, text(&metadata["name"]), &why))
}

/// These two defaults matter, because Rondo tells by their owner who has created an object.
fn set_defaults(kind: &Kind, object: &mut Value) {
    if kind.name == "Namespace" {
        object["metadata"]["labels"]["kubernetes.io/metadata.name"] = object["metadata"]["name"].clone();
    } else if kind.name == "Secret" && object["type"].is_null() {
        object["type"] = "Opaque".into();
    }
}

fn copy_server_fields(metadata: &Value, object: &mut Value) {
    for field in SET_BY_THE_SERVER {
        set_field(&mut object["metadata"], field, metadata[field].clone());
    }
}

/// The fields whose change makes a new generation.
fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata" && *field != "status")
}

fn count_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"].get("generation").and_then(Value::as_i64) {
        object["metadata"]["generation"] = (generation + 1).into();
    }
}

fn add_finalizer(object: &mut Value, finalizer: &str) {
    let mut all = finalizers(object).to_vec();
    all.push(finalizer.into());
    object["metadata"]["finalizers"] = all.into();
}
