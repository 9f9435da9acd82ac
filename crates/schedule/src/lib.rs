//! Decides when Compositions are synthesized and reconciled. Nothing here does I/O or reads a clock.
//!
//! - [`rollout`] chooses the revision that each Composition renders, and how fast a change reaches a fleet.
//! - [`owed`] says which synthesis one Composition is owed.
//! - [`symphony`] expands a Symphony into Compositions.
//! - [`watcher`] is the state machine that uses all three: events go in, and effects come out.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod clock;
mod eno;
pub mod owed;
pub mod rollout;
pub mod symphony;
pub mod watcher;
