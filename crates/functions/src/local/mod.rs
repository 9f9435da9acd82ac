//! Runs a function as a child process of the worker. It has the worker's rights, so its author must be trusted.

pub(crate) mod command;
pub(crate) mod process;
mod reaper;
pub(crate) mod scratch;
pub(crate) mod stdin;
pub(crate) mod tail;
mod usage;
pub mod variables;

use std::time::Instant;

use self::scratch::Scratch;
use crate::{Error, Invocation, Output, offload, output};

/// Runs `command` with a ResourceList on stdin, and reads its stdout.
///
/// Its whole process group is killed when it exits, when time is up, when the future is dropped, and when the worker dies.
pub async fn run(command: &[String], call: Invocation) -> Result<Output, Error> {
    let started = Instant::now();
    let Invocation { inputs, optional_refs, env, timeout, .. } = call;
    let words = command.to_vec();
    let (scratch, command, stdin) = offload::run_within(timeout, started.elapsed(), move |_| {
        let scratch = Scratch::create().map_err(Error::worker("create a scratch folder"))?;
        let command = command::build(&words, &env, scratch.path())?;
        Ok((scratch, command, stdin::encode(inputs, optional_refs)))
    })
    .await?;
    let stdout = process::run(command, stdin.as_bytes(), timeout, started.elapsed()).await;
    scratch.remove().await;
    let stdout = stdout?;
    offload::run_within(timeout, started.elapsed(), move |stop| output::parse(&stdout, stop)).await
}
