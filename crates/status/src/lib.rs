//! A Composition's status: the life of a synthesis, its inputs, and its conditions.
//!
//! Several stages write one status, each by compare-and-swap. Their changes are the pure functions of this crate.
//!
//! - **A synthesis.** [`lifecycle`] moves it from in flight to current, and is the place to start. [`results`] prepares
//!   its function's messages, [`refresh`] handles a run that a lookup has caused, and [`outcome`] records how applying it
//!   goes.
//! - **What a synthesis waits for.** [`inputs`] compares the objects that it reads, and [`dependencies`] handles
//!   `dependsOn`.
//! - **What people and tools read.** [`summary`] derives the status word and the [`conditions`], and [`request`] tells
//!   what has come of a request for a synthesis.
//! - **Live objects.** [`health`] keeps the record that rollouts go by, and [`drift`] tells drift from metadata.
//! - [`eno`] matters only for taking over from Eno.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod conditions;
pub mod dependencies;
mod diagnosis;
pub mod drift;
pub mod eno;
pub mod health;
pub mod inputs;
pub mod lifecycle;
pub mod outcome;
pub mod refresh;
pub mod request;
pub mod results;
pub mod summary;
