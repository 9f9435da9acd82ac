//! What can be wrong with an annotation.

use rondo_objects::expr::ExprError;

use crate::overrides::OverrideError;

/// An annotation whose value makes no sense.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("annotation {key} is {value:?}: {problem}")]
pub struct Malformed {
    key: String,
    value: String,
    problem: Box<ValueError>,
}

impl Malformed {
    pub(super) fn new(key: &str, value: &str, problem: ValueError) -> Self {
        Self { key: key.into(), value: value.into(), problem: Box::new(problem) }
    }

    /// The JSON pointer of the annotation.
    pub fn pointer(&self) -> String {
        format!("/metadata/annotations/{}", self.key.replace('/', "~1"))
    }
}

/// Why the value of an annotation, or of a flag with the same syntax, is refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    /// The value is none of the forms that this text lists.
    #[error("expected {0}")]
    Expected(&'static str),
    /// The value is neither of the two words that the annotation takes.
    #[error("expected {0} or {1}")]
    ExpectedEither(&'static str, &'static str),
    /// The value is a number, a boolean or a collection.
    #[error("annotations are strings; quote it")]
    NotString,
    /// The value is a readiness check that does not parse.
    #[error(transparent)]
    Expr(#[from] ExprError),
    /// The value is a list of overrides that does not parse.
    #[error(transparent)]
    Overrides(#[from] OverrideError),
    /// The key has Rondo's prefix, but is not like any of Rondo's.
    #[error("Rondo has no such annotation")]
    UnknownKey,
    /// The key is unknown, but close to this one.
    #[error("Rondo has no such annotation; did you mean {0}?")]
    MistypedKey(String),
}
