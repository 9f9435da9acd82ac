//! What every command needs of its process: logging, signal handling, open files, and printing the error that ends it.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use futures::future::select_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// The most open files that a process asks for. Its children inherit the limit, and some close every possible one.
const MAX_OPEN_FILES: u64 = 1 << 16;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Logs text to stderr at `level`, unless `RUST_LOG` says otherwise.
pub fn log(level: &str) {
    log_as(LogFormat::Text, level);
}

/// Logs to stderr in `format` and at `level`, unless `RUST_LOG` says otherwise.
pub fn log_as(format: LogFormat, level: &str) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new(format!("error,async_nats=off,kube_client=off,rondo={level}")));
    let use_colour =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let subscriber = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => subscriber.with_ansi(use_colour).init(),
        LogFormat::Json => subscriber.json().flatten_event(true).with_current_span(false).init(),
    }
}

/// Catches SIGINT, SIGTERM and SIGHUP from now on. The returned future completes when one of them arrives.
pub fn interruption() -> Result<impl Future<Output = ()>> {
    let mut signals =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// Raises the limit of open files as far as the system allows. Each watch is a socket, and the usual limit of 1,024
/// would do for only about 200 target clusters.
pub fn allow_many_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(MAX_OPEN_FILES);
    if current.is_some_and(|current| current < wanted) {
        // A system that refuses leaves the limit as it was, which is enough for most uses.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Prints an error with its causes.
pub fn print_error(error: &anyhow::Error) {
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
}
