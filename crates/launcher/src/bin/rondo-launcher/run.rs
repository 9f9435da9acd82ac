//! One run of the function.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::thread::Builder;

use rondo_launcher::{Ending, Request, Tag};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::{frames, memory, sweep};

/// What the session waits for.
pub enum Event {
    /// The worker wants a run with this input.
    Asked(Request, Vec<u8>),
    /// The function's first process has ended.
    Exited,
    HungUp,
}

pub struct Finished {
    pub ending: Ending,
    /// Whether some of its processes could not be ended.
    pub survivors: bool,
}

/// Runs the function, sends on its output, and ends all its processes. `None` if the worker no longer waits.
pub fn run(
    request: Request,
    input: Vec<u8>,
    scratch: Option<&PathBuf>,
    sender: &Sender<Event>,
    events: &Receiver<Event>,
) -> io::Result<Option<Finished>> {
    let kills = memory::kills();
    let mut child = match spawn(&request, scratch) {
        Ok(child) => child,
        Err(ending) => return Ok(Some(Finished { ending, survivors: false })),
    };
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (pid, sender) = (Pid::from_child(&child), sender.clone());
    let waiter = Builder::new().spawn(move || {
        // Not reaped here, so that its id cannot pass to another process before the kill below.
        let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        sender.send(Event::Exited).is_ok()
    })?;
    let pipes = [
        // A function need not read its input.
        Builder::new().spawn(move || stdin.write_all(&input).or(Ok(())))?,
        Builder::new().spawn(move || frames::forward(Tag::Stdout, stdout))?,
        Builder::new().spawn(move || frames::forward(Tag::Stderr, stderr))?,
    ];

    let first = events.recv_timeout(request.timeout).ok();
    child.kill()?;
    let _ = waiter.join();
    let status = child.wait()?;
    let survivors = !sweep::processes();
    if first.iter().chain(&Vec::from_iter(events.try_iter())).any(|event| !matches!(event, Event::Exited)) {
        return Ok(None);
    }
    let ending = match first {
        None => Ending::TimedOut,
        Some(_) if memory::kills() > kills => Ending::OutOfMemory,
        // A survivor may hold the pipes open, so there is no telling whether the output is whole.
        Some(_) if survivors => Ending::Runaway,
        Some(_) => ending(status),
    };
    if !survivors {
        for pipe in pipes {
            pipe.join().map_err(|_| io::Error::other("a thread panicked"))??;
        }
    }
    Ok(Some(Finished { ending, survivors }))
}

fn spawn(request: &Request, scratch: Option<&PathBuf>) -> Result<Child, Ending> {
    let (program, arguments) = request.command.split_first().ok_or(Ending::NotFound)?;
    let mut command = Command::new(program);
    if let Some(scratch) = scratch.filter(|_| std::env::var_os("TMPDIR").is_none()) {
        command.env("TMPDIR", scratch);
    }
    // In a group of its own, so that a script's `kill 0` spares the launcher.
    command.args(arguments).envs(request.env.iter().cloned()).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
        match error.kind() {
            io::ErrorKind::NotFound => Ending::NotFound,
            _ => Ending::Unstartable(error.to_string()),
        }
    })
}

fn ending(status: ExitStatus) -> Ending {
    status.code().map_or_else(|| Ending::Signalled(status.signal().unwrap_or_default()), Ending::Exited)
}
