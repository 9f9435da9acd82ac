//! Makes the writes that the watcher has decided on.

use anyhow::{Result, ensure};
use rondo_api::messages::EventType;
use rondo_api::{Composition, ResourceSlice, Severity, Symphony};
use rondo_bus::{Endpoint, Stage};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_schedule::owed::Trigger;
use rondo_schedule::watcher::tracking::Digest;
use rondo_schedule::watcher::{Write, WriteError, Written, needs};
use rondo_store::records;
use rondo_telemetry::events::Warning;
use rondo_telemetry::traces;

use super::{apis, namespaces, rollouts, symphonies};
use crate::runtime::context::{Context, says};

pub async fn make(context: &Context, write: Write) -> Result<Written, WriteError> {
    attempt(context, write).await.map_err(|error| WriteError {
        conflict: error.downcast_ref::<rondo_cluster::Error>().is_some_and(|error| matches!(error.code(), 404 | 409)),
        lasting: error.is::<apis::Refusal>()
            || error
                .downcast_ref::<rondo_cluster::Error>()
                .is_some_and(|error| error.severity() == Severity::Stalled && error.code() != 409),
        message: format!("{error:#}"),
    })
}

async fn attempt(context: &Context, write: Write) -> Result<Written> {
    let home = &context.home;
    match write {
        Write::AddFinalizer(metadata) => {
            return Ok(records::set_finalizer::<Composition>(home, &metadata, true).await?.into());
        }
        Write::Status(read, next, trigger) => return Ok(status(context, &read, &next, trigger).await?.into()),
        Write::Symphony(symphony, actions) => return Ok(symphonies::carry_out(home, &symphony, actions).await?),
        Write::Rollout(metadata, patch, notice) => return rollouts::record(context, &metadata, patch, notice).await,
        Write::Conform(read, next) => return Ok(apis::conform(home, &read, &next).await?),
        Write::Instance(crd, instance, action) => {
            return apis::Writer(context, &crd, &instance).carry_out(action).await;
        }
        Write::Define(crd) => return apis::define(home, crd).await,
        Write::HoldSynthesizer(metadata, holding) => return apis::hold_synthesizer(home, &metadata, holding).await,
        Write::Undefine(watch) => apis::undefine(home, watch).await?,
        Write::Revision(upkeep) => return rollouts::tend(home, upkeep).await,
        Write::RemoveFinalizer(composition, symphony) => let_go(context, &composition, symphony).await?,
        Write::DeleteSlice(slice) => delete_slice(context, &slice).await?,
        Write::RecoverNamespace(name, recreated) => namespaces::recover(home, &name, recreated).await?,
    }
    Ok(Written::default())
}

async fn status(
    context: &Context,
    read: &Composition,
    next: &Composition,
    trigger: Option<Trigger>,
) -> Result<Composition> {
    if let Some(rate) =
        context.config.rates.inputs.as_ref().filter(|_| next.status.input_revisions != read.status.input_revisions)
    {
        rate.admit().await;
    }
    let write = async {
        let written = records::write_status(&context.home, read, next).await?;
        if let Some((trigger, synthesis)) = trigger.zip(written.status.in_flight_synthesis.as_ref()) {
            context.report(EventType::Dispatched, &written, synthesis, says(trigger.explain())).await;
        }
        anyhow::Ok(written)
    };
    let (written, span) = traces::record(write).await;
    let written = written?;
    if let Some(synthesis) = trigger.and(written.status.in_flight_synthesis.as_ref()) {
        context.service.count(Endpoint::Dispatch, span.took(), None);
        span.export(Stage::Watcher, &identity::job(&written, &synthesis.uuid));
    }
    let new_hold = written.status.hold.as_ref().filter(|_| written.status.hold != read.status.hold);
    if let Some(hold) = new_hold.filter(|hold| hold.severity > Severity::Waiting) {
        context.warn(&written, Warning { reason: &hold.reason, message: &hold.message, related: None }).await;
    }
    Ok(written)
}

async fn let_go(context: &Context, composition: &Composition, unless: Option<(Key, String)>) -> Result<()> {
    if let Some((symphony, uid)) = unless {
        let found = records::get::<Symphony>(&context.home, &symphony).await?;
        ensure!(
            found.is_none_or(|found| meta::uid(&found.metadata) != uid),
            "Symphony {symphony} is not in the cache yet"
        );
    }
    records::set_finalizer::<Composition>(&context.home, &composition.metadata, false).await?;
    let current = composition.status.current_synthesis.as_ref();
    let message = if current.is_some() { "its objects stay" } else { "it had no objects" };
    context.report(EventType::Deleted, composition, &current.cloned().unwrap_or_default(), says(message)).await;
    Ok(())
}

/// The cache may be older than the slice. What a read after it does not need, nothing ever will.
async fn delete_slice(context: &Context, slice: &Digest) -> Result<()> {
    let owner = match slice.composition.as_str() {
        "" => None,
        name => records::get_if_served::<Composition>(&context.home, &Key::new(&slice.key.namespace, name)).await?,
    };
    if !owner.is_some_and(|owner| needs(&owner, slice))
        && let Some(held) = records::delete::<ResourceSlice>(&context.home, &slice.key, &slice.uid).await?
        && meta::finalized(&held.metadata)
    {
        records::set_finalizer::<ResourceSlice>(&context.home, &held.metadata, false).await?;
    }
    Ok(())
}
