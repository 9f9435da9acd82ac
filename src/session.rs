//! What the author's commands share: a runtime, and the way to a cluster.

use std::process::ExitCode;

use anyhow::Result;

use crate::process;

/// The exit status of a program that a signal has cut short.
pub const INTERRUPTED: u8 = 130;

/// Runs a command. A signal drops it, which ends the processes of its functions.
pub fn run(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    actix::System::new().block_on(async {
        let interrupted = process::interruption()?;
        tokio::select! {
            result = command => result,
            () = interrupted => Ok(ExitCode::from(INTERRUPTED)),
        }
    })
}
