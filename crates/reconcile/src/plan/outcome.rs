//! What a reconcile did to one entry.

use rondo_api::ResourceState;
use rondo_api::messages::ObjectRef;
use rondo_manifest::marks;
use rondo_objects::compare;
use rondo_objects::identity::describe;
use rondo_objects::json::text;
use serde_json::Value;

use super::fault::Fault;
use super::task::Task;

/// What was done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// The object did not exist.
    Created,
    /// The object was ours, and was changed.
    Updated,
    /// The object was deleted so that an immutable field could change.
    Recreated,
    /// The object existed and was nobody's.
    Adopted,
    /// A Patch changed the object.
    Patched,
    /// The object is another Composition's, and ours now claims it too.
    Claimed,
    /// The object was deleted.
    Deleted,
    /// The object stays, and is no longer ours.
    Released,
    /// The object was as it should be.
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
    /// What was done to the object.
    pub action: Action,
    /// The paths of the fields that changed.
    pub fields: Vec<String>,
    /// In a dry run, what the change looks like.
    pub view: Option<Box<View>>,
}

impl Change {
    pub(crate) fn new(action: Action, object: &ObjectRef) -> Self {
        Self { object: object.clone(), action, fields: Vec::new(), view: None }
    }

    pub(crate) fn with_fields(self, fields: Vec<String>) -> Self {
        Self { fields, ..self }
    }

    /// Adds what the change looks like. Only a dry run is worth the copies.
    pub(crate) fn showing(mut self, task: &Task, before: &Value, after: &Value) -> Self {
        if task.dry_run {
            self.view = Some(Box::new(View { before: before.clone(), after: after.clone() }));
        }
        self
    }

    /// A new object is shown as its manifest, without the defaults and addresses that the server adds.
    pub(crate) fn created(task: &Task, object: &ObjectRef, manifest: &Value) -> Self {
        Self::new(Action::Created, object).showing(task, &Value::Null, manifest)
    }
}

/// The fields in which two states of an object differ, marks apart.
pub(crate) fn changed_fields(before: &Value, after: &Value) -> Vec<String> {
    compare::changed_paths(&marks::unmarked(before.clone()), &marks::unmarked(after.clone()))
}

/// An object before and after a change. Secret values are not masked yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// The object before the change; null if it is new.
    pub before: Value,
    /// What the object becomes.
    pub after: Value,
}

/// An object that somebody else changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Drifted {
    /// The object.
    pub object: ObjectRef,
    /// The object's UID.
    pub uid: String,
    /// Who changed what, and whether it was repaired.
    pub message: String,
}

impl Drifted {
    /// A notice that says `what` happened to an object, and what was done about that.
    pub(crate) fn new(object: &ObjectRef, live: &Value, what: &str, remedy: &str) -> Self {
        Self {
            object: object.clone(),
            uid: text(live, "/metadata/uid").into(),
            message: format!("{} {what}; {remedy}", describe(object)),
        }
    }
}

/// What became of one entry.
#[derive(Debug, Default)]
pub struct EntryOutcome {
    /// The entry's new state.
    pub state: ResourceState,
    pub fault: Option<Fault>,
    /// What was done to the entry's object.
    pub change: Option<Change>,
    /// What was done to the objects of the entry's hooks.
    pub hook_changes: Vec<Change>,
    /// Whether the entry can go on as soon as its state is recorded.
    pub can_continue: bool,
    pub drifted: Option<Drifted>,
    /// Whether the object has an owner reference to the Composition.
    pub has_owner_reference: bool,
    /// Whether the object is a custom resource that has just passed the rules of kstatus by saying nothing.
    pub is_ready_for_lack_of_condition: bool,
    /// The object as it was left, if the entry has overrides that have to look at it.
    pub written: Option<Value>,
}

impl EntryOutcome {
    /// An outcome that is only a new state.
    pub fn of(state: ResourceState) -> Self {
        Self { state, ..Self::default() }
    }

    pub fn with(self, change: Change) -> Self {
        Self { change: Some(change), ..self }
    }

    /// Whether the reconcile has to stop.
    pub fn is_superseded(&self) -> bool {
        self.fault.as_ref().is_some_and(Fault::is_superseded)
    }
}
