//! Keeps an object whose update waits, or was refused, as it was last applied.

use std::collections::HashSet;

use rondo_api::{Prior, ResourceState, keys};
use rondo_manifest::marks;
use rondo_objects::fields;
use rondo_slices::history::recorded_mark;
use serde_json::Value;

use super::eno;
use super::fault::Fault;
use super::inventory::{EntryRef, Inventory};
use super::outcome::EntryOutcome;
use super::scope::StateScope;

/// Holds back the entries of the groups that were not reached. Returns the entries that may need repair, from among
/// those and the ones that were reached but not applied.
pub fn hold_back(inventory: &mut Inventory, unreached: &[usize]) -> Vec<usize> {
    let mut suspects = Vec::new();
    if !inventory.task.dry_run {
        let unreached: HashSet<usize> = unreached.iter().copied().collect();
        suspects = inventory.select(|entry| may_need_repair(entry, &unreached));
    }
    for &index in unreached {
        if inventory.entry(index).is_own() {
            hold_back_entry(inventory, index);
        }
    }
    suspects
}

fn may_need_repair(entry: EntryRef, unreached: &HashSet<usize>) -> bool {
    let state = entry.state();
    let is_unreached = unreached.contains(&entry.index);
    let is_stuck = || !state.reconciled && (entry.fault().is_some() || entry.awaits_definition().is_some());
    let update_waits = is_unreached || entry.get().awaits().is_some() || is_stuck();
    if !update_waits {
        return false;
    }

    let last_repair_failed = is_unreached && !state.reconciliation_error.is_empty();
    // What Eno applied is not watched until it has marks.
    let lacks_marks = !entry.stored().from_eno && entry.stored().applied().is_some_and(|record| record.live.is_none());
    // No watch reports drift that is on record, such as that of an object whose prune had been waiting.
    let prior = entry.stored().prior.as_ref().and_then(|prior| prior.live.as_ref());
    let has_inherited_drift = state.live.is_none() && prior.is_some_and(|live| live.drifted);
    let is_suspect = entry.is_hinted() || entry.is_due() || last_repair_failed || lacks_marks || has_inherited_drift;
    is_suspect && is_repairable(entry)
}

/// Whether an entry's object was applied, and is ours to repair. A Patch may be meant to have undone the apply.
fn is_repairable(entry: EntryRef) -> bool {
    entry.get().wanted()
        && entry.patch().is_none()
        && eno::check_annotations(entry).is_ok()
        && entry.static_modes().is_ok_and(|modes| !modes.hands_off())
        && entry.stored().applied().is_some()
}

/// Leaves an entry for a later reconcile, because an earlier group is not ready.
fn hold_back_entry(inventory: &mut Inventory, index: usize) {
    let entry = inventory.entry(index);
    let task = entry.task();
    let is_repairable = is_repairable(entry);
    let is_outdated = entry.current_scope() != StateScope::AnySynthesis && !entry.is_seen_in_this_synthesis();

    // A Job that has run and gone must not lose the record of that to a hint about other objects.
    let is_gone = entry.state().live.as_ref().is_some_and(|live| live.gone);
    let may_have_changed = inventory.recheck.contains(&index) || task.hints.all && !is_gone;
    let has_unanswered_hint = may_have_changed && !is_repairable && !entry.get().is_left_by_eno();
    let changed_while_held = entry.is_hinted() && !is_outdated && entry.state().follow;
    let interval = (is_repairable && !entry.stored().from_eno).then(|| task.declared_interval(entry.get()));

    let state = &mut inventory.entries[index].stored.state;
    if is_outdated {
        state.ready = None;
        state.waiting.clear();
    }
    if let Some(interval) = interval {
        state.interval_millis = interval;
    }
    // A hint will not come again, so the state has to remember it.
    if has_unanswered_hint {
        state.reconciled = false;
    }
    if changed_while_held {
        state.synthesis = StateScope::ChangedWhileHeld(inventory.task.synthesis).to_string();
    }
}

/// The mark of the manifest that an object is to be kept at. A reconcile that was cut short may have got further than
/// its record says, and must not be undone, so a mark of ours on the live object comes first.
pub fn mark_to_keep<'a>(record: &'a Prior, live: Option<&'a Value>, manager: &str) -> &'a str {
    match live {
        Some(live) if fields::holds(marks::managed_fields(live), manager, &["metadata", "annotations", keys::HASH]) => {
            marks::annotation(live, keys::HASH)
        }
        _ => recorded_mark(record),
    }
}

/// The outcome of a repair, whose `result` is `None` if there was no manifest to give. The state learns how the object
/// stands, and nothing of its readiness.
pub fn outcome(entry: EntryRef, result: Result<Option<EntryOutcome>, Fault>) -> Option<EntryOutcome> {
    // The fault that the new manifest has met remains what has to be fixed.
    let update_fault = entry.fault().cloned();
    let mut state = entry.state().clone();
    if update_fault.is_none() {
        state.reconciliation_error.clear();
    }

    let repaired = match result {
        Ok(repaired) => repaired,
        Err(fault) if update_fault.is_some() && !fault.is_superseded() => return None,
        Err(fault) => {
            state.reconciled = false;
            state.reconciliation_error = fault.cause.message.clone();
            return Some(EntryOutcome { fault: Some(fault), ..EntryOutcome::of(state) });
        }
    };

    // A restore may have brought back an earlier version, which has to be updated when its group is reached.
    let may_be_other_version = repaired.as_ref().is_none_or(|repaired| mark(&repaired.state) != mark(&state));
    if state.reconciled && entry.has_current_scope() && may_be_other_version {
        state.synthesis = StateScope::ChangedWhileHeld(entry.task().synthesis).to_string();
    }
    Some(match repaired {
        None => EntryOutcome { fault: update_fault, ..EntryOutcome::of(state) },
        Some(repaired) => {
            state.live = repaired.state.live;
            EntryOutcome { state, fault: update_fault, ..repaired }
        }
    })
}

fn mark(state: &ResourceState) -> Option<&str> {
    state.live.as_ref().map(|live| live.mark.as_str())
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;

    use super::*;
    use crate::plan::testing::*;

    #[test]
    fn a_hint_about_a_held_object_leads_to_a_repair_or_is_remembered() {
        let mut given = Given::default();
        given.hints.all = true;
        let ours = given.applied(desired("ConfigMap", "ours", &[])).0;
        let disabled = ready(desired("ConfigMap", "disabled", &[(keys::DISABLE_RECONCILIATION, "true")]));
        let mut inventory = given.inventory(vec![ours, desired("ConfigMap", "new", &[]), disabled]);

        assert_eq!(hold_back(&mut inventory, &[0, 1, 2]), [0]);
        assert_eq!(inventory.select(|entry| entry.state().reconciled), [0]);
    }
}
