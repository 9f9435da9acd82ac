//! Reads manifests from files, and applies them as `kubectl apply --server-side` would.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rondo_apply::cluster::{Cluster, Resource, Verb};
use rondo_plan::identity::{self, describe, is_container, subject};
use rondo_render::read::{self, Located};
use serde::de::IgnoredAny;
use serde_json::Value;

/// How long a kind may take to be served after its CRD was applied.
const ESTABLISHING: Duration = Duration::from_secs(30);

/// An object, and where it was read.
pub struct Manifest {
    origin: String,
    object: Value,
}

/// The objects in files, folders and `-`.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in paths {
        let before = manifests.len();
        for file in expand(path).with_context(|| format!("cannot read {}", path.display()))? {
            let mut bytes = Vec::new();
            match file.to_str() {
                Some("-") => std::io::stdin().read_to_end(&mut bytes),
                _ => std::fs::File::open(&file).and_then(|mut opened| opened.read_to_end(&mut bytes)),
            }
            .with_context(|| format!("cannot read {}", file.display()))?;
            manifests.extend(parse(&file.display().to_string(), &bytes)?);
        }
        if manifests.len() == before {
            bail!("{} holds no objects", path.display());
        }
    }
    Ok(manifests)
}

/// A file itself, or the manifest files directly in a folder, in order.
fn expand(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| {
        file.is_file()
            && file
                .extension()
                .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
    });
    files.sort();
    Ok(files)
}

pub fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Manifest>> {
    let locate = |Located { object, line }| {
        let origin = format!("{name}:{line}");
        match rondo_plan::output::check_identity(&object) {
            Ok(()) => Ok(Manifest { origin, object }),
            Err(problem) => bail!("{origin}: the object {problem}"),
        }
    };
    read::objects(bytes).with_context(|| format!("cannot read {name}"))?.into_iter().map(locate).collect()
}

/// Applies Rondo's CRDs, and waits until they are served.
pub async fn install_crds(cluster: &Cluster) -> Result<()> {
    let crds: Vec<_> =
        rondo_api::crds().into_iter().map(|object| Manifest { origin: "Rondo's CRDs".into(), object }).collect();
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
    for Manifest { origin, object } in ordered {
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
