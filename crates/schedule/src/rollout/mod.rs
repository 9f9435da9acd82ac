//! Revisions of a Synthesizer, and how a change reaches its Compositions a few at a time.
//!
//! A change to a Synthesizer, or to an input with `defer`, is *deferred*: each Composition waits for its turn. The
//! watcher keeps a `Fleet` for each Synthesizer, and asks that whose turn it is and what the status should say. The
//! fleet follows one of two policies:
//!
//! - `batches`, without `spec.rollout`, behaves as Eno does. Each shard goes by itself and keeps its line in memory.
//!   A synthesis that has another cause renders the newest revision too.
//! - `steps`, with `spec.rollout`, keeps all of its state in the statuses of the Synthesizer and its Compositions. So
//!   the watcher of any shard can work out the next state, and a compare-and-swap makes the shards agree.
//!
//! Both let batches grow by the rule in `pace`. `history` holds the revisions, `snapshots` the kept versions of deferred
//! inputs, and `record` what has to outlive a status. `upkeep` says which of those to write or delete.

mod batches;
mod fleet;
mod history;
mod pace;
mod record;
mod snapshots;
mod source;
mod steps;
mod summary;
pub(crate) mod upkeep;

pub(crate) use self::batches::{Membership, is_recovering};
pub(crate) use self::fleet::{Fleet, NextSynthesis, Policy, Situation, StatusUpdate, Urgency};
pub use self::history::{History, Revision, as_synthesizer, revised_spec};
pub use self::pace::Pace;
pub use self::record::has_a_state;
pub use self::snapshots::{InputChange, InputHistory, Snapshot, Snapshots};
pub use self::source::{Source, up_to_date};
pub use self::steps::inputs::{KeptInput, WantedSnapshots, deferred_refs};
pub use self::steps::member::{Role, Rollout};
pub use self::steps::preflight;
pub use self::steps::requests::{UndoError, UndoRequest, is_paused, undo_target};
pub use self::steps::spec::{LAST_STEP, step_name, step_of};
pub use self::steps::subject::describe_rollout;
pub use self::steps::tally::Verdict;
pub use self::summary::Notice;
pub(crate) use self::summary::{decisions, notice, show_obstacle, summarize};
pub use self::upkeep::Upkeep;

#[cfg(test)]
mod tests;
