//! Slows down something that keeps happening, on a clock that the caller hands in.
//!
//! A [`Streak`] counts how often something has happened in a row, and a [`Pacing`] says how long it has to wait before
//! it may happen again. The watcher's retries, repairs, refreshes and status writes differ only in that.

use std::time::Duration;

use crate::backoff::Backoff;

/// A reading of a clock that never goes back.
type Moment = Duration;

/// How fast something may be repeated.
#[derive(Clone, Copy)]
pub struct Pacing {
    /// How many times in a row it may happen without a pause; at least 1.
    pub burst: u32,
    /// The pause before each further time.
    pub pause: Pause,
    /// A gap this long ends the streak. Without one, the streak lasts until its owner resets it.
    pub calm: Option<Duration>,
}

/// How long a [`Streak`] waits once its burst is used up.
#[derive(Clone, Copy)]
pub enum Pause {
    /// Equally long each time.
    Fixed(Duration),
    /// Longer each time.
    Growing(Backoff),
}

impl Pacing {
    /// At most once in each interval.
    pub const fn every(interval: Duration) -> Self {
        Self { burst: 1, pause: Pause::Fixed(interval), calm: None }
    }

    /// With a longer pause after each time, as for the retries of something that keeps failing.
    pub const fn backing_off(backoff: Backoff) -> Self {
        Self { burst: 1, pause: Pause::Growing(backoff), calm: None }
    }
}

/// How often something has happened in a row, and when it last did.
#[derive(Clone, Copy, Default)]
pub struct Streak {
    length: u32,
    last: Moment,
}

impl Streak {
    /// How often it has happened in a row.
    pub fn length(&self) -> u32 {
        self.length
    }

    /// Takes note that it has happened once more.
    pub fn record(&mut self, pacing: Pacing, now: Moment) {
        if pacing.calm.is_some_and(|calm| now >= self.last + calm) {
            self.length = 0;
        }
        self.length = self.length.saturating_add(1);
        self.last = now;
    }

    /// Ends the streak, as after a success.
    pub fn reset(&mut self) {
        self.length = 0;
    }

    /// The earliest moment at which it may happen again. `seed` spreads out the growing pauses of different streaks.
    pub fn next_allowed(&self, pacing: Pacing, seed: &str) -> Moment {
        let Some(beyond_burst) = self.length.checked_sub(pacing.burst) else { return Moment::ZERO };
        match pacing.pause {
            Pause::Fixed(pause) => self.last + pause,
            Pause::Growing(backoff) => self.last + backoff.delay(beyond_burst + 1, seed),
        }
    }

    /// When the present pause ends; `None` if it may happen now.
    pub fn paused_until(&self, pacing: Pacing, seed: &str, now: Moment) -> Option<Moment> {
        let end = self.next_allowed(pacing, seed);
        (end > now).then_some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backoff;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_burst_goes_at_once_and_a_calm_spell_allows_another() {
        let pacing = Pacing { burst: 2, pause: Pause::Fixed(SECOND), calm: Some(SECOND * 5) };
        let mut streak = Streak::default();
        let pause_after = |second: u32| {
            streak.record(pacing, SECOND * second);
            streak.paused_until(pacing, "", SECOND * second).map(|end| end.as_secs())
        };
        assert_eq!([0, 0, 1, 6, 6].map(pause_after), [None, Some(1), Some(2), None, Some(7)]);
    }

    #[test]
    fn a_backoff_grows_until_it_is_reset() {
        let pacing = Pacing::backing_off(backoff::STALLED);
        let mut streak = Streak::default();
        for failures in 1..5 {
            streak.record(pacing, SECOND);
            assert_eq!(streak.next_allowed(pacing, "a"), SECOND + backoff::STALLED.delay(failures, "a"));
        }
        streak.reset();
        assert_eq!(streak.paused_until(pacing, "a", SECOND), None);
    }
}
