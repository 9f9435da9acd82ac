//! What people do in a history, and how likely each thing is.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::select;
use rondo_api::Decision;
use rondo_simulation::Turbulence;

use super::cast::{Migration, Output, Patch, Slot, Spec, Who};
use super::play::Layout;
use crate::trials::turbulence;

#[derive(Clone)]
pub struct History {
    /// Whether the app may prune only one object at a time without approval.
    pub has_prune_limit: bool,
    /// The first inputs of the app and of its child.
    pub first: (Output, Vec<Spec>, Sequel),
    pub steps: Vec<(Action, Sequel)>,
}

/// One line for each step.
impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (of_app, of_child, sequel) = &self.first;
        writeln!(f, "has a prune limit: {}", self.has_prune_limit)?;
        writeln!(f, "the child wants {of_child:?}")?;
        writeln!(f, "the app wants {of_app:?}, then {sequel:?}")?;
        for (action, sequel) in &self.steps {
            writeln!(f, "{action:?}, then {sequel:?}")?;
        }
        Ok(())
    }
}

/// What happens after an action, before the next.
#[derive(Clone, Copy, Debug)]
pub enum Sequel {
    /// Rondo and the objects' controllers take turns until neither has anything to do.
    Settle,
    /// Rondo does all that it can without those controllers.
    Idle,
    /// Rondo gets as far as an applier's write to an object. The appliers then stand still, while the next action and
    /// its synthesis overtake them.
    Freeze { earlier_writes: usize },
    /// Dice choose the moves and the faults.
    Turbulence(Turbulence),
}

/// Stands for one of the slots whose objects exist at the time, or for any if none does.
#[derive(Clone, Copy, Debug)]
pub struct SomeSlot(pub usize);

#[derive(Clone, Debug)]
pub enum Action {
    /// Also creates the app or the peer, if that does not exist. A migration with the run 0 stands for the one that
    /// the input has already, and any other for a new one.
    EditInput(Who, Output),
    /// Gives a Composition the very objects that the app wants.
    CopyAppsObjects(Who),
    /// Takes an object out of the app's input, while somebody replaces it with one of their own.
    DropAndPutOwnInPlace(SomeSlot),
    EditSpec,
    /// The app's input changes faster than a function runs.
    KeepEditingInput,
    DeleteComposition(Who),
    /// Somebody decides about all the deletions that any status lists.
    Decide(Decision),
    /// Empties the app's input, waits for the deletions to be held, and decides about them.
    DropAllAndDecide(Decision),
    /// Every controller does what it has to: objects become ready, hooks succeed, and finalizers go.
    RunControllers,
    BecomeReady(SomeSlot),
    Finalize(SomeSlot),
    FailMigration,
    /// The app gets a new migration, which fails, and a person asks for another synthesis.
    RetryFailedMigration,
    /// The app wants a claim that somebody else has made, and then no longer.
    AdoptDataAndDropIt,
    Tamper(SomeSlot),
    Delete(SomeSlot),
    /// Somebody replaces an object with one of their own, which Rondo may adopt.
    PutOwnInPlace(SomeSlot),
    /// Somebody replaces an object with one of a Helm release, which Rondo may not adopt.
    PutManagedInPlace(SomeSlot),
    DeleteSynthesizer,
    /// Creates the Synthesizer, in place of the present one if there is one.
    RemakeSynthesizer,
    /// The target's storage goes back to one of its snapshots, versions and all.
    RestoreTarget(usize),
    /// The app and its slices are lost, and it is created again from a backup, with a new UID and no status.
    RestoreApp,
    RestartWatchers,
    RestartProcesses,
    EraseBus,
    /// The timers of the next ten seconds fire.
    Wait,
}

pub fn history(layout: Layout) -> impl Strategy<Value = History> {
    let steps = prop::collection::vec((action(layout), sequel()), 0..12);
    (prop::bool::weighted(0.4), (output(layout), specs(), sequel()), steps)
        .prop_map(|(has_prune_limit, first, steps)| History { has_prune_limit, first, steps })
}

fn sequel() -> impl Strategy<Value = Sequel> {
    prop_oneof![
        3 => Just(Sequel::Settle),
        2 => Just(Sequel::Idle),
        1 => (0..2usize).prop_map(|earlier_writes| Sequel::Freeze { earlier_writes }),
        4 => turbulence(120).prop_map(Sequel::Turbulence),
    ]
}

fn action(layout: Layout) -> impl Strategy<Value = Action> {
    let slot = || (0..12usize).prop_map(SomeSlot);
    let decision = || select(&[Decision::Delete, Decision::Keep][..]);
    let everybody = layout.compositions();
    let other = select(&everybody[everybody.len().min(2) - 1..]);
    let plain = specs().prop_map(|objects| Output { objects, ..Output::default() });
    let restore_target = move |snapshot| match layout {
        Layout::OneCluster => Action::RunControllers,
        Layout::RemoteTarget | Layout::TwoParts => Action::RestoreTarget(snapshot),
    };
    let retry_migration = match layout {
        Layout::OneCluster | Layout::RemoteTarget => Action::RetryFailedMigration,
        Layout::TwoParts => Action::RunControllers,
    };

    prop_oneof![
        12 => output(layout).prop_map(|output| Action::EditInput(Who::App, output)),
        2 => (other.clone(), plain).prop_map(|(who, output)| Action::EditInput(who, output)),
        2 => other.prop_map(Action::CopyAppsObjects),
        2 => slot().prop_map(Action::DropAndPutOwnInPlace),
        1 => Just(Action::EditSpec),
        1 => Just(Action::KeepEditingInput),
        3 => Just(Action::DeleteComposition(Who::App)),
        1 => select(everybody).prop_map(Action::DeleteComposition),
        3 => decision().prop_map(Action::Decide),
        4 => decision().prop_map(Action::DropAllAndDecide),
        3 => Just(Action::RunControllers),
        2 => slot().prop_map(Action::BecomeReady),
        1 => slot().prop_map(Action::Finalize),
        1 => Just(Action::FailMigration),
        1 => Just(retry_migration),
        1 => Just(Action::AdoptDataAndDropIt),
        2 => slot().prop_map(Action::Tamper),
        2 => slot().prop_map(Action::Delete),
        3 => slot().prop_map(Action::PutOwnInPlace),
        1 => slot().prop_map(Action::PutManagedInPlace),
        1 => Just(Action::DeleteSynthesizer),
        2 => Just(Action::RemakeSynthesizer),
        2 => (0..12usize).prop_map(restore_target),
        1 => Just(Action::RestoreApp),
        1 => Just(Action::RestartWatchers),
        1 => Just(Action::RestartProcesses),
        1 => Just(Action::EraseBus),
        1 => Just(Action::Wait),
    ]
}

fn output(layout: Layout) -> impl Strategy<Value = Output> {
    let migration = (0..2u32, any::<bool>())
        .prop_map(|(run, is_deleted_after_success)| Migration { run, is_deleted_after_success });
    let patch =
        prop_oneof![3 => Just(Patch::EditSettings), 2 => Just(Patch::DeleteJunk), 1 => Just(Patch::DeleteVault)];
    let extras = (
        prop::option::weighted(0.35, migration),
        prop::bool::weighted(0.4),
        prop::option::weighted(0.25, patch),
        prop::bool::weighted(0.35),
    );

    (specs(), extras).prop_map(move |(objects, (migration, has_delete_hook, patch, has_child))| match layout {
        Layout::OneCluster => Output { objects, migration, has_delete_hook, patch, has_child },
        Layout::RemoteTarget => Output { objects, migration, has_delete_hook, patch, has_child: false },
        Layout::TwoParts => Output { objects, ..Output::default() },
    })
}

fn specs() -> impl Strategy<Value = Vec<Spec>> {
    let rarely = || prop::bool::weighted(0.25);
    let spec = (0..3u8, rarely(), prop::option::weighted(0.4, 1..3u8), rarely(), prop::bool::weighted(0.4), rarely());

    prop::collection::btree_map(select(&Slot::ALL[..]), spec, 0..=3).prop_map(|specs| {
        let mut objects = Vec::new();
        for (slot, (value, is_reshaped, group, is_slow, has_finalizer, is_disposable)) in specs {
            let shape = u8::from(is_reshaped);
            objects.push(Spec { slot, value, shape, group, is_slow, has_finalizer, is_disposable });
        }
        objects
    })
}
