//! Random histories of rollouts: two shards take revisions through five Compositions.
//!
//! A revision is good, leaves its Compositions ready but unhealthy, or cannot be rendered for one of them. The rules go
//! by that, and by what was really committed.

mod judge;
mod play;

use proptest::prelude::*;
use proptest::sample::select;

use self::judge::Feature;
use self::play::{Action, Input, MEMBERS, OnFailure, Play, Quality};
use crate::trials::{Trials, turbulence};

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        5 => select(&Quality::ALL[..]).prop_map(Action::Publish),
        3 => select(&[Input::Plain, Input::Deferred][..]).prop_map(Action::EditInput),
        1 => (0..MEMBERS.len()).prop_map(Action::EditSpec),
        3 => Just(Action::Approve),
        1 => Just(Action::Pause),
        2 => Just(Action::Resume),
        1 => Just(Action::Undo),
        1 => (0..2usize).prop_map(Action::RestartWatcher),
        1 => Just(Action::EraseBus),
        3 => Just(Action::Wait),
    ]
}

#[test]
fn no_composition_gets_a_revision_before_its_turn_and_a_good_one_reaches_all() {
    let must_reach = &[
        Feature::UnhealthyCanary,
        Feature::FailedPreflight,
        Feature::Rollback,
        Feature::ApprovedStep,
        Feature::SynthesisOfOldRevisionDuringRollout,
    ];
    let on_failure = select(&[OnFailure::Pause, OnFailure::Rollback][..]);
    let steps = prop::collection::vec((action(), prop::option::of(turbulence(400))), 0..9);

    let trials = Trials { number: 4, percent: 4, must_reach };
    trials.run((on_failure, steps), |(on_failure, steps)| Play::live_through(on_failure, steps));
}
