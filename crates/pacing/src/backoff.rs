//! Capped, jittered delays.

use std::time::Duration;

use rondo_objects::identity::digest;

/// An exponential backoff.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
}

/// After a failed synthesis. The status keeps whole seconds, so it starts above one.
pub const SYNTHESIS: Backoff = Backoff { first: Duration::from_secs(2), cap: Duration::from_secs(300) };
/// After a transient fault.
pub const PASSING: Backoff = Backoff { first: Duration::from_millis(200), cap: Duration::from_secs(20) };
/// After a fault that somebody has to fix where Rondo cannot see it, such as a quota or a permission.
pub const STALLED: Backoff = Backoff { first: Duration::from_secs(1), cap: Duration::from_secs(300) };
/// After a watch or a connection to the bus has broken.
pub const WATCH: Backoff = Backoff { first: Duration::from_millis(200), cap: Duration::from_secs(5) };
/// While a lock or a slot is taken.
pub const BUSY: Backoff = Backoff { first: Duration::from_millis(20), cap: Duration::from_secs(5) };
/// Between repairs of an object that somebody keeps changing.
pub const FIGHT: Backoff = Backoff { first: Duration::from_secs(1), cap: Duration::from_secs(60) };

impl Backoff {
    /// The delay after so many failures, from 1. `seed` shortens it by up to a quarter, so that retries spread out.
    pub fn delay(self, failures: u32, seed: &str) -> Duration {
        let doublings = failures.saturating_sub(1).min(24);
        let full = self.first.saturating_mul(1 << doublings).min(self.cap);
        full.mul_f64(1.0 - fraction(seed, failures) / 4.0)
    }

    /// The delays after one failure, two, and so on.
    pub fn delays(self, seed: &str) -> impl Iterator<Item = Duration> + use<> {
        let seed = seed.to_owned();
        (1..=u32::MAX).map(move |failures| self.delay(failures, &seed))
    }
}

/// A number from 0 to 1 that depends only on its arguments.
pub fn fraction(seed: &str, round: u32) -> f64 {
    let four_hex_digits = digest(&[seed, &round.to_string()], 4);
    f64::from(u16::from_str_radix(&four_hex_digits, 16).unwrap_or(0)) / f64::from(u16::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn delays_grow_until_the_cap(failures in any::<u32>(), early in 1..7u32, seed in ".*") {
            prop_assert!(SYNTHESIS.delay(failures, &seed) <= SYNTHESIS.cap);
            prop_assert!(SYNTHESIS.delay(failures, &seed) >= SYNTHESIS.first.mul_f64(0.75));
            prop_assert!(SYNTHESIS.delay(early + 1, &seed) > SYNTHESIS.delay(early, &seed));
        }
    }
}
