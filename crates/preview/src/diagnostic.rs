//! An error that can be traced to a place in an author's files.

/// Why a Composition cannot be previewed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// The index of the object that has to be fixed, if it is in the files.
    pub object: Option<usize>,
    /// The JSON pointer of the field that has to be fixed. It is empty for the whole object.
    pub pointer: String,
    /// What is wrong, without secret values.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(object: Option<usize>, pointer: &str, message: impl ToString) -> Self {
        Self { object, pointer: pointer.into(), message: message.to_string() }
    }

    /// An error that is about no object of the files.
    pub(crate) fn general(message: impl ToString) -> Self {
        Self::new(None, "", message)
    }
}
