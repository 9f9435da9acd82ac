//! Finds the Compositions that want an object which Eno applied. It has no marks or claims, so only their slices tell.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, ResourceSlice};
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::{Identity, Key};
use rondo_objects::meta;
use rondo_objects::selector::Shard;
use rondo_slices::eno;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::records;
use crate::records::Presence;

/// While Eno's slices are about, Eno itself may be too, serving other shards.
const REFRESH: Duration = Duration::from_secs(300);

/// By object: the Compositions in whose slices Eno listed it.
type Index = HashMap<Identity, BTreeSet<Key>>;

/// What Eno's slices list. It is read when it is first needed, and never again if there are none.
pub struct LeftByEno {
    index: Mutex<Option<(Instant, Index)>>,
    /// This process's shard, if its default target is a cluster that other shards need not share.
    remote_shard: Option<Shard>,
}

impl LeftByEno {
    /// With nothing read yet.
    pub fn new(remote_shard: Option<Shard>) -> Self {
        Self { index: Mutex::default(), remote_shard }
    }

    /// The Compositions other than `asking` that Eno made output an object, and that still do.
    pub async fn users(
        &self,
        home: &Cluster,
        asking: &Composition,
        object: &ObjectRef,
    ) -> Result<Vec<(Key, Presence)>, Error> {
        let (own, mut users) = (Key::of(&asking.metadata), Vec::new());
        // Eno knows no other target than the default one.
        if asking.spec.target.is_some() {
            return Ok(users);
        }
        for key in self.listing(home, &own, object).await?.into_iter().filter(|key| *key != own) {
            let Some(other) = records::get::<Composition>(home, &key).await? else { continue };
            if !eno::same_target(asking, &other, self.remote_shard.as_ref()) {
                continue;
            }
            let (slices, _) = records::slices(home, &other, other.status.current_synthesis.as_ref()).await?;
            if slices.iter().flat_map(eno::outputs).any(|output| output == object.into()) {
                users.push((key, if meta::deleting(&other.metadata) { Presence::Leaving } else { Presence::Alive }));
            }
        }
        Ok(users)
    }

    async fn listing(&self, home: &Cluster, own: &Key, object: &ObjectRef) -> Result<BTreeSet<Key>, Error> {
        let mut known = self.index.lock().await;
        if known.as_ref().is_none_or(|(time, index)| !index.is_empty() && time.elapsed() > REFRESH) {
            let index = match read(home, "").await {
                Err(error) if error.code() == 403 => {
                    tracing::warn!(
                        "objects that Eno applied for Compositions of other namespaces are not seen: {error}"
                    );
                    read(home, &own.namespace)
                        .await
                        .or_else(|error| if error.code() == 403 { Ok(Index::new()) } else { Err(error) })
                }
                // Rondo is being uninstalled.
                Err(error) if error.code() == 404 => Ok(Index::new()),
                read => read,
            };
            *known = Some((Instant::now(), index?));
        }
        Ok(known.as_ref().and_then(|(_, index)| index.get(&object.into()).cloned()).unwrap_or_default())
    }
}

async fn read(home: &Cluster, namespace: &str) -> Result<Index, Error> {
    let source = |metadata_only| Source { path: Path::all::<ResourceSlice>(namespace), metadata_only };
    let suspect = |json: &str| eno::may_be_enos(&serde_json::from_str::<Value>(json).ok()?).then_some(());
    let mut index = Index::new();
    if home.list(&source(true), suspect).await?.0.is_empty() {
        return Ok(index);
    }
    let outputs = |json: &str| {
        let slice = serde_json::from_str::<ResourceSlice>(json).ok().filter(|slice| slice.spec.format == 0)?;
        let owner =
            Key::new(&Key::of(&slice.metadata).namespace, &meta::controller(&slice.metadata, "Composition")?.name);
        Some((owner, eno::outputs(&slice)))
    };
    for (owner, outputs) in home.list(&source(false), outputs).await?.0 {
        for output in outputs {
            index.entry(output).or_default().insert(owner.clone());
        }
    }
    Ok(index)
}
