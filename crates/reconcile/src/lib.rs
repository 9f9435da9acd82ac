//! Applies, prunes and repairs one Composition's objects, and holds the gate for deletions.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod cascade;
pub mod execute;
pub mod gate;
pub mod hooks;
pub mod hub;
pub mod order;
pub mod parting;
pub mod pass;
pub mod reach;
pub mod reconciler;
pub mod recreate;
