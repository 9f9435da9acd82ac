//! A process with a guardian.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::{Folder, poll};

/// Runs a command and exits with its status. A line of input asks the command to stop; the end of input kills it.
/// The last `kill` reaches only the guardian's own group: the reader, and whatever the command left running.
const GUARDIAN: &str = r#"
log=$1; shift
exec 3<&0
"$@" </dev/null >"$log" 2>&1 3<&- &
child=$!
{ while read -r _; do kill -TERM "$child"; done; kill -KILL "$child"; } <&3 &
trap '' HUP INT TERM
wait "$child"; status=$?
kill -TERM 0; wait
exit "$status"
"#;

/// How much of the end of a log is searched for its last lines.
const LOG_TAIL_BYTES: u64 = 16 << 10;

/// A process that runs in a [`Folder`] and is killed when this is dropped or its owner ends.
pub(crate) struct Guarded {
    guardian: Child,
    log: PathBuf,
    _folder: Arc<Folder>,
}

impl Guarded {
    /// Takes the program, arguments and environment of `command`. Its output replaces `<name>.log`.
    pub(crate) fn spawn(name: &str, command: &Command, folder: &Arc<Folder>) -> io::Result<Guarded> {
        let log = folder.path().join(format!("{name}.log"));
        let mut guardian = super::guardian(GUARDIAN);
        guardian.arg(&log).arg(command.get_program()).args(command.get_args());
        for (variable, value) in command.get_envs() {
            match value {
                Some(value) => guardian.env(variable, value),
                None => guardian.env_remove(variable),
            };
        }
        // The guardian never writes to its output. Holding the lease there keeps the folder until it has ended.
        let guardian = guardian.current_dir(folder.path()).stdin(Stdio::piped()).stdout(folder.lease()?).spawn()?;
        Ok(Guarded { guardian, log, _folder: Arc::clone(folder) })
    }

    /// How the process ended, if it does within `limit`.
    pub(crate) fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        poll(limit, || self.guardian.try_wait().ok().flatten())
    }

    /// Lets the process shut down in good order, and kills it after `grace`.
    pub(crate) fn terminate(mut self, grace: Duration) {
        if self.wait(Duration::ZERO).is_none()
            && let Some(input) = &mut self.guardian.stdin
            && input.write_all(b"\n").is_ok()
        {
            self.wait(grace);
        }
    }

    /// The last lines of the process's output that are not blank.
    pub(crate) fn log_tail(&self, count: usize) -> String {
        let text = self.read_end_of_log().unwrap_or_else(|error| format!("(reading {}: {error})", self.log.display()));
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    fn read_end_of_log(&self) -> io::Result<String> {
        let mut file = File::open(&self.log)?;
        let start = file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        drop(self.guardian.stdin.take());
        let _ = self.guardian.wait();
    }
}
