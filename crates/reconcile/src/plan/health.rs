//! The health of a Composition's objects after a reconcile. Readiness lasts once it is reached, and health does not.

use rondo_api::{KindRef, Severity};
use rondo_manifest::policy::Modes;
use rondo_manifest::readiness;
use rondo_objects::health::Verdict;
use rondo_objects::identity::{describe, digest};
use rondo_objects::json::text;
use rondo_objects::words::shorten;
use rondo_objects::{health, kinds};
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_slices::messages;
use rondo_status::health::Finding;
use serde_json::Value;

use super::report::Report;
use super::task::Task;

const MAX_MESSAGE: usize = 400;
const BUILT_IN_KINDS_WITH_HEALTH: [&str; 8] = [
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "Job",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicaSet",
    "StatefulSet",
];

/// What reading an entry's object gave. An object that does not exist is null.
pub(crate) type Reading = (usize, Result<Value, rondo_cluster::Error>);

/// Something that is wrong with one entry.
struct Trouble {
    index: usize,
    why: String,
    /// Whether no waiting will help.
    failed: bool,
    /// Whether the live object shows the trouble, and not only the entry's state.
    shown: bool,
}

pub(super) fn can_be_unhealthy(kind: &KindRef) -> bool {
    kinds::is_custom(kind) || BUILT_IN_KINDS_WITH_HEALTH.contains(&kind.kind.as_str())
}

/// Whether an entry's live object can tell more than its readiness has.
pub fn is_telling(entry: &Entry, composition: &Value) -> bool {
    let state = &entry.stored.state;
    // A Job that its TTL has removed, or an object that is left as somebody deleted it.
    let stays_gone = state.live.as_ref().is_some_and(|live| live.gone);
    if !entry.wanted() || !state.reconciled || stays_gone {
        return false;
    }
    let has_health = can_be_unhealthy(&entry.stored.object.kind) || !entry.rules.checks.is_empty();
    has_health && Modes::parse(&entry.stored.head.get(), composition).is_ok_and(|modes| !modes.hands_off())
}

/// The health of a live object, by its readiness checks and then by the rules of kstatus. `live` is null if the object
/// does not exist.
pub fn evaluate(entry: &Entry, live: &Value, composition: &Value, has_secrets: bool) -> Verdict {
    messages::screened(unscreened_health(entry, live, composition), live, has_secrets)
}

fn unscreened_health(entry: &Entry, live: &Value, composition: &Value) -> Verdict {
    if live.is_null() {
        return Verdict::Waiting("it does not exist".into());
    }
    if let waiting @ Verdict::Waiting(_) = readiness::evaluate(&entry.rules.checks, live, composition) {
        return health::failure(live).map_or(waiting, Verdict::Failed);
    }
    // If a pod needs the claim, that pod's health tells.
    if health::unused_claim_class(live).is_some() {
        return Verdict::Ready(None);
    }
    if has_stale_ready_condition(live) {
        return Verdict::Waiting("its controller has yet to see its change".into());
    }
    health::evaluate(live)
}

fn has_stale_ready_condition(live: &Value) -> bool {
    let Some(generation) = live["metadata"]["generation"].as_i64() else { return false };
    let is_stale = |condition: &Value| condition["observedGeneration"].as_i64().is_some_and(|seen| seen < generation);
    let mut conditions = live["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && is_stale(condition))
}

/// The entries whose live objects have to be read. Behind a ManifestWork hub none can be.
pub(crate) fn entries_to_read(report: &Report, task: &Task) -> Vec<usize> {
    if task.managed_cluster.is_some() {
        return Vec::new();
    }
    report.own_entries().filter(|(_, entry)| is_telling(entry, task.composition)).map(|(index, _)| index).collect()
}

/// What the states and the objects that were read amount to. The finding names the worst trouble.
pub(crate) fn finding(report: &Report, task: &Task, readings: &[Reading]) -> Finding {
    let has_secrets = messages::has_secrets(&report.entries);
    let in_objects = readings.iter().filter_map(|reading| trouble_in_object(report, task, reading, has_secrets));
    let in_states = report.own_entries().filter_map(|(index, _)| trouble_in_state(report, index));
    let troubles: Vec<Trouble> = in_objects.chain(in_states).collect();

    let generations = generations_digest(readings);
    let shown = troubles.iter().any(|trouble| trouble.shown);
    let Some(worst) = troubles.into_iter().min_by_key(|trouble| (!trouble.failed, !trouble.shown)) else {
        return Finding { generations, ..Finding::default() };
    };

    let mut mask = Mask::default();
    entry::learn_secrets(&mut mask, &report.entries);
    let message = format!("{}: {}", describe(&report.entries[worst.index].stored.object), worst.why);
    Finding { trouble: shorten(&mask.hide(&message), MAX_MESSAGE), failed: worst.failed, shown, generations }
}

fn trouble_in_object(report: &Report, task: &Task, (index, live): &Reading, has_secrets: bool) -> Option<Trouble> {
    let index = *index;
    let live = match live {
        Ok(live) => live,
        Err(error) => {
            return Some(Trouble { index, why: format!("it cannot be read: {error}"), failed: false, shown: false });
        }
    };
    match evaluate(&report.entries[index], live, task.composition, has_secrets) {
        Verdict::Ready(_) => None,
        Verdict::Waiting(why) => Some(Trouble { index, why, failed: false, shown: true }),
        Verdict::Failed(why) => Some(Trouble { index, why, failed: true, shown: true }),
    }
}

fn trouble_in_state(report: &Report, index: usize) -> Option<Trouble> {
    let stored = &report.entries[index].stored;
    let state = &stored.state;
    let trouble = |why: &str, failed| Some(Trouble { index, why: why.into(), failed, shown: false });

    if !state.reconciled
        && let Some(fault) = &report.faults[index]
    {
        // Data that waits for a person is no fault of any revision.
        if report.undecided.contains(&index) {
            return None;
        }
        return trouble(&fault.message, fault.severity == Severity::Stalled);
    }
    if stored.deleted || state.reconciled && state.ready.is_some() {
        return None;
    }
    if state.waiting.is_empty() {
        return trouble("it has yet to be applied", false);
    }
    trouble(&state.waiting, state.live.as_ref().is_some_and(|live| live.failed))
}

/// A digest that changes when one of the objects is changed or made again.
fn generations_digest(readings: &[Reading]) -> String {
    let mut generations = String::new();
    for live in readings.iter().filter_map(|(_, live)| live.as_ref().ok()) {
        generations += &format!("{} {},", text(live, "/metadata/uid"), live["metadata"]["generation"]);
    }
    digest(&[&generations], 12)
}
