//! The policy of a Synthesizer with `spec.rollout`.
//!
//! A rollout begins with a [`preflight`], and then goes through the steps in batches. [`machine`] works out the next
//! `status.rollout` from a [`tally`] of the Compositions. Nothing acts on a state until it is recorded. Each watcher
//! then reads from the state what it means for each [`member`], and records that Composition's *turn* in its status.

pub mod inputs;
pub mod machine;
pub mod member;
pub mod preflight;
pub mod requests;
pub mod spec;
pub mod subject;
pub mod tally;
