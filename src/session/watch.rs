//! Watches a collection on behalf of a command.

use anyhow::Result;
use futures::{Stream, stream};
use rondo_api::Composition;
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::records;
use rondo_objects::identity::Key;
use serde::de::DeserializeOwned;

use crate::screen;

/// Lists a collection, and then follows its changes.
///
/// A failure before the first list is an error in the stream. A later one is only printed as a warning, so that a watch
/// outlasts an outage. The stream never yields [`Change::Failed`] or [`Change::Listing`].
pub fn watch<K: DeserializeOwned>(cluster: &Cluster, source: Source) -> impl Stream<Item = Result<Change<K>>> {
    let (sender, receiver) = futures::channel::mpsc::unbounded();
    let watching = async move {
        let mut has_listed = false;
        let forward = |change, _| match change {
            Change::Failed(error) if has_listed => {
                screen::warning(&format!("{:#}; trying again", records::failure(cluster, &error)));
            }
            Change::Failed(error) => {
                let _ = sender.unbounded_send(Err(records::failure(cluster, &error)));
            }
            Change::Listing => {}
            change => {
                has_listed = true;
                let _ = sender.unbounded_send(Ok(change));
            }
        };
        let fatal_error = cluster.watch(&source, |json| serde_json::from_str(json).ok(), forward).await;
        Err(records::failure(cluster, &fatal_error))
    };
    // The watch is part of the stream, so it runs while the stream is polled and ends when that is dropped.
    stream::select(receiver, stream::once(watching))
}

/// What to [`watch`] in order to follow a single Composition.
pub fn composition_source(key: &Key) -> Source {
    let path = Path::all::<Composition>(&key.namespace).with("fieldSelector", &format!("metadata.name={}", key.name));
    Source { path, metadata_only: false }
}
