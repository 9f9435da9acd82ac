//! Finds the objects that carry a Composition's marks although no slice names them. See [`crate::plan::orphans`].

use std::collections::BTreeSet;
use std::future::ready;

use futures::{StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, keys};
use rondo_cluster::{Cluster, Error, Source};
use rondo_objects::identity::{self, Key};
use rondo_slices::entry::Entry;
use serde_json::Value;

use super::CONCURRENCY;
use super::client::TargetClient;
use crate::plan::{Inventory, orphans};

/// The objects of some kinds that carry a set's label. Kinds that may not be listed everywhere are looked for in
/// `namespace`, and skipped if that is refused too.
pub async fn labelled(
    cluster: &Cluster,
    kinds: &[KindRef],
    set: &str,
    namespace: &str,
) -> Result<Vec<ObjectRef>, Error> {
    labelled_where(cluster, kinds, set, namespace, |_| true).await
}

/// Like [`labelled`], but only the objects whose metadata passes a test.
pub async fn labelled_where(
    cluster: &Cluster,
    kinds: &[KindRef],
    set: &str,
    namespace: &str,
    test: impl Fn(&Value) -> bool,
) -> Result<Vec<ObjectRef>, Error> {
    let selector = format!("{}={set}", keys::SET);
    let mut found = BTreeSet::new();
    for kind in kinds {
        let Some(resource) = cluster.resolve_any(kind).await? else { continue };
        let name_if_passing = |json: &str| {
            let live: Value = serde_json::from_str(json).ok()?;
            test(&live).then(|| identity::object(&resource.kind, &Key::of_live(&live)))
        };
        for scope in ["", namespace] {
            // From the server's cache: scanning storage for each deleted Composition would not scale.
            let path = resource.collection(scope).with("labelSelector", &selector).with("resourceVersion", "0");
            match cluster.list(&Source { path, metadata_only: true }, name_if_passing).await {
                Ok((objects, _)) => found.extend(objects),
                Err(error) if matches!(error.code(), 403 | 405) => continue,
                Err(error) if error.code() == 404 => cluster.forget(&resource.kind),
                Err(error) => return Err(error),
            }
            break;
        }
    }
    Ok(found.into_iter().collect())
}

/// Reads the candidates, and returns a tombstone for each that is ours.
pub(super) async fn confirm(
    client: &TargetClient<'_>,
    inventory: &Inventory<'_>,
    candidates: Vec<ObjectRef>,
) -> Vec<Entry> {
    let examine = async |object: ObjectRef| match client.locate(&object).await {
        Ok(Some((place, Some(live)))) => orphans::confirm(inventory, &place.object, &live),
        Ok(_) => None,
        // The fault shows when the object is read again for its removal.
        Err(_) => Some(orphans::tombstone(object, Value::Null)),
    };
    stream::iter(candidates).map(examine).buffered(CONCURRENCY).filter_map(ready).collect().await
}
