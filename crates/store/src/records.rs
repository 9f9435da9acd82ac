//! Reads and writes Rondo's own kinds. Every write is a compare-and-swap on what was read.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rondo_api::messages::Job;
use rondo_api::{Composition, ObjectMeta, ResourceSlice, SliceRef, SliceStatus, Synthesis, keys};
use rondo_cluster::{Cluster, Error, OwnRecord, Path, Verb};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{Key, version_number};
use rondo_objects::json::{combine, text};
use rondo_objects::meta;
use rondo_slices::unwritten::UnwrittenStatus;
use rondo_slices::{history, packing, states};
use rondo_status::lifecycle;
use rondo_status::summary::summarize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// How often an update of a status starts again after a conflict.
const MAX_CONFLICTS: usize = 8;
const CONCURRENT_SLICE_READS: usize = 8;

/// One of Rondo's kinds.
pub trait Kind: kube_core::Resource<DynamicType = ()> + DeserializeOwned {}
impl<K: kube_core::Resource<DynamicType = ()> + DeserializeOwned> Kind for K {}

/// Reads an object of one of Rondo's kinds, if it exists.
pub async fn get<K: Kind>(cluster: &Cluster, key: &Key) -> Result<Option<K>, Error> {
    cluster.get(&Path::of::<K>(key)).await
}

/// Reads an object from the server's cache, which costs the server a fifth as much. If the cache has no copy that
/// `will_do`, this is [`get`].
pub async fn get_cached_if<K: Kind>(
    cluster: &Cluster,
    key: &Key,
    will_do: impl FnOnce(&K) -> bool,
) -> Result<Option<K>, Error> {
    match cluster.get(&Path::of::<K>(key).with("resourceVersion", "0")).await {
        Ok(Some(cached)) if will_do(&cached) => Ok(Some(cached)),
        _ => get(cluster, key).await,
    }
}

/// Reads a Composition in order to run or commit a synthesis. The server's cache will do if the synthesis may commit
/// by what that shows, since the commit is a compare-and-swap.
pub async fn get_to_commit(
    cluster: &Cluster,
    job: &Job,
    dispatch: Option<&UnwrittenStatus>,
) -> Result<Option<Composition>, Error> {
    get_cached_if(cluster, &job.into(), |cached| lifecycle::may_commit(cached, job, dispatch)).await
}

/// Like [`get`], for when Rondo may be half uninstalled: an object whose CRD is gone does not exist either.
pub async fn get_if_served<K: Kind>(cluster: &Cluster, key: &Key) -> Result<Option<K>, Error> {
    match get(cluster, key).await {
        Err(error) if error.code() == 404 => {
            let crd = Path::crd(&format!("{}.{}", K::plural(&()), K::group(&())));
            let crd_exists = cluster.get_metadata(&crd).await?.is_some();
            if crd_exists { Err(error) } else { Ok(None) }
        }
        found => found,
    }
}

/// Sends a merge patch that fails if the object has changed since it was `read`. Unlike a replacement, a patch keeps
/// the fields of newer releases.
pub async fn patch<K: Kind>(cluster: &Cluster, read: &ObjectMeta, patch: Value) -> Result<K, Error> {
    patch_at(cluster, Path::of::<K>(&Key::of(read)), read, patch).await
}

/// Like [`patch`], for the object of any kind at `path`.
pub async fn patch_at<K: DeserializeOwned>(
    cluster: &Cluster,
    path: Path,
    read: &ObjectMeta,
    mut patch: Value,
) -> Result<K, Error> {
    let path = if patch.get("status").is_some() { path.status() } else { path };
    combine(&mut patch, json!({"metadata": {"uid": read.uid, "resourceVersion": read.resource_version}}));
    cluster.write(Verb::Merge, &as_rondo(path), &patch).await
}

/// Names Rondo as the field manager, and spares the server its search for unknown fields, which could only warn.
fn as_rondo(path: Path) -> Path {
    path.with("fieldManager", "rondo").with("fieldValidation", "Ignore")
}

/// Creates a slice. Its name derives from its content, so one that exists already is the very same.
pub async fn create_slice(cluster: &Cluster, slice: &ResourceSlice) -> Result<(), Error> {
    let path = as_rondo(Path::all::<ResourceSlice>(&Key::of(&slice.metadata).namespace));
    match cluster.write_briefly(Verb::Create, &path, slice).await {
        Err(error) if error.code() != 409 => Err(error),
        _ => Ok(()),
    }
}

/// Replaces a slice's states, and returns its new version. For a patch the server would encode and parse the
/// manifests twice more; in a replacement of the status it ignores them, so they are left out.
pub async fn write_states(cluster: &Cluster, read: &ObjectMeta, status: SliceStatus) -> Result<u64, Error> {
    let ObjectMeta { name, namespace, uid, resource_version, .. } = read.clone();
    let slice = ResourceSlice {
        metadata: ObjectMeta { name, namespace, uid, resource_version, ..Default::default() },
        status,
        ..Default::default()
    };
    let path = as_rondo(Path::of::<ResourceSlice>(&Key::of(read)).status());
    let written = cluster.write_briefly(Verb::Replace, &path, &slice).await?;
    Ok(version_number(text(&written, "/metadata/resourceVersion")))
}

/// Adds or removes Rondo's finalizer.
pub async fn set_finalizer<K: Kind>(cluster: &Cluster, read: &ObjectMeta, present: bool) -> Result<K, Error> {
    let mut finalizers = read.finalizers.clone().unwrap_or_default();
    finalizers.retain(|name| name != keys::FINALIZER);
    if present {
        finalizers.push(keys::FINALIZER.into());
    }
    patch(cluster, read, json!({"metadata": {"finalizers": finalizers}})).await
}

/// Creates one of Rondo's own objects, and its namespace if that is missing.
pub async fn create_in_own_namespace(
    cluster: &Cluster,
    collection: &Path,
    namespace: &str,
    body: &Value,
) -> Result<Value, Error> {
    match cluster.write(Verb::Create, collection, body).await {
        Err(error) if error.code() == 404 => {}
        other => return other,
    }
    ensure_namespace(cluster, namespace).await?;
    cluster.write(Verb::Create, collection, body).await
}

async fn ensure_namespace(cluster: &Cluster, name: &str) -> Result<(), Error> {
    let namespaces = Path::collection("v1", "namespaces", "");
    match cluster.write::<Value>(Verb::Create, &namespaces, &json!({"metadata": {"name": name}})).await {
        Err(error) if error.code() != 409 => Err(error),
        _ => Ok(()),
    }
}

/// Deletes the object with this UID. Returns what remains of it, if finalizers hold it.
pub async fn delete<K: Kind>(cluster: &Cluster, key: &Key, uid: &str) -> Result<Option<K>, Error> {
    let path = Path::of::<K>(key);
    match cluster.delete(&path, OwnRecord::new(Some(uid))).await {
        Ok(answer) => Ok(serde_json::from_value::<K>(answer).ok().filter(|remains| meta::deleting(remains.meta()))),
        Err(error) if error.absent(&path) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Writes `next`'s status over `read`'s, if they differ.
pub async fn write_status(cluster: &Cluster, read: &Composition, next: &Composition) -> Result<Composition, Error> {
    if read.status == next.status {
        return Ok(read.clone());
    }
    let changes = merge_diff(&json!(read.status), &json!(next.status));
    patch(cluster, &read.metadata, json!({"status": changes})).await
}

/// Changes a Composition's status, and starts again from a fresh read after a conflict. Returns `None` if `change`
/// returns false, or the Composition is gone.
pub async fn update_status(
    cluster: &Cluster,
    read: Composition,
    change: impl Fn(&mut Composition) -> bool,
) -> Result<Option<Composition>, Error> {
    update_status_at(cluster, read, Timestamp::now, change).await
}

/// Like [`update_status`], with the clock that stamps the conditions.
pub async fn update_status_at(
    cluster: &Cluster,
    mut read: Composition,
    clock: impl Fn() -> Timestamp,
    change: impl Fn(&mut Composition) -> bool,
) -> Result<Option<Composition>, Error> {
    let key = Key::of(&read.metadata);
    let mut conflicts = 0;
    loop {
        let mut next = read.clone();
        if !change(&mut next) {
            return Ok(None);
        }
        summarize(&mut next, clock());
        match write_status(cluster, &read, &next).await {
            Err(error) if matches!(error.code(), 404 | 409) && conflicts < MAX_CONFLICTS => conflicts += 1,
            written => return written.map(Some),
        }
        let Some(fresh) = get(cluster, &key).await? else { return Ok(None) };
        read = fresh;
    }
}

/// Those slices of a synthesis that exist, in order, and the names of those that do not.
pub async fn slices(
    cluster: &Cluster,
    composition: &Composition,
    synthesis: Option<&Synthesis>,
) -> Result<(Vec<ResourceSlice>, Vec<String>), Error> {
    let listed = synthesis.map_or(&[][..], |synthesis| &synthesis.resource_slices);
    named_slices(cluster, composition, listed, Freshness::Latest).await
}

/// Like [`slices`] for the current synthesis, but a slice that has only just been deleted may still be found.
pub async fn cached_slices(
    cluster: &Cluster,
    composition: &Composition,
) -> Result<(Vec<ResourceSlice>, Vec<String>), Error> {
    let current = composition.status.current_synthesis.as_ref();
    named_slices(cluster, composition, current.map_or(&[], |current| &current.resource_slices), Freshness::Cached).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Freshness {
    Latest,
    /// A slice whose states are in its Composition never changes, so the server's cache will do for it.
    Cached,
}

/// Those slices with a Composition's earlier manifests that exist, the newest first.
pub async fn earlier_slices(cluster: &Cluster, composition: &Composition) -> Result<Vec<ResourceSlice>, Error> {
    let references: Vec<_> = history::earlier_slices(composition).cloned().collect();
    let (found, _missing) = named_slices(cluster, composition, &references, Freshness::Cached).await?;
    Ok(found)
}

async fn named_slices(
    cluster: &Cluster,
    composition: &Composition,
    slices: &[SliceRef],
    freshness: Freshness,
) -> Result<(Vec<ResourceSlice>, Vec<String>), Error> {
    let namespace = composition.metadata.namespace.as_deref().unwrap_or_default();
    let read = async |slice: &SliceRef| {
        let key = Key::new(namespace, &slice.name);
        let stored = if freshness == Freshness::Cached && composition.status.slice_states.contains_key(&slice.name) {
            get_cached_if(cluster, &key, |_| true).await?
        } else {
            get(cluster, &key).await?
        };
        Ok::<_, Error>(stored.map(|stored| states::attach(packing::unpack(stored), composition)))
    };
    let answers: Vec<_> = stream::iter(slices).map(read).buffered(CONCURRENT_SLICE_READS).try_collect().await?;

    let mut found = Vec::new();
    let mut missing = Vec::new();
    for (reference, answer) in slices.iter().zip(answers) {
        match answer {
            Some(slice) => found.push(slice),
            None => missing.push(reference.name.clone()),
        }
    }
    Ok((found, missing))
}

/// Whether a Composition exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The Composition exists, and is not being deleted.
    Alive,
    /// The Composition is being deleted.
    Leaving,
    /// The Composition does not exist.
    Gone,
}
