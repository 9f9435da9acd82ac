//! The memory of runs: a limit for each, and one that they share, so that many cannot exhaust it together.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// What a run may always have, so that large ones never keep out ordinary ones.
const OWN_BYTES: usize = 32 << 20;
/// What runs share, unless one alone may have more.
const SHARED_BYTES: usize = 2 << 30;

/// The most that a function may write.
pub(crate) const OUTPUT_BYTES: usize = 128 << 20;

static RUN_BYTES: AtomicUsize = AtomicUsize::new(1 << 30);
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Sets how much memory a program of this process may use, and how much reading one output may take.
pub fn limit_memory(bytes: usize) {
    RUN_BYTES.store(bytes, Relaxed);
}

pub(crate) fn run_bytes() -> usize {
    RUN_BYTES.load(Relaxed)
}

pub(crate) fn crowded() -> String {
    format!(
        "the functions that run at once need more than the limit of {} MiB of memory between them",
        shared_bytes() >> 20
    )
}

fn shared_bytes() -> usize {
    SHARED_BYTES.max(run_bytes())
}

/// A run's part of the shared memory. It is given back when the last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct Share(Arc<Account>);

/// Only the run's own thread changes it.
#[derive(Debug, Default)]
struct Account {
    taken: AtomicUsize,
    refused: AtomicBool,
}

impl Share {
    /// Grows to cover a use of `bytes`, if the other runs leave room. It never shrinks.
    pub(crate) fn cover(&self, bytes: usize) -> Result<(), String> {
        let more = bytes.saturating_sub(OWN_BYTES + self.0.taken.load(Relaxed));
        if more == 0 {
            return Ok(());
        }
        let grown = |all: usize| all.checked_add(more).filter(|all| *all <= shared_bytes());
        if self.refused() || TAKEN.fetch_update(Relaxed, Relaxed, grown).is_err() {
            self.0.refused.store(true, Relaxed);
            return Err(crowded());
        }
        self.0.taken.fetch_add(more, Relaxed);
        Ok(())
    }

    pub(crate) fn refused(&self) -> bool {
        self.0.refused.load(Relaxed)
    }
}

/// It says nothing about the output that holds it.
impl PartialEq for Share {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        TAKEN.fetch_sub(*self.taken.get_mut(), Relaxed);
    }
}
