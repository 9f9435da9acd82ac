//! A preview, reduced to what is shown. The objects themselves are dropped, so that a large fleet's diffs fit in
//! memory.

use anyhow::Result;
use rondo_api::messages::ObjectRef;
use rondo_inspect::text;
use rondo_objects::compare::changed_paths;
use rondo_objects::identity::Key;
use rondo_reconcile::plan::Action;
use serde_json::Value;

use crate::{CompositionAction, CompositionPreview, DeletedClaim, Diagnostic, ObjectChange};

/// Each action with its verb, in the order in which they are shown. Those that lose something come first.
pub const ACTIONS: [(Action, &str); 8] = [
    (Action::Deleted, "delete"),
    (Action::Recreated, "recreate"),
    (Action::Released, "release"),
    (Action::Created, "create"),
    (Action::Adopted, "adopt"),
    (Action::Claimed, "claim"),
    (Action::Updated, "update"),
    (Action::Patched, "patch"),
];

/// What would become of one Composition.
pub struct CompositionDiff {
    /// The Composition.
    pub composition: Key,
    /// The name that the author knows the Composition by: its instance's if it has one, and otherwise its own.
    pub known_as: Key,
    /// What would be done to the Composition itself.
    pub action: CompositionAction,
    /// What would be done to its objects, in the order of [`ACTIONS`].
    pub changes: Vec<ObjectDiff>,
    /// The claims that would be deleted.
    pub volumes: Vec<DeletedClaim>,
    /// What would fail, or cannot be previewed.
    pub errors: Vec<String>,
    /// What would wait, and the function's warnings.
    pub notes: Vec<String>,
}

/// What would be done to one object.
pub struct ObjectDiff {
    /// The object.
    pub object: ObjectRef,
    /// What would be done to the object.
    pub action: Action,
    /// Whether the action would wait for `rondo approve`.
    pub held: bool,
    /// The paths of the fields that change.
    pub fields: Vec<String>,
    /// Lines of YAML, each led by a space, `-` or `+`.
    pub diff: String,
}

impl CompositionDiff {
    /// Reduces a preview. `explain` turns a diagnostic into a message, and may add its file and line.
    pub fn new(preview: CompositionPreview, explain: impl Fn(&Diagnostic) -> String) -> Result<Self> {
        let CompositionPreview { composition, known_as, action, changes, volumes, faults, notes } = preview;
        let mut changes = changes.into_iter().map(ObjectDiff::new).collect::<Result<Vec<_>>>()?;
        changes.sort_by_key(ObjectDiff::rank);
        let errors = faults.iter().map(explain).collect();
        Ok(Self { composition, known_as, action, changes, volumes, errors, notes })
    }

    /// Whether there is nothing to show for this Composition.
    pub fn is_quiet(&self) -> bool {
        self.action == CompositionAction::Kept
            && self.changes.is_empty()
            && self.errors.is_empty()
            && self.notes.is_empty()
    }
}

impl ObjectDiff {
    fn new(change: ObjectChange) -> Result<Self> {
        let ObjectChange { object, action, held, before, after } = change;
        let fields = if before.is_null() || after.is_null() { Vec::new() } else { changed_paths(&before, &after) };
        let diff = text::diff(&yaml_or_empty(&before)?, &yaml_or_empty(&after)?);
        Ok(Self { object, action, held, fields, diff })
    }

    /// The position of the action in [`ACTIONS`].
    pub(crate) fn rank(&self) -> Option<usize> {
        ACTIONS.iter().position(|(action, _)| *action == self.action)
    }
}

fn yaml_or_empty(object: &Value) -> Result<String> {
    if object.is_null() { Ok(String::new()) } else { text::yaml(object) }
}

/// The totals of some diffs.
pub struct Summary<'a> {
    /// How many Compositions there are.
    pub affected: usize,
    /// How many Compositions would have an object changed.
    pub changing: usize,
    /// How many Compositions would fail.
    pub failing: usize,
    /// The actions that would be taken, each with its verb and its objects.
    pub actions: Vec<(Action, &'static str, Vec<&'a ObjectRef>)>,
    /// The claims that would be deleted.
    pub volumes: Vec<&'a DeletedClaim>,
}

impl<'a> Summary<'a> {
    /// Adds up groups of diffs. `other_claims` are the deleted claims that none of those diffs accounts for.
    pub fn of(groups: &'a [Vec<CompositionDiff>], other_claims: &'a [DeletedClaim]) -> Self {
        let diffs = || groups.iter().flatten();

        let mut actions = Vec::new();
        for (action, verb) in ACTIONS {
            let changes = diffs().flat_map(|diff| &diff.changes).filter(|change| change.action == action);
            let objects: Vec<_> = changes.map(|change| &change.object).collect();
            if !objects.is_empty() {
                actions.push((action, verb, objects));
            }
        }

        let mut volumes: Vec<_> = diffs().flat_map(|diff| &diff.volumes).chain(other_claims).collect();
        volumes.sort();
        volumes.dedup_by(|a, b| a.namespace == b.namespace && a.name == b.name);

        Self {
            affected: diffs().count(),
            changing: diffs().filter(|diff| !diff.changes.is_empty()).count(),
            failing: diffs().filter(|diff| !diff.errors.is_empty()).count(),
            actions,
            volumes,
        }
    }
}
