//! Applies manifests as `kubectl apply --server-side` would.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rondo_apply::cluster::{Cluster, Resource, Verb};
use rondo_plan::identity::{self, describe, is_container, subject};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::files::{self, Manifest};

/// How long a kind may take to be served after its CRD was applied.
const ESTABLISHING: Duration = Duration::from_secs(30);

/// Applies Rondo's CRDs, and waits until they are served.
pub async fn install_crds(cluster: &Cluster) -> Result<()> {
    let crds = files::parse(
        "Rondo's CRDs",
        serde_json::json!({"kind": "List", "items": rondo_api::crds()}).to_string().into(),
    )?;
    apply(cluster, &crds).await
}

/// Applies objects: Namespaces and CRDs first, Compositions and Symphonies last so that they find what they need.
pub async fn apply(cluster: &Cluster, manifests: &[Manifest]) -> Result<()> {
    let rank = |manifest: &&Manifest| {
        let kind = subject(&manifest.object, "").kind;
        (
            !is_container(&kind),
            ["Composition", "Symphony"].iter().any(|name| identity::is_kind(&kind, rondo_api::GROUP, name)),
        )
    };
    let mut ordered: Vec<_> = manifests.iter().collect();
    ordered.sort_by_key(rank);
    for manifest in ordered {
        let (origin, object) = (manifest.origin(), &manifest.object);
        let named = subject(object, "default");
        apply_one(cluster, object)
            .await
            .with_context(|| format!("{origin}: cannot apply {}", describe(&subject(object, ""))))?;
        if identity::is_crd(&named.kind) {
            let (group, kind) = rondo_plan::entry::defined_by(object);
            served(cluster, group, kind).await.with_context(|| format!("{origin}: {}", named.name))?;
        }
    }
    Ok(())
}

async fn apply_one(cluster: &Cluster, object: &Value) -> Result<IgnoredAny> {
    let named = subject(object, "default");
    let resource = cluster
        .resolve(&named.kind)
        .await?
        .with_context(|| format!("the cluster has no such kind in {}", named.kind.api_version))?;
    let mut body = object.clone();
    // What `kubectl get` printed should do as a file.
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.retain(|field, _| !["uid", "resourceVersion", "managedFields", "namespace"].contains(&field.as_str()));
    }
    Ok(cluster
        .write(Verb::Apply, &resource.path(&named.namespace, &named.name).with("fieldManager", "rondo-dev"), &body)
        .await?)
}

async fn served(cluster: &Cluster, group: &str, kind: &str) -> Result<Resource> {
    let began = Instant::now();
    loop {
        match cluster.resolve_any(&identity::kind(&format!("{group}/"), kind)).await {
            Ok(Some(resource)) => return Ok(resource),
            _ if began.elapsed() > ESTABLISHING => bail!("its kind is not served after {} s", ESTABLISHING.as_secs()),
            _ => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}
