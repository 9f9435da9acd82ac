//! The memory of runs: a limit for each, and one that they share, so that many cannot exhaust the worker together.
//!
//! A run reports its use to [`Share::cover`]. The first [`GUARANTEED_BYTES`] are free. Anything beyond comes out of one
//! pool for the whole process, and goes back when the run's [`Share`] is dropped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The most that a function may write.
pub const MAX_OUTPUT_BYTES: usize = 128 << 20;

/// What a run may always have, so that large runs never keep out ordinary ones.
const GUARANTEED_BYTES: usize = 32 << 20;
/// The size of the pool, unless a single run may have more than this.
const MIN_POOL_BYTES: usize = 2 << 30;

static MAX_RUN_BYTES: AtomicUsize = AtomicUsize::new(1 << 30);
static TAKEN_FROM_POOL: AtomicUsize = AtomicUsize::new(0);

/// Sets how much memory a program of this process may use, and how much reading one output may take.
pub fn limit_memory(bytes: usize) {
    MAX_RUN_BYTES.store(bytes, Relaxed);
}

/// The limit that [`limit_memory`] has set.
pub fn max_run_bytes() -> usize {
    MAX_RUN_BYTES.load(Relaxed)
}

fn pool_bytes() -> usize {
    MIN_POOL_BYTES.max(max_run_bytes())
}

/// Other runs hold the memory that this run needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the functions that run at once need more than the limit of {} MiB of memory between them", pool_bytes() >> 20)]
pub struct SharedMemoryExhausted;

/// A run's part of the shared memory, which is given back when the last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct Share(Arc<Account>);

/// Only the run's own thread changes its account.
#[derive(Debug, Default)]
struct Account {
    taken: AtomicUsize,
    refused: AtomicBool,
}

impl Share {
    /// Grows to cover a use of `bytes`, if the other runs leave room. A share never shrinks, and once it has been
    /// refused it never grows again.
    #[inline]
    pub fn cover(&self, bytes: usize) -> Result<(), SharedMemoryExhausted> {
        let lacking = bytes.saturating_sub(GUARANTEED_BYTES + self.0.taken.load(Relaxed));
        if lacking == 0 {
            return Ok(());
        }

        if self.refused() || !take_from_pool(lacking) {
            self.0.refused.store(true, Relaxed);
            return Err(SharedMemoryExhausted);
        }
        self.0.taken.fetch_add(lacking, Relaxed);
        Ok(())
    }

    /// Whether [`Share::cover`] has ever failed.
    pub fn refused(&self) -> bool {
        self.0.refused.load(Relaxed)
    }
}

/// Returns whether the pool had that much left.
fn take_from_pool(bytes: usize) -> bool {
    let grown = |taken: usize| taken.checked_add(bytes).filter(|total| *total <= pool_bytes());
    TAKEN_FROM_POOL.fetch_update(Relaxed, Relaxed, grown).is_ok()
}

/// All shares are equal, so that two outputs are compared by their content alone.
impl PartialEq for Share {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        TAKEN_FROM_POOL.fetch_sub(*self.taken.get_mut(), Relaxed);
    }
}
