//! Why a text could not be read. No message quotes the text.

use std::fmt;

use crate::limits::LimitExceeded;

/// Why some text does not hold manifests, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ReadError {
    line: usize,
    column: Option<usize>,
    cause: Invalid,
}

impl ReadError {
    /// An error that a caller has found in a document that starts on `line`.
    pub fn on_line(line: usize, cause: impl Into<String>) -> Self {
        Invalid::Other(cause.into()).on_line(line)
    }

    /// The line of the error, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Adds a hint to the end of the message.
    pub fn with_advice(self, advice: &str) -> Self {
        Self { cause: Invalid::Other(format!("{}; {advice}", self.cause)), ..self }
    }

    pub(crate) fn is_after(&self, other: &Self) -> bool {
        (self.line, self.column) > (other.line, other.column)
    }

    /// For an error in a part of a text, which has `lines` before it.
    pub(crate) fn moved_down(self, lines: usize) -> Self {
        Self { line: self.line + lines, ..self }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}", self.line)?;
        if let Some(column) = self.column {
            write!(formatter, ", column {column}")?;
        }
        write!(formatter, ": {}", self.cause)
    }
}

/// What is wrong with a text, without the position. `found` is the name of a type, such as "a string".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Invalid {
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
    #[error("the text is not valid {0}")]
    Encoding(&'static str),
    /// In the words of the YAML or JSON parser.
    #[error("{0}")]
    Syntax(String),
    #[error("an alias refers to a value that contains it")]
    CircularAlias,
    #[error("a merge key needs a mapping or a list of mappings")]
    MergeSource,
    #[error("a key is {found}, not a string")]
    KeyType { found: &'static str },
    #[error("a value does not fit its tag")]
    TagMismatch,
    #[error("a !!binary value is not base64")]
    Base64,
    #[error("infinity and NaN have no JSON form")]
    NotFinite,
    #[error("the document is {found}, not an object")]
    DocumentType { found: &'static str },
    #[error("items is {found}, not a list")]
    ItemsType { found: &'static str },
    #[error("items[{index}] is {found}, not an object")]
    ItemType { index: usize, found: &'static str },
    /// In the words of the caller, or of its filler of stand-ins.
    #[error("{0}")]
    Other(String),
}

impl Invalid {
    pub(crate) fn on_line(self, line: usize) -> ReadError {
        ReadError { line, column: None, cause: self }
    }

    /// Both count from 1.
    pub(crate) fn at(self, line: usize, column: usize) -> ReadError {
        ReadError { line, column: Some(column), cause: self }
    }
}
