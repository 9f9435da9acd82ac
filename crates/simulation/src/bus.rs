//! The messages between the stages.

use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::{ApplyWork, Job, SynthesizeWork};
use rondo_objects::identity::Key;
use rondo_schedule::watcher::Queued;
use rondo_slices::synthesized::Run;
use serde_json::Value;

use crate::Stage;

#[derive(Clone)]
pub enum Message {
    Synthesize(SynthesizeWork),
    Slice { job: Job, run: Rc<Run>, objects: Rc<[Value]> },
    Apply(ApplyWork),
}

/// A message that waits for a worker, or is being handled.
#[derive(Clone)]
pub struct Envelope {
    pub message: Message,
    /// The index of the process whose queue it is in.
    pub process: usize,
    /// No worker takes it before this time.
    pub due: Duration,
    pub failures: u32,
}

impl Message {
    pub fn job(&self) -> &Job {
        match self {
            Self::Synthesize(work) => &work.job,
            Self::Slice { job, .. } => job,
            Self::Apply(work) => &work.job,
        }
    }

    pub fn stage(&self) -> Stage {
        match self {
            Self::Synthesize(_) => Stage::Synthesizer,
            Self::Slice { .. } => Stage::Slicer,
            Self::Apply(_) => Stage::Applier,
        }
    }
}

/// What a watcher is told about these messages when it asks the bus.
pub fn queued<'a>(envelopes: impl Iterator<Item = &'a Envelope>) -> Queued {
    let mut queued = Queued::default();
    for Envelope { message, .. } in envelopes {
        let of_stage = if message.stage() == Stage::Applier { &mut queued.reconciles } else { &mut queued.syntheses };
        of_stage.insert(Key::from(message.job()));
    }
    queued
}
