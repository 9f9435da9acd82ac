//! Drives the watcher and the pass through random histories, over a small model of two clusters and a bus.
//!
//! A history is a list of things that people do, each followed by dice that choose which stage moves next and which
//! messages are lost or doubled. Whatever happens, nothing wanted may be deleted, data may go only when a person
//! says so, nothing may leak, and all must come to rest. A history that breaks a rule is shrunk and printed.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod applier;
mod checks;
mod fleet;
mod home;
mod pipeline;
mod rollouts;
mod target;
mod watcher;
mod world;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rondo_api::Decision;

use self::target::{Data, Name, Spec};
use self::world::{Action, World};

const NAMES: Name = 3;

fn output() -> impl Strategy<Value = Vec<Spec>> {
    let data = prop_oneof![3 => Just(Data::None), 2 => Just(Data::Precious), 1 => Just(Data::Disposable)];
    let spec = (0..3u8, prop::option::of(1..3u8), any::<bool>(), any::<bool>(), data);
    prop::collection::btree_map(0..NAMES, spec, 0..=usize::from(NAMES)).prop_map(|specs| {
        let spec = |(name, (value, group, slow, finalizer, data))| Spec { name, value, group, slow, finalizer, data };
        specs.into_iter().map(spec).collect()
    })
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
            6 => output().prop_map(Action::EditInput),
            1 => Just(Action::EditSpec),
    2 => prop_oneof![Just(Decision::Delete), Just(Decision::Keep)].prop_map(Action::Decide),
            1 => Just(Action::KeepEditingInput),
            1 => Just(Action::DeleteComposition),
            2 => (0..NAMES).prop_map(Action::BecomeReady),
            2 => (0..NAMES).prop_map(Action::Finalize),
            1 => (0..NAMES).prop_map(Action::Tamper),
            1 => (0..NAMES).prop_map(Action::Delete),
            1 => (0..NAMES).prop_map(Action::PutOwnInPlace),
            1 => any::<u8>().prop_map(Action::RestoreTarget),
            1 => Just(Action::RestartWatchers),
            1 => Just(Action::EraseBus),
        ]
}

/// With no dice, everything that can move does so before the next action.
fn history() -> impl Strategy<Value = (Vec<Spec>, Vec<(Action, Vec<u8>)>)> {
    let dice = prop_oneof![Just(Vec::new()), prop::collection::vec(any::<u8>(), 1..60)];
    (output(), prop::collection::vec((action(), dice), 0..10))
}

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose other histories, or more.
fn config(test: u64, cases: u32) -> Config {
    let given = Config::default();
    let rng_seed = match given.rng_seed {
        RngSeed::Fixed(seed) => RngSeed::Fixed(seed.wrapping_mul(3).wrapping_add(test)),
        random => random,
    };
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { cases };
    Config { cases, rng_seed, failure_persistence: None, ..given }
}

fn live_through(mut world: World, history: Vec<(Action, Vec<u8>)>) {
    history.into_iter().for_each(|(action, dice)| world.act(action, dice));
    world.calm_down();
    world.check_end();
}

proptest! {
    #![proptest_config(config(1, 5_000))]
    #[test]
    fn every_history_is_safe_and_comes_to_rest((first, history) in history()) {
        live_through(World::new(first, &[]), history);
    }
}

// Apart, so that a second core can help.
proptest! {
    #![proptest_config(config(2, 5_000))]
    #[test]
    fn so_is_every_history_of_another_seed((first, history) in history()) {
        live_through(World::new(first, &[]), history);
    }
}

proptest! {
    #![proptest_config(config(3, 2_000))]
    #[test]
    fn so_is_every_history_of_a_composition_in_two_parts((first, history) in history()) {
        live_through(World::new(first, &*target::PARTS), history);
    }
}
