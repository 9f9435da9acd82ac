//! Kills a function's processes if the worker dies first, when no destructor runs.

use std::process::Stdio;

use rustix::process::Pid;
use tokio::process::{Child, Command};

/// Reads a group's id, and then waits for the end of its input, which only the worker's death brings.
const SCRIPT: &str = r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#;

/// A shell that outlives the worker. Dropping the reaper kills the shell, and leaves the watched group alone.
pub(super) struct Reaper(Child);

impl Reaper {
    /// `None` if there is no shell. Then the worker is in a container, whose processes all end with it.
    pub(super) fn start() -> Option<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // A group of its own, so that a signal for the worker's group or the function's passes it by.
        command.process_group(0).kill_on_drop(true).spawn().ok().map(Self)
    }

    pub(super) fn watch(&self, group: Pid) {
        if let Some(input) = &self.0.stdin {
            // The pipe is empty, so this fails only if the shell is gone.
            let _ = rustix::io::write(input, format!("{}\n", group.as_raw_nonzero()).as_bytes());
        }
    }
}

impl Drop for Reaper {
    /// Kills the shell before its input closes, which it would take for the worker's death.
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}
