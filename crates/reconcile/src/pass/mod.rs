//! One pass over the objects of a synthesis, as a state machine. It names the next [`Step`], is told what came of it,
//! and so goes as far as it can without waiting.
//!
//! A pass keeps nothing. What it learns goes into each entry's state, and the next pass starts from there.

mod conclusion;
mod delivery;
pub mod health;
mod held;
mod hooks;
mod outcome;
mod part;
mod prune;
mod removal;
mod results;
mod state;
mod steps;
mod task;
mod wish;

use std::collections::HashSet;

pub use conclusion::{Conclusion, still_applies};
pub use delivery::{Blame, Delivery};
pub use outcome::{Action, Change, Drifted, Fault, Outcome, Report, View};
pub use part::Part;
pub use prune::stray;
pub use removal::lingers;
pub use results::{blame, changed_fields, fought_over};
use rondo_api::{HeldDeletion, KindRef, Time};
use rondo_objects::meta::stamp;
use rondo_objects::rejection::Rejection;
use rondo_slices::entry::{Entry, Index};
use rondo_slices::messages;
pub use state::ObjectState;
pub use steps::{Operation, Step};
pub use task::{Goal, Settings, Task};
pub use wish::{Need, Wish};

use crate::gate;

/// Leads the message about a StatefulSet that is applied without the shrinking that its manifest asks for.
pub const KEEPS_ITS_PODS: &str = "it keeps its pods";

/// A pass under way.
pub struct Pass<'a> {
    /// What it was given.
    pub task: Task<'a>,
    /// The entries of the slices, and then strays.
    pub entries: Vec<Entry>,
    /// Finds entries.
    pub index: Index,
    /// The faults that entries have met in this pass.
    pub faults: Vec<Option<Fault>>,
    /// Entries that are looked at although their state says that they are done.
    recheck: HashSet<usize>,
    /// Why nothing may be pruned, if the prune limit is passed.
    brake: Option<String>,
    /// Whether the synthesis has read a Secret or outputs one.
    has_secrets: bool,
    course: steps::Course,
    report: Report,
}

impl<'a> Pass<'a> {
    /// A pass that has yet to take its first step.
    pub fn new(task: Task<'a>, entries: Vec<Entry>) -> Self {
        let index = Index::new(&entries);
        let hinted = task.hints.changed.iter().chain(&task.hints.delayed);
        let mut pass = Self {
            recheck: hinted.flat_map(|object| index.naming(object)).collect(),
            faults: vec![None; entries.len()],
            brake: None,
            has_secrets: messages::has_secrets(&entries),
            course: steps::Course::default(),
            report: Report::default(),
            task,
            entries,
            index,
        };
        pass.divide();
        pass
    }

    /// Takes in what came of a [`Step::Each`]. An entry that stays as it is has no outcome.
    pub fn record(&mut self, mut outcomes: Vec<(usize, Outcome)>) {
        outcomes.sort_unstable_by_key(|(index, _)| *index);
        self.report.superseded |= outcomes.iter().any(|(_, outcome)| outcome.superseded());
        for (index, outcome) in outcomes.into_iter().filter(|(_, outcome)| !outcome.superseded()) {
            // A Patch and the object that it is aimed at undo each other's record.
            if let Some(change) = outcome.change.as_ref().filter(|change| change.action != Action::Unchanged) {
                self.recheck.extend(self.index.naming(&change.object).filter(|other| *other != index));
            }
            self.entries[index].stored.state = outcome.state;
            self.faults[index] = outcome.fault;
            self.report.changes.extend(outcome.change.into_iter().chain(outcome.hooks));
            self.report.again |= outcome.again;
            self.report.drifted.extend(outcome.drifted);
            self.report.owner_references |= outcome.owner_reference;
        }
    }

    /// The result. `namespaced` tells the scope of the kinds that the target is known to have.
    pub fn finish(mut self, namespaced: impl Fn(&KindRef) -> Option<bool>) -> Report {
        self.drop_false_namespaces(namespaced);
        let rejections = self.faults.iter().flatten().filter_map(|fault| fault.rejection.as_deref());
        Report {
            forbidden: rejections.into_iter().any(Rejection::lacks_rights),
            held: self.held_deletions(),
            undecided: (0..self.entries.len()).filter(|index| self.awaits_decision(*index)).collect(),
            faults: self.faults.into_iter().map(|fault| fault.map(|fault| fault.cause)).collect(),
            entries: self.entries,
            ..self.report
        }
    }

    /// What a person can decide, for the status.
    fn held_deletions(&self) -> Vec<HeldDeletion> {
        let held = self.entries.iter().zip(&self.faults).filter_map(|(entry, fault)| {
            let refusal = fault.as_ref()?.refusal.as_deref()?;
            Some(self.task.approvals.held(refusal, entry.stored.deleted || !self.pruning()))
        });
        let mut held = gate::bounded(held, []);
        held.iter_mut().for_each(|one| one.part.clone_from(&self.report.part));
        held
    }

    /// A cluster-scoped custom resource has the Composition's namespace only on paper, which no message should show.
    fn drop_false_namespaces(&mut self, namespaced: impl Fn(&KindRef) -> Option<bool>) {
        for index in 0..self.entries.len() {
            let stored = &self.entries[index].stored;
            if stored.state.reconciliation_error.is_empty() && stored.state.waiting.is_empty() {
                continue;
            }
            let defined = || {
                Some(
                    self.entries[self.index.definition(&stored.object)?].stored.head.get()["spec"]["scope"]
                        != "Cluster",
                )
            };
            if namespaced(&stored.object.kind).or_else(defined) == Some(false) {
                self.entries[index].stored.object.namespace.clear();
            }
        }
    }

    /// The present time, as a state records it.
    pub fn now(&self) -> Time {
        stamp((self.task.clock)())
    }

    /// Whether the Composition stays, so that only what it no longer wants is removed.
    pub fn pruning(&self) -> bool {
        matches!(self.task.goal, Goal::Apply(_))
    }
}
