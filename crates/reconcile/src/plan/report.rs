//! The result of a reconcile, and the states that it leaves in the slices.

use std::cell::LazyCell;
use std::collections::HashSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Cause, Composition, HeldDeletion, ResourceSlice, ResourceState};
use rondo_objects::meta;
use rondo_objects::words::shorten;
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_status::health::Finding;
use rondo_status::outcome::{outage, same_state};

use super::outcome::{Change, Drifted};

/// With so much text for each entry, the states of a full slice fit beside its manifests.
const MAX_STATE_TEXT: usize = 400;
const MAX_MESSAGE: usize = 1000;

/// The result of a reconcile. Its texts hold secret values until [`Report::mask`] is called.
#[derive(Debug, Default)]
pub struct Report {
    /// The entries with their new states, followed by the orphaned objects that were found.
    pub entries: Vec<Entry>,
    /// For each entry, the fault that it met in this reconcile.
    pub faults: Vec<Option<Cause>>,
    /// What was done, or in a dry run would be.
    pub changes: Vec<Change>,
    /// The drift that was found.
    pub drifted: Vec<Drifted>,
    /// The deletions that a person can decide about.
    pub held: Vec<HeldDeletion>,
    /// The entries whose fault is only that such a decision about data is awaited.
    pub undecided: HashSet<usize>,
    /// Whether an object was given an owner reference.
    pub owner_references: bool,
    /// Whether the reconcile stopped because its synthesis is no longer current.
    pub superseded: bool,
    /// Whether the server's access control refused a request.
    pub forbidden: bool,
    /// The check of the objects' health that was asked for, and its answer.
    pub health: Option<(String, Finding)>,
    /// The monitored objects whose health can change although they do not.
    pub unsettled: Vec<ObjectRef>,
    /// The id of the part that was reconciled; empty for the whole.
    pub(super) part: String,
    /// Whether another reconcile can go on as soon as this one is recorded.
    pub(super) can_continue: bool,
    /// The entries of other parts.
    pub(super) foreign: HashSet<usize>,
}

impl Report {
    /// Hides secret values in everything that the report says, and bounds the length of each text.
    pub fn mask(&mut self) {
        let entries = &self.entries;
        // Building the mask is wasted on a reconcile that has nothing to say.
        let mask = LazyCell::new(|| {
            let mut mask = Mask::default();
            entry::learn_secrets(&mut mask, entries);
            mask
        });
        let hide = |text: &str| if text.is_empty() { String::new() } else { shorten(&mask.hide(text), MAX_MESSAGE) };

        for fault in self.faults.iter_mut().flatten() {
            fault.message = hide(&fault.message);
        }
        for drifted in &mut self.drifted {
            drifted.message = hide(&drifted.message);
        }
        let states = entries.iter().map(|entry| &entry.stored.state);
        let hidden: Vec<_> =
            states.map(|state| [&state.reconciliation_error, &state.waiting, outage(state)].map(hide)).collect();
        for (entry, [error, waiting, outage]) in self.entries.iter_mut().zip(hidden) {
            let state = &mut entry.stored.state;
            state.reconciliation_error = error;
            state.waiting = waiting;
            if let Some(monitored) = &mut state.monitored {
                monitored.outage = shorten(&outage, MAX_STATE_TEXT / 2);
            }
        }
    }

    /// Whether nothing is left of a Composition that is being deleted, and no other part has yet to look.
    pub fn ends(&self, composition: &Composition) -> bool {
        let is_last_part = composition.status.target.parts.keys().all(|part| *part == self.part);
        let are_all_gone = self.entries.iter().all(|entry| entry.stored.state.deleted);
        meta::deleting(&composition.metadata) && !self.superseded && are_all_gone && is_last_part
    }

    /// For each slice, its new states if any of them has changed.
    pub fn states(&self, slices: &[ResourceSlice]) -> Vec<Option<Vec<ResourceState>>> {
        let mut states: Vec<_> = slices.iter().map(|slice| slice.status.resources.clone()).collect();
        // The last place comes first, so that each slice's list grows only once.
        for &(slice, position) in self.entries.iter().rev().flat_map(|entry| &entry.stored.places) {
            if states[slice].len() <= position {
                states[slice].resize(position + 1, ResourceState::default());
            }
        }

        let mut changed = vec![false; slices.len()];
        let drifted: HashSet<_> = self.drifted.iter().map(|drifted| &drifted.uid).collect();
        for (_, Entry { stored, .. }) in self.own_entries() {
            let Some(&(slice, position)) = stored.places.first() else { continue };
            let old = &states[slice][position];
            let new = ResourceState {
                reconciliation_error: shorten(&stored.state.reconciliation_error, MAX_STATE_TEXT),
                waiting: shorten(&stored.state.waiting, MAX_STATE_TEXT / 2),
                part: self.part.clone(),
                ..stored.state.clone()
            };
            // The watcher would take an unrecorded repair for news, and the next repair would follow without a pause.
            let is_repaired = new.follow && new.live.as_ref().is_some_and(|live| drifted.contains(&live.uid));
            changed[slice] |= if is_repaired { *old != new } else { !same_state(old, &new) };
            states[slice][position] = new;
        }
        states.into_iter().zip(changed).map(|(states, changed)| changed.then_some(states)).collect()
    }

    /// Whether an entry belongs to the part that was reconciled.
    pub(super) fn is_own(&self, index: usize) -> bool {
        !self.foreign.contains(&index)
    }

    /// The entries of the part that was reconciled, with their indexes.
    pub(super) fn own_entries(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter(|(index, _)| self.is_own(*index))
    }
}
