//! Clears what a force-deleted namespace left behind.
//!
//! The API server refuses every change in a namespace that does not exist, so finalizers there could never be
//! removed. The namespace is created again and deleted properly.

use rondo_api::{Composition, ResourceSlice, Symphony, keys};
use rondo_cluster::{Cluster, Error, OwnRecord, Path, Verb};
use rondo_objects::json::text;
use rondo_schedule::watcher::{Namespace, Written};
use serde_json::{Value, json};

use crate::watcher::paths;

/// `recreated` is the UID of the namespace, if an earlier try has created it again already.
pub async fn recover(home: &Cluster, name: &str, recreated: Option<String>) -> Result<Written, Error> {
    let uid = match recreated {
        Some(uid) => uid,
        None if has_left_objects_behind(home, name).await? => recreate(home, name).await?,
        None => return Ok(Written::default()),
    };

    home.delete(&paths::namespaces().named(name), OwnRecord::new(Some(&uid))).await?;
    for collection in own_collections(name) {
        home.delete(&collection, OwnRecord::new(None)).await?;
    }
    Ok(Written::default())
}

/// Symphonies come first, so that their Compositions leave their objects as they always do.
fn own_collections(namespace: &str) -> [Path; 3] {
    [Path::all::<Symphony>(namespace), Path::all::<Composition>(namespace), Path::all::<ResourceSlice>(namespace)]
}

/// Asks the server, since the cache may only be behind on the namespace or on what was in it.
async fn has_left_objects_behind(home: &Cluster, name: &str) -> Result<bool, Error> {
    let mut has_objects = false;
    for collection in own_collections(name) {
        let page: Option<Value> = home.get(&collection.with("limit", "1")).await?;
        has_objects |= page.is_some_and(|page| page["items"].get(0).is_some());
    }
    Ok(has_objects && home.get_metadata(&paths::namespaces().named(name)).await?.is_none())
}

/// Creates the namespace, and returns its UID.
async fn recreate(home: &Cluster, name: &str) -> Result<String, Error> {
    tracing::warn!(
        namespace = name,
        "recreating a namespace that was removed with objects still in it, to delete it properly"
    );
    let path = paths::namespaces().with("fieldManager", Namespace::MANAGER);
    let body = json!({"metadata": {"name": name, "annotations": {keys::RECREATION_REASON: "OrphanedResources"}}});
    let created: Value = home.write(Verb::Create, &path, &body).await?;
    Ok(text(&created, "/metadata/uid").into())
}
