//! The preflight of a rollout: renders its revision for the Compositions of the shard, and reports how many fail.
//! Unlike the real one, it does not look for deletions.

use rondo_api::messages::SynthesizeWork;
use rondo_api::{Composition, InputSnapshot, Preflight, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Error, Path, Source};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key};
use rondo_schedule::rollout::{History, Rollout, WantedSnapshots, preflight};
use rondo_slices::synthesized::Run;
use rondo_store::records;
use serde_json::json;

use super::synthesizer::render;
use super::{Sent, StageError};
use crate::process::Context;

pub async fn handle(context: &Context, work: &SynthesizeWork) -> Result<Sent, StageError> {
    let Some(synthesizer) = awaiting(context, work).await? else { return Ok(Sent::Nothing) };
    let report = render_all(context, &synthesizer, work).await?;

    while let Some(Synthesizer { metadata, status, .. }) = awaiting(context, work).await? {
        let prefix = &context.options.prefix;
        let change = merge_diff(&json!(status.preflights.get(prefix)), &json!(report));
        let patch = json!({"status": {"preflights": {prefix: change}}});
        match records::patch::<Synthesizer>(&context.home, &metadata, patch).await {
            Ok(_) => break,
            Err(error) if error.code() == 409 => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Sent::Nothing)
}

/// The Synthesizer, if it still waits for this preflight.
async fn awaiting(context: &Context, work: &SynthesizeWork) -> Result<Option<Synthesizer>, Error> {
    let found = records::get::<Synthesizer>(&context.home, &Key::new("", &work.job.name)).await?;
    Ok(found.filter(|found| {
        let Some(state) = &found.status.rollout else { return false };
        state.number == work.preflight && state.ended < state.number && !state.position.preflighted
    }))
}

async fn render_all(
    context: &Context,
    synthesizer: &Synthesizer,
    work: &SynthesizeWork,
) -> Result<Preflight, StageError> {
    let mut history = History::default();
    for revision in list::<SynthesizerRevision>(context).await? {
        if revision.spec.synthesizer == work.job.name {
            history.insert(&revision);
        }
    }
    for snapshot in list::<InputSnapshot>(context).await? {
        if snapshot.spec.synthesizer == work.job.name {
            history.snapshots.insert(snapshot);
        }
    }
    let shard = &context.options.shard;
    let mut members = list::<Composition>(context).await?;
    members.retain(|member| member.spec.synthesizer.name == work.job.name && shard.holds(&member.metadata));

    let rollout = Rollout::of(synthesizer, &history).ok_or(StageError::TooEarly)?;
    let candidate = &history.get(rollout.state.revision).ok_or(StageError::TooEarly)?.synthesizer;
    let mut failed = 0;
    for member in &members {
        if preflight::includes(&rollout, member) {
            let job = identity::job(member, "preflight");
            let snapshots = WantedSnapshots::under(&rollout.state.snapshots, &history.snapshots, member, candidate);
            let output = render(context, candidate, member, &snapshots.numbers(), &job, &mut Run::default()).await?;
            failed += i64::from(output.is_err());
        }
    }

    Ok(Preflight {
        number: work.preflight,
        namespace: shard.namespace.clone().unwrap_or_default(),
        selector: shard.labels.to_string(),
        failed,
        ..Default::default()
    })
}

async fn list<K: records::Kind>(context: &Context) -> Result<Vec<K>, Error> {
    let source = Source { path: Path::all::<K>(""), metadata_only: false };
    let (all, _) = context.home.list(&source, |json| serde_json::from_str(json).ok()).await?;
    Ok(all)
}
