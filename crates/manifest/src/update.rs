//! Whether a desired object needs a write, once its live object has been read.
//!
//! Rondo avoids comparing content. The hash mark on the live object says which manifest was applied, and the
//! fingerprint of Rondo's managed fields says whether anybody has changed those since. Only when these leave doubt does
//! it ask the server for a dry run.

use rondo_api::{Live, keys};
use rondo_objects::fields;
use rondo_objects::json::{items, text};
use serde_json::{Value, json};

use crate::marks::{self, Keep};
use crate::policy::{Drift, Write};

/// What a slice records of a live object. `mark` is its hash mark, and is empty unless the Composition owns the object.
pub fn observe(live: &Value, mark: &str, manager: &str) -> Live {
    let mut observed = Live {
        uid: text(live, "/metadata/uid").into(),
        resource_version: text(live, "/metadata/resourceVersion").into(),
        mark: mark.into(),
        failed: expires(live) && has_failed(live),
        ..Default::default()
    };
    if !mark.is_empty() {
        observed.fields = fields::fingerprint(marks::managed_fields(live), manager);
        observed.adopted = Keep::of(live).adopted;
    }
    observed
}

fn has_failed(job: &Value) -> bool {
    let conditions = items(&job["status"]["conditions"]);
    conditions.iter().any(|condition| condition["type"] == "Failed" && condition["status"] == "True")
}

/// What is known of a desired object, apart from its live object.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// How the object is written.
    pub write: Write,
    /// What is done about drift.
    pub drift: Drift,
    /// The hash mark that the object should have.
    pub mark: &'a str,
    /// What was observed when that mark was applied, or `None` if it never was.
    pub applied: Option<&'a Live>,
    /// Whether the object's reconcile interval has come round.
    pub due: bool,
    /// Whether this synthesis has to write the object afresh, as it does one that is replaced or patched.
    pub renew: bool,
    /// Whether a dry run has to confirm drift before a repair, since another's write may have been no drift at all.
    pub doubtful: bool,
}

/// Why an object is written or compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The desired object has changed.
    Change,
    /// Somebody else has changed the live object, which is to be repaired.
    Repair,
    /// Somebody else has changed the live object, and that is only to be reported.
    Report,
}

/// What to do with an object that exists, and that no other Composition owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing, because the object is as it should be.
    Keep,
    /// Nothing, although the object has drifted.
    Tolerate,
    /// Write only the marks.
    Mark,
    /// Write the object.
    Write(Purpose),
    /// Find out by a dry run whether the object differs.
    Compare(Purpose),
}

/// Decides what to do with an existing object. `marked` says whether it carries this Composition's marks.
pub fn step(situation: Situation, live: &Value, marked: bool, manager: &str) -> Step {
    let entries = marks::managed_fields(live);
    let has_desired_hash = marks::annotation(live, keys::HASH) == situation.mark;
    let carries_mark = marked && has_desired_hash;

    if situation.write == Write::CreateOnly {
        return if carries_mark { Step::Keep } else { Step::Mark };
    }

    let applied = match situation.applied {
        Some(applied) if !situation.renew => applied,
        // The mark is there without a record when a reconcile was cut short after its write.
        _ if carries_mark => return Step::Compare(Purpose::Change),
        _ => return Step::Write(Purpose::Change),
    };

    // Another hash under Rondo's own manager is a stale applier's doing, which is undone whatever the drift mode.
    if !has_desired_hash && fields::holds(entries, manager, &["metadata", "annotations", keys::HASH]) {
        return Step::Write(Purpose::Change);
    }

    let now = observe(live, situation.mark, manager);
    let was_touched = !carries_mark || applied.gone || now.uid != applied.uid || now.fields != applied.fields;
    if !was_touched && !applied.drifted && !situation.due {
        return Step::Keep;
    }

    match situation.drift {
        Drift::Report => Step::Compare(Purpose::Report),
        Drift::Ignore if situation.due => Step::Compare(Purpose::Repair),
        Drift::Ignore => Step::Tolerate,
        Drift::Correct => {
            // An autoscaler changes the fingerprint too, and that is no drift.
            let has_surely_drifted = was_touched && !situation.doubtful && fields::scaled_by(entries).is_none();
            if has_surely_drifted && situation.write == Write::Apply {
                Step::Write(Purpose::Repair)
            } else {
                Step::Compare(Purpose::Repair)
            }
        }
    }
}

/// Why an object that is absent is created, or `Report` if it stays absent.
pub fn absent(situation: Situation) -> Purpose {
    if situation.applied.is_none() || situation.renew {
        return Purpose::Change;
    }
    match situation.drift {
        Drift::Correct => Purpose::Repair,
        Drift::Ignore if situation.due => Purpose::Repair,
        Drift::Ignore | Drift::Report => Purpose::Report,
    }
}

/// Whether this is a Job that the cluster removes by itself once it has finished.
pub fn expires(manifest: &Value) -> bool {
    manifest["apiVersion"] == "batch/v1"
        && manifest["kind"] == "Job"
        && manifest["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// What a write does to the fields that its body leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteExtent {
    /// The write leaves them to their owners, as a server-side apply does.
    Fields,
    /// The write may erase them, so the body has to repeat the live values that are to stay.
    WholeObject,
}

/// A StatefulSet's manifest with the replicas and ordinals that writing it over `live` would leave.
pub fn with_resulting_pods(manifest: &Value, live: &Value, write: Write, manager: &str) -> Value {
    let mut after = manifest.clone();
    for field in ["replicas", "ordinals"] {
        let is_reset = write == Write::Replace || fields::holds(marks::managed_fields(live), manager, &["spec", field]);
        if manifest["spec"][field].is_null() && !is_reset {
            json_patch::merge(&mut after, &json!({"spec": {field: live["spec"][field]}}));
        }
    }
    defer_to_autoscaler(&mut after, live, WriteExtent::WholeObject);
    after
}

/// Changes the body of a write so that it leaves the replica count to an autoscaler that holds it.
pub fn defer_to_autoscaler(body: &mut Value, live: &Value, extent: WriteExtent) {
    if fields::scaled_by(marks::managed_fields(live)).is_none() {
        return;
    }
    let Some(Value::Object(spec)) = body.get_mut("spec") else { return };
    match (extent, live["spec"].get("replicas")) {
        (WriteExtent::WholeObject, Some(replicas)) => spec.insert("replicas".into(), replicas.clone()),
        _ => spec.remove("replicas"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A live object with this hash mark, of which Rondo holds the mark and one other field.
    fn live(mark: &str, held_field: &str) -> Value {
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{}", keys::HASH): {}}}, held_field: {}});
        let entries = json!([{"manager": "eno", "fieldsV1": fields}]);
        json!({"metadata": {"uid": "1", "annotations": {keys::HASH: mark}, "managedFields": entries}})
    }

    #[test]
    fn the_action_for_each_situation() {
        let intact = live("new", "f:a");
        let edited = live("new", "f:b");
        let outdated = live("old", "f:a");
        let applied = observe(&intact, "new", "eno");
        let usual = Situation {
            write: Write::Apply,
            drift: Drift::Correct,
            mark: "new",
            applied: Some(&applied),
            due: false,
            renew: false,
            doubtful: false,
        };
        let ignoring = Situation { drift: Drift::Ignore, ..usual };

        for (situation, live, expected) in [
            (usual, &intact, Step::Keep),
            (Situation { due: true, ..usual }, &intact, Step::Compare(Purpose::Repair)),
            (Situation { renew: true, ..usual }, &intact, Step::Compare(Purpose::Change)),
            (Situation { applied: None, ..usual }, &intact, Step::Compare(Purpose::Change)),
            (Situation { applied: None, ..usual }, &outdated, Step::Write(Purpose::Change)),
            (usual, &edited, Step::Write(Purpose::Repair)),
            (Situation { doubtful: true, ..usual }, &edited, Step::Compare(Purpose::Repair)),
            (Situation { write: Write::Replace, ..usual }, &edited, Step::Compare(Purpose::Repair)),
            (Situation { drift: Drift::Report, ..usual }, &edited, Step::Compare(Purpose::Report)),
            (ignoring, &edited, Step::Tolerate),
            (Situation { due: true, ..ignoring }, &edited, Step::Compare(Purpose::Repair)),
            (ignoring, &outdated, Step::Write(Purpose::Change)),
            (Situation { write: Write::CreateOnly, ..usual }, &edited, Step::Keep),
            (Situation { write: Write::CreateOnly, ..usual }, &outdated, Step::Mark),
        ] {
            assert_eq!(step(situation, live, true, "eno"), expected, "{situation:?} with {live}");
        }
    }
}
