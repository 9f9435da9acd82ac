//! Stored output: slicing, packing, sealing and masking.
//!
//! A function's output is kept in ResourceSlices, which are also the inventory of what Rondo may have to delete. This
//! crate holds everything about that record that needs no I/O.
//!
//! - **From a function to slices.** [`output`] validates the objects, [`awaited`] marks the ones that lack a value, and
//!   [`synthesized`] is what goes to the slicer. [`slicing`] lays the output and its tombstones out in slices.
//! - **The stored form.** [`codec`] encodes one manifest, [`keys`] seals it, and [`packing`] compresses a whole slice.
//!   [`states`] keeps a small output's states in its Composition, and [`mod@format`] lists the versions.
//! - **Reading slices.** [`stored`] reads the objects back, [`check`] says whether any are lost, [`entry`] adds their
//!   parsed annotations, and [`history`] finds the manifests of earlier syntheses.
//! - **Secrets.** [`mask`] hides known values in text, [`conceal`] hides them in objects, and [`messages`] drops
//!   controllers' messages that may quote unknown ones.
//! - **Generated values.** [`generated`] makes and keeps them, and [`survivors`] notices when they have been lost.
//! - **Deferred inputs.** [`snapshot`] encodes the copies that rollouts keep of them.
//! - **Statuses on the bus.** [`unwritten`] is a change of a status that travels with the work, to save a write.
//! - [`eno`] matters only for taking over from Eno.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod awaited;
pub mod check;
pub mod codec;
pub mod conceal;
pub mod eno;
pub mod entry;
#[cfg(any(test, feature = "fixtures"))]
pub mod fixtures;
pub mod format;
pub mod generated;
pub mod history;
pub mod keys;
pub mod mask;
pub mod messages;
pub mod output;
pub mod packing;
pub mod slicing;
pub mod snapshot;
pub mod states;
pub mod stored;
pub mod survivors;
pub mod synthesized;
pub mod unwritten;
