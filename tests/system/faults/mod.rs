//! The guarantees under crashes, stale views, lost messages and partitions. `docs/faults.md` describes the runs.

mod audit;
mod chaos;
mod fence;
mod functions;
mod isolation;
mod points;
mod proxy;
mod state;
mod tenants;

use std::io::Write;

use rondo_devcluster::{ControlPlane, Options};
use rondo_pacing::backoff::fraction;

use crate::support::*;

/// A cluster whose audit log has what [`audit::Audit`] needs. It has no garbage collector, which would hide leaks.
fn recording_plane() -> ControlPlane {
    let bodies = [
        ("", "configmaps"),
        ("", "secrets"),
        ("", "persistentvolumeclaims"),
        ("batch", "jobs"),
        (rondo_api::GROUP, "compositions"),
    ];
    let plane =
        ControlPlane::start_with(programs(), Options { audit: true, controllers: false }, &bodies, &[]).unwrap();
    let kube = Kube::new(&plane, "default");
    for crd in &rondo_api::crds() {
        kube.define(crd);
    }
    plane
}

/// The seeds in `RONDO_SEEDS`, which is a number or a range such as `1-20`.
fn seeds(default: &str) -> std::ops::RangeInclusive<u32> {
    let text = std::env::var("RONDO_SEEDS").unwrap_or(default.into());
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    let number = |text: &str| text.parse().expect("RONDO_SEEDS is a number, or a range such as 1-20");
    let seeds = number(first)..=number(last);
    assert!(!seeds.is_empty(), "RONDO_SEEDS names no seed");
    seeds
}

/// Waits until `look` succeeds, and shows its last complaint if it never does.
fn eventually<T>(place: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let mut complaint = String::new();
    let waiting = || until(place, || look().map_err(|why| complaint = why).ok());
    let found = std::panic::catch_unwind(std::panic::AssertUnwindSafe(waiting));
    found.unwrap_or_else(|_| panic!("{place}: {complaint}"))
}

/// Prints a result past the capture of test output.
fn say(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Choices that depend only on a seed.
struct Dice {
    seed: String,
    throws: u32,
}

impl Dice {
    fn new(seed: u32, purpose: &str) -> Self {
        Self { seed: format!("{seed} {purpose}"), throws: 0 }
    }

    /// The next choice, from 0 to `bound - 1`. It depends on how many choices came before, so a change to the order or
    /// the number of calls gives every seed another run.
    fn below(&mut self, bound: usize) -> usize {
        self.throws += 1;
        (fraction(&self.seed, self.throws) * bound as f64) as usize % bound
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }
}
