//! Processes and folders that cannot outlive this process.
//!
//! Destructors do not run after `SIGKILL` or for a `static`, but the kernel always closes pipes. So each process and
//! each folder has a guardian: a shell, in a process group of its own, that cleans up when its input ends.

mod folder;
mod guarded;
mod server;

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use folder::Folder;
pub(crate) use guarded::Guarded;
pub(crate) use server::Server;

/// A shell for `script` in a process group of its own, which a Ctrl-C for the owner does not reach.
fn guardian(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    // Holding the owner's output would keep whoever reads it waiting.
    shell.args(["-c", script, "rondo-guardian"]).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// Asks until there is an answer or the time is up.
pub(crate) fn poll<T>(limit: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(1);
    loop {
        let answer = ask();
        if answer.is_some() || Instant::now() >= deadline {
            return answer;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}
