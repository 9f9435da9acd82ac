//! Finds the objects that carry a Composition's marks although no slice names them.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, keys};
use rondo_cluster::{Cluster, Error, Source};
use rondo_objects::identity::{self, Key};
use rondo_slices::entry::Entry;
use serde_json::Value;

use crate::execute::{Executor, WIDTH};
use crate::pass::stray;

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

/// Those of them whose metadata passes a test.
pub async fn labelled_where(
    cluster: &Cluster,
    kinds: &[KindRef],
    set: &str,
    namespace: &str,
    test: impl Fn(&Value) -> bool,
) -> Result<Vec<ObjectRef>, Error> {
    let mut found = BTreeSet::new();
    for kind in kinds {
        let Some(resource) = cluster.resolve_any(kind).await? else { continue };
        let reduce = |json: &str| {
            let live: Value = serde_json::from_str(json).ok()?;
            test(&live).then(|| identity::object(&resource.kind, &Key::of_live(&live)))
        };
        for scope in ["", namespace] {
            // From the server's cache: scanning storage for each deleted Composition would not scale.
            let path = resource
                .collection(scope)
                .with("labelSelector", &format!("{}={set}", keys::SET))
                .with("resourceVersion", "0");
            match cluster.list(&Source { path, metadata_only: true }, reduce).await {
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

impl Executor<'_> {
    /// A tombstone for each of these objects that is ours.
    pub(crate) async fn find_strays(&self, candidates: Vec<ObjectRef>) -> Vec<Entry> {
        let examine = async |object: ObjectRef| match self.locate(&object).await {
            Ok(Some((place, Some(live)))) => self.as_stray(&place.object, &live),
            Ok(_) => None,
            // The fault shows when it is read again for removal.
            Err(_) => Some(stray(object, Value::Null)),
        };
        stream::iter(candidates).map(examine).buffered(WIDTH).filter_map(std::future::ready).collect().await
    }
}
