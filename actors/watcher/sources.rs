//! The watches and subscriptions that last for a whole term.

use std::rc::Rc;

use backon::Retryable;
use futures::StreamExt;
use rondo_api::{Composition, ResourceSlice, Symphony, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Change, Path, Source, Update};
use rondo_pacing::backoff;
use rondo_schedule::watcher::tracking::Digest;
use rondo_schedule::watcher::{Duty, Event, Namespace};
use rondo_slices::packing;
use rondo_store::records::Kind;
use tokio_util::sync::CancellationToken;

use super::apis;
use super::messages::Events;
use crate::runtime::context::Context;

/// Never ends.
pub async fn follow(context: Rc<Context>, duty: Duty, events: Events) {
    let (config, feed) = (&context.config, Feed { context: &context, events: &events });
    let namespace = config.shard.namespace.as_deref().unwrap_or_default();
    let whole = |path| Source { path, metadata_only: false };
    let digest = |json: &str| {
        parse::<ResourceSlice>(json).map(|slice| Digest::of(&packing::unpack(*slice), config.names.part()))
    };
    let namespaces = async {
        if config.namespace_cleanup.is_some() && duty != Duty::Passes {
            let source = Source { path: Path::collection("v1", "namespaces", ""), metadata_only: true };
            feed.watch(source, Namespace::of, |update, _| Event::Namespaces(update)).await;
        }
    };
    let definitions = async {
        if duty != Duty::Passes {
            let parse = |json: &str| serde_json::from_str(json).ok();
            feed.watch(apis::definitions(), parse, |update, _| Event::Definitions(update)).await;
        }
    };
    // New work waits for the list of Compositions alone, so that has the server first.
    let listed = CancellationToken::new();
    let compositions = |update, version| {
        listed.cancel();
        Event::Compositions(update, version)
    };
    let slices = async {
        listed.cancelled().await;
        feed.watch(whole(Path::all::<ResourceSlice>(namespace)), digest, Event::Slices).await
    };
    tokio::join!(
        // All of them, because `dependsOn` and Symphonies reach across shards.
        feed.watch(whole(Path::all::<Composition>("")), parse, compositions),
        feed.watch(whole(Path::all::<Synthesizer>("")), parse, |update, _| Event::Synthesizers(update)),
        feed.watch(whole(Path::all::<Symphony>(namespace)), parse, |update, _| Event::Symphonies(update)),
        slices,
        feed.revisions(),
        definitions,
        namespaces,
        feed.receipts(duty),
    );
}

/// One object that cannot be read must not hide the others.
fn parse<K: Kind>(json: &str) -> Option<Box<K>> {
    let mut object: Box<K> = serde_json::from_str(json)
        .inspect_err(|error| {
            let name = serde_json::from_str::<serde_json::Value>(json).unwrap_or_default()["metadata"]["name"].take();
            tracing::error!(kind = %K::kind(&()), %name, %error, "cannot read an object, and skips it");
        })
        .ok()?;
    object.meta_mut().managed_fields = None;
    object
        .meta_mut()
        .annotations
        .iter_mut()
        .for_each(|all| drop(all.remove("kubectl.kubernetes.io/last-applied-configuration")));
    Some(object)
}

struct Feed<'a> {
    context: &'a Context,
    events: &'a Events,
}

impl Feed<'_> {
    async fn watch<T>(
        &self,
        source: Source,
        reduce: impl Fn(&str) -> Option<T>,
        event: impl Fn(Update<T>, u64) -> Event,
    ) {
        let report = |change: Change<T>, version| match change.into_update() {
            Ok(update) => update.into_iter().for_each(|update| self.events.send(event(update, version))),
            Err(error) => tracing::warn!(path = source.path.as_str(), "cannot watch: {error}"),
        };
        self.context.home.watch_always(&source, reduce, report).await;
    }

    /// The CRDs and roles of release 0.1.0 have none, and all that needs none goes on.
    async fn revisions(&self) {
        let (source, mut warned) = (Source { path: Path::all::<SynthesizerRevision>(""), metadata_only: false }, false);
        let report = |change: Change<_>, _| match change.into_update() {
            Ok(update) => update.into_iter().for_each(|update| self.events.send(Event::Revisions(Ok(update)))),
            Err(error) if matches!(error.code(), 403 | 404) => {
                if !std::mem::replace(&mut warned, true) {
                    tracing::warn!(
                        "there can be no revisions until this release's CRDs and roles are applied: {error}"
                    );
                }
                self.events.send(Event::Revisions(Err(error.to_string())));
            }
            Err(error) => tracing::warn!(path = source.path.as_str(), "cannot watch: {error}"),
        };
        self.context.home.watch_always(&source, parse, report).await;
    }

    /// A subscription outlasts lost connections.
    async fn receipts(&self, duty: Duty) {
        let subscribe = (|| self.context.bus.receipts(duty != Duty::Passes)).retry(backoff::WATCH.delays(""));
        if let Ok(receipts) = subscribe.notify(|error, _| tracing::warn!("{error}")).await {
            receipts.for_each(async |receipt| self.events.send(Event::Receipt(receipt))).await;
        }
    }
}
