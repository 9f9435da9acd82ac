//! What one manifest asks for: its annotations, overrides, readiness checks and ownership marks.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod adoption;
pub mod before_write;
pub mod desired;
pub mod feedback;
pub mod marks;
pub mod overrides;
pub mod patch;
pub mod placeholders;
pub mod policy;
pub mod readiness;
pub mod stub;
pub mod update;
