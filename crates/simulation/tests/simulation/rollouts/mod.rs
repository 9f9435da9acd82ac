//! Random histories of rollouts: two shards take revisions and a deferred input through five Compositions.
//!
//! A revision is good, leaves its Compositions ready but unhealthy, or cannot be rendered for one of them. A content of
//! the input is good or bad. The rules go by that, and by what was really committed. Meanwhile an awaited value goes
//! and comes, edits are refused, the Synthesizer is made again, and everything is restored from a backup.

mod fleet;
mod judge;
mod play;

use proptest::prelude::*;
use proptest::sample::select;

use self::fleet::{Last, MEMBERS, OnFailure, Quality};
use self::judge::Feature;
use self::play::{Action, Play};
use crate::trials::{Trials, turbulence};

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        7 => select(&Quality::ALL[..]).prop_map(Action::Publish),
        2 => Just(Action::PublishRefused),
        2 => Just(Action::EditPlainInput),
        5 => select(&[Quality::Good, Quality::Unhealthy][..]).prop_map(Action::EditDeferredInput),
        3 => prop::bool::weighted(0.7).prop_map(Action::SetAbsent),
        1 => (0..MEMBERS.len()).prop_map(Action::EditSpec),
        4 => Just(Action::Approve),
        1 => Just(Action::Pause),
        2 => Just(Action::Resume),
        1 => Just(Action::Undo),
        1 => Just(Action::UndoToFirstRevision),
        2 => Just(Action::RemakeSynthesizer),
        2 => select(&[Last::History, Last::Synthesizer, Last::Compositions][..]).prop_map(Action::Restore),
        1 => (0..2usize).prop_map(Action::RestartWatcher),
        1 => Just(Action::EraseBus),
        4 => Just(Action::Wait),
    ]
}

#[test]
fn no_composition_gets_a_change_before_its_turn_an_undo_returns_and_a_good_version_reaches_all() {
    let must_reach = &[
        Feature::UnhealthyCanary,
        Feature::FailedPreflight,
        Feature::Rollback,
        Feature::ApprovedStep,
        Feature::SynthesisOfOldVersionDuringRollout,
        Feature::BadInputOnCanary,
        Feature::NothingProved,
        Feature::RefusedEdit,
        Feature::Undo,
        Feature::Remade,
        Feature::Restored,
    ];
    let on_failure = select(&[OnFailure::Pause, OnFailure::Rollback][..]);
    let steps = prop::collection::vec((action(), prop::option::of(turbulence(400))), 2..12);
    // An absence matters only if it lasts through a whole batch, so some histories begin with one.
    let steps = (prop::bool::weighted(0.3), steps).prop_map(|(begins_absent, mut steps)| {
        steps.splice(..0, begins_absent.then_some((Action::SetAbsent(true), None)));
        steps
    });

    let trials = Trials { number: 4, percent: 6, must_reach };
    trials.run((on_failure, steps), |(on_failure, steps)| Play::live_through(on_failure, steps));
}
