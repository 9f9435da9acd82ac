//! The story of `rondo dev --demo`.

use std::time::Duration;

use anyhow::{Context, Result};
use rondo_api::{Synthesizer, phases};
use rondo_cluster::{Cluster, Path, Verb};
use rondo_inspect::rollout;
use rondo_objects::identity::Key;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::apply::Inventory;
use super::progress::Progress;
use crate::{files, screen};

const TENANTS: &str = include_str!("demo.yaml");
/// What the next version adds.
const METRICS: &str = "---
apiVersion: v1
kind: Service
metadata: {name: metrics, namespace: {{ $namespace }}}
spec: {ports: [{port: PORT}]}
";
/// A port that the API server refuses, which makes a version bad.
const INVALID_PORT: u32 = 90_900;
const VALID_PORT: u32 = 9090;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const ROLLBACK_TIMEOUT: Duration = Duration::from_secs(120);

/// Creates three tenants, changes one, and rolls out a bad version of their Synthesizer and then a good one.
pub async fn play(cluster: &Cluster, progress: &mut Progress) -> Result<()> {
    screen::heading("One Synthesizer defines the kind Tenant, and three tenants are created");
    progress.showing(Inventory::new(cluster, "default").apply(&files::parse("the demo", TENANTS.into())?)).await?;
    progress.settle(|_| true).await.context("the tenants did not become ready")?;

    screen::heading("Tenant acme gets more pods, and gives up its cache");
    let acme = Path::collection("platform.example.com/v1", "tenants", "default").named("acme");
    cluster.write::<Value>(Verb::Merge, &acme, &json!({"spec": {"pods": 50, "cache": false}})).await?;
    progress.settle(|_| true).await.context("the change did not become ready")?;

    screen::heading("A bad version of the Synthesizer reaches only the canary, and is taken back");
    let path = Path::of::<Synthesizer>(&Key::new("", "tenant"));
    let good = cluster.get::<Synthesizer>(&path).await?.and_then(|found| found.spec.template).unwrap_or_default();
    let publish = async |port: u32| {
        let template = format!("{good}{}", METRICS.replace("PORT", &port.to_string()));
        cluster.write::<Value>(Verb::Merge, &path, &json!({"spec": {"template": template}})).await
    };
    publish(INVALID_PORT).await?;
    let rollback = timeout(ROLLBACK_TIMEOUT, wait_for_rollback(cluster, &path));
    progress.showing(rollback).await.context("the bad version was not taken back")??;

    screen::heading("The mended version goes to the canary, and then to the rest");
    publish(VALID_PORT).await?;
    progress.settle(|_| true).await.context("the mended version did not become ready")?;
    Ok(())
}

async fn wait_for_rollback(cluster: &Cluster, path: &Path) -> Result<()> {
    while let Some(synthesizer) = cluster.get::<Synthesizer>(path).await?
        && rollout::summary(&synthesizer).phase != phases::ROLLED_BACK
    {
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
