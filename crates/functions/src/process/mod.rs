//! Child processes of the worker: `helm`, and programs that run locally.
//!
//! Each child leads a process group of its own. The group is killed when its leader exits, when it passes a limit on
//! time, memory or output, and when the future is dropped. If the worker itself dies, the [`Reaper`] kills the group.

mod reaper;
mod scratch;
mod search;
mod tail;
mod usage;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rondo_limits::MAX_OUTPUT_BYTES;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use self::reaper::Reaper;
pub(crate) use self::scratch::Scratch;
pub(crate) use self::search::{locate, search_path};
pub(crate) use self::tail::StderrTail;
use crate::Error;

const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe can hold.
const DRAIN_BYTES: usize = 16 << 20;

/// Runs a command and returns its stdout, if it succeeds. Of the time `limit`, `spent` has been used up already.
pub(crate) async fn run(
    command: std::process::Command,
    input: &[u8],
    limit: Duration,
    spent: Duration,
) -> Result<Vec<u8>, Error> {
    let mut group = ProcessGroup::spawn(command)?;
    let mut stdout = Vec::new();
    let mut tail = StderrTail::default();
    let exchange = exchange(&mut group, input, &mut stdout, &mut tail);
    let Ok(status) = tokio::time::timeout(limit.saturating_sub(spent), exchange).await else {
        return Err(Error::Timeout { limit, stderr: tail.interrupted() });
    };

    let status = status?;
    match (status.code(), status.signal().unwrap_or_default()) {
        (Some(0), _) => Ok(stdout),
        (Some(code), _) => Err(Error::Failed { status: format!("exit status {code}"), stderr: tail.finished() }),
        (None, signal) => {
            Err(Error::Failed { status: format!("killed by signal {signal}"), stderr: tail.interrupted() })
        }
    }
}

/// Feeds and reads the pipes until the leader exits.
async fn exchange(
    group: &mut ProcessGroup,
    input: &[u8],
    output: &mut Vec<u8>,
    tail: &mut StderrTail,
) -> Result<ExitStatus, Error> {
    let failed = |cause| Error::Worker { doing: "follow the function's process", cause };
    let id = group.id.ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
    let mut overuse = pin!(usage::exceeded(id));
    let leader = &mut group.leader;
    let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) =
        (leader.stdin.take(), leader.stdout.take(), leader.stderr.take())
    else {
        return Err(failed(io::ErrorKind::BrokenPipe.into()));
    };

    // A function need not read its input, so a failed write is no error.
    let mut feed = pin!(async move { stdin.write_all(input).await.is_ok() });
    let mut feeding = true;
    let mut stdout_open = true;
    let mut stderr_open = true;
    let mut chunk = vec![0; CHUNK_BYTES];
    let status = loop {
        output.reserve(CHUNK_BYTES);
        tokio::select! {
            _ = &mut feed, if feeding => feeding = false,
            read = stdout.read_buf(output), if stdout_open => stdout_open = read.map_err(failed)? > 0,
            read = stderr.read(&mut chunk), if stderr_open => {
                let read = read.map_err(failed)?;
                tail.push(&chunk[..read]);
                stderr_open = read > 0;
            }
            error = &mut overuse => return Err(error),
            status = leader.wait() => break status.map_err(failed)?,
        }
        if output.len() > MAX_OUTPUT_BYTES {
            return Err(Error::TooLarge);
        }
    };

    group.kill();
    drain(&stdout, &mut chunk, |bytes| output.extend_from_slice(bytes)).map_err(failed)?;
    drain(&stderr, &mut chunk, |bytes| tail.push(bytes)).map_err(failed)?;
    if output.len() > MAX_OUTPUT_BYTES { Err(Error::TooLarge) } else { Ok(status) }
}

/// Takes what is in a non-blocking pipe now. That is all the leader wrote, and the pipe's end may never come, since a
/// process that left the group can hold it open.
fn drain(pipe: &impl AsFd, chunk: &mut [u8], mut keep: impl FnMut(&[u8])) -> io::Result<()> {
    let mut total = 0;
    while total < DRAIN_BYTES {
        match rustix::io::read(pipe, &mut *chunk) {
            Ok(0) | Err(Errno::AGAIN) => break,
            Ok(read) => {
                keep(&chunk[..read]);
                total += read;
            }
            Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

/// A child and its descendants. Dropping the group kills them all.
struct ProcessGroup {
    leader: Child,
    /// `None` once the group is killed, because the system may then give the id to another group.
    id: Option<Pid>,
    reaper: Option<Reaper>,
}

impl ProcessGroup {
    fn spawn(command: std::process::Command) -> Result<Self, Error> {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);

        let reaper = Reaper::start();
        let leader = command.spawn().map_err(|cause| {
            let command = Path::new(command.as_std().get_program()).display().to_string();
            match Errno::from_io_error(&cause) {
                // The machine is short of something, which is no fault of the command.
                Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE) => {
                    Error::worker("start a process")(cause)
                }
                _ => Error::Start { command, cause },
            }
        })?;

        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if let (Some(reaper), Some(id)) = (&reaper, id) {
            reaper.watch(id);
        }
        Ok(Self { leader, id, reaper })
    }

    fn kill(&mut self) {
        if let Some(id) = self.id.take() {
            // This fails when the group is already empty.
            let _ = kill_process_group(id, Signal::KILL);
        }
        self.reaper = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}
