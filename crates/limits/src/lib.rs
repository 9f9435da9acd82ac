//! What keeps one run of a function from exhausting a worker that many share: a signal that stops the run, and limits
//! on its memory.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod memory;
mod stop;

pub use memory::{MAX_OUTPUT_BYTES, Share, SharedMemoryExhausted, limit_memory, max_run_bytes};
pub use stop::{Stop, StopOnDrop};

/// The stack that a run's thread needs. The depth limits of templates assume this much.
///
/// This is address space: only the pages in use cost memory.
pub const STACK_BYTES: usize = 32 << 20;
