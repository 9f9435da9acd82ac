//! Revisions of a Synthesizer, and how `spec.rollout` takes a new one through its Compositions.
//!
//! All that a rollout knows is in the statuses of the Synthesizer and its Compositions. So the watcher of any shard can
//! work out the next state, and a compare-and-swap makes them agree.

mod history;
mod machine;
mod member;
mod policy;
pub mod preflight;
mod requests;
mod source;
mod summary;
mod tally;

pub use history::{History, Revision, Upkeep, as_synthesizer, source as revised_spec};
pub use machine::{Advance, Facts, advance};
pub use member::{Role, Rollout};
pub use policy::{LAST_STEP, step_name, step_of};
pub use requests::{is_paused, undo_target};
pub use source::Source;
pub use summary::{Notice, decisions, notice, show_api, summarize};
pub use tally::Verdict;

#[cfg(test)]
mod tests;
