//! The entries of one reconcile, with what has become of each so far.

mod entry;

use std::collections::HashSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{HeldDeletion, KindRef, ResourceState};
use rondo_objects::rejection::Rejection;
use rondo_slices::entry::{Entry, Index};
use rondo_slices::messages;

pub use self::entry::{EntryRef, Lifecycle};
use super::fault::Fault;
use super::monitoring;
use super::outcome::{Action, EntryOutcome};
use super::report::Report;
use super::scope::StateScope;
use super::task::Task;
use crate::gate;
use crate::gate::Intent;

/// The entries of a reconcile that is under way.
pub struct Inventory<'a> {
    pub task: Task<'a>,
    /// The entries of the slices, and then those of orphaned objects.
    pub entries: Vec<Entry>,
    pub index: Index,
    /// For each entry, the fault that it has met in this reconcile.
    pub(super) faults: Vec<Option<Fault>>,
    /// The entries that are looked at although their state says that they are done.
    pub(super) recheck: HashSet<usize>,
    /// The entries whose objects were found to be ready in this reconcile, and were not before.
    newly_ready: HashSet<usize>,
    /// How the prune limit is passed, if it is. Nothing is then pruned without approval.
    pub(super) over_prune_limit: Option<String>,
    /// Whether the synthesis has read a Secret or outputs one.
    pub(super) has_secrets: bool,
    /// What has been done so far. [`Self::finish`] adds the entries.
    pub(super) report: Report,
}

impl<'a> Inventory<'a> {
    pub fn new(task: Task<'a>, entries: Vec<Entry>) -> Self {
        let index = Index::new(&entries);
        let hinted = task.hints.changed.iter().chain(&task.hints.delayed);
        let mut inventory = Self {
            recheck: hinted.flat_map(|object| index.naming(object)).collect(),
            faults: vec![None; entries.len()],
            newly_ready: HashSet::new(),
            over_prune_limit: None,
            has_secrets: messages::has_secrets(&entries),
            report: Report { part: task.settings.part_id(task.managed_cluster).into(), ..Report::default() },
            task,
            entries,
            index,
        };
        inventory.set_other_parts_aside();
        inventory
    }

    fn set_other_parts_aside(&mut self) {
        let task = &self.task;
        let part = task.settings.part(task.managed_cluster);
        for (index, Entry { stored, .. }) in self.entries.iter_mut().enumerate() {
            let is_own = stored.places.is_empty()
                || part.is_none_or(|part| part.has(stored, task.composition, !task.is_applying()));
            let state = &mut stored.state;
            if is_own {
                // What another part has recorded may be about another cluster.
                if state.reconciled && state.part != self.report.part {
                    self.recheck.insert(index);
                }
                continue;
            }

            self.report.foreign.insert(index);
            let scope = StateScope::of(state);
            let is_outdated = scope != StateScope::AnySynthesis && !scope.is_about(task.synthesis);
            if task.is_applying() && is_outdated {
                state.reconciled = false;
                state.ready = None;
            }
        }
    }

    pub fn entry(&self, index: usize) -> EntryRef<'_> {
        EntryRef { inventory: self, index }
    }

    pub fn iter(&self) -> impl Iterator<Item = EntryRef<'_>> {
        (0..self.entries.len()).map(|index| self.entry(index))
    }

    /// The indexes of the entries that pass a test.
    pub fn select(&self, test: impl Fn(EntryRef) -> bool) -> Vec<usize> {
        self.iter().filter(|entry| test(*entry)).map(|entry| entry.index).collect()
    }

    /// The entries that name an object: its manifest, its tombstone, and a Patch of it.
    pub fn naming<'s>(&'s self, object: &'s ObjectRef) -> impl Iterator<Item = EntryRef<'s>> {
        self.index.naming(object).map(|index| self.entry(index))
    }

    /// The entry that wants an object to exist, if there is one.
    pub fn wanting(&self, object: &ObjectRef) -> Option<&Entry> {
        self.index.naming(object).map(|index| &self.entries[index]).find(|entry| entry.wanted())
    }

    /// Whether an object's kind is namespaced, if a desired CRD defines that kind.
    pub fn is_defined_as_namespaced(&self, object: &ObjectRef) -> Option<bool> {
        let crd = &self.entries[self.index.definition(object)?];
        Some(crd.stored.head.get()["spec"]["scope"] != "Cluster")
    }

    /// Adds an entry that is in no slice, and returns its index. [`Self::index`] does not learn of it.
    pub(super) fn push(&mut self, entry: Entry) -> usize {
        self.entries.push(entry);
        self.faults.push(None);
        self.entries.len() - 1
    }

    /// Takes in the outcomes of one step. An entry that stays as it is has no outcome.
    pub fn record(&mut self, mut outcomes: Vec<(usize, EntryOutcome)>) {
        outcomes.sort_unstable_by_key(|(index, _)| *index);
        for (index, outcome) in outcomes {
            if outcome.is_superseded() {
                self.report.superseded = true;
                continue;
            }
            // A Patch and the object that it is aimed at undo each other's record.
            if let Some(change) = &outcome.change
                && change.action != Action::Unchanged
            {
                self.recheck.extend(self.index.naming(&change.object).filter(|other| *other != index));
            }
            self.set_state(index, outcome.state);
            self.faults[index] = outcome.fault;
            self.report.changes.extend(outcome.change);
            self.report.changes.extend(outcome.hook_changes);
            self.report.drifted.extend(outcome.drifted);
            self.report.can_continue |= outcome.can_continue;
            self.report.owner_references |= outcome.has_owner_reference;
        }
    }

    /// Replaces an entry's state. What monitoring has found stays for as long as the entry's readiness does, and an
    /// outage until monitoring has seen it end.
    fn set_state(&mut self, index: usize, mut state: ResourceState) {
        if self.entry(index).ready_since().is_some() || monitoring::was_down(self.entry(index)) {
            state.monitored = self.entries[index].stored.state.monitored.take();
        } else {
            state.monitored = None;
            if state.ready.is_some() {
                self.newly_ready.insert(index);
            }
        }
        self.entries[index].stored.state = state;
    }

    /// Gives an entry a fault, and leaves the rest of its state as it is.
    pub(super) fn set_fault(&mut self, index: usize, fault: Fault) {
        self.entries[index].stored.state.reconciliation_error.clone_from(&fault.cause.message);
        self.faults[index] = Some(fault);
    }

    /// The result. `is_namespaced` tells the scope of the kinds that the target is known to have.
    pub fn finish(mut self, is_namespaced: impl Fn(&KindRef) -> Option<bool>) -> Report {
        self.drop_false_namespaces(is_namespaced);
        Report {
            forbidden: self.faults.iter().flatten().filter_map(Fault::rejection).any(Rejection::lacks_rights),
            held: self.held_deletions(),
            undecided: self.select(|entry| entry.awaits_decision()).into_iter().collect(),
            faults: self.faults.into_iter().map(|fault| fault.map(|fault| fault.cause)).collect(),
            entries: self.entries,
            ..self.report
        }
    }

    /// What a person can decide, for the status.
    fn held_deletions(&self) -> Vec<HeldDeletion> {
        let held = self.iter().filter_map(|entry| {
            let refusal = entry.fault()?.refusal()?;
            let intent = if entry.is_unwanted() { Intent::Remove } else { Intent::Keep };
            Some(self.task.approvals.held_deletions(refusal, intent))
        });
        let mut held = gate::bounded(held, []);
        for deletion in &mut held {
            deletion.part.clone_from(&self.report.part);
        }
        held
    }

    /// A cluster-scoped custom resource has the Composition's namespace only on paper, which no message should show.
    fn drop_false_namespaces(&mut self, is_namespaced: impl Fn(&KindRef) -> Option<bool>) {
        for index in 0..self.entries.len() {
            let stored = &self.entries[index].stored;
            if stored.state.reconciliation_error.is_empty() && stored.state.waiting.is_empty() {
                continue;
            }
            let object = &stored.object;
            if is_namespaced(&object.kind).or_else(|| self.is_defined_as_namespaced(object)) == Some(false) {
                self.entries[index].stored.object.namespace.clear();
            }
        }
    }
}
