//! The slicer, around the real commit.

use rondo_api::Composition;
use rondo_api::messages::{ApplyWork, Job};
use rondo_commit::{Commit, Proposal};
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{self, Run};
use rondo_status::lifecycle;
use rondo_store::records;
use serde_json::Value;

use super::{Sent, StageError};
use crate::bus::Message;
use crate::process::Context;

pub async fn handle(context: &Context, job: Job, run: &Run, objects: &[Value]) -> Result<Sent, StageError> {
    let dispatch = run.unwritten.as_ref();
    let composition = match records::get_to_commit(&context.home, &job, dispatch).await? {
        Some(found) if lifecycle::may_commit(&found, &job, dispatch) => {
            commit(context, found, &job, run, objects).await?
        }
        other => other,
    };

    let current = composition.and_then(|composition| composition.status.current_synthesis);
    let awaits_reconcile = current.is_some_and(|current| current.uuid == job.synthesis && current.progress.is_none());
    if awaits_reconcile && context.options.apply.part.is_none() {
        return Ok(Sent::Message(Message::Apply(ApplyWork { job, ..Default::default() }).into()));
    }
    Ok(Sent::Nothing)
}

async fn commit(
    context: &Context,
    composition: Composition,
    job: &Job,
    run: &Run,
    objects: &[Value],
) -> Result<Option<Composition>, StageError> {
    let home = &context.home;
    let (current_slices, _) = records::cached_slices(home, &composition).await?;
    let manifests = synthesized::to_contents(objects.to_vec(), synthesized::SecretInputs::None, &Mask::default());
    let proposal = Proposal { composition: &composition, job, run, manifests, current_slices, seal_secrets: true };

    let commit = Commit::prepare(home, &context.sealing, proposal).await?;
    Ok(commit.write(home, composition.clone(), &|| context.clock.now()).await?)
}
