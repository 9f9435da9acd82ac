//! Builds the states that entries record.

use rondo_api::{Live, ResourceState, reasons};
use rondo_manifest::policy::{Deletion, Modes};
use rondo_manifest::readiness;
use rondo_manifest::update::{expires, observe};
use rondo_objects::health::Verdict;
use rondo_objects::meta::{stamp, terminating};
use rondo_objects::{health, identity, kinds};
use rondo_slices::messages;
use serde_json::Value;

use super::fault::Fault;
use super::inventory::EntryRef;
use super::outcome::EntryOutcome;
use super::scope::StateScope;
use super::task::Task;

/// The fingerprint of a live object that is not ours.
pub fn unowned(live: &Value) -> Live {
    observe(live, "", "")
}

/// The state of an entry that is reconciled, with its readiness evaluated on `live`. `record` is the object's
/// fingerprint.
pub fn reconciled(entry: EntryRef, modes: &Modes, live: Option<&Value>, mut record: Option<Live>) -> ResourceState {
    let task = entry.task();
    let (ready, waiting) = match readiness_of(entry, modes, live, record.as_ref()) {
        Verdict::Ready(time) => (Some(time.map_or_else(|| task.now(), stamp)), String::new()),
        Verdict::Waiting(why) => (None, why),
        Verdict::Failed(why) => {
            if let Some(record) = &mut record {
                record.failed = true;
            }
            (None, why)
        }
    };

    // Eno's objects are left alone, so there is nothing that their overrides could react to.
    let is_untouched = entry.get().is_left_by_eno() && record.as_ref().is_none_or(|record| record.mark.is_empty());
    let has_active_overrides = !entry.rules().overrides.is_empty() && !is_untouched;
    ResourceState {
        reconciled: true,
        follow: ready.is_none() || has_active_overrides,
        synthesis: entry.current_scope().to_string(),
        interval_millis: task.settings.intervals.millis(modes),
        live: record,
        ready,
        waiting,
        ..Default::default()
    }
}

/// The state of an entry whose object is not ours to write.
pub fn observed(entry: EntryRef, modes: &Modes, live: Option<&Value>) -> ResourceState {
    reconciled(entry, modes, live, live.map(unowned))
}

fn readiness_of(entry: EntryRef, modes: &Modes, live: Option<&Value>, record: Option<&Live>) -> Verdict {
    if let Some(live) = live
        && terminating(live)
    {
        let has_expired = expires(live) && record.is_some_and(|record| !record.awaited);
        let stays_gone = modes.hands_off() || entry.stored().patch || has_expired;
        if !stays_gone {
            return Verdict::Waiting("it is being deleted, and will be created again once it is gone".into());
        }
    }
    if let Some(time) = entry.ready_since() {
        return Verdict::Ready(Some(time.0));
    }
    match live {
        Some(live) => messages::screened(run_checks(entry, modes, live), live, entry.inventory.has_secrets),
        None if entry.rules().checks.is_empty() => Verdict::Ready(None),
        None => Verdict::Waiting("it does not exist, so its readiness checks cannot pass".into()),
    }
}

fn run_checks(entry: EntryRef, modes: &Modes, live: &Value) -> Verdict {
    if identity::is_crd(&entry.object().kind)
        && let unready @ (Verdict::Waiting(_) | Verdict::Failed(_)) = health::established(live)
    {
        return unready;
    }
    let checks = &entry.rules().checks;
    if checks.is_empty() && modes.auto_health {
        return health::evaluate(live);
    }
    match readiness::evaluate(checks, live, entry.task().composition) {
        waiting @ Verdict::Waiting(_) => health::failure(live).map_or(waiting, Verdict::Failed),
        verdict => verdict,
    }
}

/// The state of an entry that has to wait before anything is done to it.
pub fn postponed(entry: EntryRef, why: String) -> ResourceState {
    let old = entry.state();
    ResourceState { waiting: why, live: old.live.clone(), patched: old.patched.clone(), ..Default::default() }
}

/// The state of an entry that there is nothing more to do for. `live` is the fingerprint of its object, if one is kept.
pub fn finished(task: &Task, live: Option<Live>) -> ResourceState {
    let scope = if task.is_applying() { StateScope::AnySynthesis } else { StateScope::Deletion };
    ResourceState {
        reconciled: true,
        deleted: true,
        ready: Some(task.now()),
        live,
        synthesis: scope.to_string(),
        ..Default::default()
    }
}

/// Why a terminating object is still there.
pub fn why_terminating(live: &Value) -> String {
    let finalizers: Vec<_> = kinds::finalizers(live).collect();
    if finalizers.is_empty() {
        return "it is being deleted".into();
    }
    format!("it is being deleted, and waits for the finalizers {}", finalizers.join(", "))
}

/// Whether an entry counts as done in spite of this fault.
fn fails_open(entry: EntryRef, fault: &Fault) -> bool {
    if fault.awaits_decision() {
        // A held recreation or Patch must not hold up the groups after it.
        return !entry.is_unwanted();
    }
    let is_asked_for = entry.rules().fail_open.unwrap_or(entry.task().settings.fail_open);
    is_asked_for && fault.cause.reason == reasons::APPLY_FAILED && !fault.is_superseded()
}

/// Whether [`failed`] needs the live object, in order to run the readiness checks of an entry that fails open.
pub fn is_checked_despite(entry: EntryRef, fault: &Fault) -> bool {
    fails_open(entry, fault) && !entry.is_unwanted() && !entry.rules().checks.is_empty()
}

/// What is recorded when an entry fails. What was known of its object stays known.
pub fn failed(entry: EntryRef, fault: Fault, live: Option<&Value>) -> EntryOutcome {
    let mut state = ResourceState {
        reconciled: false,
        deleted: false,
        ready: entry.ready_since(),
        follow: false,
        waiting: String::new(),
        reconciliation_error: fault.cause.message.clone(),
        ..entry.state().clone()
    };
    if fails_open(entry, &fault)
        && let Ok(modes) = entry.static_modes()
    {
        count_as_done(entry, &modes, live, &mut state);
    }
    EntryOutcome { fault: Some(fault), ..EntryOutcome::of(state) }
}

fn count_as_done(entry: EntryRef, modes: &Modes, live: Option<&Value>, state: &mut ResourceState) {
    let task = entry.task();
    if !task.is_applying() {
        let is_awaited = modes.deletion == Deletion::Foreground;
        state.reconciled = !is_awaited;
        state.deleted = !is_awaited;
        return;
    }

    state.reconciled = true;
    if entry.stored().deleted || entry.rules().checks.is_empty() {
        state.ready.get_or_insert_with(|| task.now());
    } else {
        let checked = observed(entry, modes, live);
        state.ready = checked.ready;
        state.waiting = checked.waiting;
    }
    if !entry.stored().deleted {
        // Without the scope, each retry would stamp the entry's readiness anew.
        state.synthesis = entry.current_scope().to_string();
        state.patched.clear();
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;

    use super::*;
    use crate::gate::DeletedBy;
    use crate::plan::Goal;
    use crate::plan::testing::*;

    #[test]
    fn only_an_entry_that_fails_open_counts_as_done_despite_its_fault() {
        let open = (keys::FAIL_OPEN, "true");
        let foreground = (keys::DELETION_STRATEGY, "foreground");
        let deleting = Goal::Delete(DeletedBy::Person);
        // The state's `reconciled`, `ready` and `deleted`.
        for (annotations, goal, fault, expected) in [
            (vec![], APPLY, Fault::stalled("no"), (false, false, false)),
            (vec![open], APPLY, Fault::stalled("no"), (true, true, false)),
            (vec![open], APPLY, Fault::deletion_held("no"), (false, false, false)),
            (vec![open, (keys::READINESS, "false")], APPLY, Fault::stalled("no"), (true, false, false)),
            (vec![open], deleting, Fault::stalled("no"), (true, false, true)),
            (vec![open, foreground], deleting, Fault::stalled("no"), (false, false, false)),
        ] {
            let given = Given { goal, ..Given::default() };
            let inventory = given.inventory(vec![desired("ConfigMap", "a", &annotations)]);
            let state = failed(inventory.entry(0), fault, None).state;
            assert_eq!((state.reconciled, state.ready.is_some(), state.deleted), expected, "{annotations:?}");
            assert_eq!(state.reconciliation_error, "no");
        }
    }
}
