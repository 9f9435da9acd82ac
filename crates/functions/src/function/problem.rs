//! Why a run gave no output.

/// Why a run gave no output.
#[derive(Clone)]
pub enum Problem {
    /// Somebody has to mend it.
    Lasting(String),
    /// It may pass.
    Passing(String),
    /// It awaits a value, and nothing is wrong.
    Waiting(String),
    /// The run has to give up its slot, and come again.
    Busy,
}

impl Problem {
    /// The problem in words.
    pub fn message(&self) -> &str {
        match self {
            Self::Lasting(why) | Self::Passing(why) | Self::Waiting(why) => why,
            Self::Busy => "it waits for a pod",
        }
    }

    /// A fault of the function's author.
    pub(super) fn of_function(why: impl std::fmt::Display) -> Self {
        Self::Lasting(format!("Synthesizer error: {why}"))
    }

    /// A failed request as a problem.
    pub fn of(doing: &str, error: &rondo_cluster::Error) -> Self {
        let message = format!("cannot {doing}: {error}");
        if error.severity() == rondo_api::Severity::Stalled { Self::Lasting(message) } else { Self::Passing(message) }
    }
}

impl From<crate::Error> for Problem {
    fn from(error: crate::Error) -> Self {
        if let crate::Error::Awaiting(why) = error {
            Self::Waiting(why)
        } else if error.may_pass() {
            Self::Passing(error.to_string())
        } else {
            Self::of_function(error)
        }
    }
}
