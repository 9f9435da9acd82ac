//! The tasks that make requests: each handles one message, or makes one write of a watcher.

use std::panic::resume_unwind;

use futures::FutureExt;
use rondo_schedule::watcher::Event;
use tokio::task::{self, JoinHandle};

use crate::bus::Envelope;
use crate::stages::{Sent, StageError};
use crate::{Actor, Stage};

pub struct Worker {
    pub actor: Actor,
    pub stage: Stage,
    /// The index of its process.
    pub process: usize,
    /// The message in its hands; `None` for a write of the watcher.
    pub envelope: Option<Envelope>,
    pub task: JoinHandle<WorkerEnd>,
}

pub enum WorkerEnd {
    Handled(Result<Sent, StageError>),
    /// The answer for the watcher.
    Wrote(Box<Event>),
}

impl Worker {
    pub fn has_sent(&self, sender: Option<task::Id>) -> bool {
        sender == Some(self.task.id())
    }

    /// How a finished worker has ended. If it has panicked, so does the test.
    pub fn end(&mut self) -> WorkerEnd {
        let ended = (&mut self.task).now_or_never().expect("the worker has finished");
        ended.unwrap_or_else(|error| resume_unwind(error.into_panic()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.task.abort();
    }
}
