//! Why a synthesis gave no output, sorted by what its caller should do next.

use std::fmt::Display;

use rondo_api::Severity;

use crate::Error;

/// Why a synthesis gave no output. The message may hold secret values, so mask it before showing it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Somebody has to fix something; a retry would fail in the same way.
    Permanent(String),
    /// A retry may succeed.
    Transient(String),
    /// The function awaits a value, and nothing is wrong.
    Waiting(String),
    /// The run has to give up its slot, and be tried again later.
    Busy,
}

impl Problem {
    /// A problem that a retry would not fix.
    pub fn permanent(why: impl Display) -> Self {
        Self::Permanent(why.to_string())
    }

    /// A problem that a retry may fix. The message includes the causes of an error that has any.
    pub fn transient(why: impl Display) -> Self {
        Self::Transient(format!("{why:#}"))
    }

    /// A failed request to an API server. `doing` completes the sentence "cannot …".
    pub fn request_failed(doing: &str, error: &rondo_cluster::Error) -> Self {
        let message = format!("cannot {doing}: {error}");
        match error.severity() {
            Severity::Stalled => Self::Permanent(message),
            _ => Self::Transient(message),
        }
    }

    /// A fault that the Synthesizer's author has to fix.
    pub(crate) fn in_function(why: impl Display) -> Self {
        Self::Permanent(format!("Synthesizer error: {why}"))
    }

    /// The problem in words.
    pub fn message(&self) -> &str {
        match self {
            Self::Permanent(why) | Self::Transient(why) | Self::Waiting(why) => why,
            Self::Busy => "it waits for a pod",
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Awaiting(why) => Self::Waiting(why),
            error if error.is_transient() => Self::Transient(error.to_string()),
            error => Self::in_function(error),
        }
    }
}
