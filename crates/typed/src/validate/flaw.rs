//! A problem with one field of an object.

use std::fmt::Display;

/// What is wrong with an object.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Flaw {
    /// The JSON pointer of the field.
    pub pointer: String,
    /// A sentence that begins with the field's name.
    pub message: String,
}

impl Flaw {
    /// A flaw of the field at a pointer. `problem` is the rest of the sentence.
    pub fn at(pointer: &str, problem: impl Display) -> Self {
        let name = pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~");
        Self { pointer: pointer.into(), message: format!("{name} {problem}") }
    }
}

/// The JSON pointer of the field `key` within the field at `pointer`.
pub fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}
