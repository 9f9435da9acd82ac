//! Bounds the requests in flight to one server: half as many after it answers 429, and slowly more again.

use std::sync::{Mutex, PoisonError};

use rondo_pacing::{Slot, Slots};

const MOST: usize = 64;
const FEWEST: usize = 2;

pub struct Throttle {
    slots: Slots,
    window: Mutex<Window>,
}

struct Window {
    size: usize,
    /// Requests that have ended since the size last changed.
    served: usize,
    /// Counts the cuts. The refusals of requests that began before a cut are not news.
    epoch: u64,
}

/// The right to one request.
pub struct Turn<'a> {
    throttle: &'a Throttle,
    _slot: Option<Slot>,
    epoch: u64,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { slots: Slots::new(MOST), window: Mutex::new(Window { size: MOST, served: 0, epoch: 0 }) }
    }
}

impl Throttle {
    pub async fn turn(&self, tenant: &str) -> Turn<'_> {
        Turn { _slot: self.slots.take(tenant).await, throttle: self, epoch: self.with(|window| window.epoch) }
    }

    fn with<T>(&self, change: impl FnOnce(&mut Window) -> T) -> T {
        change(&mut self.window.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Turn<'_> {
    /// The server has said that it has too many requests.
    pub fn refused(self) {
        self.throttle.with(|window| {
            if self.epoch == window.epoch {
                (window.size, window.served, window.epoch) = ((window.size / 2).max(FEWEST), 0, window.epoch + 1);
                self.throttle.slots.resize(window.size);
            }
        });
    }

    /// The server has dealt with the request.
    pub fn served(self) {
        self.throttle.with(|window| {
            window.served += 1;
            if window.served >= window.size && window.size < MOST {
                (window.size, window.served) = (window.size + 1, 0);
                self.throttle.slots.resize(window.size);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::task::unconstrained;

    use super::*;

    fn all_turns(throttle: &Throttle) -> Vec<Turn<'_>> {
        (0..).map_while(|tenant: u32| unconstrained(throttle.turn(&tenant.to_string())).now_or_never()).collect()
    }

    #[test]
    fn a_burst_of_refusals_halves_it_once_and_each_served_window_adds_one() {
        let throttle = Throttle::default();
        let mut sizes = Vec::new();
        for refused in [false, true, true, false, false, true, true, true, true, false] {
            let turns = all_turns(&throttle);
            sizes.push(turns.len());
            turns.into_iter().for_each(|turn| if refused { turn.refused() } else { turn.served() });
        }
        assert_eq!(sizes, [64, 64, 32, 16, 17, 18, 9, 4, 2, 2]);
        assert_eq!(all_turns(&throttle).len(), 3);
    }
}
