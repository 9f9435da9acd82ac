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

const LOOK: Duration = Duration::from_millis(200);

pub async fn check(cluster: &Cluster, config: &Config) -> Result<()> {
    let at = || format!("cannot use the cluster at {}", cluster.url());
    if let Some(leadership) = &config.leadership
        && let Some(holder) = renewer(cluster, &leadership.lease).await.with_context(at)?
    {
        bail!(
            "Rondo runs in this cluster already: {holder} holds the Lease {}; use it with `rondo diff`, \
             `kubectl apply` and `rondo status --watch`",
            leadership.lease
        );
    }
    // That finds neither Eno nor another shard, and their Synthesizers' commands would run on this machine.
    let namespace = config.shard.namespace.as_deref().unwrap_or_default();
    let symphonies = metadata(cluster, Path::all::<Symphony>(namespace)).await.with_context(at)?;
    let compositions = metadata(cluster, Path::all::<Composition>(namespace)).await.with_context(at)?;
    let own: HashSet<_> = symphonies.iter().filter(|(_, ours)| *ours).map(|(one, _)| meta::uid(one)).collect();
    let member = |one: &ObjectMeta| meta::controller(one, "Symphony").is_some_and(|owner| own.contains(&*owner.uid));
    let strangers = (compositions.iter().filter(|(one, _)| !member(one)).map(|one| ("Composition", one)))
        .chain(symphonies.iter().map(|one| ("Symphony", one)))
        .filter(|(_, (one, ours))| !ours && config.shard.holds(one));
    match first_few(strangers.map(|(kind, (one, _))| format!("{kind} {}", Key::of(one))).collect()) {
        names if names.is_empty() => Ok(()),
        names => bail!(
            "dev would take over what it did not apply ({names}); keep it to a namespace that nothing else looks \
             after with --composition-namespace"
        ),
    }
}

/// The objects of a kind that may not be installed, each with whether `dev` applied it.
async fn metadata(cluster: &Cluster, path: Path) -> Result<Vec<(ObjectMeta, bool)>> {
    let reduce = |json: &str| {
        let mut live: Value = serde_json::from_str(json).ok()?;
        let ours = is_ours(&live);
        Some((serde_json::from_value(live["metadata"].take()).ok()?, ours))
    };
    match cluster.list(&Source { path, metadata_only: true }, reduce).await {
        Err(error) if error.code() == 404 => Ok(Vec::new()),
        listed => Ok(listed?.0),
    }
}

/// Who holds a Lease and keeps renewing it. One that a killed session left behind is waited out.
async fn renewer(cluster: &Cluster, lease: &Key) -> Result<Option<String>> {
    let path = Path::collection("coordination.k8s.io/v1", "leases", &lease.namespace).named(&lease.name);
    let first = cluster.get::<Value>(&path).await?.unwrap_or_default();
    let lasts = Duration::from_secs(first["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0));
    let renewed = text(&first, "/spec/renewTime").parse::<Timestamp>().unwrap_or_default();
    let left = lasts.saturating_sub(Timestamp::now().duration_since(renewed).try_into().unwrap_or_default());
    let began = std::time::Instant::now();
    loop {
        let now = cluster.get::<Value>(&path).await?.unwrap_or_default();
        match text(&now, "/spec/holderIdentity") {
            "" => return Ok(None),
            holder if now["spec"] != first["spec"] => return Ok(Some(holder.into())),
            _ if began.elapsed() >= left => return Ok(None),
            _ => tokio::time::sleep(LOOK).await,
        }
    }
}
