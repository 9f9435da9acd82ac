//! What goes into the state machine of a rollout.

use jiff::Timestamp;
use rondo_api::{Composition, RolloutPolicy, Synthesizer};

use crate::rollout::history::History;
use crate::rollout::pace::Pace;

/// What the next state depends on.
pub struct Facts<'a> {
    /// The Synthesizer, with the state so far in its status.
    pub synthesizer: &'a Synthesizer,
    pub policy: &'a RolloutPolicy,
    pub history: &'a History,
    /// The number of the newest revision.
    pub newest: i64,
    /// The Synthesizer's Compositions in all shards.
    pub members: &'a [&'a Composition],
    /// The defaults of the process.
    pub pace: Pace,
    pub now: Timestamp,
    /// No deadline ends before this time, so that health which went stale while Rondo was down is checked again first.
    pub earliest_failure: Timestamp,
    /// Random text, in case the rollout needs a new id.
    pub id: &'a str,
}
