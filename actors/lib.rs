//! The watcher, synthesizer, slicer and applier.
//!
//! Each is an actor that takes messages from the bus, has the earlier crates decide, and does the I/O. `runtime` has
//! what they share: the connections, the loop that reads a queue, and supervision.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod applier;
mod runtime;
mod slicer;
mod synthesizer;
mod watcher;

pub use runtime::supervisor::{Running, start};
