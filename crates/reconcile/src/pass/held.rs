//! Keeps an object whose update waits, or was refused, as it was last applied.

use std::collections::HashSet;

use rondo_api::ResourceState;

use super::state::CHANGED_WHILE_HELD;
use super::{Fault, Outcome, Pass};

impl Pass<'_> {
    /// Holds back the entries of the groups that were not reached. Returns those, of them and of the ones that were
    /// reached and not applied, that may need repair.
    pub(super) fn hold(&mut self, unreached: &[usize]) -> Vec<usize> {
        let is_unreached: HashSet<usize> = unreached.iter().copied().collect();
        let suspect = |index: &usize| {
            let entry = &self.entries[*index];
            let (state, unreached) = (&entry.stored.state, is_unreached.contains(index));
            let waits = unreached
                || entry.awaits().is_some()
                || !state.reconciled && (self.faults[*index].is_some() || self.awaits_definition(entry).is_some());
            let retried = unreached && !state.reconciliation_error.is_empty();
            // What Eno applied is not watched until it has marks.
            let unmarked = !entry.stored.from_eno && entry.stored.applied().is_some_and(|record| record.live.is_none());
            waits && (self.hinted(*index) || self.due(entry) || retried || unmarked) && self.is_kept(*index)
        };
        let suspects: Vec<usize> = (0..self.entries.len()).filter(suspect).filter(|_| !self.task.dry_run).collect();
        for index in unreached {
            if self.report.is_own(*index) {
                self.hold_back(*index);
            }
        }
        suspects
    }

    /// The outcome for an entry that awaits a value, if it does.
    pub fn awaiting(&self, index: usize) -> Option<Outcome> {
        let entry = &self.entries[index];
        let interval_millis = self.static_modes(entry).map_or(0, |modes| self.task.settings.intervals.millis(&modes));
        Some(Outcome::of(ResourceState { interval_millis, ..self.postponed(index, entry.awaits()?.into()) }))
    }

    /// Whether an entry's object was applied, and is ours to repair. A Patch may be meant to have undone that.
    fn is_kept(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        entry.wanted()
            && self.patched(index).is_none()
            && self.check_annotations(entry).is_ok()
            && self.static_modes(entry).is_ok_and(|modes| !modes.hands_off())
            && entry.stored.applied().is_some()
    }

    /// Leaves an entry for a later pass, because an earlier group is not ready.
    fn hold_back(&mut self, index: usize) {
        let entry = &self.entries[index];
        let afresh = !self.token(index).is_empty() && !self.seen_in_this_synthesis(index);
        let kept = self.is_kept(index);
        // A Job that has run and gone must not lose the record of that to a hint about other objects.
        let gone = entry.stored.state.live.as_ref().is_some_and(|live| live.gone);
        let unanswered =
            !kept && !entry.left_by_eno() && (self.recheck.contains(&index) || self.task.hints.all && !gone);
        let modes = self.static_modes(entry).ok().filter(|_| kept && !entry.stored.from_eno);
        let remembered = self.hinted(index) && !afresh && entry.stored.state.follow;
        let state = &mut self.entries[index].stored.state;
        if afresh {
            (state.ready, state.waiting) = (None, String::new());
        }
        if let Some(modes) = modes {
            state.interval_millis = self.task.settings.intervals.millis(&modes);
        }
        // The hint will not come again, so the state has to remember it.
        state.reconciled &= !unanswered;
        if remembered {
            state.synthesis = format!("{}{CHANGED_WHILE_HELD}", self.task.synthesis);
        }
    }

    /// The outcome of a repair. The state learns how the object stands, and nothing of readiness.
    pub fn after_repair(&self, index: usize, result: Result<Option<Outcome>, Fault>) -> Option<Outcome> {
        // The refusal of the new manifest remains what has to be mended.
        let (mut state, refusal) = (self.entries[index].stored.state.clone(), self.faults[index].clone());
        if refusal.is_none() {
            state.reconciliation_error.clear();
        }
        // A restore may have brought back an earlier version, which has to be updated when its group is reached.
        let mark = |state: &ResourceState| state.live.as_ref().map(|live| live.mark.clone());
        if let Ok(outcome) = &result
            && state.reconciled
            && state.synthesis == self.token(index)
            && outcome.as_ref().is_none_or(|outcome| mark(&outcome.state) != mark(&state))
        {
            state.synthesis = format!("{}{CHANGED_WHILE_HELD}", self.task.synthesis);
        }
        match result {
            Ok(None) => Some(Outcome { fault: refusal, ..Outcome::of(state) }),
            Ok(Some(outcome)) => {
                let state = ResourceState { live: outcome.state.live, ..state };
                Some(Outcome { state, fault: refusal, ..outcome })
            }
            Err(fault) if refusal.is_some() && !fault.superseded => None,
            Err(fault) => {
                (state.reconciled, state.reconciliation_error) = (false, fault.cause.message.clone());
                Some(Outcome { fault: Some(fault), ..Outcome::of(state) })
            }
        }
    }
}
