//! The watcher's state machine: what is owed, revisions and rollouts.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod batches;
pub mod dispatch;
pub mod owed;
pub mod rollout;
pub mod symphony;
pub mod watcher;
