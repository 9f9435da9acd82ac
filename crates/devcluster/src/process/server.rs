//! Starting a server, and waiting until it is ready.

use std::io;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::{Folder, Guarded, poll};
use crate::Program;
use crate::error::{Doing, Error};

/// Long enough for several control planes that start at once on a small, busy machine.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const LOG_LINES: usize = 20;

/// A process that has been seen ready. Dropping it kills it.
pub(crate) struct Server(Guarded);

impl Server {
    /// Runs `command` in `folder`, and calls `ready` until that succeeds, the process ends or the time is up.
    pub(crate) fn start(
        program: Program,
        command: &Command,
        folder: &Arc<Folder>,
        ready: impl Fn() -> io::Result<()>,
    ) -> Result<Server, Error> {
        let mut process = Guarded::spawn(program.name(), command, folder).doing(format!("starting {program}"))?;
        let mut readiness = Ok(());
        let mut exit_status = None;
        poll(START_TIMEOUT, || {
            readiness = ready();
            exit_status = process.wait(Duration::ZERO);
            (readiness.is_ok() || exit_status.is_some()).then_some(())
        });
        match (exit_status, readiness) {
            (None, Ok(())) => Ok(Server(process)),
            (Some(status), _) => Err(Error::Exited { program, status, log: process.log_tail(LOG_LINES) }),
            (None, Err(cause)) => {
                Err(Error::NotReady { program, waited: START_TIMEOUT, cause, log: process.log_tail(LOG_LINES) })
            }
        }
    }

    /// Stops the server the way its operator would, so that it flushes its files.
    pub(crate) fn shut_down(self) {
        self.0.terminate(SHUTDOWN_GRACE);
    }
}
