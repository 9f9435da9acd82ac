//! Why a request to an API server failed.

use std::fmt::Display;
use std::time::Duration;

use rondo_api::Severity;
use rondo_objects::rejection::Rejection;

use crate::Path;

/// Why a request failed. Callers that wait for one request share its error, so causes are kept as text.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server refused the request.
    #[error(transparent)]
    Rejected(Box<Rejection>),
    /// No answer came. A write may have taken effect all the same.
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    /// The answer was not what was asked for.
    #[error("cannot read the API server's answer: {0}")]
    Garbled(String),
}

impl Error {
    /// A request that got no answer, for the reason at the bottom of `error`.
    pub fn unreachable(error: impl std::error::Error) -> Self {
        Self::Unreachable(root_cause(&error))
    }

    /// A request that has run into its time limit.
    pub fn timed_out(limit: Duration) -> Self {
        Self::Unreachable(format!("no answer in {} s", limit.as_secs()))
    }

    /// Credentials that cannot be fetched. Callers treat them like credentials that the server has refused.
    pub fn no_credentials(cause: impl Display) -> Self {
        let message = format!("cannot use the kubeconfig: {cause}");
        Self::Rejected(Rejection { code: 401, message, ..Default::default() }.into())
    }

    /// The server's refusal, if it answered.
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    /// The HTTP status; 0 if there was none.
    pub fn code(&self) -> u16 {
        self.rejection().map_or(0, |rejection| rejection.code)
    }

    /// Whether the fault is transient, or somebody has to fix it.
    pub fn severity(&self) -> Severity {
        self.rejection().map_or(Severity::Retrying, Rejection::severity)
    }

    /// Whether the server says that the object at this path does not exist. A 404 for the whole kind, or from a
    /// proxy, says no such thing.
    pub fn absent(&self, path: &Path) -> bool {
        self.rejection().is_some_and(|rejection| rejection.code == 404 && rejection.details.name == path.name())
    }
}

/// The message of the innermost source of an error.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
