//! The task behind one metadata watch.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join;
use rondo_api::{KindRef, keys};
use rondo_cluster::{Change, Cluster, Error, Path, Resource, Source};
use rondo_objects::identity::{self, Key};
use rondo_objects::json::text;
use rondo_objects::kinds;
use rondo_pacing::backoff;
use rondo_schedule::watcher::tracking::ObservedMetadata;
use rondo_schedule::watcher::{Event, News, Scope, WatchId};
use rondo_store::targets::Unavailable;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::messages::Events;
use super::paths;
use crate::runtime::context::Context;

/// Discovery trails a new CRD by a moment, so it is asked at growing intervals, for about a minute.
const DISCOVERY_TRIES: u32 = 11;

/// Watches, and begins again whenever the watch fails or its kind goes. It never ends.
pub async fn follow(context: Rc<Context>, events: Events, id: WatchId) {
    let report = |news| events.send(Event::Objects(id.clone(), news));
    for pause in backoff::WATCH.delays(&id.kind().kind) {
        match context.targets.connect(id.target(), &context.home).await {
            Ok(cluster) => {
                if let Err(error) = watch(&cluster, &id, &context.config.field_manager, report).await {
                    report(failure(&error));
                }
            }
            Err(why) => {
                report(News::Failed(why.to_string()));
                // Only a change to the Secret fixes these, and a new version of the Secret gets watches of its own.
                if matches!(why, Unavailable::NoCredentials(_) | Unavailable::BadCredentials(_)) {
                    std::future::pending::<()>().await;
                }
            }
        }
        sleep(pause).await;
    }
}

/// Waits until the kind is served, and watches it for as long as it is.
async fn watch(cluster: &Cluster, id: &WatchId, field_manager: &str, report: impl Fn(News)) -> Result<(), Error> {
    let kind = id.kind();
    let resource = match cluster.resolve_any(&kind).await? {
        Some(resource) => resource,
        None => {
            report(News::Unserved);
            wait_until_served(cluster, &kind).await?
        }
    };
    report(News::Served(resource.kind.clone(), resource.namespaced));

    let reduce = |json: &str| {
        let live: Value = serde_json::from_str(json).ok()?;
        let key = Key::of_live(&live);
        let observed = ObservedMetadata::of(&live, &identity::object(&resource.kind, &key), field_manager);
        Some((key, observed))
    };
    cluster.watch(&source(&resource, id.scope()), reduce, |change, reached| report(news(change, reached))).await;
    cluster.forget(&resource.kind);
    Ok(())
}

fn news(change: Change<(Key, ObservedMetadata)>, reached: u64) -> News {
    match change.into_update() {
        Ok(Some(update)) => News::Changed(update, reached),
        Ok(None) => News::Listing,
        Err(error) => failure(&error),
    }
}

/// A kind that does not support watches (405) is treated like one that Rondo has no right to watch.
fn failure(error: &Error) -> News {
    if matches!(error.code(), 403 | 405) { News::Denied(error.to_string()) } else { News::Failed(error.to_string()) }
}

fn source(resource: &Resource, scope: &Scope) -> Source {
    let path = match scope {
        Scope::All => resource.collection(""),
        Scope::Marked(sets) if sets.is_empty() => resource.collection("").with("labelSelector", keys::SET),
        Scope::Marked(sets) => resource.collection("").with("labelSelector", &format!("{} in ({sets})", keys::SET)),
        Scope::Selected(namespace, selector) => resource.collection(namespace).with("labelSelector", selector),
        Scope::Named(key) => {
            let name = key.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
            resource.collection(&key.namespace).with("fieldSelector", &format!("metadata.name={name}"))
        }
    };
    // A Composition's metadata does not show whether its outputs have changed.
    let whole = matches!(scope, Scope::Selected(..)) && kinds::is_composition(&resource.kind);
    Source { path, metadata_only: !whole }
}

/// Waits for a kind to be served, by watching for CRDs and API services of its group.
async fn wait_until_served(cluster: &Cluster, kind: &KindRef) -> Result<Resource, Error> {
    let suffix = format!(".{}", identity::group(kind));
    let group_changed = Notify::new();
    let watch_group = async |path: Path| {
        let source = Source { path, metadata_only: true };
        let in_group =
            |json: &str| text(&serde_json::from_str(json).ok()?, "/metadata/name").ends_with(&suffix).then_some(());
        // A failure counts as a change too, so where Rondo may not watch these, it polls.
        cluster.watch(&source, in_group, |_, _| group_changed.notify_one()).await;
        std::future::pending::<()>().await;
    };
    let api_services = Path::collection("apiregistration.k8s.io/v1", "apiservices", "");
    let watching = join(watch_group(paths::crds()), watch_group(api_services));

    let discovering = async {
        let mut tries = DISCOVERY_TRIES;
        loop {
            tokio::select! {
                () = group_changed.notified() => tries = 0,
                () = sleep(Duration::from_millis(25 << tries)), if tries < DISCOVERY_TRIES => tries += 1,
            }
            if let Some(resource) = cluster.resolve_any(kind).await? {
                return Ok(resource);
            }
        }
    };
    tokio::select! {
        found = discovering => found,
        _ = watching => Err(Error::Garbled("the watches ended".into())),
    }
}
