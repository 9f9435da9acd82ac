//! Rondo's own records: Compositions, slices, sealing keys and targets.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod crds;
pub mod eno;
pub mod generated;
pub mod records;
pub mod revisions;
pub mod sealing;
pub mod targets;
mod tenancy;

pub use tenancy::Tenancy;
