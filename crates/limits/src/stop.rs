//! Tells a run that nobody waits for its result any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Share;

/// What a run asks while it works: whether its result is still wanted, and whether there is memory for it.
///
/// A thread cannot be killed, so every long loop has to call [`Stop::requested`]. The default is never stopped.
#[derive(Clone, Default)]
pub struct Stop {
    requested: Arc<AtomicBool>,
    /// The run's part of the memory that all runs share.
    pub share: Share,
}

impl Stop {
    /// Whether the run should give up.
    pub fn requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }

    /// A guard for whoever waits for the run. Dropping the guard stops the run.
    pub fn on_drop(&self) -> StopOnDrop {
        StopOnDrop(self.requested.clone())
    }
}

/// Stops a run when dropped. See [`Stop::on_drop`].
#[must_use]
pub struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_the_guard_stops_every_clone() {
        let stop = Stop::default();
        let clone = stop.clone();
        let guard = stop.on_drop();
        assert!(!clone.requested());

        drop(guard);
        assert!(clone.requested());
    }
}
