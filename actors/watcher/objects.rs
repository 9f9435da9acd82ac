//! The task behind one metadata watch.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join;
use rondo_api::{KindRef, keys};
use rondo_cluster::{Change, Cluster, Error, Path, Resource, Source};
use rondo_objects::identity::{self, Key, text};
use rondo_objects::kinds;
use rondo_pacing::backoff;
use rondo_schedule::watcher::tracking::Sighting;
use rondo_schedule::watcher::{Event, News, Scope, WatchId};
use rondo_store::targets::Unavailable;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::messages::Events;
use crate::runtime::context::Context;

/// Discovery trails a new CRD by a moment, so it is asked at growing intervals, for about a minute.
const DISCOVERY_TRIES: u32 = 11;

pub async fn follow(context: Rc<Context>, events: Events, id: WatchId) {
    let (kind, tell) = (id.kind(), |news| events.send(Event::Objects(id.clone(), news)));
    for pause in backoff::WATCH.delays(&kind.kind) {
        let round = async {
            let cluster = match context.targets.connect(id.target(), &context.home).await {
                Ok(cluster) => cluster,
                // Only a change to the Secret mends that, and it brings watches of its own.
                Err(why @ (Unavailable::NoCredentials(_) | Unavailable::BadCredentials(_))) => {
                    tell(News::Failed(why.to_string()));
                    std::future::pending().await
                }
                Err(why) => return Err(News::Failed(why.to_string())),
            };
            let resource = match cluster.resolve_any(&kind).await.map_err(failed)? {
                Some(resource) => resource,
                None => {
                    tell(News::Unserved);
                    arrival(&cluster, &kind).await.map_err(failed)?
                }
            };
            tell(News::Served(resource.kind.clone(), resource.namespaced));
            let sight = |json: &str| {
                let live: Value = serde_json::from_str(json).ok()?;
                let key = Key::of_live(&live);
                let sighting =
                    Sighting::of(&live, &identity::object(&resource.kind, &key), &context.config.field_manager);
                Some((key, sighting))
            };
            cluster.watch(&source(&resource, id.scope()), sight, |change, reached| tell(news(change, reached))).await;
            cluster.forget(&resource.kind);
            Ok(())
        };
        round.await.unwrap_or_else(tell);
        sleep(pause).await;
    }
}

fn news(change: Change<(Key, Sighting)>, reached: u64) -> News {
    change
        .into_update()
        .map_or_else(failed, |update| update.map_or(News::Listing, |update| News::Changed(update, reached)))
}

fn failed(error: Error) -> News {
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
    let whole = matches!(scope, Scope::Selected(..)) && kinds::is_composition(&resource.kind);
    Source { path, metadata_only: !whole }
}

/// Waits for a kind to be served, by watching for CRDs and API services of its group.
async fn arrival(cluster: &Cluster, kind: &KindRef) -> Result<Resource, Error> {
    let (suffix, stirred) = (format!(".{}", identity::group(kind)), Notify::new());
    let watch = async |api_version: &str, plural: &str| {
        let source = Source { path: Path::collection(api_version, plural, ""), metadata_only: true };
        let in_group =
            |json: &str| text(&serde_json::from_str(json).ok()?, "/metadata/name").ends_with(&suffix).then_some(());
        // A failure stirs it too, so where these may not be watched it falls back on polling.
        cluster.watch(&source, in_group, |_, _| stirred.notify_one()).await;
        std::future::pending::<()>().await;
    };
    let watching = join(
        watch("apiextensions.k8s.io/v1", "customresourcedefinitions"),
        watch("apiregistration.k8s.io/v1", "apiservices"),
    );
    let asking = async {
        let mut tries = DISCOVERY_TRIES;
        loop {
            tokio::select! {
                () = stirred.notified() => tries = 0,
                () = sleep(Duration::from_millis(25 << tries)), if tries < DISCOVERY_TRIES => tries += 1,
            }
            if let Some(resource) = cluster.resolve_any(kind).await? {
                return Ok(resource);
            }
        }
    };
    tokio::select! {
        found = asking => found,
        _ = watching => Err(Error::Garbled("the watches ended".into())),
    }
}
