//! Stored output: slicing, packing, sealing and masking.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod awaited;
pub mod check;
pub mod codec;
pub mod conceal;
pub mod entry;
#[cfg(any(test, feature = "fixtures"))]
pub mod fixtures;
pub mod generated;
pub mod history;
pub mod keys;
pub mod mask;
pub mod messages;
pub mod output;
pub mod packing;
pub mod slicing;
pub mod stored;
pub mod survivors;
pub mod synthesized;
pub mod takeover;
