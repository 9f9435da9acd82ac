//! Bounds the requests in flight to one server: half as many after it answers 429, and slowly more again.
//!
//! The throttle only decides how many [`Slots`] there are, as TCP sizes its window. The slots decide which tenant's
//! request goes next. A limit on requests per second is another matter, for which there is [`rondo_pacing::Rate`].

use std::sync::{Mutex, MutexGuard, PoisonError};

use rondo_pacing::{Slot, Slots};

const MAX_IN_FLIGHT: usize = 64;
const MIN_IN_FLIGHT: usize = 2;

pub(crate) struct Throttle {
    slots: Slots,
    window: Mutex<Window>,
}

struct Window {
    size: usize,
    /// Requests that have ended since the size last changed.
    served: usize,
    /// How often the size has been halved. The refusal of a request that began before a cut causes no second one.
    cuts: u64,
}

/// The right to have one request in flight.
pub(crate) struct InFlight<'a> {
    throttle: &'a Throttle,
    _slot: Option<Slot>,
    cuts_at_start: u64,
}

impl Default for Throttle {
    fn default() -> Self {
        let window = Window { size: MAX_IN_FLIGHT, served: 0, cuts: 0 };
        Self { slots: Slots::new(MAX_IN_FLIGHT), window: Mutex::new(window) }
    }
}

impl Throttle {
    /// Waits until a tenant may send a request.
    pub async fn acquire(&self, tenant: &str) -> InFlight<'_> {
        let slot = self.slots.take(tenant).await;
        InFlight { throttle: self, _slot: slot, cuts_at_start: self.window().cuts }
    }

    fn window(&self) -> MutexGuard<'_, Window> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl InFlight<'_> {
    /// The server has said that it has too many requests.
    pub fn refused(self) {
        let mut window = self.throttle.window();
        if self.cuts_at_start == window.cuts {
            window.size = (window.size / 2).max(MIN_IN_FLIGHT);
            window.served = 0;
            window.cuts += 1;
            self.throttle.slots.resize(window.size);
        }
    }

    /// The server has dealt with the request.
    pub fn served(self) {
        let mut window = self.throttle.window();
        window.served += 1;
        if window.served >= window.size && window.size < MAX_IN_FLIGHT {
            window.size += 1;
            window.served = 0;
            self.throttle.slots.resize(window.size);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::task::unconstrained;

    use super::*;

    fn fill(throttle: &Throttle) -> Vec<InFlight<'_>> {
        (0..).map_while(|tenant: u32| unconstrained(throttle.acquire(&tenant.to_string())).now_or_never()).collect()
    }

    #[test]
    fn a_burst_of_refusals_halves_it_once_and_each_served_window_adds_one() {
        let throttle = Throttle::default();
        let mut sizes = Vec::new();
        for refused in [false, true, true, false, false, true, true, true, true, false] {
            let requests = fill(&throttle);
            sizes.push(requests.len());
            for request in requests {
                if refused { request.refused() } else { request.served() }
            }
        }
        assert_eq!(sizes, [64, 64, 32, 16, 17, 18, 9, 4, 2, 2]);
        assert_eq!(fill(&throttle).len(), 3);
    }
}
