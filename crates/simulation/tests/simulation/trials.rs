//! Tries many random histories, shrinks one that breaks a rule, and counts what the others have reached.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use rondo_simulation::Turbulence;

/// A rule that a history has broken, in words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Violation(pub String);

/// Returns a [`Violation`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::trials::Violation(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Up to so many moves that dice choose, with no faults, few or many.
pub fn turbulence(max_moves: usize) -> impl Strategy<Value = Turbulence> {
    let fault_percent = prop::sample::select(&[0, 3, 12][..]);
    (0..max_moves, any::<u16>().no_shrink(), fault_percent)
        .prop_map(|(moves, seed, fault_percent)| Turbulence { moves, seed: seed.into(), fault_percent })
}

/// One test's share of the histories.
pub struct Trials<'a, F> {
    /// Gives this test other histories than the others.
    pub number: u64,
    /// How many histories it tries by default.
    pub cases: u32,
    /// What has to happen in at least one of them, lest a rule holds only because nothing has put it to the test.
    pub must_reach: &'a [F],
}

impl<F: Ord + Debug> Trials<'_, F> {
    /// The variable `RONDO_HISTORIES` multiplies the number of histories, and `PROPTEST_RNG_SEED` chooses others.
    pub fn run<S: Strategy>(&self, histories: S, live_through: impl Fn(S::Value) -> Result<BTreeSet<F>, Violation>) {
        let factor = std::env::var("RONDO_HISTORIES").map_or(1, |factor| factor.parse().unwrap());
        let given = Config::default();
        let rng_seed = match given.rng_seed {
            RngSeed::Fixed(seed) => RngSeed::Fixed(seed.wrapping_mul(16).wrapping_add(self.number)),
            random => random,
        };
        let cases = self.cases * factor;
        let config = Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 600, ..given };

        let counts = RefCell::new(BTreeMap::<F, u32>::new());
        let result = TestRunner::new(config).run(&histories, |history| {
            for feature in live_through(history)? {
                *counts.borrow_mut().entry(feature).or_default() += 1;
            }
            Ok(())
        });
        match result {
            Err(TestError::Fail(why, history)) => panic!("{why}\n\nthe shrunk history: {history:?}"),
            other => other.unwrap(),
        }

        let counts = counts.into_inner();
        println!("of {cases} histories, so many reached: {counts:?}");
        let missed: Vec<&F> = self.must_reach.iter().filter(|feature| !counts.contains_key(feature)).collect();
        assert!(missed.is_empty(), "no history has reached {missed:?}");
    }
}
