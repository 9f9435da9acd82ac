//! One run of the function.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::thread::{Builder, JoinHandle};

use rondo_launcher::{Ending, FrameTag, RunRequest};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::{frames, memory, sweep};

/// What the session waits for.
pub enum Event {
    /// The worker wants a run with this input.
    RunRequested(RunRequest, Vec<u8>),
    /// The function's first process has ended.
    Exited,
    /// The worker has closed the connection.
    HungUp,
}

pub struct FinishedRun {
    pub ending: Ending,
    /// Whether some of the function's processes could not be ended.
    pub has_survivors: bool,
}

/// Runs the function, forwards its output, and ends all its processes. Returns `None` if the worker no longer waits.
pub fn run(
    request: RunRequest,
    input: Vec<u8>,
    scratch: Option<&PathBuf>,
    sender: &Sender<Event>,
    events: &Receiver<Event>,
) -> io::Result<Option<FinishedRun>> {
    let oom_kills_before = memory::oom_kills();
    let mut child = match spawn(&request, scratch) {
        Ok(child) => child,
        Err(ending) => return Ok(Some(FinishedRun { ending, has_survivors: false })),
    };
    let waiter = report_exit(&child, sender.clone())?;
    let pipes = connect_pipes(&mut child, input)?;

    let first_event = events.recv_timeout(request.timeout).ok();
    child.kill()?;
    let _ = waiter.join();
    let status = child.wait()?;
    let has_survivors = !sweep::kill_descendants();

    // During a run, a worker that still waits sends nothing. The channel is emptied for the next run.
    let later: Vec<Event> = events.try_iter().collect();
    if first_event.iter().chain(&later).any(|event| !matches!(event, Event::Exited)) {
        return Ok(None);
    }

    let ending = match first_event {
        None => Ending::TimedOut,
        Some(_) if memory::oom_kills() > oom_kills_before => Ending::OutOfMemory,
        // A survivor may hold the pipes open, so there is no telling whether the output is whole.
        Some(_) if has_survivors => Ending::Runaway,
        Some(_) => ending(status),
    };
    if !has_survivors {
        for pipe in pipes {
            pipe.join().map_err(|_| io::Error::other("a thread panicked"))??;
        }
    }
    Ok(Some(FinishedRun { ending, has_survivors }))
}

fn spawn(request: &RunRequest, scratch: Option<&PathBuf>) -> Result<Child, Ending> {
    let (program, arguments) = request.command.split_first().ok_or(Ending::NotFound)?;
    let mut command = Command::new(program);
    if let Some(scratch) = scratch
        && std::env::var_os("TMPDIR").is_none()
    {
        command.env("TMPDIR", scratch);
    }
    // In a group of its own, so that a script's `kill 0` spares the launcher.
    command.args(arguments).envs(request.env.iter().cloned()).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Ending::NotFound,
        _ => Ending::Unstartable(error.to_string()),
    })
}

/// Sends [`Event::Exited`] when the child ends. The child is not reaped, so that its id cannot pass to another process
/// before it is killed.
fn report_exit(child: &Child, sender: Sender<Event>) -> io::Result<JoinHandle<()>> {
    let pid = Pid::from_child(child);
    Builder::new().spawn(move || {
        let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        let _ = sender.send(Event::Exited);
    })
}

/// Starts a thread that feeds the child its input, and two that forward its output to the worker.
fn connect_pipes(child: &mut Child, input: Vec<u8>) -> io::Result<[JoinHandle<io::Result<()>>; 3]> {
    let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok([
        // A function need not read its input, so a failure to write it is no error.
        Builder::new().spawn(move || stdin.write_all(&input).or(Ok(())))?,
        Builder::new().spawn(move || frames::forward(FrameTag::Stdout, stdout))?,
        Builder::new().spawn(move || frames::forward(FrameTag::Stderr, stderr))?,
    ])
}

fn ending(status: ExitStatus) -> Ending {
    match status.code() {
        Some(code) => Ending::Exited(code),
        None => Ending::Signalled(status.signal().unwrap_or_default()),
    }
}
