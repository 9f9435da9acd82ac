//! The memory that the runs of one process share, so that many which keep their own limits cannot exhaust it together.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

/// What a run may always have, so that large ones never keep out ordinary ones.
const OWN_BYTES: usize = 32 << 20;
/// As much as one run may need, so that a run which is alone is never refused.
pub(crate) const SHARED_BYTES: usize = 2 << 30;

static TAKEN: AtomicUsize = AtomicUsize::new(0);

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
        let grown = |all: usize| all.checked_add(more).filter(|all| *all <= SHARED_BYTES);
        if self.refused() || TAKEN.fetch_update(Relaxed, Relaxed, grown).is_err() {
            self.0.refused.store(true, Relaxed);
            return Err(crate::Error::Crowded.to_string());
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
