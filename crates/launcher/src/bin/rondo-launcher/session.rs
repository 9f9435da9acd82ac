//! Serves one worker: a run at a time, and a clean pod after each.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{io, thread};

use rondo_launcher::{Ending, FrameTag, PROTOCOL, RunReport, RunRequest};

use crate::residue::Baseline;
use crate::run::{self, Event, FinishedRun};
use crate::{frames, sweep};

/// Serves runs until the worker hangs up or has been silent for `idle_timeout`, or a run has left something behind.
pub fn serve(idle_timeout: Duration, scratch: &[PathBuf]) -> io::Result<()> {
    let (sender, events) = mpsc::channel();
    let listener = sender.clone();
    thread::Builder::new().spawn(move || {
        let _ = listen(&listener);
        listener.send(Event::HungUp).is_ok()
    })?;
    let baseline = Baseline::take(scratch);
    frames::send(FrameTag::Hello, PROTOCOL.as_bytes())?;

    while let Ok(Event::RunRequested(request, stdin)) = events.recv_timeout(idle_timeout) {
        let Some(finished) = run::run(request, stdin, scratch.first(), &sender, &events)? else { break };
        let residue = clean_up(&finished, scratch, &baseline);
        let report = RunReport { ending: finished.ending, residue };
        frames::send(FrameTag::End, &serde_json::to_vec(&report)?)?;
        if report.residue.is_some() {
            break;
        }
    }
    Ok(())
}

/// Empties the scratch folders after a run. Returns what the run has left that makes the pod unfit for another.
fn clean_up(finished: &FinishedRun, scratch: &[PathBuf], baseline: &Baseline) -> Option<String> {
    if finished.has_survivors {
        return Some("processes".into());
    }
    // The node remembers such a kill, and would give it as the cause of the container's end, whenever that came.
    if finished.ending == Ending::OutOfMemory {
        return Some("a kill for memory on record".into());
    }
    for folder in scratch {
        sweep::empty_folder(folder);
    }
    baseline.residue()
}

/// Reads the worker's frames. This has a thread of its own, so that a hang-up is noticed in the middle of a run too.
fn listen(events: &Sender<Event>) -> io::Result<()> {
    loop {
        let request: RunRequest = serde_json::from_slice(&frames::receive(FrameTag::Run)?)?;
        frames::send(FrameTag::Begun, &[])?;
        let stdin = frames::receive(FrameTag::Stdin)?;
        events.send(Event::RunRequested(request, stdin)).map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
}
