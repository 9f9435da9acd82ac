//! Backoff, rate limits, and slots that tenants share.
//!
//! Each answers another question:
//!
//! - [`backoff`]: how long to wait after a failure. The jitter comes from a seed, so decisions that use it stay pure.
//! - [`Streak`]: when something that keeps happening, such as a repair or a retry, may happen again.
//! - [`Rate`]: how many requests may begin each second. The operator sets it, with flags such as `--qps`.
//! - [`offload_if_large`]: whether a computation is worth another thread.
//! - [`SharedRead`]: whether a read is needed at all, or a recent one will do.
//! - [`Slots`]: how many things may run at once, and whose turn is next. Functions, reconciles and the requests to one
//!   API server each have theirs. `rondo-cluster` shrinks the last while the server answers 429.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod backoff;
mod offload;
mod rate;
mod shared_read;
mod shares;
mod slots;
mod streak;

pub use offload::offload_if_large;
pub use rate::Rate;
pub use shared_read::SharedRead;
pub use slots::{Slot, Slots};
pub use streak::{Pacing, Pause, Streak};
