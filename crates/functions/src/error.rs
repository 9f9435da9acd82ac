//! Why a function gave no output.

use std::io;
use std::time::Duration;

use rondo_limits::{MAX_OUTPUT_BYTES, SharedMemoryExhausted, max_run_bytes};
use rondo_yaml::ReadError;

/// Why a function gave no output. Each message is complete, and is meant for the Synthesizer's author.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The template could not be parsed, or failed while it ran.
    #[error("template line {line}: {cause}")]
    Template {
        /// The line in the template, from 1.
        line: usize,
        /// What went wrong there.
        cause: String,
    },
    /// The template can give no output until a value exists. The text says which.
    #[error("{0}")]
    Awaiting(String),
    /// The command has no words.
    #[error("the command is empty")]
    EmptyCommand,
    /// No folder of the worker's PATH holds the command.
    #[error("command {0:?} was not found in PATH")]
    NotFound(String),
    /// The program could not be started.
    #[error("command {command:?} could not be started: {cause}")]
    Start {
        /// The path of the program.
        command: String,
        /// The system's answer.
        #[source]
        cause: io::Error,
    },
    /// An environment variable was refused.
    #[error("environment variable {name:?} is refused because {reason}")]
    Env {
        /// The variable's name.
        name: String,
        /// Why it is refused.
        reason: &'static str,
    },
    /// The program ended with a failure.
    #[error("{status}{}", after_colon(stderr))]
    Failed {
        /// Such as `exit status 2` or `killed by signal 9`.
        status: String,
        /// The last whole lines of stderr.
        stderr: String,
    },
    /// The time limit passed.
    #[error("timed out after {limit:?}{}", after_colon(stderr))]
    Timeout {
        /// The time limit.
        limit: Duration,
        /// The last whole lines of stderr. A template has none.
        stderr: String,
    },
    /// The program wrote too much.
    #[error("the output is larger than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooLarge,
    /// The program and its children use too much memory.
    #[error("it needs more than the limit of {} MiB of memory", max_run_bytes() >> 20)]
    OutOfMemory,
    /// Other runs have the memory that this one needs.
    #[error("{}", SharedMemoryExhausted)]
    Crowded,
    /// The output says nothing, which is more often a bug than an intent to delete every object.
    #[error(
        "the output is empty; to output no objects on purpose, call nothing in a template, or write \
         {{\"apiVersion\": \"config.kubernetes.io/v1\", \"kind\": \"ResourceList\", \"items\": []}}"
    )]
    Blank,
    /// The output is neither a ResourceList nor manifests.
    #[error("{}the output is invalid at {error}", before_colon(origin.as_deref()))]
    Output {
        /// What wrote the faulty line, such as `template line 7`.
        origin: Option<String>,
        /// The fault, with its line in the output.
        #[source]
        error: ReadError,
    },
    /// The chart cannot be used as it is named, or as it renders.
    #[error("{0}")]
    Chart(String),
    /// `helm` refused, in these words.
    #[error("helm: {0}")]
    Helm(String),
    /// The chart could not be downloaded.
    #[error("cannot fetch the chart: {0}")]
    Fetch(String),
    /// The chart asks about an API of its cluster that is not answering.
    #[error("{0}")]
    Discovery(String),
    /// The worker is at fault, not the function, so another try may succeed.
    #[error("the worker could not {doing}: {cause}")]
    Worker {
        /// The step that failed.
        doing: &'static str,
        /// The system's answer.
        #[source]
        cause: io::Error,
    },
}

impl Error {
    /// Whether another try may succeed although nothing has been fixed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Worker { .. } | Self::Crowded | Self::Fetch(_) | Self::Discovery(_))
    }

    /// For `map_err`. `doing` completes the sentence "the worker could not …".
    pub(crate) fn worker(doing: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Worker { doing, cause }
    }
}

fn before_colon(text: Option<&str>) -> String {
    text.map(|text| format!("{text}: ")).unwrap_or_default()
}

fn after_colon(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {text}") }
}
