//! Runs a program as a child process of the worker. It has the worker's rights, so its author must be trusted.

pub mod variables;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::stdin;
use crate::process::{self, Scratch};
use crate::{Error, Invocation, Output, offload, output};

/// Runs `command` with a ResourceList on stdin, and reads its stdout.
///
/// The command's whole process group is killed when it exits, when time is up, when the future is dropped, and when
/// the worker dies.
pub async fn run(command: &[String], invocation: Invocation) -> Result<Output, Error> {
    let started = Instant::now();
    let Invocation { inputs, optional_refs, env, timeout, .. } = invocation;

    let words = command.to_vec();
    let (scratch, command, stdin) = offload::run_within(timeout, started.elapsed(), move |_| {
        let scratch = Scratch::create().map_err(Error::worker("create a scratch folder"))?;
        let command = build_command(&words, &env, scratch.path())?;
        Ok((scratch, command, stdin::encode(inputs, optional_refs)))
    })
    .await?;

    let stdout = process::run(command, stdin.as_bytes(), timeout, started.elapsed()).await;
    scratch.remove().await;

    let stdout = stdout?;
    offload::run_within(timeout, started.elapsed(), move |stop| output::parse(&stdout, stop)).await
}

/// The command with a clean environment, and with the scratch folder as its home and working directory.
fn build_command(words: &[String], env: &[(String, String)], scratch: &Path) -> Result<Command, Error> {
    let (program, arguments) = words.split_first().ok_or(Error::EmptyCommand)?;
    for (name, value) in env {
        if let Some(reason) = variables::reason_to_refuse(name, value) {
            return Err(Error::Env { name: name.clone(), reason });
        }
    }

    let search_path = process::search_path();
    let mut command = Command::new(process::locate(program, &search_path)?);
    command.args(arguments).current_dir(scratch).env_clear();
    command.env("PATH", search_path).env("HOME", scratch).env("TMPDIR", scratch);
    command.envs(env.iter().cloned());
    Ok(command)
}
