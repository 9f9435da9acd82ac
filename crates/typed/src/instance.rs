//! Decides the next write for one instance.
//!
//! An instance first gets a finalizer, and then its Composition. From then on the Composition follows the instance's
//! spec, and the instance's status mirrors the Composition's. When the instance is deleted, Rondo deletes the
//! Composition, waits until that is gone, and removes the finalizer.
//!
//! A finalizer joins the two because an owner reference would let the garbage collector delete a restored Composition.

use jiff::Timestamp;
use rondo_api::{Cause, Composition, Condition, ObjectMeta, Severity, keys, reasons};
use rondo_manifest::policy;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_status::conditions::{self, ConditionValues};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::member;

/// An object of a Synthesizer's API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instance {
    /// The API's group and version.
    pub api_version: String,
    /// The API's kind.
    pub kind: String,
    /// Standard object metadata.
    pub metadata: ObjectMeta,
    /// What the instance's author has written. It is null if they have left it out.
    pub spec: Value,
    /// What Rondo reports to the author.
    pub status: Status,
}

/// The status of an instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The generation of the instance that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    pub conditions: Vec<Condition>,
    /// The outputs of the instance's Composition.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub outputs: Map<String, Value>,
}

impl Status {
    /// Whether the status says no more than that Rondo is at work.
    pub fn is_interim(&self) -> bool {
        let ready = conditions::find(&self.conditions, conditions::READY);
        ready.is_some_and(|ready| matches!(ready.reason.as_str(), reasons::RECONCILING | reasons::DELETING))
    }
}

/// One write for an instance.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Add the finalizer to the instance.
    Hold,
    /// Remove the finalizer, unless a fresh read shows that the instance still has the Composition with this key.
    LetGo(Option<Key>),
    /// Create the instance's Composition.
    Create(Box<Composition>),
    /// Change the Composition from the first, as it was read, to the second.
    Update(Box<[Composition; 2]>),
    /// Delete the Composition with this metadata.
    Delete(Box<ObjectMeta>),
    /// Set the instance's annotation `rondo.dev/pinned` to this, or remove it.
    RecordPin(Option<String>),
    /// Write the instance's status.
    Status(Status),
}

/// Whether an instance, or a Synthesizer with an API, has Rondo's finalizer.
pub fn is_held(metadata: &ObjectMeta) -> bool {
    metadata.finalizers.iter().flatten().any(|name| name == keys::API_FINALIZER)
}

/// The next write for an instance of the CRD named `crd`, if any is needed.
///
/// `existing` is whatever Composition has the name that the instance's would have. `wanted` is what the instance's
/// Composition is to be, or why it cannot be made.
pub fn plan(
    instance: &Instance,
    crd: &str,
    existing: Option<&Composition>,
    wanted: Result<Composition, Cause>,
    now: Timestamp,
) -> Option<Action> {
    let key = member::key(&instance.kind, &Key::of(&instance.metadata));
    let own = existing.filter(|composition| member::crd_of(composition) == Some(crd));
    let is_deleting = meta::deleting(&instance.metadata);
    let report = |status: Status| if status == instance.status { None } else { Some(Action::Status(status)) };

    if !is_held(&instance.metadata) {
        return if is_deleting { None } else { Some(Action::Hold) };
    }
    if is_deleting && own.is_none() {
        return Some(Action::LetGo(Some(key)));
    }
    if let Some(own) = own
        && meta::deleting(&own.metadata)
    {
        return report(mirror(instance, own, now));
    }
    // A malformed annotation may have been meant to protect the objects, so it stops even a deletion.
    if let Err(why) = check_annotations(&json!({"metadata": instance.metadata})) {
        return report(with_cause(instance, &why, now));
    }
    if is_deleting && let Some(own) = own {
        return Some(Action::Delete(own.metadata.clone().into()));
    }
    if let (Some(other), None) = (existing, own) {
        return report(with_cause(instance, &name_taken(&key, other), now));
    }
    if own.is_none()
        && let Some(why) = awaits_restore(instance, &key)
    {
        return report(with_cause(instance, &why, now));
    }
    if let Some(own) = own
        && pin_record(instance, own).as_deref() != meta::annotation(&instance.metadata, keys::PINNED)
    {
        return Some(Action::RecordPin(pin_record(instance, own)));
    }

    match (own, wanted) {
        (_, Err(why)) => report(with_cause(instance, &why, now)),
        (None, Ok(wanted)) => Some(Action::Create(wanted.into())),
        (Some(own), Ok(wanted)) if wanted != *own => Some(Action::Update([own.clone(), wanted].into())),
        (Some(own), Ok(_)) => report(mirror(instance, own, now)),
    }
}

/// The `other` Composition is a live app, so the only safe advice is for this instance.
fn name_taken(key: &Key, other: &Composition) -> Cause {
    let whose = match member::crd_of(other) {
        Some(crd) => format!("belongs to an instance of {crd}"),
        None => "exists and is not this instance's".into(),
    };
    cause(reasons::NAME_TAKEN, Severity::Stalled, format!("Composition {key} {whose}; give this instance another name"))
}

/// What an instance says about the pin of its Composition, for the sake of a restore.
fn pin_record(instance: &Instance, composition: &Composition) -> Option<String> {
    Some(format!("{}/{}", composition.spec.synthesizer.revision?, meta::uid(&instance.metadata)))
}

/// Why no Composition is created for an instance that has been restored ahead of its pinned one.
///
/// The annotation cannot serve as the pin itself, since the instance's author could then choose any revision.
fn awaits_restore(instance: &Instance, key: &Key) -> Option<Cause> {
    let (revision, uid) = meta::annotation(&instance.metadata, keys::PINNED)?.split_once('/')?;
    if uid == meta::uid(&instance.metadata) {
        return None;
    }
    let why = format!(
        "it waits for Composition {key}, which was pinned to revision {revision}, to be restored; remove the annotation \
         {} to start with the stable revision instead",
        keys::PINNED
    );
    Some(cause(reasons::AWAITING_RESTORE, Severity::Stalled, why))
}

/// Fails if an instance has one of Rondo's annotations with a value that makes no sense.
pub fn check_annotations(instance: &Value) -> Result<(), Cause> {
    policy::check_annotations(instance)
        .map_err(|error| cause(reasons::INVALID_ANNOTATION, Severity::Stalled, format!("the instance's {error}")))
}

/// The status of an instance that is not ready, for this cause.
pub fn with_cause(instance: &Instance, why: &Cause, now: Timestamp) -> Status {
    with_conditions(instance, ConditionValues::not_ready(why), why, now)
}

fn with_conditions(instance: &Instance, values: ConditionValues, why: &Cause, now: Timestamp) -> Status {
    let mut status = Status { observed_generation: meta::generation(&instance.metadata), ..instance.status.clone() };
    conditions::set(&mut status.conditions, values, why, status.observed_generation, now);
    status
}

/// The instance's status as a copy of its Composition's.
///
/// The steps between Rondo's own stages all read as `Reconciling`, since each change would cost a write.
fn mirror(instance: &Instance, composition: &Composition, now: Timestamp) -> Status {
    let status = &composition.status;
    let values = ConditionValues::of(&status.conditions);
    let is_up_to_date = status.observed_generation == meta::generation(&composition.metadata);

    if is_up_to_date
        && let Some(ready) = conditions::find(&status.conditions, conditions::READY)
        && (values.stalled || !is_between_stages(&ready.reason))
    {
        let why = cause(&ready.reason, Severity::Waiting, &ready.message);
        return Status { outputs: status.outputs.clone(), ..with_conditions(instance, values, &why, now) };
    }

    let why = if meta::deleting(&composition.metadata) {
        cause(reasons::DELETING, Severity::Waiting, "the objects are being deleted")
    } else {
        cause(reasons::RECONCILING, Severity::Waiting, "its objects are being made")
    };
    with_cause(instance, &why, now)
}

fn is_between_stages(reason: &str) -> bool {
    matches!(reason, reasons::PENDING_SYNTHESIS | reasons::SYNTHESIZING | reasons::RECONCILING)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRD: &str = "things.example.com";
    const TIME: &str = "2026-01-01T00:00:00Z";

    fn composition(crd: &str) -> Composition {
        member::of(&json!({"kind": "Thing", "metadata": {"name": "a"}}), crd, "synthesizer", None)
    }

    /// The next write for an instance with this metadata, in a few words.
    fn next(metadata: &Value, existing: Option<&Composition>) -> String {
        let instance = serde_json::from_value(json!({"kind": "Thing", "metadata": metadata})).unwrap();
        let mut wanted = composition(CRD);
        wanted.spec.synthesizer.revision = existing.and_then(|existing| existing.spec.synthesizer.revision);
        match plan(&instance, CRD, existing, Ok(wanted), Timestamp::UNIX_EPOCH) {
            None => "nothing".into(),
            Some(Action::Hold) => "add the finalizer".into(),
            Some(Action::LetGo(_)) => "remove the finalizer".into(),
            Some(Action::Create(_)) => "create".into(),
            Some(Action::Update(_)) => "update".into(),
            Some(Action::Delete(_)) => "delete".into(),
            Some(Action::RecordPin(pin)) => format!("record {pin:?}"),
            Some(Action::Status(status)) => format!("report {}", status.conditions[0].reason),
        }
    }

    #[test]
    fn an_instance_gets_a_finalizer_and_a_composition_and_loses_them_in_reverse() {
        let held = json!({"uid": "first", "finalizers": [keys::API_FINALIZER]});
        let deleting = json!({"finalizers": [keys::API_FINALIZER], "deletionTimestamp": TIME});
        let mut malformed = deleting.clone();
        malformed["annotations"] = json!({keys::PRUNE: "perhaps"});

        let own = composition(CRD);
        let foreign = composition("others.example.com");
        let mut outdated = own.clone();
        outdated.spec.synthesizer.name = "earlier".into();
        let restored =
            json!({"uid": "second", "finalizers": [keys::API_FINALIZER], "annotations": {keys::PINNED: "3/first"}});
        let mut pinned = own.clone();
        pinned.spec.synthesizer.revision = Some(3);
        let mut terminating = own.clone();
        terminating.metadata.deletion_timestamp = Some(meta::stamp(Timestamp::UNIX_EPOCH));

        let cases = [
            (&json!({}), None, "add the finalizer"),
            (&held, None, "create"),
            (&held, Some(&own), "report Reconciling"),
            (&held, Some(&outdated), "update"),
            (&held, Some(&foreign), "report NameTaken"),
            (&held, Some(&pinned), "record Some(\"3/first\")"),
            (&restored, None, "report AwaitingRestore"),
            (&restored, Some(&own), "record None"),
            (&malformed, Some(&own), "report InvalidAnnotation"),
            (&deleting, Some(&own), "delete"),
            (&deleting, Some(&terminating), "report Deleting"),
            (&deleting, Some(&foreign), "remove the finalizer"),
            (&deleting, None, "remove the finalizer"),
            (&json!({"deletionTimestamp": TIME}), None, "nothing"),
        ];
        for (metadata, existing, expected) in cases {
            assert_eq!(next(metadata, existing), expected, "{metadata}");
        }
    }
}
