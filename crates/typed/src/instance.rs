//! What is done next for one instance.

use jiff::Timestamp;
use rondo_api::{Cause, Composition, Condition, ObjectMeta, Severity, keys, reasons};
use rondo_manifest::policy;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_status::summary::set_conditions;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::member;

/// An object of a Synthesizer's API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instance {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What its author wants.
    pub spec: Value,
    /// What Rondo tells them.
    pub status: Status,
}

/// The status of an instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The generation that it describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    pub conditions: Vec<Condition>,
    /// Those of its Composition.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub outputs: Map<String, Value>,
}

/// One write for an instance.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Give it its finalizer.
    Hold,
    /// Take that away, unless a fresh read shows that it has this Composition.
    LetGo(Option<Key>),
    /// Create its Composition.
    Create(Box<Composition>),
    /// Turn the first Composition into the second.
    Update(Box<[Composition; 2]>),
    /// Delete its Composition.
    Delete(Box<ObjectMeta>),
    /// Write its status.
    Status(Status),
}

/// Whether an object has the finalizer of APIs.
pub fn is_held(metadata: &ObjectMeta) -> bool {
    metadata.finalizers.iter().flatten().any(|name| name == keys::API_FINALIZER)
}

/// The next write. `existing` has the name of its Composition, and `wanted` is what that is to be, or why it cannot be made.
pub fn plan(
    instance: &Instance,
    crd: &str,
    existing: Option<&Composition>,
    wanted: Result<Composition, Cause>,
    now: Timestamp,
) -> Option<Action> {
    let key = member::key(&instance.kind, &Key::of(&instance.metadata));
    let (own, deleting) = (existing.filter(|one| member::crd_of(one) == Some(crd)), meta::deleting(&instance.metadata));
    let status = match (own, wanted) {
        _ if !is_held(&instance.metadata) => return (!deleting).then_some(Action::Hold),
        (None, _) if deleting => return Some(Action::LetGo(Some(key))),
        (Some(own), _) if meta::deleting(&own.metadata) => mirror(instance, own, now),
        // It may have been meant to protect the objects, so not even a deletion goes on.
        _ if let Err(why) = check_annotations(&json!({"metadata": instance.metadata})) => {
            with_cause(instance, &why, now)
        }
        (Some(own), _) if deleting => return Some(Action::Delete(own.metadata.clone().into())),
        (None, _) if existing.is_some() => {
            let why = format!("Composition {key} exists and is not this instance's; delete it, or choose another name");
            with_cause(instance, &cause(reasons::NAME_TAKEN, Severity::Stalled, why), now)
        }
        (_, Err(why)) => with_cause(instance, &why, now),
        (None, Ok(wanted)) => return Some(Action::Create(wanted.into())),
        (Some(own), Ok(wanted)) if wanted != *own => return Some(Action::Update([own.clone(), wanted].into())),
        (Some(own), Ok(_)) => mirror(instance, own, now),
    };
    (status != instance.status).then_some(Action::Status(status))
}

/// Fails if an instance has an annotation of Rondo's that makes no sense.
pub fn check_annotations(instance: &Value) -> Result<(), Cause> {
    let invalid = |error| cause(reasons::INVALID_ANNOTATION, Severity::Stalled, format!("the instance's {error}"));
    policy::check_annotations(instance).map_err(invalid)
}

/// The status of an instance that is not ready, for this cause.
pub fn with_cause(instance: &Instance, why: &Cause, now: Timestamp) -> Status {
    let stalled = why.severity == Severity::Stalled;
    with_conditions(instance, [false, !stalled, stalled], why, now)
}

fn with_conditions(instance: &Instance, values: [bool; 3], why: &Cause, now: Timestamp) -> Status {
    let mut status = Status { observed_generation: meta::generation(&instance.metadata), ..instance.status.clone() };
    set_conditions(&mut status.conditions, values, why, status.observed_generation, now);
    status
}

/// The status of its Composition, without the steps between Rondo's own stages, each of which would cost a write.
fn mirror(instance: &Instance, composition: &Composition, now: Timestamp) -> Status {
    let status = &composition.status;
    let find = |name: &str| status.conditions.iter().find(|one| one.r#type == name);
    let values = ["Ready", "Reconciling", "Stalled"].map(|name| find(name).is_some_and(|one| one.status == "True"));
    let is_routine = |ready: &&Condition| {
        !values[2]
            && [reasons::PENDING_SYNTHESIS, reasons::SYNTHESIZING, reasons::RECONCILING].contains(&&*ready.reason)
    };
    match find("Ready")
        .filter(|ready| status.observed_generation == meta::generation(&composition.metadata) && !is_routine(ready))
    {
        Some(ready) => {
            let why = cause(&ready.reason, Severity::Waiting, &ready.message);
            Status { outputs: status.outputs.clone(), ..with_conditions(instance, values, &why, now) }
        }
        None if meta::deleting(&composition.metadata) => {
            with_cause(instance, &cause(reasons::DELETING, Severity::Waiting, "the objects are being deleted"), now)
        }
        None => {
            with_cause(instance, &cause(reasons::RECONCILING, Severity::Waiting, "its objects are being made"), now)
        }
    }
}
