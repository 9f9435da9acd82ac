//! Writes down how a pass ended: the slices' states, then the Composition's status or its finalizer.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rondo_api::messages::{EventData, EventType, ObjectChange, ObjectRef, Receipt};
use rondo_api::{Cause, Composition, ResourceSlice};
use rondo_functions::function::generated::Store;
use rondo_objects::identity::{self, describe, version_number};
use rondo_objects::meta;
use rondo_objects::target::{LOCAL, Target, managed_cluster};
use rondo_objects::words::{count, shorten};
use rondo_reconcile::pass::{Conclusion, Report, still_applies};
use rondo_slices::{generated, packing};
use rondo_status::summary;
use rondo_store::records;
use rondo_telemetry::metrics;

use super::{End, events};
use crate::runtime::context::Context;

/// No pass could be made.
pub async fn blocked(context: &Context, composition: Composition, cause: Cause, check: &str) -> Result<End> {
    let conclusion = Conclusion::blocked(cause, context.config.apply.part_id(managed_cluster(&composition)), check);
    record(context, &composition, &conclusion, &Report::default(), String::new()).await
}

/// Lets a Composition go although its objects are out of reach.
pub async fn abandon(context: &Context, composition: Composition, objects: Vec<ObjectRef>) -> Result<End> {
    let names: Vec<_> = objects.iter().map(describe).collect();
    let message = match count(names.len(), "object") {
        _ if names.is_empty() => "it had no objects".into(),
        count => format!("its credentials are gone, and {count} had to stay: {}", names.join(", ")),
    };
    let changes = names
        .into_iter()
        .take(events::LISTED)
        .map(|object| ObjectChange { action: "released".into(), object })
        .collect();
    finish(context, composition, EventData { message: shorten(&message, 64 * 1024), changes, ..Default::default() })
        .await
}

/// A pass was made.
pub async fn passed(
    context: &Context,
    composition: Composition,
    slices: Vec<ResourceSlice>,
    mut report: Report,
) -> Result<End> {
    report.mask();
    metrics::count_actions(&report);
    events::tell_drift(context, &composition, &report).await;
    if report.ends(&composition) {
        discard_generated(context, &composition, &report).await?;
        return finish(context, composition, events::changes(&report)).await;
    }
    let recording = async {
        let slice_version = write_states(context, &slices, &report).await?.to_string();
        if report.superseded {
            return Ok(End::Superseded);
        }
        let conclusion = Conclusion::of(&report, &composition, &slices, Timestamp::now());
        record(context, &composition, &conclusion, &report, slice_version).await
    };
    let end = recording.await;
    // The next pass finds these objects unchanged, and would not tell of them.
    if end.is_err() || report.superseded {
        events::tell(context, &composition, &composition, &report).await;
    }
    end
}

/// Writes the states that changed, and returns the newest version among the slices.
async fn write_states(context: &Context, slices: &[ResourceSlice], report: &Report) -> Result<u64> {
    let write = async |(slice, states): (&ResourceSlice, Option<_>)| {
        let Some(states) = states else { return Ok(version_number(meta::version(&slice.metadata))) };
        let status = packing::status(slice, states)?;
        match records::write_states(&context.home, &slice.metadata, status).await {
            Err(error) if report.superseded && matches!(error.code(), 404 | 409) => Ok(0),
            written => anyhow::Ok(written?),
        }
    };
    // A few at a time, so that a large synthesis leaves the server and the client's slots to others too.
    let written = stream::iter(slices.iter().zip(report.states(slices))).map(write).buffer_unordered(4);
    written.try_fold(0, async |newest, version| Ok(version.max(newest))).await
}

async fn record(
    context: &Context,
    before: &Composition,
    conclusion: &Conclusion,
    report: &Report,
    slice_version: String,
) -> Result<End> {
    let whole = context.config.apply.part_id(managed_cluster(before)).is_empty();
    let local = whole && context.targets.of(before) == Target::Home && before.status.target.parts.is_empty();
    let change = |next: &mut Composition| {
        if local && conclusion.follows_a_pass() && next.status.target.cluster.is_empty() {
            next.status.target.cluster = LOCAL.into();
        }
        conclusion.record(before, next, Timestamp::now())
    };
    let after = match summary::left_ready_by_eno(before) && conclusion.is_only_ready() {
        true => Some(before.clone()),
        false => records::update_status(&context.home, before.clone(), change).await?,
    };
    events::tell(context, before, after.as_ref().unwrap_or(before), report).await;
    let Some(after) = after else { return Ok(End::Superseded) };
    Ok(End::Recorded(Receipt {
        job: identity::job(&after, identity::current_uuid(&after)),
        composition_version: meta::version(&after.metadata).into(),
        slice_version,
        retry: conclusion.retry,
        ..Default::default()
    }))
}

/// Deletes the generated values of a Composition that has nothing left. Without the right to, it leaves them.
async fn discard_generated(context: &Context, composition: &Composition, report: &Report) -> Result<()> {
    if composition.status.generated.is_empty() || generated::is_still_needed(composition, &report.entries) {
        return Ok(());
    }
    match async { Store::open(&context.home, &context.config.tenancy, composition).await?.delete().await }.await {
        Err(error) if error.code() == 403 => tracing::warn!("the generated values stay: {error}"),
        deleted => deleted?,
    }
    Ok(())
}

/// Removes the finalizer of a Composition that has nothing left.
async fn finish(context: &Context, mut composition: Composition, data: EventData) -> Result<End> {
    let current = composition.status.current_synthesis.clone().unwrap_or_default();
    while let Err(error) = records::set_finalizer::<Composition>(&context.home, &composition.metadata, false).await {
        let fresh = match error.code() {
            404 | 409 => records::get::<Composition>(&context.home, &identity::Key::of(&composition.metadata)).await?,
            _ => return Err(error.into()),
        };
        match fresh.filter(|fresh| still_applies(&composition, fresh)) {
            Some(fresh) if fresh.metadata.resource_version == composition.metadata.resource_version => {
                return Err(error.into());
            }
            Some(fresh) => composition = fresh,
            None => return Ok(End::Superseded),
        }
    }
    context.report(EventType::Deleted, &composition, &current, data).await;
    Ok(End::Recorded(Receipt { job: identity::job(&composition, &current.uuid), ..Default::default() }))
}
