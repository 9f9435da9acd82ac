//! Who owns which fields, read from and written to `metadata.managedFields`.
//!
//! `entries` is always that list. Entries of the `status` subresource are ignored, and kept as
//! they are.

mod absorb;
mod drop;
mod entry;
mod fingerprint;
mod owners;
mod reclaim;
mod set;
mod version;

pub use absorb::absorb;
pub use drop::drop_unheld;
pub use fingerprint::fingerprint;
pub use owners::{holders, holds, is_hand_tool, losers, others, owns_exactly, scaled_by};
pub use reclaim::{reclaim, reclaim_whole};
pub use version::move_to_version;
