//! How fast a rollout goes, under either policy.

use std::time::Duration;

/// The limits that the process sets for rollouts. `spec.rollout` can override both.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The least time between batches. Without `spec.rollout`, zero lets everything through at once.
    pub cooldown: Duration,
    /// The largest batch.
    pub max_batch: u32,
}

/// How the size of a batch compares with that of the one before.
#[derive(Clone, Copy)]
pub enum Growth {
    Double,
    Same,
}

/// The size of the next batch: from 1, when `last` is 0, up to `largest`.
pub fn next_batch_size(last: i64, growth: Growth, largest: i64) -> i64 {
    let size = match growth {
        Growth::Double => last.saturating_mul(2),
        Growth::Same => last,
    };
    size.clamp(1, largest.max(1))
}

/// Names the first of the `count` Compositions that a batch waits for, as in "a/b and 2 more".
pub fn name_awaited(first: impl std::fmt::Display, count: usize) -> String {
    match count {
        0 | 1 => first.to_string(),
        _ => format!("{first} and {} more", count - 1),
    }
}
