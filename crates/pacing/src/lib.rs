//! Backoff, rate limits, and slots that tenants share.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod backoff;
mod rate;
pub mod shares;
mod slots;

pub use rate::Rate;
pub use slots::{Slot, Slots};
