//! Writes Compositions: their statuses and finalizers, and the whole of those that belong to a Symphony or an instance.

use rondo_api::messages::EventType;
use rondo_api::{Composition, ObjectMeta, Severity, Symphony};
use rondo_bus::{Endpoint, Stage};
use rondo_cluster::{Cluster, Error, Path, Verb};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_schedule::owed::Trigger;
use rondo_schedule::watcher::Written;
use rondo_store::records;
use rondo_telemetry::events::Warning;
use rondo_telemetry::traces;
use serde_json::json;

use super::error::WriteFailure;
use crate::runtime::context::{Context, says};

pub async fn create(home: &Cluster, namespace: &str, composition: &Composition) -> Result<Written, Error> {
    let path = Path::all::<Composition>(namespace).with("fieldManager", "rondo");
    Ok(home.write::<Composition>(Verb::Create, &path, composition).await?.into())
}

pub async fn update(home: &Cluster, read: &Composition, next: &Composition) -> Result<Written, Error> {
    let patch = merge_diff(&json!(read), &json!(next));
    Ok(records::patch::<Composition>(home, &read.metadata, patch).await?.into())
}

pub async fn delete(home: &Cluster, metadata: &ObjectMeta) -> Result<Written, Error> {
    let terminating = records::delete::<Composition>(home, &Key::of(metadata), meta::uid(metadata)).await?;
    Ok(terminating.map(Written::from).unwrap_or_default())
}

pub async fn add_finalizer(home: &Cluster, metadata: &ObjectMeta) -> Result<Written, Error> {
    Ok(records::set_finalizer::<Composition>(home, metadata, true).await?.into())
}

/// Ends a deletion. If the reason is that a Symphony has vanished, a fresh read has to confirm that first.
pub async fn remove_finalizer(
    context: &Context,
    composition: &Composition,
    vanished_symphony: Option<(Key, String)>,
) -> Result<Written, WriteFailure> {
    if let Some((key, uid)) = vanished_symphony
        && let Some(symphony) = records::get::<Symphony>(&context.home, &key).await?
        && meta::uid(&symphony.metadata) == uid
    {
        return Err(WriteFailure::UncachedSymphony(key));
    }
    records::set_finalizer::<Composition>(&context.home, &composition.metadata, false).await?;

    let current = composition.status.current_synthesis.as_ref();
    let message = if current.is_some() { "its objects stay" } else { "it had no objects" };
    context.report(EventType::Deleted, composition, &current.cloned().unwrap_or_default(), says(message)).await;
    Ok(Written::default())
}

/// Writes a status, and reports the dispatch or the new hold that it records. A dispatch has a `trigger`.
pub async fn write_status(
    context: &Context,
    read: &Composition,
    next: &Composition,
    trigger: Option<Trigger>,
) -> Result<Written, Error> {
    if let Some(rate) = &context.config.rates.inputs
        && next.status.input_revisions != read.status.input_revisions
    {
        rate.admit().await;
    }

    let written = records::write_status(&context.home, read, next).await?;
    if let Some(trigger) = trigger {
        report_dispatch(context, &written, trigger).await;
    }
    if written.status.hold != read.status.hold
        && let Some(hold) = &written.status.hold
        && hold.severity > Severity::Waiting
    {
        context.warn(&written, Warning { reason: &hold.reason, message: &hold.message, related: None }).await;
    }
    Ok(written.into())
}

/// Reports that a Composition's in-flight synthesis has been dispatched.
pub async fn report_dispatch(context: &Context, composition: &Composition, trigger: Trigger) {
    let Some(synthesis) = &composition.status.in_flight_synthesis else { return };
    let report = context.report(EventType::Dispatched, composition, synthesis, says(trigger.explain()));
    let ((), span) = traces::record(report).await;
    context.service.count(Endpoint::Dispatch, span.took(), None);
    span.export(Stage::Watcher, &identity::job(composition, &synthesis.uuid));
}
