//! Tries many random histories, shrinks one that breaks a rule, and counts what the others have reached.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::{fs, thread};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use rondo_simulation::{Simulation, Turbulence};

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

impl Violation {
    /// With the records that led up to it, of which `judged` had passed. The whole journal goes to a file.
    pub fn with_journal(self, simulation: &Simulation, judged: usize) -> Self {
        let test = thread::current().name().unwrap_or("history").replace("::", "-");
        let path = format!("{}/{test}.journal", env!("CARGO_TARGET_TMPDIR"));
        let lines: Vec<String> = simulation.clusters.journal().iter().map(|record| format!("{record:#}\n")).collect();
        fs::write(&path, lines.concat()).unwrap();

        Self(format!("{}\n\n{self}\n\nthe whole journal is in {path}", simulation.journal_before(judged)))
    }
}

/// Up to so many moves that dice choose, with no faults, few or many.
pub fn turbulence(max_moves: usize) -> impl Strategy<Value = Turbulence> {
    let fault_percent = prop::sample::select(&[0, 3, 12][..]);
    (0..max_moves, any::<u16>().no_shrink(), fault_percent).prop_map(|(moves, seed, fault_percent)| Turbulence {
        moves,
        seed: seed.into(),
        fault_percent,
    })
}

/// How many histories all tests try together, unless `PROPTEST_CASES` gives another number.
const DEFAULT_HISTORIES: u32 = 400;

/// One test's share of the histories.
pub struct Trials<'a, F> {
    /// Gives this test other histories than the others.
    pub number: u64,
    /// Its share of all histories.
    pub percent: u32,
    /// What at least one history has to reach, so that no rule holds only because nothing has put it to the test.
    pub must_reach: &'a [F],
}

impl<F: Ord + Debug> Trials<'_, F> {
    /// `live_through` returns what a history has reached. `PROPTEST_RNG_SEED` chooses other histories.
    pub fn run<S: Strategy>(&self, histories: S, live_through: impl Fn(S::Value) -> Result<BTreeSet<F>, Violation>) {
        let given = Config::default();
        let rng_seed = match given.rng_seed {
            RngSeed::Fixed(seed) => RngSeed::Fixed(seed.wrapping_mul(16).wrapping_add(self.number)),
            random => random,
        };
        let total = if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { DEFAULT_HISTORIES };
        let cases = total.saturating_mul(self.percent).div_ceil(100);
        let config = Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 300, ..given };

        let counts = RefCell::new(BTreeMap::<F, u32>::new());
        let result = TestRunner::new(config).run(&histories, |history| {
            for feature in live_through(history)? {
                *counts.borrow_mut().entry(feature).or_default() += 1;
            }
            Ok(())
        });
        match result {
            Err(TestError::Fail(why, history)) => panic!("{why}\n\nthe shrunk history:\n{history:?}"),
            other => other.unwrap(),
        }

        let counts = counts.into_inner();
        println!("of {cases} histories, so many reached: {counts:?}");
        let missed: Vec<&F> = self.must_reach.iter().filter(|feature| !counts.contains_key(feature)).collect();
        assert!(missed.is_empty() || total < DEFAULT_HISTORIES, "no history has reached {missed:?}");
    }
}
