//! What one manifest asks for, and what that means for its live object. Nothing here does I/O.
//!
//! In the order in which a reconcile uses them:
//!
//! | Module | Answers |
//! |---|---|
//! | [`policy`] | What do the manifest's annotations say? |
//! | [`overrides`], [`patch`] | Which edits does it ask for that depend on the live object? |
//! | [`desired`] | What is the desired object, as it is sent? |
//! | [`marks`], [`adoption`] | Whose is the live object, and may this Composition take it over? |
//! | [`update`] | Does the live object need a write? |
//! | [`placeholders`], [`before_write`] | What is left to controllers, and what has to precede the write? |
//! | [`readiness`] | Do the object's readiness checks pass? |
//! | [`stub`] | What is kept of the manifest once it has left the output? |
//!
//! The private module `eno` holds what only concerns objects that Eno has applied.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod adoption;
pub mod before_write;
pub mod client_side;
pub mod desired;
mod eno;
pub mod marks;
pub mod overrides;
pub mod patch;
pub mod placeholders;
pub mod policy;
pub mod readiness;
pub mod stub;
pub mod update;
