//! What the four stages would do, worked out without writing anything.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod affected;
mod alike;
mod deletion;
mod dry_pass;
mod given;
mod instances;
mod live;
mod offline;
mod outcome;
mod overlay;
mod revisions;
mod side_effects;
mod synthesis;
mod volumes;

pub use affected::CompositionAction;
pub use alike::group_similar;
pub use deletion::DeletionPreview;
pub use given::FileObjects;
pub use live::{CompositionPreview, Files, ObjectChange, Preview};
pub use offline::{Rendered, render};
pub use outcome::{ACTIONS, CompositionDiff, ObjectDiff, Summary};
pub use volumes::DeletedClaim;

/// Why a Composition cannot be previewed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// The index of the given object that is to be mended, if it is one of them.
    pub object: Option<usize>,
    /// The JSON pointer of its field.
    pub pointer: String,
    /// What is wrong, without secret values.
    pub message: String,
}

impl Diagnostic {
    fn new(object: Option<usize>, pointer: &str, message: impl ToString) -> Self {
        Self { object, pointer: pointer.into(), message: message.to_string() }
    }
}
