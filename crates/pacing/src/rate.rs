//! A limit on requests per second, which the clients of several actors can share.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// A token bucket whose waiters are served in order: each reserves its time, and sleeps until then on tokio's clock.
#[derive(Clone, Debug)]
pub struct Rate {
    /// The time between two requests, at the steady pace.
    gap: Duration,
    /// How far ahead of the steady pace a burst may get.
    lead: Duration,
    /// When the next request would go, at the steady pace.
    next: Arc<Mutex<Instant>>,
}

impl Rate {
    /// Allows `per_second` requests, and up to `burst` at once after a pause. `None` unless `per_second` is positive.
    pub fn new(per_second: f64, burst: u32) -> Option<Self> {
        let gap = Duration::try_from_secs_f64(1.0 / per_second).ok()?.min(Duration::from_secs(3600));
        Some(Self { gap, lead: gap * burst.saturating_sub(1), next: Arc::new(Mutex::new(Instant::now())) })
    }

    /// Waits until one more request may go.
    pub async fn admit(&self) {
        let now = Instant::now();
        sleep_until(now + self.reserve(now)).await;
    }

    /// Takes the next place in the line, and says how long it is until then.
    fn reserve(&self, now: Instant) -> Duration {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        let place = now.max(*next);
        *next = place + self.gap;
        (place - now).saturating_sub(self.lead)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let rate = Rate::new(4.0, 3).unwrap();
        let now = Instant::now();
        let waits = |now| [(); 5].map(|()| rate.reserve(now).as_millis());
        assert_eq!(waits(now), [0, 0, 0, 250, 500]);
        assert_eq!(waits(now + Duration::from_secs(60)), [0, 0, 0, 250, 500]);
        assert!([0.0, -1.0, f64::NAN].iter().all(|per_second| Rate::new(*per_second, 1).is_none()));
    }
}
