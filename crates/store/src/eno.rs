//! Finds the Compositions that want an object which Eno applied.
//!
//! Such an object has no marks or claims, so only Eno's slices tell who wants it. They are listed into an index, which
//! names candidates. Each candidate's current slices are then read, since the index may be stale.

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

/// How long the index is used. While Eno's slices exist, Eno itself may still be writing more for other shards.
const MAX_INDEX_AGE: Duration = Duration::from_secs(300);

/// For each object, the Compositions in whose slices Eno listed it.
type Index = HashMap<Identity, BTreeSet<Key>>;

struct CachedIndex {
    index: Index,
    read_at: Instant,
}

impl CachedIndex {
    /// An empty index never expires, so that a cluster without Eno pays for one list only.
    fn is_expired(&self) -> bool {
        !self.index.is_empty() && self.read_at.elapsed() > MAX_INDEX_AGE
    }
}

/// What Eno's slices list. They are read when they are first needed, and never again if there are none.
pub struct LeftByEno {
    cache: Mutex<Option<CachedIndex>>,
    /// This process's shard, if its default target is a cluster that other shards need not share.
    remote_shard: Option<Shard>,
}

impl LeftByEno {
    /// Starts with nothing read.
    pub fn new(remote_shard: Option<Shard>) -> Self {
        Self { cache: Mutex::default(), remote_shard }
    }

    /// The Compositions other than `asking` whose current slices were written by Eno and list an object.
    pub async fn users(
        &self,
        home: &Cluster,
        asking: &Composition,
        object: &ObjectRef,
    ) -> Result<Vec<(Key, Presence)>, Error> {
        // Eno knows no other target than the default one.
        if asking.spec.target.is_some() {
            return Ok(Vec::new());
        }
        let own_key = Key::of(&asking.metadata);
        let mut candidates = self.candidates(home, &own_key.namespace, object).await?;
        candidates.remove(&own_key);

        let mut users = Vec::new();
        for key in candidates {
            let Some(other) = records::get::<Composition>(home, &key).await? else { continue };
            if !eno::same_target(asking, &other, self.remote_shard.as_ref()) {
                continue;
            }
            let (slices, _) = records::slices(home, &other, other.status.current_synthesis.as_ref()).await?;
            if slices.iter().flat_map(eno::outputs).any(|output| output == object.into()) {
                let presence = if meta::deleting(&other.metadata) { Presence::Leaving } else { Presence::Alive };
                users.push((key, presence));
            }
        }
        Ok(users)
    }

    /// The Compositions that the index has for an object.
    async fn candidates(
        &self,
        home: &Cluster,
        own_namespace: &str,
        object: &ObjectRef,
    ) -> Result<BTreeSet<Key>, Error> {
        let mut cache = self.cache.lock().await;
        if cache.as_ref().is_none_or(CachedIndex::is_expired) {
            let index = read_widest_index(home, own_namespace).await?;
            *cache = Some(CachedIndex { index, read_at: Instant::now() });
        }
        Ok(cache.as_ref().and_then(|cached| cached.index.get(&object.into()).cloned()).unwrap_or_default())
    }
}

/// The index of all namespaces, or of `own_namespace` alone if Rondo may not list the others.
async fn read_widest_index(home: &Cluster, own_namespace: &str) -> Result<Index, Error> {
    match read_index(home, "").await {
        Err(error) if error.code() == 403 => {
            tracing::warn!("objects that Eno applied for Compositions of other namespaces are not seen: {error}");
            match read_index(home, own_namespace).await {
                Err(error) if error.code() == 403 => Ok(Index::new()),
                result => result,
            }
        }
        // Rondo is being uninstalled.
        Err(error) if error.code() == 404 => Ok(Index::new()),
        result => result,
    }
}

async fn read_index(home: &Cluster, namespace: &str) -> Result<Index, Error> {
    let path = Path::all::<ResourceSlice>(namespace);

    // Slices are large, so their metadata is listed first to see whether any can be Eno's.
    let may_be_enos = |json: &str| eno::may_be_enos(&serde_json::from_str::<Value>(json).ok()?).then_some(());
    let (suspects, _) = home.list(&Source { path: path.clone(), metadata_only: true }, may_be_enos).await?;
    if suspects.is_empty() {
        return Ok(Index::new());
    }

    let owner_and_outputs = |json: &str| {
        let slice = serde_json::from_str::<ResourceSlice>(json).ok().filter(|slice| slice.spec.format == 0)?;
        let owner = meta::controller(&slice.metadata, "Composition")?;
        Some((Key::new(&Key::of(&slice.metadata).namespace, &owner.name), eno::outputs(&slice)))
    };
    let (slices, _) = home.list(&Source { path, metadata_only: false }, owner_and_outputs).await?;
    let mut index = Index::new();
    for (owner, outputs) in slices {
        for output in outputs {
            index.entry(output).or_default().insert(owner.clone());
        }
    }
    Ok(index)
}
