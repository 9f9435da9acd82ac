//! What a worker does with a message. These stand in for the thin actors, and call what those call.

mod applier;
mod preflight;
mod slicer;
mod synthesizer;

use rondo_api::messages::Receipt;
use rondo_commit::CommitError;
use rondo_reconcile::reconciler::ReconcileError;

use crate::bus::Message;
use crate::process::Context;

/// What a worker sends when it is done.
pub enum Sent {
    Nothing,
    Message(Box<Message>),
    Receipt(Box<Receipt>),
}

/// Why a message has to come again.
#[derive(Debug, thiserror::Error)]
pub enum StageError {
    #[error(transparent)]
    Request(#[from] rondo_cluster::Error),
    #[error(transparent)]
    Commit(#[from] CommitError),
    #[error(transparent)]
    Reconcile(#[from] ReconcileError),
    #[error("the watcher has not caught up yet")]
    TooEarly,
    #[error("an input cannot be read for now")]
    InputUnreadable,
}

pub async fn handle(context: &Context, message: Message) -> Result<Sent, StageError> {
    match message {
        Message::Synthesize(work) if work.preflight != 0 => preflight::handle(context, &work).await,
        Message::Synthesize(work) => synthesizer::handle(context, work).await,
        Message::Slice { job, run, objects } => slicer::handle(context, job, &run, &objects).await,
        Message::Apply(work) => applier::handle(context, &work).await,
    }
}
