//! Why a template failed.

use std::borrow::Cow;

use rondo_limits::SharedMemoryExhausted;
use rondo_yaml::ReadError;

/// Why a template could not be parsed or run, and where.
#[derive(Debug, thiserror::Error)]
#[error("template line {line}: {cause}")]
pub struct TemplateError {
    /// The line in the template, from 1.
    pub line: usize,
    /// What went wrong there.
    pub cause: ErrorCause,
}

/// What went wrong in a step that does not know its line.
///
/// A cause names expressions and types but never values, which may be secret. It is boxed, because nearly every
/// function of the interpreter returns one, and the interpreter's depth limit assumes small stack frames.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ErrorCause(Box<CauseKind>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum CauseKind {
    #[error("the template was stopped")]
    Stopped,
    #[error("the template needs more than the limit of {} MiB of memory", max_bytes >> 20)]
    OutOfMemory { max_bytes: usize },
    #[error(transparent)]
    SharedMemory(SharedMemoryExhausted),
    #[error("the text is larger than the limit of {} MiB", max_bytes >> 20)]
    TextTooLarge { max_bytes: usize },
    /// `await` takes this error of `index` for a missing value.
    #[error("the index is out of range")]
    IndexOutOfRange,
    /// From `fromYaml` or `fromJson`.
    #[error("its text is invalid at {0}")]
    InvalidText(#[source] ReadError),
    /// A mistake in the template, which is only ever shown to its author.
    #[error("{0}")]
    Mistake(Cow<'static, str>),
}

impl ErrorCause {
    /// A cause with this message for the template's author.
    #[cold]
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        CauseKind::Mistake(message.into()).into()
    }

    pub(crate) fn is_index_out_of_range(&self) -> bool {
        matches!(*self.0, CauseKind::IndexOutOfRange)
    }

    /// Puts the name of the function or keyword that has failed before the message.
    pub(crate) fn within(self, name: &str) -> Self {
        Self::new(format!("{name}: {self}"))
    }

    pub(crate) fn at(self, line: usize) -> TemplateError {
        TemplateError { line, cause: self }
    }
}

impl From<CauseKind> for ErrorCause {
    #[cold]
    fn from(kind: CauseKind) -> Self {
        Self(Box::new(kind))
    }
}

/// Gives an [`ErrorCause`] its line.
pub(crate) trait AtLine<T> {
    fn at(self, line: usize) -> Result<T, TemplateError>;
}

impl<T> AtLine<T> for Result<T, ErrorCause> {
    fn at(self, line: usize) -> Result<T, TemplateError> {
        self.map_err(|cause| cause.at(line))
    }
}
