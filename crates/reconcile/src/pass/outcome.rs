//! What a pass did, and what it could not do.

use std::collections::HashSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Cause, HeldDeletion, ResourceState, Severity, reasons};
use rondo_manifest::policy::Malformed;
use rondo_objects::rejection::Rejection;
use rondo_objects::words::cause;
use rondo_slices::codec::Unreadable;
use rondo_slices::entry::Entry;
use serde_json::Value;

use super::Task;
use crate::gate::Refusal;

/// What was done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// It did not exist.
    Created,
    /// It was ours, and was changed.
    Updated,
    /// It was deleted so that an immutable field could change.
    Recreated,
    /// It existed and was nobody's.
    Adopted,
    /// A Patch changed it.
    Patched,
    /// It is another Composition's, and ours now claims it too.
    Claimed,
    /// It was deleted.
    Deleted,
    /// It stays, and is no longer ours.
    Released,
    /// Nothing.
    Unchanged,
}

impl Action {
    /// The action in a word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Recreated => "recreated",
            Self::Adopted => "adopted",
            Self::Patched => "patched",
            Self::Claimed => "claimed",
            Self::Deleted => "deleted",
            Self::Released => "released",
            Self::Unchanged => "unchanged",
        }
    }
}

/// One line of a change set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The object.
    pub object: ObjectRef,
    /// What was done to it.
    pub action: Action,
    /// The paths of the fields that changed.
    pub fields: Vec<String>,
    /// In a dry run, what the change looks like.
    pub view: Option<Box<View>>,
}

/// An object before and after a change. Secret values are not masked yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// Null if it is new.
    pub before: Value,
    /// What it becomes.
    pub after: Value,
}

impl View {
    /// Only a dry run is worth the copies.
    pub fn of(task: &Task, before: &Value, after: &Value) -> Option<Box<Self>> {
        task.dry_run.then(|| Box::new(Self { before: before.clone(), after: after.clone() }))
    }
}

/// An object that somebody else changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Drifted {
    /// The object.
    pub object: ObjectRef,
    /// Its UID.
    pub uid: String,
    /// Who changed what, and whether it was repaired.
    pub message: String,
}

/// The result of a pass. Its texts are not masked yet.
#[derive(Debug, Default)]
pub struct Report {
    /// The entries with their new states, followed by the strays that were found.
    pub entries: Vec<Entry>,
    /// For each entry, the fault that it met in this pass.
    pub faults: Vec<Option<Cause>>,
    /// What was done, or in a dry run would be.
    pub changes: Vec<Change>,
    /// The drift that was found.
    pub drifted: Vec<Drifted>,
    /// The deletions that a person can decide about.
    pub held: Vec<HeldDeletion>,
    /// The entries whose fault is only that such a decision about data is awaited.
    pub undecided: HashSet<usize>,
    /// Whether an object was given an owner reference.
    pub owner_references: bool,
    /// Whether the pass stopped because its synthesis is no longer current.
    pub superseded: bool,
    /// Whether the server's access control refused a request.
    pub forbidden: bool,
    /// The check of the objects' health that was asked for, and its answer.
    pub health: Option<(String, rondo_status::health::Finding)>,
    /// The id of the part that the pass was for; empty for the whole.
    pub(super) part: String,
    /// Whether another pass can go on as soon as this one is recorded.
    pub(super) again: bool,
    /// The entries of other parts.
    pub(super) foreign: HashSet<usize>,
}

impl Report {
    pub(super) fn is_own(&self, index: usize) -> bool {
        !self.foreign.contains(&index)
    }
}

/// What became of one entry.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Its new state.
    pub state: ResourceState,
    /// The fault that it met.
    pub fault: Option<Fault>,
    /// What was done to its object.
    pub change: Option<Change>,
    /// What was done to the objects of its hooks.
    pub hooks: Vec<Change>,
    /// Whether it can go on as soon as its state is recorded.
    pub again: bool,
    /// The drift that was found.
    pub drifted: Option<Drifted>,
    /// Whether its object has an owner reference to the Composition.
    pub owner_reference: bool,
    /// The object as it was left, if it has overrides to look at it.
    pub written: Option<Value>,
}

impl Outcome {
    /// Only a state.
    pub fn of(state: ResourceState) -> Self {
        Self { state, ..Self::default() }
    }

    /// Adds what was done.
    pub fn with(self, action: Action, object: &ObjectRef, fields: Vec<String>) -> Self {
        Self { change: Some(Change { object: object.clone(), action, fields, view: None }), ..self }
    }

    /// Adds to the change what it looks like.
    pub fn showing(self, task: &Task, before: &Value, after: &Value) -> Self {
        Self { change: self.change.map(|change| Change { view: View::of(task, before, after), ..change }), ..self }
    }

    /// Whether the pass has to stop.
    pub fn superseded(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.superseded)
    }
}

/// Why an entry could not be seen through.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    /// As the status tells it.
    pub cause: Cause,
    /// As the server told it.
    pub rejection: Option<Box<Rejection>>,
    /// As the gate told it.
    pub refusal: Option<Box<Refusal>>,
    /// The synthesis is no longer current. That is no fault of the entry, whose state stays as it was.
    pub superseded: bool,
}

impl Fault {
    /// One that no server reported.
    pub fn new(reason: &str, severity: Severity, message: impl Into<String>) -> Self {
        Self { cause: cause(reason, severity, message), ..Self::default() }
    }

    /// One that a person has to mend.
    pub fn stalled(message: impl Into<String>) -> Self {
        Self::new(reasons::APPLY_FAILED, Severity::Stalled, message)
    }

    /// One that may pass.
    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(reasons::APPLY_FAILED, Severity::Retrying, message)
    }

    /// A deletion that must not happen yet.
    pub fn held(message: impl Into<String>) -> Self {
        Self::new(reasons::DELETION_HELD, Severity::Stalled, message)
    }

    /// A deletion that the gate has refused for now. `lead` says what was not done.
    pub fn refused(lead: &str, refusal: Refusal) -> Self {
        let mut fault = Self::held(format!("{lead}, because {refusal}"));
        if matches!(refusal, Refusal::SuccessorAwaited(_)) {
            fault.cause.reason = reasons::WAITING_FOR_OBJECTS.into();
            fault.cause.severity = Severity::Retrying;
        }
        Self { refusal: Some(refusal.into()), ..fault }
    }

    /// Whether it is only that a person has to decide about data.
    pub fn awaits_decision(&self) -> bool {
        self.refusal.as_deref().is_some_and(Refusal::awaits_decision)
    }

    /// Whether the object changed between a read and the write that relied on it.
    pub fn conflict(&self) -> bool {
        self.rejection.as_ref().is_some_and(|rejection| rejection.code == 409)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::refused("it is not deleted", refusal)
    }
}

impl From<Malformed> for Fault {
    fn from(error: Malformed) -> Self {
        Self::new(reasons::INVALID_ANNOTATION, Severity::Stalled, error.to_string())
    }
}

impl From<&Unreadable> for Fault {
    fn from(error: &Unreadable) -> Self {
        Self::new(reasons::SLICES_LOST, Severity::Stalled, format!("its manifest cannot be read: {error}"))
    }
}

impl From<rondo_cluster::Error> for Fault {
    fn from(error: rondo_cluster::Error) -> Self {
        let rejection = error.rejection().cloned().map(Box::new);
        Self { rejection, ..Self::new(rondo_api::reasons::APPLY_FAILED, error.severity(), error.to_string()) }
    }
}
