//! The order of a reconcile: which entries are next.
//!
//! The sequencer keeps a stack of phases. Each phase looks at the states that the steps before it have left, and is
//! replaced by the phases that follow from them. While the Composition stays, the order is:
//!
//! 1. Find orphaned objects.
//! 2. For each readiness group: apply it, prune the tombstones that their author put in it, and stop unless it is ready.
//! 3. Repair the objects whose updates are held back.
//! 4. If everything is applied, prune the other tombstones. If not, prune only those that are in the way.
//!
//! [`removal_order`] has the order within a prune, and that of a Composition's deletion.

mod removal_order;

use std::collections::{HashSet, VecDeque};
use std::mem::take;

use rondo_api::messages::ObjectRef;
use rondo_manifest::policy::PruneLimit;
use rondo_objects::identity::is_unnamed;

use self::removal_order::RemovalPhase;
use super::inventory::{EntryRef, Inventory, Lifecycle};
use super::removal::{self, Completion};
use super::task::Goal;
use super::{orphans, prune_limit, repair};
use crate::order::{self, Wave};

/// What a reconcile wants done next. Numbers are indexes of entries.
#[derive(Clone, Debug, PartialEq)]
pub enum ReconcileStep {
    /// Read these objects, which no entry speaks for, and give those that are ours to [`orphans::add`].
    FindOrphans(Vec<ObjectRef>),
    /// Do this to these entries together, and give the outcomes to [`Inventory::record`].
    Each(Operation, Vec<usize>),
    /// Tell [`Sequencer::found`] which of these tombstones keep a desired object out.
    FindBlockers(Vec<usize>),
    /// Tell [`Sequencer::found`] which of these CRDs have resources with finalizers.
    FindFinalizing(Vec<usize>),
    /// Deliver everything as ManifestWorks for this managed cluster.
    Deliver(String),
}

/// What is done to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Make the object as the manifest says, or run the Patch.
    Apply,
    /// Keep the object as it was last applied.
    Repair,
    /// Delete or release the object.
    Remove(Completion),
    /// Have the object of a tombstone watched while its prune waits.
    Watch,
}

enum Phase {
    /// Nothing has been done.
    Start,
    /// The orphaned objects are known.
    Plan,
    /// This step is next.
    Do(ReconcileStep),
    /// The next readiness group may start.
    NextGroup,
    /// A group's objects have had their turn, so its own tombstones may.
    PruneGroup(Wave),
    /// A group has had its turn, and lets the next one start or does not.
    CheckGroup { members: Vec<usize>, tombstones: Vec<usize> },
    /// The groups that were not reached are kept as they were.
    HoldBack,
    /// The other tombstones go, if everything is applied.
    PruneRest,
    /// The tombstones whose turn has not come are looked after.
    PostponePrunes,
    /// Of those, the ones that are in the way or are terminating go all the same.
    PruneBlockers { terminating: Vec<usize>, waiting: Vec<usize> },
    /// Some objects are being removed, in their own order.
    Removal(RemovalPhase),
}

fn each(operation: Operation, entries: Vec<usize>) -> Phase {
    Phase::Do(ReconcileStep::Each(operation, entries))
}

/// Names the steps of one reconcile.
pub struct Sequencer {
    /// The last is next.
    phases: Vec<Phase>,
    /// The readiness groups that have not been reached.
    groups: VecDeque<Wave>,
    /// The tombstones of applied groups that wait for the end.
    deferred: Vec<usize>,
    /// The tombstones that have had their turn.
    pruned: HashSet<usize>,
    /// The answer to the last search.
    found: Vec<usize>,
}

impl Sequencer {
    pub fn new() -> Self {
        Self {
            phases: vec![Phase::Start],
            groups: VecDeque::new(),
            deferred: Vec::new(),
            pruned: HashSet::new(),
            found: Vec::new(),
        }
    }

    /// The next step; `None` when the reconcile can go no further.
    pub fn next_step(&mut self, inventory: &mut Inventory) -> Option<ReconcileStep> {
        loop {
            let following = match self.phases.pop()? {
                Phase::Do(step) => match own_share(inventory, step) {
                    Some(step) => return Some(step),
                    None => continue,
                },
                Phase::Start => start(inventory),
                Phase::Plan => self.plan(inventory),
                Phase::NextGroup => self.next_group(),
                Phase::PruneGroup(group) => self.prune_group(inventory, &group),
                Phase::CheckGroup { members, tombstones } => check_group(inventory, &members, &tombstones),
                Phase::HoldBack => self.hold_back(inventory),
                Phase::PruneRest => self.prune_rest(inventory),
                Phase::PostponePrunes => self.postpone_prunes(inventory),
                Phase::PruneBlockers { terminating, waiting } => self.prune_blockers(terminating, waiting),
                Phase::Removal(phase) => phase.advance(inventory, take(&mut self.found)),
            };
            self.phases.extend(following.into_iter().rev());
        }
    }

    /// Takes in the answer to a search, in ascending order.
    pub fn found(&mut self, entries: Vec<usize>) {
        self.found = entries;
    }

    fn plan(&mut self, inventory: &mut Inventory) -> Vec<Phase> {
        match inventory.task.goal {
            Goal::Apply(limit) => self.plan_groups(inventory, limit),
            Goal::Delete(_) | Goal::Release => {
                removal::begin_deletion(inventory);
                removal_order::delete_composition(inventory)
            }
        }
    }

    fn plan_groups(&mut self, inventory: &mut Inventory, limit: PruneLimit) -> Vec<Phase> {
        // An object whose name is awaited may be any of the tombstones, so not even a group lets one go early.
        if inventory.iter().any(|entry| is_unnamed(&entry.object().kind)) {
            for tombstone in inventory.entries.iter_mut().filter(|entry| entry.stored.deleted) {
                tombstone.rules.group.explicit = false;
            }
        }
        inventory.over_prune_limit = prune_limit::check_tombstones(inventory, limit);
        self.groups = order::waves(&inventory.entries).into();
        vec![Phase::NextGroup]
    }

    fn next_group(&mut self) -> Vec<Phase> {
        let Some(group) = self.groups.pop_front() else { return vec![Phase::HoldBack] };
        let mut phases: Vec<Phase> = group.steps.iter().map(|step| each(Operation::Apply, step.clone())).collect();
        phases.push(Phase::PruneGroup(group));
        phases
    }

    fn prune_group(&mut self, inventory: &Inventory, group: &Wave) -> Vec<Phase> {
        let members = group.steps.concat();
        let (tombstones, deferred) = order::pruned_in_group(&inventory.entries, &inventory.index, group);
        if !all(inventory, &members, |entry| matches!(entry.lifecycle(), Lifecycle::Applied | Lifecycle::Ready)) {
            return vec![Phase::CheckGroup { members, tombstones }];
        }
        // A group that the author chose is an order that they rely on.
        self.pruned.extend(&tombstones);
        self.deferred.extend(deferred);
        vec![removal_order::remove(tombstones.clone()), Phase::CheckGroup { members, tombstones }]
    }

    fn unreached(&self) -> Vec<usize> {
        self.groups.iter().flat_map(|group| group.steps.concat()).collect()
    }

    fn hold_back(&self, inventory: &mut Inventory) -> Vec<Phase> {
        vec![each(Operation::Repair, repair::hold_back(inventory, &self.unreached())), Phase::PruneRest]
    }

    /// Whatever runs of the old version may still need what the new one drops, so the prune waits for all the rest.
    fn prune_rest(&mut self, inventory: &Inventory) -> Vec<Phase> {
        let is_lacking = |entry: EntryRef| match entry.lifecycle() {
            Lifecycle::Failed => true,
            Lifecycle::Pending => !inventory.task.dry_run || entry.get().awaits().is_some(),
            _ => false,
        };
        if !self.unreached().is_empty() || inventory.iter().any(is_lacking) {
            return vec![Phase::PostponePrunes];
        }
        self.pruned.extend(&self.deferred);
        vec![removal_order::remove(take(&mut self.deferred)), Phase::PostponePrunes]
    }

    fn postpone_prunes(&self, inventory: &Inventory) -> Vec<Phase> {
        let postponed = |lifecycle| {
            inventory.select(|entry| {
                entry.stored().deleted && !self.pruned.contains(&entry.index) && entry.lifecycle() == lifecycle
            })
        };
        let terminating = postponed(Lifecycle::Terminating);
        let waiting = postponed(Lifecycle::Unwanted);
        vec![Phase::Do(ReconcileStep::FindBlockers(waiting.clone())), Phase::PruneBlockers { terminating, waiting }]
    }

    fn prune_blockers(&mut self, terminating: Vec<usize>, mut waiting: Vec<usize>) -> Vec<Phase> {
        let blockers = take(&mut self.found);
        waiting.retain(|index| blockers.binary_search(index).is_err());
        let remove = Operation::Remove(Completion::WhenGone);
        vec![each(remove, [terminating, blockers].concat()), each(Operation::Watch, waiting)]
    }
}

fn start(inventory: &Inventory) -> Vec<Phase> {
    match inventory.task.managed_cluster {
        Some(cluster) => vec![Phase::Do(ReconcileStep::Deliver(cluster.into()))],
        None => vec![Phase::Do(ReconcileStep::FindOrphans(orphans::candidates(inventory))), Phase::Plan],
    }
}

fn check_group(inventory: &Inventory, members: &[usize], tombstones: &[usize]) -> Vec<Phase> {
    // A wait for approval holds back only prunes.
    let awaits_approval = |entry: EntryRef| {
        (inventory.over_prune_limit.is_some() || entry.awaits_decision()) && entry.lifecycle() == Lifecycle::Unwanted
    };
    let is_ready = all(inventory, tombstones, |entry| entry.state().ready.is_some() || awaits_approval(entry))
        && all(inventory, members, |entry| order::lets_pass(entry.get()));
    if is_ready && !inventory.report.superseded { vec![Phase::NextGroup] } else { vec![Phase::HoldBack] }
}

/// A step without the entries that other parts see to, unless nothing is left of it.
fn own_share(inventory: &Inventory, mut step: ReconcileStep) -> Option<ReconcileStep> {
    let is_empty = match &mut step {
        ReconcileStep::Each(_, entries) | ReconcileStep::FindBlockers(entries) => {
            entries.retain(|index| inventory.entry(*index).is_own());
            entries.is_empty()
        }
        // The operator may be this part's, and the CRD another's.
        ReconcileStep::FindFinalizing(crds) => crds.is_empty(),
        ReconcileStep::FindOrphans(objects) => objects.is_empty(),
        ReconcileStep::Deliver(_) => false,
    };
    if is_empty || inventory.report.superseded { None } else { Some(step) }
}

/// Whether all of these entries pass a test. A dry run takes everything to have gone well.
fn all(inventory: &Inventory, entries: &[usize], test: impl Fn(EntryRef) -> bool) -> bool {
    inventory.task.dry_run || entries.iter().all(|index| test(inventory.entry(*index)))
}

#[cfg(test)]
mod tests;
