//! Random histories of up to three Compositions.
//!
//! A history is a list of things that people do ([`script`]) to a small cast of objects ([`cast`]). After each, dice may
//! choose which stage moves next, and which requests and messages fail ([`play`]). All along, the [`judge`] reads the
//! journal and checks the rules of safety. Then the faults stop, and everything has to converge and fall quiet
//! ([`ending`]). A history that breaks a rule is shrunk, and printed with the end of its journal.

mod cast;
mod ending;
mod judge;
mod play;
mod script;

use rondo_simulation::{Fault, Turbulence};

use self::cast::{Output, Slot, Spec};
use self::judge::Feature;
pub use self::play::Layout;
use self::play::Play;
use self::script::{Action, History, Sequel, SomeSlot};
use crate::trials::Trials;

/// What the histories of every layout have to reach.
const EVERYWHERE: &[Feature] = &[
    Feature::Fault(Fault::RequestRefused),
    Feature::Fault(Fault::AnswerLost),
    Feature::Fault(Fault::CacheBehind),
    Feature::Fault(Fault::CrashBeforeRequest),
    Feature::Fault(Fault::CrashAfterRequest),
    Feature::Fault(Fault::MessageLost),
    Feature::Fault(Fault::MessageDoubled),
    Feature::CommitOfUnwrittenDispatch,
    Feature::Prune,
    Feature::Teardown,
    Feature::Repair,
    Feature::LaterGroup,
    Feature::Adoption,
    Feature::Recreation,
    Feature::HeldDeletion,
    Feature::ApprovedDeletionOfData,
    Feature::Keep,
    Feature::ForeignNamesakeSpared,
    Feature::RemadeSynthesizer,
];

/// What the histories have to reach whose Compositions are not divided into parts.
const UNDIVIDED: &[Feature] = &[
    Feature::DisposalOfData,
    Feature::ReleaseOfAdoptedData,
    Feature::ApprovedPruneOverLimit,
    Feature::Claim,
    Feature::Handover,
    Feature::Hook,
    Feature::HookAfterFailure,
    Feature::DeletionOfFinishedHook,
    Feature::SynthesisAfterItsHookRan,
    Feature::DeleteHook,
    Feature::EditByPatch,
    Feature::DeletionByPatch,
    Feature::RestoredComposition,
    Feature::CommitDuringReconcile,
];

fn try_histories(layout: Layout, number: u64, percent: u32, must_reach: &[&[Feature]]) {
    let trials = Trials { number, percent, must_reach: &must_reach.concat() };
    trials.run(script::history(layout), |history| Play::live_through(layout, history));
}

#[test]
fn every_history_in_one_cluster_is_safe_and_comes_to_rest() {
    let nested = &[Feature::PruneOfNestedComposition, Feature::DeletionOfNestedData];
    try_histories(Layout::OneCluster, 1, 40, &[EVERYWHERE, UNDIVIDED, nested]);
}

#[test]
fn so_is_every_history_with_a_remote_target() {
    try_histories(Layout::RemoteTarget, 2, 34, &[EVERYWHERE, UNDIVIDED, &[Feature::RestoredTarget]]);
}

#[test]
fn so_is_every_history_of_a_composition_in_two_parts() {
    try_histories(Layout::TwoParts, 3, 20, &[EVERYWHERE, &[Feature::RestoredTarget]]);
}

#[test]
fn two_parts_that_begin_together_keep_each_others_states() {
    let plain = |slot| Spec {
        slot,
        value: 0,
        shape: 0,
        group: None,
        is_slow: false,
        has_finalizer: false,
        is_disposable: false,
    };
    let output = Output { objects: vec![plain(Slot::Database), plain(Slot::Disk)], ..Output::default() };
    let interleaved = |moves, seed| Sequel::Turbulence(Turbulence { moves, seed, fault_percent: 0 });
    let history = History {
        has_prune_limit: false,
        first: (output, Vec::new(), interleaved(56, 2673)),
        steps: vec![(Action::Tamper(SomeSlot(0)), interleaved(54, 4722))],
    };
    Play::live_through(Layout::TwoParts, history).unwrap();
}
