//! The order in which objects are removed.
//!
//! Webhooks go first, or they would be left without a backend. Custom resources go next, while their operator can still
//! finalize them, and then the CRDs that have other people's resources with finalizers. A prune then removes the rest,
//! with Namespaces and CRDs last. A Composition's deletion goes on through its deletion groups, and has its
//! `pre-delete` hooks before all of this and its `post-delete` hooks after it.

use std::collections::VecDeque;

use rondo_objects::identity::{is_container, is_crd};
use rondo_objects::kinds;

use super::{Operation, Phase, ReconcileStep, all, each};
use crate::hooks::POST_DELETE;
use crate::order::{self, Stage};
use crate::plan::inventory::{EntryRef, Inventory, Lifecycle};
use crate::plan::removal::Completion;
use crate::plan::task::Goal;

const REMOVE: Operation = Operation::Remove(Completion::ByStrategy);
const REMOVE_AND_AWAIT: Operation = Operation::Remove(Completion::WhenGone);

/// `rest` is always what remains to be removed afterwards.
pub enum RemovalPhase {
    /// The objects of a deleted Composition go, if these hooks are done.
    TearDown { hooks: Vec<usize> },
    /// The `post-delete` hooks run, if all else is gone.
    PostDeleteHooks,
    /// Of these, the webhooks and custom resources go.
    Dependents(Vec<usize>),
    /// If these custom resources are gone, the CRDs whose other resources need an operator are looked for.
    FindBusyCrds { resources: Vec<usize>, rest: Vec<usize> },
    /// These CRDs go, and those that the search has found.
    BusyCrds { terminating: Vec<usize>, rest: Vec<usize> },
    /// The rest goes, as far as it may while some of `first` are not gone.
    Rest { first: Vec<usize>, rest: Vec<usize> },
    /// The next deletion group goes, if the previous one is gone.
    NextDeletionGroup { previous: Vec<usize>, rest: DeletionGroups },
}

/// What is left of a Composition's deletion.
pub struct DeletionGroups {
    stages: VecDeque<Stage>,
    ungrouped: Vec<usize>,
    operators: Operators,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operators {
    /// Custom resources are still going, and their operator has to outlast them.
    MustStay,
    MayGo,
}

/// The phase that removes these entries in order.
pub(super) fn remove(entries: Vec<usize>) -> Phase {
    Phase::Removal(RemovalPhase::Dependents(entries))
}

/// The phases of a Composition's deletion.
pub(super) fn delete_composition(inventory: &Inventory) -> Vec<Phase> {
    let hooks = inventory.select(|entry| entry.get().is_hooks() && !is_post_delete(entry));
    vec![
        each(REMOVE, hooks.clone()),
        Phase::Removal(RemovalPhase::TearDown { hooks }),
        Phase::Removal(RemovalPhase::PostDeleteHooks),
    ]
}

impl RemovalPhase {
    /// The phases that follow. `found` is the answer to the search just before this phase, if there was one.
    pub(super) fn advance(self, inventory: &Inventory, found: Vec<usize>) -> Vec<Phase> {
        match self {
            Self::TearDown { hooks } if are_gone(inventory, &hooks) => tear_down(inventory),
            Self::TearDown { .. } => Vec::new(),
            Self::PostDeleteHooks => post_delete_hooks(inventory),
            Self::Dependents(entries) => remove_dependents(inventory, entries),
            Self::FindBusyCrds { resources, rest } if need_no_operator(inventory, &resources) => {
                find_busy_crds(inventory, rest)
            }
            Self::FindBusyCrds { resources, rest } => vec![Phase::Removal(Self::Rest { first: resources, rest })],
            Self::BusyCrds { terminating, mut rest } => {
                let busy = [terminating, found].concat();
                rest.retain(|index| !busy.contains(index));
                vec![each(REMOVE_AND_AWAIT, busy.clone()), Phase::Removal(Self::Rest { first: busy, rest })]
            }
            Self::Rest { first, rest } => {
                let operators = if are_gone(inventory, &first) { Operators::MayGo } else { Operators::MustStay };
                if inventory.task.is_applying() {
                    prune_rest(inventory, rest, operators)
                } else {
                    begin_deletion_groups(inventory, operators)
                }
            }
            Self::NextDeletionGroup { previous, rest } if are_gone(inventory, &previous) => {
                next_deletion_group(inventory, rest)
            }
            Self::NextDeletionGroup { .. } => Vec::new(),
        }
    }
}

fn is_post_delete(entry: EntryRef) -> bool {
    entry.get().is_hooks() && entry.object().name == POST_DELETE
}

fn post_delete_hooks(inventory: &Inventory) -> Vec<Phase> {
    if !are_gone(inventory, &inventory.select(|entry| !is_post_delete(entry))) {
        return Vec::new();
    }
    vec![each(REMOVE, inventory.select(is_post_delete))]
}

fn tear_down(inventory: &Inventory) -> Vec<Phase> {
    if inventory.task.goal == Goal::Release {
        return begin_deletion_groups(inventory, Operators::MayGo);
    }
    let has_chosen_group = |entry: EntryRef| entry.rules().deletion_group.is_some_and(|group| group.explicit);
    vec![remove(inventory.select(|entry| !entry.stored().patch && !has_chosen_group(entry)))]
}

fn remove_dependents(inventory: &Inventory, mut rest: Vec<usize>) -> Vec<Phase> {
    let object = |index: usize| inventory.entry(index).object();
    let webhooks = rest.extract_if(.., |index| kinds::intercepts(&object(*index).kind)).collect();
    let resources: Vec<usize> = rest.extract_if(.., |index| inventory.index.defines(object(*index))).collect();
    vec![
        each(if inventory.task.is_applying() { REMOVE_AND_AWAIT } else { REMOVE }, webhooks),
        each(REMOVE_AND_AWAIT, resources.clone()),
        Phase::Removal(RemovalPhase::FindBusyCrds { resources, rest }),
    ]
}

/// Whether these custom resources are gone, or only wait for approval while their CRD stays. The operator then stays
/// too, and is not among what is left to prune.
fn need_no_operator(inventory: &Inventory, resources: &[usize]) -> bool {
    all(inventory, resources, |entry| {
        let keeps_its_crd = || inventory.index.definition(entry.object()).is_some();
        let can_wait = inventory.task.is_applying() && entry.awaits_decision() && keeps_its_crd();
        entry.lifecycle() == Lifecycle::Gone || can_wait
    })
}

/// Deleting a CRD deletes the resources that others made, and those need the operator too.
fn find_busy_crds(inventory: &Inventory, rest: Vec<usize>) -> Vec<Phase> {
    let crds = rest.iter().copied().filter(|index| is_crd_that_may_go_early(inventory.entry(*index)));
    let (terminating, unknown) = crds.partition(|index| inventory.entry(*index).lifecycle() == Lifecycle::Terminating);
    vec![
        Phase::Do(ReconcileStep::FindFinalizing(unknown)),
        Phase::Removal(RemovalPhase::BusyCrds { terminating, rest }),
    ]
}

fn is_crd_that_may_go_early(entry: EntryRef) -> bool {
    if !is_crd(&entry.object().kind) || entry.state().deleted || entry.task().dry_run {
        return false;
    }
    let is_remaining_resource =
        |other: EntryRef| !other.stored().patch && !other.state().deleted && entry.stored().contains(other.object());
    !entry.inventory.iter().any(is_remaining_resource)
}

fn prune_rest(inventory: &Inventory, rest: Vec<usize>, operators: Operators) -> Vec<Phase> {
    if operators == Operators::MustStay {
        return Vec::new();
    }
    let (containers, others) = rest.into_iter().partition(|index| is_container(&inventory.entry(*index).object().kind));
    vec![each(REMOVE_AND_AWAIT, others), each(REMOVE_AND_AWAIT, containers)]
}

fn begin_deletion_groups(inventory: &Inventory, operators: Operators) -> Vec<Phase> {
    let (ungrouped, stages) = order::teardown(&inventory.entries);
    let at_once = match operators {
        Operators::MustStay => Vec::new(),
        Operators::MayGo => ungrouped.clone(),
    };
    let rest = DeletionGroups { stages: stages.into(), ungrouped, operators };
    vec![each(REMOVE, at_once), Phase::Removal(RemovalPhase::NextDeletionGroup { previous: Vec::new(), rest })]
}

fn next_deletion_group(inventory: &Inventory, mut rest: DeletionGroups) -> Vec<Phase> {
    let Some(Stage { members, after_ungrouped }) = rest.stages.pop_front() else { return Vec::new() };
    let operators_stay = rest.operators == Operators::MustStay;
    if after_ungrouped && (operators_stay || !are_gone(inventory, &rest.ungrouped)) {
        return Vec::new();
    }

    let mut going = members.clone();
    if operators_stay {
        // A finalizer may in turn wait for a custom resource that has a group, so those go all the same.
        going.retain(|index| kinds::is_custom(&inventory.entry(*index).object().kind));
    }
    vec![each(REMOVE, going), Phase::Removal(RemovalPhase::NextDeletionGroup { previous: members, rest })]
}

fn are_gone(inventory: &Inventory, entries: &[usize]) -> bool {
    all(inventory, entries, |entry| entry.lifecycle() == Lifecycle::Gone)
}
