//! A forecast, reduced to what is shown, so that a large fleet's fit in memory.

use anyhow::Result;
use rondo_api::messages::ObjectRef;
use rondo_inspect::text;
use rondo_objects::compare::changed_paths;
use rondo_objects::identity::Key;
use rondo_reconcile::plan::Action;
use serde_json::Value;

use super::{CompositionAction, CompositionPreview, DeletedClaim, Diagnostic, ObjectChange};

/// The actions, with those that lose something first, each with its verb.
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
    /// Its instance, if it has one.
    pub known_as: Key,
    /// What is done to it itself.
    pub action: CompositionAction,
    /// In the order of [`ACTIONS`].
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
    /// The action.
    pub action: Action,
    /// Whether it waits for `rondo approve`.
    pub held: bool,
    /// The paths of the fields that change.
    pub fields: Vec<String>,
    /// Lines of YAML, each led by a space, `-` or `+`.
    pub diff: String,
}

impl CompositionDiff {
    /// `explain` words a fault, perhaps with its file and line.
    pub fn new(forecast: CompositionPreview, explain: impl Fn(&Diagnostic) -> String) -> Result<Self> {
        let CompositionPreview { composition, known_as, action, changes, volumes, faults, notes } = forecast;
        let mut changes = changes.into_iter().map(ObjectDiff::new).collect::<Result<Vec<_>>>()?;
        changes.sort_by_key(ObjectDiff::rank);
        let errors = faults.iter().map(explain).collect();
        Ok(Self { composition, known_as, action, changes, volumes, errors, notes })
    }

    /// Whether there is nothing to say of it.
    pub fn is_quiet(&self) -> bool {
        self.action == CompositionAction::Kept
            && self.changes.is_empty()
            && self.errors.is_empty()
            && self.notes.is_empty()
    }
}

impl ObjectDiff {
    fn new(ObjectChange { object, action, held, before, after }: ObjectChange) -> Result<Self> {
        let fields = if before.is_null() || after.is_null() { Vec::new() } else { changed_paths(&before, &after) };
        let yaml = |side: &Value| if side.is_null() { Ok(String::new()) } else { text::yaml(side) };
        Ok(Self { object, action, held, fields, diff: text::diff(&yaml(&before)?, &yaml(&after)?) })
    }

    pub(super) fn rank(&self) -> Option<usize> {
        ACTIONS.iter().position(|(action, _)| *action == self.action)
    }
}

/// What some outcomes come to.
pub struct Summary<'a> {
    /// How many Compositions there are.
    pub affected: usize,
    /// How many would have an object changed.
    pub changing: usize,
    /// How many would fail.
    pub failing: usize,
    /// The actions that would be taken, each with its verb and its objects.
    pub actions: Vec<(Action, &'static str, Vec<&'a ObjectRef>)>,
    /// The claims that would be deleted.
    pub volumes: Vec<&'a DeletedClaim>,
}

impl<'a> Summary<'a> {
    /// `volumes` are those that go with no Composition.
    pub fn of(groups: &'a [Vec<CompositionDiff>], volumes: &'a [DeletedClaim]) -> Self {
        let outcomes = || groups.iter().flatten();
        let objects = |action| {
            Vec::from_iter(
                outcomes().flat_map(|one| &one.changes).filter(|one| one.action == action).map(|one| &one.object),
            )
        };
        let mut volumes = Vec::from_iter(outcomes().flat_map(|one| &one.volumes).chain(volumes));
        volumes.sort();
        volumes.dedup_by(|a, b| a.namespace == b.namespace && a.name == b.name);
        Self {
            affected: outcomes().count(),
            changing: outcomes().filter(|one| !one.changes.is_empty()).count(),
            failing: outcomes().filter(|one| !one.errors.is_empty()).count(),
            actions: ACTIONS
                .iter()
                .map(|(action, verb)| (*action, *verb, objects(*action)))
                .filter(|one| !one.2.is_empty())
                .collect(),
            volumes,
        }
    }
}
