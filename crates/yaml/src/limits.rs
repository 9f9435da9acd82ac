//! Bounds on reading, since a small text can stand for a huge or very deep value.

use rondo_limits::Stop;

/// Leaves room for an envelope within the 128 levels that serde_json reads back.
pub const MAX_DEPTH: usize = 100;
/// Five times what is promised to work.
pub(crate) const MAX_OBJECTS: usize = 100_000;

/// Roughly what a value takes in memory, its text aside.
pub(crate) const VALUE_BYTES: usize = 48;
/// What an object takes on top of that: one node of a B-tree.
pub(crate) const OBJECT_BYTES: usize = 640;

pub struct Limits {
    used: usize,
    max_memory: usize,
    stop: Stop,
}

impl Limits {
    /// `used` is what the run holds already.
    pub fn new(used: usize, max_memory: usize, stop: &Stop) -> Self {
        Self { used, max_memory, stop: stop.clone() }
    }

    /// Those of a run that holds nothing yet.
    pub fn of_run(stop: &Stop) -> Self {
        Self::new(0, rondo_limits::max_run_bytes(), stop)
    }

    pub(crate) fn used(&self) -> usize {
        self.used
    }

    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.max_memory {
            return Err(format!("the values need more than the limit of {} MiB of memory", self.max_memory >> 20));
        }
        if self.stop.requested() {
            return Err("reading was stopped".into());
        }
        self.stop.share.cover(self.used).map_err(|error| error.to_string())
    }
}

pub(crate) fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("the nesting is deeper than the limit of {MAX_DEPTH} levels"));
    }
    Ok(())
}
