//! The watches of Rondo's own kinds and of instances, and the subscription to receipts.

use std::rc::Rc;

use backon::Retryable;
use futures::StreamExt;
use rondo_api::{Composition, InputSnapshot, ResourceSlice, Symphony, Synthesizer, SynthesizerRevision};
use rondo_bus::ReceiptScope;
use rondo_cluster::{Change, Path, Source, Update};
use rondo_objects::meta;
use rondo_pacing::backoff;
use rondo_schedule::watcher::tracking::SliceSummary;
use rondo_schedule::watcher::{Duty, Event, InstanceWatch, Namespace, WatchDenied};
use rondo_slices::packing;
use rondo_store::records::Kind;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::messages::Events;
use super::paths;
use crate::runtime::context::Context;

/// Runs everything that lasts for a whole term. It never ends.
pub async fn follow(context: Rc<Context>, duty: Duty, events: Events) {
    let config = &context.config;
    let feed = Feed { context: &context, events: &events };
    let namespace = config.shard.namespace.as_deref().unwrap_or_default();

    // New work waits for the list of Compositions and not for that of slices, so Compositions have the server first.
    let compositions_listed = CancellationToken::new();
    // The Compositions of all shards are watched, because `dependsOn` and Symphonies reach across shards.
    let compositions = feed.watch(whole(Path::all::<Composition>("")), parse, |update, version| {
        compositions_listed.cancel();
        Event::Compositions(update, version)
    });
    let slices = async {
        compositions_listed.cancelled().await;
        let summarize = |json: &str| Some(SliceSummary::of(&packing::unpack(*parse(json)?), config.names.part()));
        feed.watch(whole(Path::all::<ResourceSlice>(namespace)), summarize, Event::Slices).await;
    };
    let definitions = async {
        if duty.includes_syntheses() {
            let parse = |json: &str| serde_json::from_str(json).ok();
            feed.watch(whole(paths::crds_of_apis()), parse, |update, _| Event::Definitions(update)).await;
        }
    };
    let namespaces = async {
        if duty.includes_syntheses() && config.namespace_cleanup.is_some() {
            let source = Source { path: paths::namespaces(), metadata_only: true };
            feed.watch(source, Namespace::of, |update, _| Event::Namespaces(update)).await;
        }
    };

    tokio::join!(
        compositions,
        feed.watch(whole(Path::all::<Synthesizer>("")), parse, |update, _| Event::Synthesizers(update)),
        feed.watch(whole(Path::all::<Symphony>(namespace)), parse, |update, _| Event::Symphonies(update)),
        slices,
        feed.watch(whole(Path::all::<SynthesizerRevision>("")), parse, |update, _| Event::Revisions(update)),
        feed.watch(whole(Path::all::<InputSnapshot>("")), parse_snapshot, |update, _| Event::Snapshots(update)),
        definitions,
        namespaces,
        feed.receipts(duty),
    );
}

/// Watches the instances of one API. It never ends.
pub async fn follow_instances(context: Rc<Context>, events: Events, watch: InstanceWatch) {
    let source = whole(paths::instances(&watch));
    let report = |change: Change<_>, _| match change.into_update() {
        Ok(Some(update)) => events.send(Event::Instances(watch.clone(), Ok(update))),
        Ok(None) => {}
        Err(error) if error.code() == 403 => {
            tracing::warn!("cannot watch {}: {error}", watch.crd);
            events.send(Event::Instances(watch.clone(), Err(WatchDenied(error.to_string()))));
        }
        Err(error) => tracing::debug!(path = source.path.as_str(), "cannot watch: {error}"),
    };
    context.home.watch_always(&source, |json| serde_json::from_str(json).ok(), report).await;
}

fn whole(path: Path) -> Source {
    Source { path, metadata_only: false }
}

/// Parses an object, without the large fields that the watcher never reads. One that cannot be parsed is skipped, so
/// that it does not hide the others.
fn parse<K: Kind>(json: &str) -> Option<Box<K>> {
    let mut object: Box<K> = match serde_json::from_str(json) {
        Ok(object) => object,
        Err(error) => {
            let name = serde_json::from_str::<Value>(json).unwrap_or_default()["metadata"]["name"].take();
            tracing::error!(kind = %K::kind(&()), %name, %error, "cannot read an object, and skips it");
            return None;
        }
    };

    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(meta::LAST_APPLIED);
    }
    Some(object)
}

/// Parses a snapshot without its content, which would only take memory while a list is read.
fn parse_snapshot(json: &str) -> Option<Box<InputSnapshot>> {
    let mut snapshot = parse::<InputSnapshot>(json)?;
    snapshot.spec.content = String::new();
    Some(snapshot)
}

struct Feed<'a> {
    context: &'a Context,
    events: &'a Events,
}

impl Feed<'_> {
    /// Watches for ever. `reduce` parses each object, and `event` wraps an update and the version that it has reached.
    async fn watch<T>(
        &self,
        source: Source,
        reduce: impl Fn(&str) -> Option<T>,
        event: impl Fn(Update<T>, u64) -> Event,
    ) {
        let report = |change: Change<T>, version| match change.into_update() {
            Ok(Some(update)) => self.events.send(event(update, version)),
            Ok(None) => {}
            Err(error) => tracing::warn!(path = source.path.as_str(), "cannot watch: {error}"),
        };
        self.context.home.watch_always(&source, reduce, report).await;
    }

    /// Only subscribing is retried, since a subscription outlasts lost connections.
    async fn receipts(&self, duty: Duty) {
        let scope = if duty == Duty::Reconciles { ReceiptScope::Part } else { ReceiptScope::Whole };
        let subscribe = (|| self.context.bus.follow_receipts(scope)).retry(backoff::WATCH.delays(""));
        if let Ok(receipts) = subscribe.notify(|error, _| tracing::warn!("{error}")).await {
            receipts.for_each(async |receipt| self.events.send(Event::Receipt(receipt))).await;
        }
    }
}
