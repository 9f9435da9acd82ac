//! What the commands that people run have in common: a runtime, connections, and ways to find and watch Compositions.

mod flags;
mod lookup;
mod watch;

use std::process::ExitCode;

use anyhow::Result;

pub use self::flags::{BusFlags, KubeFlags, StageFlags, Stages};
pub use self::lookup::{compositions_using, find_composition, parse_key};
pub use self::watch::{composition_source, watch};
use crate::process;

/// The exit status of a program that a signal has cut short.
pub const EXIT_INTERRUPTED: u8 = 130;

/// Runs a command. On a signal the command's future is dropped, which ends the processes of the functions that it runs.
pub fn run(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    actix::System::new().block_on(async {
        let interrupted = process::interruption()?;
        tokio::select! {
            result = command => result,
            () = interrupted => Ok(ExitCode::from(EXIT_INTERRUPTED)),
        }
    })
}
