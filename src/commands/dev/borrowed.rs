//! Makes sure that a cluster which is not `dev`'s own has nobody else's Compositions for it to take over.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rondo_api::{Composition, ObjectMeta, Symphony};
use rondo_cluster::{Cluster, Path, Source};
use rondo_config::Config;
use rondo_objects::identity::Key;
use rondo_objects::json::text;
use rondo_objects::meta;
use rondo_objects::words::first_few;
use serde_json::Value;

use super::apply::is_ours;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A Composition or Symphony that was in the cluster before `dev` started.
struct Existing {
    metadata: ObjectMeta,
    applied_by_dev: bool,
}

/// Fails if another Rondo runs in the cluster, or if the shard has Compositions that `dev` did not apply.
pub async fn check(cluster: &Cluster, config: &Config) -> Result<()> {
    let context = || format!("cannot use the cluster at {}", cluster.url());
    if let Some(leadership) = &config.leadership
        && let Some(holder) = live_holder(cluster, &leadership.lease).await.with_context(context)?
    {
        bail!(
            "Rondo runs in this cluster already: {holder} holds the Lease {}; use it with `rondo diff`, \
             `kubectl apply` and `rondo status --watch`",
            leadership.lease
        );
    }

    // The Lease reveals neither Eno nor another shard, and their Synthesizers' commands would run on this machine.
    let namespace = config.shard.namespace.as_deref().unwrap_or_default();
    let symphonies = list(cluster, Path::all::<Symphony>(namespace)).await.with_context(context)?;
    let mut compositions = list(cluster, Path::all::<Composition>(namespace)).await.with_context(context)?;
    let own_symphonies: HashSet<_> =
        symphonies.iter().filter(|one| one.applied_by_dev).map(|one| meta::uid(&one.metadata)).collect();
    compositions.retain(|composition| {
        let symphony = meta::controller(&composition.metadata, "Symphony");
        symphony.is_none_or(|symphony| !own_symphonies.contains(symphony.uid.as_str()))
    });

    let mut foreign = Vec::new();
    for (kind, objects) in [("Composition", &compositions), ("Symphony", &symphonies)] {
        for object in objects {
            if !object.applied_by_dev && config.shard.holds(&object.metadata) {
                foreign.push(format!("{kind} {}", Key::of(&object.metadata)));
            }
        }
    }
    if !foreign.is_empty() {
        bail!(
            "dev would take over what it did not apply ({}); keep it to a namespace that nothing else looks after \
             with --composition-namespace",
            first_few(foreign)
        );
    }
    Ok(())
}

/// Lists the objects of a kind. A kind that is not installed has none.
async fn list(cluster: &Cluster, path: Path) -> Result<Vec<Existing>> {
    let parse = |json: &str| {
        let mut live: Value = serde_json::from_str(json).ok()?;
        let applied_by_dev = is_ours(&live);
        Some(Existing { metadata: serde_json::from_value(live["metadata"].take()).ok()?, applied_by_dev })
    };
    match cluster.list(&Source { path, metadata_only: true }, parse).await {
        Err(error) if error.code() == 404 => Ok(Vec::new()),
        listed => Ok(listed?.0),
    }
}

/// Who holds a Lease and keeps renewing it. If a killed process left the Lease behind, this waits until it expires.
async fn live_holder(cluster: &Cluster, lease: &Key) -> Result<Option<String>> {
    let path = Path::collection("coordination.k8s.io/v1", "leases", &lease.namespace).named(&lease.name);
    let first = cluster.get::<Value>(&path).await?.unwrap_or_default();
    let duration = Duration::from_secs(first["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0));
    let renewed = text(&first, "/spec/renewTime").parse::<Timestamp>().unwrap_or_default();
    let age = Timestamp::now().duration_since(renewed).try_into().unwrap_or_default();
    let remaining = duration.saturating_sub(age);

    let began = std::time::Instant::now();
    loop {
        let current = cluster.get::<Value>(&path).await?.unwrap_or_default();
        let holder = text(&current, "/spec/holderIdentity");
        if holder.is_empty() {
            return Ok(None);
        }
        if current["spec"] != first["spec"] {
            return Ok(Some(holder.into()));
        }
        if began.elapsed() >= remaining {
            return Ok(None);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
