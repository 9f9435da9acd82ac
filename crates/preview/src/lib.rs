//! What the four stages would do, worked out without writing anything.
//!
//! [`render`] runs functions on an author's files alone. [`Preview`] asks a cluster, in dry runs, what would follow
//! from applying files, from a rollout or a rollback, or from a deletion. [`CompositionDiff`], [`group_similar`] and
//! [`Summary`] reduce its answers to what a person is shown.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod diagnostic;
mod diff;
mod file_objects;
mod grouping;
mod instances;
mod live;
mod offline;
mod trial;

pub use diagnostic::Diagnostic;
pub use diff::{ACTIONS, CompositionDiff, ObjectDiff, Summary};
pub use file_objects::FileObjects;
pub use grouping::group_similar;
pub use live::{CompositionAction, CompositionPreview, DeletedClaim, DeletionPreview, Files, ObjectChange, Preview};
pub use offline::{Rendered, render};
