//! Clears what a force-deleted namespace left behind.
//!
//! The API server refuses every change in a namespace that does not exist, so finalizers there could never be
//! removed. The namespace is created again and deleted properly.

use anyhow::Result;
use rondo_api::{Composition, ResourceSlice, Symphony, keys};
use rondo_cluster::{Cluster, OwnRecord, Path, Verb};
use rondo_objects::identity::text;
use rondo_schedule::watcher::Namespace;
use serde_json::{Value, json};

pub async fn recover(home: &Cluster, name: &str, recreated: Option<String>) -> Result<()> {
    let namespaces = Path::collection("v1", "namespaces", "");
    let own = [Path::all::<Symphony>(name), Path::all::<Composition>(name), Path::all::<ResourceSlice>(name)];
    let uid = match recreated {
        Some(uid) => uid,
        None => {
            // The cache may only be behind, on the namespace or on what was in it.
            let mut occupied = false;
            for path in &own {
                let page: Option<Value> = home.get(&path.clone().with("limit", "1")).await?;
                occupied |= page.is_some_and(|page| page["items"].get(0).is_some());
            }
            if !occupied || home.get_metadata(&namespaces.clone().named(name)).await?.is_some() {
                return Ok(());
            }
            tracing::warn!(
                namespace = name,
                "recreating a namespace that was removed with objects still in it, to delete it properly"
            );
            let body =
                json!({"metadata": {"name": name, "annotations": {keys::RECREATION_REASON: "OrphanedResources"}}});
            let created: Value =
                home.write(Verb::Create, &namespaces.clone().with("fieldManager", Namespace::MANAGER), &body).await?;
            text(&created, "/metadata/uid").into()
        }
    };
    home.delete(&namespaces.named(name), OwnRecord::new(Some(&uid))).await?;
    // Symphonies first, so that their Compositions leave their objects as they always do.
    for path in &own {
        home.delete(path, OwnRecord::new(None)).await?;
    }
    Ok(())
}
