//! Bounds on reading, since a small text can stand for a huge or very deep value.

use crate::offload::Stop;

/// Leaves room for an envelope within the 128 levels that serde_json reads back.
pub(crate) const MAX_DEPTH: usize = 100;
/// Five times what is promised to work.
pub(super) const MAX_OBJECTS: usize = 100_000;

/// Roughly what a value takes in memory, its text aside.
pub(super) const VALUE_BYTES: usize = 48;
/// What an object takes on top of that: one node of a B-tree.
pub(super) const OBJECT_BYTES: usize = 640;

pub(crate) struct Limits {
    used: usize,
    max_memory: usize,
    stop: Stop,
}

impl Limits {
    /// `used` is what the run holds already.
    pub(crate) fn new(used: usize, max_memory: usize, stop: &Stop) -> Self {
        Self { used, max_memory, stop: stop.clone() }
    }

    /// Those of a run that holds nothing yet.
    pub(crate) fn of_run(stop: &Stop) -> Self {
        Self::new(0, crate::memory::run_bytes(), stop)
    }

    pub(super) fn used(&self) -> usize {
        self.used
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.max_memory {
            return Err(format!("the values need more than the limit of {} MiB of memory", self.max_memory >> 20));
        }
        if self.stop.requested() {
            return Err("reading was stopped".into());
        }
        self.stop.share.cover(self.used)
    }
}

pub(super) fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("the nesting is deeper than the limit of {MAX_DEPTH} levels"));
    }
    Ok(())
}
