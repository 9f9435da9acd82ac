//! The order of a pass: which objects are next.

use std::collections::{HashSet, VecDeque};

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{is_container, is_crd, is_unnamed};
use rondo_objects::kinds;
use rondo_slices::entry::Entry;

use super::{Goal, ObjectState, Pass};
use crate::hooks::POST_DELETE;
use crate::order::{self, Stage, Wave};

/// What a pass wants done next. Numbers are indexes of entries.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Read these objects, which no entry speaks for, and give those that are ours to [`Pass::add_strays`].
    FindStrays(Vec<ObjectRef>),
    /// Do this to these entries together, and give the outcomes to [`Pass::record`].
    Each(Operation, Vec<usize>),
    /// Tell [`Pass::found`] which of these tombstones keep a wanted object out.
    FindBlockers(Vec<usize>),
    /// Tell it which of these CRDs have resources with finalizers.
    FindFinalizing(Vec<usize>),
    /// Deliver everything as ManifestWorks for this managed cluster.
    Deliver(String),
}

/// What is done to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Make its object as the manifest says, or run its Patch.
    Apply,
    /// Keep its object as it was last applied.
    Repair,
    /// Delete or release its object.
    Remove,
    /// The same, and it is not done until the object is gone, whatever its deletion strategy.
    RemoveAndAwait,
    /// Have the object of a tombstone watched while its prune waits.
    Watch,
}

/// Where a pass stands. Each phase looks at the states that the steps before it have left, and plans what follows.
enum Phase {
    /// Nothing has been done.
    Start,
    /// The strays are known.
    Plan,
    /// This step is next.
    Do(Step),
    /// The next readiness group may start.
    NextGroup,
    /// A group's objects have had their turn, so its own tombstones may.
    PruneGroup(Wave),
    /// A group has had its turn, and lets the next one start or does not.
    Gate { members: Vec<usize>, tombstones: Vec<usize> },
    /// The groups that were not reached are kept as they were.
    Hold,
    /// The other tombstones go, if everything is applied.
    PruneRest,
    /// Those whose time has not come are looked after.
    Postpone,
    /// Those of them that are in the way, or are going already, go all the same.
    MakeRoom { going: Vec<usize>, waiting: Vec<usize> },
    /// The objects of a deleted Composition go, if its hooks before that are done.
    TearDown { hooks: Vec<usize> },
    /// The hooks after that run, if all else is gone.
    AfterTearDown,
    /// Of these, webhooks and custom resources go first, while what serves them still runs.
    RemoveDependents(Vec<usize>),
    /// If those are gone, CRDs whose other resources need an operator are next.
    FindBusy { resources: Vec<usize>, doomed: Vec<usize> },
    /// Those CRDs go.
    RemoveBusy { busy: Vec<usize>, doomed: Vec<usize> },
    /// The rest goes, if these are gone.
    RemoveRest { first: Vec<usize>, doomed: Vec<usize> },
    /// The next deletion group goes, if these are gone.
    NextStage { previous: Vec<usize>, rest: Teardown },
}

/// What is left of a Composition's deletion.
struct Teardown {
    stages: VecDeque<Stage>,
    ungrouped: Vec<usize>,
    /// Whether custom resources are still going, which their operator has to outlast.
    operators_stay: bool,
}

/// What lies ahead of a pass, and what it has to remember on the way.
pub struct Course {
    /// The last is next.
    phases: Vec<Phase>,
    groups: VecDeque<Wave>,
    /// The tombstones of applied groups that wait for the end, and those that have had their turn.
    due: Vec<usize>,
    pruned: HashSet<usize>,
    /// The answer to the last search.
    found: Vec<usize>,
}

impl Default for Course {
    fn default() -> Self {
        Self { phases: vec![Phase::Start], groups: [].into(), due: Vec::new(), pruned: [].into(), found: Vec::new() }
    }
}

fn each(operation: Operation, entries: Vec<usize>) -> Phase {
    Phase::Do(Step::Each(operation, entries))
}

impl Pass<'_> {
    /// The next step; `None` when the pass can go no further.
    pub fn next_step(&mut self) -> Option<Step> {
        loop {
            match self.course.phases.pop()? {
                Phase::Do(step) if let Some(step) = self.own_share(&step) => return Some(step),
                phase => {
                    let next = self.advance(phase);
                    self.course.phases.extend(next.into_iter().rev());
                }
            }
        }
    }

    /// Takes in the answer to a search.
    pub fn found(&mut self, entries: Vec<usize>) {
        self.course.found = entries;
    }

    /// A step without what other parts see to, unless nothing is left of it.
    fn own_share(&self, step: &Step) -> Option<Step> {
        let own = |entries: &[usize]| {
            let own = Vec::from_iter(entries.iter().copied().filter(|index| self.report.is_own(*index)));
            Some(own).filter(|own| !own.is_empty())
        };
        match step {
            _ if self.report.superseded => None,
            Step::Each(operation, entries) => Some(Step::Each(*operation, own(entries)?)),
            Step::FindBlockers(entries) => own(entries).map(Step::FindBlockers),
            // The operator may be this part's, and the CRD another's.
            Step::FindFinalizing(entries) if entries.is_empty() => None,
            Step::FindStrays(objects) if objects.is_empty() => None,
            Step::FindStrays(_) | Step::FindFinalizing(_) | Step::Deliver(_) => Some(step.clone()),
        }
    }

    fn advance(&mut self, phase: Phase) -> Vec<Phase> {
        match phase {
            Phase::Start => match self.task.managed_cluster {
                Some(cluster) => vec![Phase::Do(Step::Deliver(cluster.into()))],
                None => vec![Phase::Do(Step::FindStrays(self.possible_strays())), Phase::Plan],
            },
            Phase::Plan => self.plan(),
            Phase::Do(_) => Vec::new(),
            Phase::NextGroup => match self.course.groups.pop_front() {
                Some(group) => {
                    let steps = group.steps.clone().map(|step| each(Operation::Apply, step));
                    steps.into_iter().chain([Phase::PruneGroup(group)]).collect()
                }
                None => vec![Phase::Hold],
            },
            Phase::PruneGroup(group) => self.prune_group(&group),
            Phase::Gate { members, tombstones } => {
                vec![if self.lets_pass(&members, &tombstones) { Phase::NextGroup } else { Phase::Hold }]
            }
            Phase::Hold => {
                let unreached = Vec::from_iter(self.course.groups.iter().flat_map(|group| group.steps.concat()));
                vec![each(Operation::Repair, self.hold(&unreached)), Phase::PruneRest]
            }
            Phase::PruneRest => self.prune_rest(),
            Phase::Postpone => {
                let waits = |index: &usize| self.entries[*index].stored.deleted && !self.course.pruned.contains(index);
                let those =
                    |state| (0..self.entries.len()).filter(waits).filter(|at| self.state(*at) == state).collect();
                let [going, waiting]: [Vec<usize>; 2] = [ObjectState::Terminating, ObjectState::Unwanted].map(those);
                vec![Phase::Do(Step::FindBlockers(waiting.clone())), Phase::MakeRoom { going, waiting }]
            }
            Phase::MakeRoom { going, mut waiting } => {
                let blockers = std::mem::take(&mut self.course.found);
                waiting.retain(|index| blockers.binary_search(index).is_err());
                vec![each(Operation::RemoveAndAwait, [going, blockers].concat()), each(Operation::Watch, waiting)]
            }
            Phase::TearDown { hooks } if self.are_gone(&hooks) => self.tear_down(),
            Phase::TearDown { .. } => Vec::new(),
            Phase::AfterTearDown => {
                let (last, others): (Vec<_>, Vec<_>) = (0..self.entries.len()).partition(|index| self.is_last(*index));
                self.are_gone(&others).then(|| each(Operation::Remove, last)).into_iter().collect()
            }
            Phase::RemoveDependents(doomed) => self.remove_dependents(doomed),
            Phase::FindBusy { resources, doomed } if self.need_no_operator(&resources) => self.find_busy(doomed),
            Phase::FindBusy { resources, doomed } => vec![Phase::RemoveRest { first: resources, doomed }],
            Phase::RemoveBusy { mut busy, mut doomed } => {
                busy.append(&mut self.course.found);
                doomed.retain(|index| !busy.contains(index));
                vec![each(Operation::RemoveAndAwait, busy.clone()), Phase::RemoveRest { first: busy, doomed }]
            }
            Phase::RemoveRest { first, doomed } => self.remove_rest(doomed, !self.are_gone(&first)),
            Phase::NextStage { previous, rest } if self.are_gone(&previous) => self.next_stage(rest),
            Phase::NextStage { .. } => Vec::new(),
        }
    }

    fn plan(&mut self) -> Vec<Phase> {
        if let Goal::Apply(limit) = self.task.goal {
            // The object whose name is awaited may be any of them, so not even a group lets a tombstone go early.
            if self.entries.iter().any(|entry| is_unnamed(&entry.stored.object.kind)) {
                self.entries
                    .iter_mut()
                    .filter(|entry| entry.stored.deleted)
                    .for_each(|entry| entry.rules.group.explicit = false);
            }
            (self.brake, self.course.groups) = (self.brake(limit), order::waves(&self.entries).into());
            return vec![Phase::NextGroup];
        }
        self.begin_deletion();
        let hooks = Vec::from_iter(
            (0..self.entries.len()).filter(|index| self.entries[*index].is_hooks() && !self.is_last(*index)),
        );
        vec![each(Operation::Remove, hooks.clone()), Phase::TearDown { hooks }, Phase::AfterTearDown]
    }

    fn is_last(&self, index: usize) -> bool {
        self.entries[index].is_hooks() && self.entries[index].stored.object.name == POST_DELETE
    }

    fn tear_down(&self) -> Vec<Phase> {
        let unordered = |index: &usize| {
            let Entry { stored, rules } = &self.entries[*index];
            !stored.patch && rules.deletion_group.is_none_or(|group| !group.explicit)
        };
        match self.task.goal {
            Goal::Delete(_) => vec![Phase::RemoveDependents((0..self.entries.len()).filter(unordered).collect())],
            _ => self.remove_rest(Vec::new(), false),
        }
    }

    fn prune_group(&mut self, group: &Wave) -> Vec<Phase> {
        let (members, (ordered, others)) =
            (group.steps.concat(), order::pruned_in_group(&self.entries, &self.index, group));
        if !self.all(&members, |index| self.state(index).is_applied()) {
            return vec![Phase::Gate { members, tombstones: ordered }];
        }
        // A group that the author chose is an order that they rely on.
        self.course.pruned.extend(&ordered);
        self.course.due.extend(others);
        vec![Phase::RemoveDependents(ordered.clone()), Phase::Gate { members, tombstones: ordered }]
    }

    fn lets_pass(&self, members: &[usize], tombstones: &[usize]) -> bool {
        // A wait for approval holds back only prunes.
        let is_held =
            |index| (self.brake.is_some() || self.awaits_decision(index)) && self.state(index) == ObjectState::Unwanted;
        self.all(tombstones, |index| self.entries[index].stored.state.ready.is_some() || is_held(index))
            && self.all(members, |index| order::lets_pass(&self.entries[index]))
            && !self.report.superseded
    }

    /// Whatever runs of the old version may still need what the new one drops.
    fn prune_rest(&mut self) -> Vec<Phase> {
        let lacking = |index| match self.state(index) {
            ObjectState::Failed => true,
            state => state == ObjectState::Pending && (!self.task.dry_run || self.entries[index].awaits().is_some()),
        };
        let unreached = self.course.groups.iter().flat_map(|group| &group.steps).any(|step| !step.is_empty());
        if unreached || (0..self.entries.len()).any(lacking) {
            return vec![Phase::Postpone];
        }
        self.course.pruned.extend(&self.course.due);
        vec![Phase::RemoveDependents(std::mem::take(&mut self.course.due)), Phase::Postpone]
    }

    /// A webhook would be left without a backend, and an operator may have to finalize its custom resources.
    fn remove_dependents(&self, mut doomed: Vec<usize>) -> Vec<Phase> {
        let object = |index: &mut usize| &self.entries[*index].stored.object;
        let webhooks = doomed.extract_if(.., |index| kinds::intercepts(&object(index).kind)).collect();
        let resources = Vec::from_iter(doomed.extract_if(.., |index| self.index.defines(object(index))));
        vec![
            each(if self.pruning() { Operation::RemoveAndAwait } else { Operation::Remove }, webhooks),
            each(Operation::RemoveAndAwait, resources.clone()),
            Phase::FindBusy { resources, doomed },
        ]
    }

    /// Deleting a CRD deletes the resources that others made, and those need the operator too.
    fn find_busy(&self, doomed: Vec<usize>) -> Vec<Phase> {
        let may_go_early = |index: &usize| {
            let stored = &self.entries[*index].stored;
            let later = |Entry { stored: other, .. }: &Entry| {
                !other.patch && !other.state.deleted && stored.contains(&other.object)
            };
            is_crd(&stored.object.kind)
                && !stored.state.deleted
                && !self.entries.iter().any(later)
                && !self.task.dry_run
        };
        let (busy, unknown) = doomed
            .iter()
            .copied()
            .filter(may_go_early)
            .partition(|index| self.state(*index) == ObjectState::Terminating);
        vec![Phase::Do(Step::FindFinalizing(unknown)), Phase::RemoveBusy { busy, doomed }]
    }

    fn remove_rest(&self, doomed: Vec<usize>, operators_stay: bool) -> Vec<Phase> {
        if self.pruning() {
            let (containers, others) =
                doomed.into_iter().partition(|index| is_container(&self.entries[*index].stored.object.kind));
            let steps = [others, containers].map(|step| each(Operation::RemoveAndAwait, step));
            return steps.into_iter().filter(|_| !operators_stay).collect();
        }
        let (ungrouped, stages) = order::teardown(&self.entries);
        let at_once = each(Operation::Remove, if operators_stay { Vec::new() } else { ungrouped.clone() });
        let rest = Teardown { stages: stages.into(), ungrouped, operators_stay };
        vec![at_once, Phase::NextStage { previous: Vec::new(), rest }]
    }

    fn next_stage(&self, mut rest: Teardown) -> Vec<Phase> {
        let Some(Stage { members, after_ungrouped }) = rest.stages.pop_front() else { return Vec::new() };
        if after_ungrouped && (rest.operators_stay || !self.are_gone(&rest.ungrouped)) {
            return Vec::new();
        }
        // A finalizer may in turn wait for a custom resource that has a group.
        let may_go = |index: &usize| !rest.operators_stay || kinds::is_custom(&self.entries[*index].stored.object.kind);
        vec![
            each(Operation::Remove, members.iter().copied().filter(may_go).collect()),
            Phase::NextStage { previous: members, rest },
        ]
    }

    /// Whether these custom resources are gone, or only wait for approval while their CRD stays. The operator then
    /// stays too, and is not among what is left to prune.
    fn need_no_operator(&self, resources: &[usize]) -> bool {
        let keeps_its_crd = |index: usize| self.index.definition(&self.entries[index].stored.object).is_some();
        let can_wait = |index: usize| self.pruning() && self.awaits_decision(index) && keeps_its_crd(index);
        self.all(resources, |index| self.state(index) == ObjectState::Gone || can_wait(index))
    }

    fn are_gone(&self, entries: &[usize]) -> bool {
        self.all(entries, |index| self.state(index) == ObjectState::Gone)
    }

    /// A dry run takes everything to have gone well.
    fn all(&self, entries: &[usize], test: impl Fn(usize) -> bool) -> bool {
        self.task.dry_run || entries.iter().copied().all(test)
    }
}
