//! What a watcher is told at its start.

use std::time::Duration;

use rondo_manifest::policy::{Intervals, PruneLimit};
use rondo_objects::selector::Shard;

use crate::rollout::Pace;

/// What a watcher is responsible for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Syntheses and reconciles.
    All,
    /// Everything but reconciles, because the parts of a `--resource-filter` ask for their own.
    Syntheses,
    /// Only the reconciles of one part.
    Reconciles,
}

impl Duty {
    /// Whether the watcher dispatches syntheses, and with that runs rollouts, APIs, Symphonies and cleanup.
    pub fn includes_syntheses(self) -> bool {
        self != Self::Reconciles
    }

    /// Whether the watcher asks for reconciles.
    pub fn includes_reconciles(self) -> bool {
        self != Self::Syntheses
    }
}

/// What a watcher is told at its start.
#[derive(Clone)]
pub struct Settings {
    /// What the watcher is responsible for.
    pub duty: Duty,
    /// The id of the part whose reconciles the watcher asks for; empty for whole Compositions.
    pub part: String,
    /// The Compositions to look after.
    pub shard: Shard,
    /// The subject prefix, which is also this shard's key in the status of a Synthesizer.
    pub prefix: String,
    /// Whether there is a default remote cluster.
    pub has_remote: bool,
    /// Whether bindings must stay in the Composition's namespace.
    pub confine_bindings: bool,
    /// Whether a dispatch or a cleared deletion may be left to the next stage's write.
    pub postpones_writes: bool,
    /// How fast rollouts go.
    pub pace: Pace,
    /// The prune limit of Compositions that name none.
    pub prune_limit: PruneLimit,
    /// The bounds on reconcile intervals.
    pub intervals: Intervals,
    /// How often an object is polled while it is waited for and cannot be watched.
    pub poll_interval: Duration,
    /// How long a namespace must be gone before what remains in it is cleared; `None` never to do so.
    pub namespace_cleanup: Option<Duration>,
}
