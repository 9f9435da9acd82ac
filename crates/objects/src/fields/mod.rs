//! Who owns which fields, read from and written to `metadata.managedFields`.
//!
//! The API server keeps one *entry* in that list for each field manager and operation (`Apply` or `Update`), with the
//! set of fields that the manager last wrote. A server-side apply removes a field only if the applier was its last
//! owner. So Rondo uses the list in two ways:
//!
//! - It reads the list to notice drift without comparing objects. Whoever changes one of Rondo's fields takes it over,
//!   which changes Rondo's [`fingerprint()`]. The functions in `owners` tell who that was.
//! - It rewrites the list before an apply, so that the apply removes all that it should. [`absorb()`] takes over the
//!   fields of an earlier tool, [`reclaim()`] takes back fields that the manifest has dropped, [`reclaim_rekeyed`]
//!   takes back list items whose key was edited, and [`move_to_version`] follows a change of API version.
//!   [`drop_unheld`] predicts the effect for a dry run.
//!
//! Where a manifest cannot be applied, [`like_apply()`] works out from the list what an apply would have done.
//!
//! A parameter named `entries` is always that list. Entries of the `status` subresource are ignored, and kept as they
//! are.

mod absorb;
mod drop;
mod entry;
mod fingerprint;
mod like_apply;
mod owners;
mod reclaim;
mod rekeyed;
mod set;
mod version;

pub use absorb::absorb;
pub use drop::drop_unheld;
pub use fingerprint::fingerprint;
pub use like_apply::like_apply;
pub use owners::{holders, holds, is_hand_tool, losers, others, owns_exactly, scaled_by};
pub use reclaim::{reclaim, reclaim_whole};
pub use rekeyed::reclaim_rekeyed;
pub use version::move_to_version;
