//! What the actors would do, worked out without writing anything.

mod given;
mod offline;
mod synthesis;

pub use given::Given;
pub use offline::{Rendered, render};

/// Why a Composition cannot be previewed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The index of the given object that is to be mended, if it is one of them.
    pub object: Option<usize>,
    /// The JSON pointer of its field.
    pub pointer: String,
    /// What is wrong, without secret values.
    pub message: String,
}

impl Fault {
    fn new(object: Option<usize>, pointer: &str, message: impl ToString) -> Self {
        Self { object, pointer: pointer.into(), message: message.to_string() }
    }
}
