//! The time, which is always handed in, so that tests can choose it.

use std::time::Duration;

use jiff::Timestamp;

/// A reading of a clock that never goes back.
pub type Moment = Duration;

/// The present, by both clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// The monotonic clock, for timers.
    pub moment: Moment,
    /// The wall clock, for statuses.
    pub time: Timestamp,
}

impl Now {
    /// How long it is until `time`, or zero if that has passed.
    pub(crate) fn until(self, time: Timestamp) -> Duration {
        time.duration_since(self.time).try_into().unwrap_or_default()
    }
}

/// Adds a duration to a time, and stops at the end of time instead of overflowing.
pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Moves a deadline forward to `time`, unless it is already earlier.
pub fn keep_earliest<T: Ord + Copy>(deadline: &mut Option<T>, time: T) {
    *deadline = Some(deadline.map_or(time, |known| known.min(time)));
}
