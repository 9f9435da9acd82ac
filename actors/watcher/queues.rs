//! Publishes the watcher's messages, and looks after the queues that hold them.

use futures::future::join_all;
use rondo_bus::Stage;
use rondo_schedule::watcher::{Queued, Work};
use rondo_slices::unwritten::UnwrittenStatus;
use rondo_store::sealing::Sealing;

use crate::runtime::context::Context;

/// Publishes work. A failure is only logged, because the next sweep finds the work missing.
pub async fn publish(context: &Context, sealing: &Sealing, mut work: Work, unwritten: Option<UnwrittenStatus>) {
    if let Some(status) = unwritten {
        match sealing.keys(std::iter::empty()).await {
            Ok(keys) => work = work.carrying(&status, &*keys),
            Err(error) => return tracing::warn!("will publish again: {error:#}"),
        }
    }

    let sent = match &work {
        Work::Synthesize(work) => context.bus.send(Stage::Synthesizer, &work.job, work).await,
        Work::Apply(work, reason) => {
            tracing::debug!(namespace = work.job.namespace, name = work.job.name, ?reason, "asking for a pass");
            context.bus.send_pass(work).await
        }
    };
    if let Err(error) = sent {
        tracing::warn!("will publish again: {error}");
    }
}

/// The Compositions that have a message on the bus.
pub async fn list(context: &Context) -> Result<Queued, rondo_bus::Error> {
    let queued = context.bus.queued().await?;
    Ok(Queued { syntheses: queued.syntheses, reconciles: queued.passes })
}

/// Removes stranded messages, and stored outputs if asked to. Returns whether it is certain that none is left.
pub async fn tidy(context: &Context, discard_outputs: bool) -> bool {
    let mut results = join_all(Stage::ALL.map(|stage| context.bus.drop_stranded(stage))).await;
    if discard_outputs {
        results.push(context.bus.discard_all_outputs().await.map(|()| true));
    }
    results.into_iter().all(|is_done| is_done.inspect_err(|error| tracing::debug!("{error}")).unwrap_or(false))
}
