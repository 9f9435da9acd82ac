//! What every command needs of its process: logs, signals and a last word.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Logs text to stderr at `level`, unless `RUST_LOG` says otherwise.
pub fn log(level: &str) {
    log_as(LogFormat::Text, level);
}

/// Like [`log`], in either format.
pub fn log_as(format: LogFormat, level: &str) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new(format!("error,async_nats=off,kube_client=off,rondo={level}")));
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let lines = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => lines.with_ansi(colour).init(),
        LogFormat::Json => lines.json().flatten_event(true).with_current_span(false).init(),
    }
}

/// Catches the signals that ask a process to end from now on. The future ends when one has come.
pub fn interruption() -> Result<impl Future<Output = ()>> {
    let mut signals =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    Ok(async move { drop(select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await) })
}

/// Prints an error with its causes.
pub fn complain(error: &anyhow::Error) -> ExitCode {
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}
