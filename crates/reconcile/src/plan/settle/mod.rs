//! Decides what happens to a desired object once it has been read. The functions are in the order of their use.

use rondo_api::Prior;
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::policy::{CHART_CRDS, Drift};
use rondo_manifest::update::{self, Purpose};
use rondo_objects::identity::{Key, describe};
use rondo_objects::{compare, fields};
use rondo_slices::eno;
use serde_json::Value;

use super::desired::DesiredObject;
use super::eno::follows_composition;

/// How far Rondo concerns itself with an object.
#[derive(Debug, PartialEq, Eq)]
pub enum Involvement {
    /// The object is disabled or only referred to. Our marks are taken off, and nothing else is written.
    HandsOff,
    /// The object stays as Eno left it, and only its readiness is evaluated.
    Observe,
    /// The object is made as its manifest says.
    Manage,
}

pub fn involvement(desired: &DesiredObject, live: Option<&Value>) -> Involvement {
    let source = desired.source();
    let is_to_be_compared = desired.task().is_due(source) || (live.is_some() && follows_composition(source));
    if desired.modes.hands_off() {
        Involvement::HandsOff
    } else if source.is_left_by_eno() && (!is_to_be_compared || desired.entry.is_overruled_by_patch()) {
        Involvement::Observe
    } else {
        Involvement::Manage
    }
}

/// What is done about an object that does not exist.
#[derive(Debug, PartialEq, Eq)]
pub enum WhenAbsent {
    Create,
    /// The object is a Job that has run, and that its TTL has removed.
    Expired,
    /// Somebody deleted the object, and its drift mode says to report that.
    ReportDeletion,
    /// Somebody deleted the object, and its drift mode says to ignore that.
    IgnoreDeletion,
    /// Somebody deletes the object again and again.
    DelayRepair,
    /// The object is a webhook or policy binding that has to wait, for this reason.
    Wait(String),
}

pub fn when_absent(desired: &DesiredObject) -> WhenAbsent {
    let situation = desired.situation();
    // The mark still tells after a synthesis in which the object was awaited.
    let has_same_mark =
        |record: &Prior| record.live.as_ref().is_some_and(|live| live.mark == desired.manifest.mark && !live.awaited);
    let has_run = desired.applied().is_some()
        || desired.record.as_ref().is_some_and(|record| record.unchanged || has_same_mark(record));
    if has_run && !situation.renew && update::expires(&desired.manifest.content) {
        return WhenAbsent::Expired;
    }

    match update::absent(situation) {
        Purpose::Report if situation.drift == Drift::Report => return WhenAbsent::ReportDeletion,
        Purpose::Report => return WhenAbsent::IgnoreDeletion,
        Purpose::Repair if desired.is_repair_delayed() => return WhenAbsent::DelayRepair,
        Purpose::Repair | Purpose::Change => {}
    }
    if !desired.is_held_back()
        && let Some(first) = desired.would_lock_out()
    {
        let first = describe(&first.stored.object);
        return WhenAbsent::Wait(format!("it could lock out {first}, and waits until that is applied"));
    }
    WhenAbsent::Create
}

/// What follows from the ownership of an object that exists.
#[derive(Debug, PartialEq, Eq)]
pub enum WhenPresent<'a> {
    /// The object is ours or nobody's.
    Write,
    /// The object carries the marks of another Composition, which is named if it is in our cluster. If that Composition
    /// is gone, the object counts as nobody's.
    Share(Option<&'a Key>),
    /// The object is somebody else's copy of a chart's CRD. Many charts bring one, each of its own age, and Helm leaves
    /// the one that is there.
    Observe,
}

pub fn when_present<'a>(desired: &DesiredObject, ownership: &'a Ownership) -> WhenPresent<'a> {
    match ownership {
        Ownership::Other(_) | Ownership::Free if desired.source().rules.group.number == CHART_CRDS => {
            WhenPresent::Observe
        }
        Ownership::Other(other) => WhenPresent::Share(other.as_ref()),
        Ownership::Free | Ownership::Marked | Ownership::Recorded { .. } => WhenPresent::Write,
    }
}

/// Whether an object may be written only if the rules of adoption allow it.
pub fn needs_adoption_check(desired: &DesiredObject, ownership: &Ownership) -> bool {
    let may_adopt = desired.modes.adopt || eno::is_listed_by_eno(&desired.source().stored);
    matches!(ownership, Ownership::Other(_) | Ownership::Free) && !may_adopt
}

/// What is done to an existing object that is ours, or that may be taken over.
#[derive(Debug, PartialEq, Eq)]
pub enum Update {
    /// The object is as it should be.
    Keep,
    /// The object has drifted, and stays so.
    IgnoreDrift,
    /// Somebody takes the marks off the object again and again.
    DelayRepair,
    /// Only the marks are written.
    Mark,
    /// A dry run tells whether the object differs; see [`comparison`].
    Compare(Purpose),
    Write(Purpose),
}

pub fn update(desired: &DesiredObject, live: &Value, ownership: &Ownership) -> Update {
    let manager = &desired.task().owner.manager;
    match update::step(desired.situation(), live, *ownership == Ownership::Marked, manager) {
        update::Step::Keep | update::Step::Compare(Purpose::Change | Purpose::Repair)
            if has_fields_to_migrate(desired, live) =>
        {
            Update::Write(Purpose::Change)
        }
        update::Step::Keep => Update::Keep,
        update::Step::Tolerate => Update::IgnoreDrift,
        update::Step::Mark if desired.is_repair_delayed() && desired.applied().is_some() => Update::DelayRepair,
        update::Step::Mark => Update::Mark,
        update::Step::Compare(purpose) => Update::Compare(purpose),
        update::Step::Write(purpose) => Update::Write(purpose),
    }
}

/// Whether a field manager that Rondo is to replace still holds fields of the object.
fn has_fields_to_migrate(desired: &DesiredObject, live: &Value) -> bool {
    let task = desired.task();
    let api_version = &desired.object.kind.api_version;
    desired.is_server_side()
        && task.settings.migration.apply(marks::managed_fields(live), &task.owner.manager, api_version).is_some()
}

/// What a dry run of a write has shown.
#[derive(Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    /// The object differs, and that is only reported.
    ReportDrift,
    /// The write has to be made.
    Write,
}

/// Compares a live object with what writing it would leave.
pub fn comparison(live: &Value, after: &Value, purpose: Purpose, manager: &str) -> Comparison {
    let fingerprint = |object: &Value| fields::fingerprint(marks::managed_fields(object), manager);
    let has_same_values = || compare::changed_paths(live, after).is_empty();
    match purpose {
        Purpose::Report if has_same_values() => Comparison::Same,
        Purpose::Report => Comparison::ReportDrift,
        // A field that we no longer hold could change unseen, even if it has our value now.
        _ if fingerprint(live) == fingerprint(after) && has_same_values() => Comparison::Same,
        Purpose::Change | Purpose::Repair => Comparison::Write,
    }
}

#[cfg(test)]
mod tests;
