//! Waits until the API server serves a kind that was just defined.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rondo_api::{Synthesizer, reasons};
use rondo_cluster::{Cluster, Path};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use serde_json::Value;

use crate::screen;

/// How long a kind may take to be served after its definition was applied.
const TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Waits until the kind of a CRD is served.
pub async fn wait_for_crd(cluster: &Cluster, crd: &Value) -> Result<()> {
    let (group, kind) = identity::defined_by(crd);
    let kind = identity::kind(&format!("{group}/"), kind);
    let began = Instant::now();
    loop {
        if let Ok(Some(_)) = cluster.resolve_any(&kind).await {
            return Ok(());
        }
        if began.elapsed() > TIMEOUT {
            bail!("its kind is not served after {} s", TIMEOUT.as_secs());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Waits until Rondo has served the API of the Synthesizer at `path`, or has refused it. A refusal is only a warning,
/// because the instances that are applied next may remove its cause.
pub async fn wait_for_api(cluster: &Cluster, path: &Path) -> Result<()> {
    let began = Instant::now();
    while let Some(Synthesizer { metadata, status, .. }) = cluster.get(path).await? {
        if let Some(api) = status.api
            && api.observed_generation == meta::generation(&metadata)
        {
            let Some(cause) = api.cause else {
                return Ok(());
            };
            if cause.reason != reasons::RECONCILING {
                screen::warning(&format!("Synthesizer {}: {}", Key::of(&metadata), cause.message));
                return Ok(());
            }
        }
        if began.elapsed() > TIMEOUT {
            bail!("its API is not served after {} s", TIMEOUT.as_secs());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
