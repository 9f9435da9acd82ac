//! A Composition's status: the life of a synthesis, its inputs, and its conditions.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod dependencies;
pub mod drift;
pub mod health;
pub mod inputs;
pub mod lifecycle;
pub mod outcome;
pub mod refresh;
pub mod request;
pub mod summary;
