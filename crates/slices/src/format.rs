//! The values of a slice's `spec.format`.
//!
//! A release stops at a format that it does not know, so a new format keeps older releases from misreading a slice.

/// Eno wrote the slice, and set no format.
pub const ENO: i64 = 0;
/// Each entry is one manifest, or one part of a large manifest.
pub const PLAIN: i64 = 1;
/// Like [`PLAIN`], but the slice has hooks, or its synthesis has an object that awaits a value.
pub const WAITING: i64 = 2;
/// All entries are compressed into one; see [`packing`](crate::packing).
pub const PACKED: i64 = 3;
/// Like [`WAITING`], but the slice has no status; see [`states`](crate::states).
pub const SMALL: i64 = 4;
/// The newest format that this release reads.
pub const NEWEST: i64 = SMALL;
