//! Bounds on reading, since a small text can stand for a huge or very deep value.

use rondo_limits::{SharedMemoryExhausted, Stop, max_run_bytes};

/// How deep values may nest. This leaves room for an envelope within the 128 levels that serde_json reads back.
pub const MAX_DEPTH: usize = 100;
/// Five times as many objects as are promised to work.
pub(crate) const MAX_OBJECTS: usize = 100_000;

/// Roughly what a value takes in memory, its text aside.
pub(crate) const VALUE_BYTES: usize = 48;
/// What an object takes on top of that: one node of a B-tree.
pub(crate) const OBJECT_BYTES: usize = 640;

/// Aliases may add this much memory, plus [`ALIAS_RATIO`] times the size of the text.
pub(crate) const ALIAS_BYTES: usize = 32 << 20;
pub(crate) const ALIAS_RATIO: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LimitExceeded {
    #[error("the values need more than the limit of {} MiB of memory", max_bytes >> 20)]
    Memory { max_bytes: usize },
    #[error(transparent)]
    SharedMemory(#[from] SharedMemoryExhausted),
    #[error("reading was stopped")]
    Stopped,
    #[error("the nesting is deeper than the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("aliases expand to more than the limit of {} MiB plus {ALIAS_RATIO} times the text", ALIAS_BYTES >> 20)]
    Aliases,
    #[error("there are more objects than the limit of {MAX_OBJECTS}")]
    Objects,
}

/// The memory that one reading may take, and the signal that stops it.
#[derive(Clone)]
pub struct ReadLimits {
    used_bytes: usize,
    max_bytes: usize,
    stop: Stop,
}

impl ReadLimits {
    /// The limits for a run that already holds `used_bytes` of its `max_bytes`.
    pub fn new(used_bytes: usize, max_bytes: usize, stop: &Stop) -> Self {
        Self { used_bytes, max_bytes, stop: stop.clone() }
    }

    /// The limits for a run that holds nothing yet.
    pub fn of_run(stop: &Stop) -> Self {
        Self::new(0, max_run_bytes(), stop)
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), LimitExceeded> {
        self.used_bytes = self.used_bytes.saturating_add(bytes);
        if self.used_bytes > self.max_bytes {
            return Err(LimitExceeded::Memory { max_bytes: self.max_bytes });
        }
        if self.stop.requested() {
            return Err(LimitExceeded::Stopped);
        }
        Ok(self.stop.share.cover(self.used_bytes)?)
    }
}

pub(crate) fn check_depth(depth: usize) -> Result<(), LimitExceeded> {
    if depth > MAX_DEPTH {
        return Err(LimitExceeded::Depth);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_run_already_holds_counts() {
        let mut limits = ReadLimits::new(90, 100, &Stop::default());
        assert_eq!(limits.spend(10), Ok(()));
        assert_eq!(limits.spend(1), Err(LimitExceeded::Memory { max_bytes: 100 }));
    }

    #[test]
    fn a_stopped_run_reads_no_further() {
        let stop = Stop::default();
        let mut limits = ReadLimits::of_run(&stop);
        drop(stop.on_drop());
        assert_eq!(limits.spend(0), Err(LimitExceeded::Stopped));
    }
}
