//! Typed APIs: the CRD that a Synthesizer defines, and the Composition behind each instance.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod defaults;
pub mod definition;
pub mod instance;
mod markers;
pub mod member;
pub mod outline;
mod simple;
pub mod upkeep;
pub mod validate;
