//! The error of this crate.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::Program;

/// Why a program could not be found or run. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a step.
    #[error("{doing}: {cause}")]
    Io {
        /// The step.
        doing: String,
        /// The refusal.
        cause: io::Error,
    },
    /// An override variable names a program that will not do.
    #[error("using {program} from {}: {reason}", program.variable())]
    Override {
        /// What the variable is for.
        program: Program,
        /// What is wrong with its value.
        reason: String,
    },
    /// No route gave a usable program.
    #[error("cannot find or install {program}:\n  - {}\n{advice}", attempts.join("\n  - "))]
    Unavailable {
        /// What is missing.
        program: Program,
        /// Each route, and why it failed.
        attempts: Vec<String>,
        /// What to install.
        advice: String,
    },
    /// A server ended before it was ready.
    #[error("starting {program}: it ended ({status}). Its log ends:\n{log}")]
    Exited {
        /// The server.
        program: Program,
        /// How it ended.
        status: ExitStatus,
        /// The end of its log.
        log: String,
    },
    /// A server kept running but never became ready.
    #[error("starting {program}: not ready after {waited:?}: {cause}. Its log ends:\n{log}")]
    NotReady {
        /// The server.
        program: Program,
        /// How long it was given.
        waited: Duration,
        /// Why the last check failed.
        cause: io::Error,
        /// The end of its log.
        log: String,
    },
}

/// Says which step an I/O error belongs to.
pub(crate) trait Doing<T> {
    fn doing(self, step: impl Into<String>) -> Result<T, Error>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, step: impl Into<String>) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { doing: step.into(), cause })
    }
}
