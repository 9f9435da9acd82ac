//! What to do about a wanted object, once it has been read.

use rondo_api::{Live, keys};
use rondo_objects::fields;
use rondo_objects::identity::text;
use serde_json::Value;

use crate::marks;
use crate::policy::{Drift, Write};

/// The fingerprint of a live object. `mark` is empty unless it is ours.
pub fn observe(live: &Value, mark: &str, manager: &str) -> Live {
    let mut conditions = live["status"]["conditions"].as_array().into_iter().flatten();
    Live {
        uid: text(live, "/metadata/uid").into(),
        resource_version: text(live, "/metadata/resourceVersion").into(),
        mark: mark.into(),
        fields: if mark.is_empty() { String::new() } else { fields::fingerprint(marks::managed_fields(live), manager) },
        adopted: !mark.is_empty() && marks::is_kept_as(live, marks::ADOPTED),
        failed: expires(live) && conditions.any(|one| one["type"] == "Failed" && one["status"] == "True"),
        ..Default::default()
    }
}

/// What is known of a wanted object, apart from the object itself.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// How it is written.
    pub write: Write,
    /// What is done about drift.
    pub drift: Drift,
    /// The mark that it should have.
    pub mark: &'a str,
    /// How it was left when that mark was applied; `None` if it never was.
    pub applied: Option<&'a Live>,
    /// Whether its reconcile interval has come round.
    pub due: bool,
    /// Whether this synthesis has to write it afresh, as it does for a replaced or patched object.
    pub renew: bool,
    /// Whether a dry run has to confirm drift before a repair, since another's write may have been no drift at all.
    pub doubtful: bool,
}

/// Why an object is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Something else is wanted than before.
    Change,
    /// Somebody else changed it.
    Repair,
    /// It is not: the difference is only reported.
    Report,
}

/// The next step for an object that exists, and that no other Composition owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It is as it should be.
    Keep,
    /// It has drifted, and stays so.
    Tolerate,
    /// Only the marks are written.
    Mark,
    /// It is written.
    Write(Purpose),
    /// A dry run tells whether it differs.
    Compare(Purpose),
}

/// The next step for an existing object. `marked` says whether it carries our marks.
pub fn step(situation: Situation, live: &Value, marked: bool, manager: &str) -> Step {
    let Situation { write, drift, mark, applied, due, renew, doubtful } = situation;
    let (entries, live_mark) = (marks::managed_fields(live), marks::annotation(live, keys::HASH));
    let carries_mark = marked && live_mark == mark;
    if write == Write::CreateOnly {
        return if carries_mark { Step::Keep } else { Step::Mark };
    }
    // The mark is there without a record when a pass was cut short after its write.
    let Some(applied) = applied.filter(|_| !renew) else {
        return if carries_mark { Step::Compare(Purpose::Change) } else { Step::Write(Purpose::Change) };
    };
    // Another mark under our own manager is a stale applier's doing, which is undone whatever the drift mode.
    if live_mark != mark && fields::holds(entries, manager, &["metadata", "annotations", keys::HASH]) {
        return Step::Write(Purpose::Change);
    }
    let now = observe(live, mark, manager);
    let touched = !carries_mark || applied.gone || (&now.uid, &now.fields) != (&applied.uid, &applied.fields);
    match drift {
        _ if !touched && !applied.drifted && !due => Step::Keep,
        Drift::Ignore if !due => Step::Tolerate,
        Drift::Report => Step::Compare(Purpose::Report),
        Drift::Correct if touched && write == Write::Apply && !doubtful && fields::scaled_by(entries).is_none() => {
            Step::Write(Purpose::Repair)
        }
        Drift::Correct | Drift::Ignore => Step::Compare(Purpose::Repair),
    }
}

/// Why an object that is absent is created, or `Report` if it stays absent.
pub fn absent(situation: Situation) -> Purpose {
    match situation.drift {
        _ if situation.applied.is_none() || situation.renew => Purpose::Change,
        Drift::Correct => Purpose::Repair,
        Drift::Ignore if situation.due => Purpose::Repair,
        Drift::Ignore | Drift::Report => Purpose::Report,
    }
}

/// Whether the cluster removes this object by itself once it has done its work.
pub fn expires(manifest: &Value) -> bool {
    manifest["apiVersion"] == "batch/v1"
        && manifest["kind"] == "Job"
        && manifest["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// A StatefulSet's manifest with the replicas and ordinals that writing it over `live` would leave.
pub fn with_resulting_pods(manifest: &Value, live: &Value, write: Write, manager: &str) -> Value {
    let mut after = manifest.clone();
    for field in ["replicas", "ordinals"] {
        let is_reset = write == Write::Replace || fields::holds(marks::managed_fields(live), manager, &["spec", field]);
        if manifest["spec"][field].is_null() && !is_reset {
            json_patch::merge(&mut after, &serde_json::json!({"spec": {field: live["spec"][field]}}));
        }
    }
    yield_replicas(&mut after, live, true);
    after
}

/// Leaves the replica count to an autoscaler that holds it.
pub fn yield_replicas(body: &mut Value, live: &Value, whole_object: bool) {
    if fields::scaled_by(marks::managed_fields(live)).is_some()
        && let Some(spec) = body.get_mut("spec").and_then(Value::as_object_mut)
    {
        match live["spec"].get("replicas").filter(|_| whole_object) {
            Some(replicas) => spec.insert("replicas".into(), replicas.clone()),
            None => spec.remove("replicas"),
        };
    }
}
