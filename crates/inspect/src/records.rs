//! Reads Rondo's own kinds for a person, who wants a failure in a sentence.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use rondo_api::{InputSnapshot, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::Key;
use rondo_schedule::rollout::History;
use rondo_store::records::Kind;
use serde::de::DeserializeOwned;

/// Synthesizers by name.
pub type Synthesizers = BTreeMap<String, Synthesizer>;
/// The revisions of each Synthesizer, by its name.
pub type Histories = BTreeMap<String, History>;

/// Words a failed request about one of Rondo's kinds.
pub fn failure(cluster: &Cluster, error: &Error) -> anyhow::Error {
    match error.code() {
        404 => anyhow!("the cluster at {} does not have Rondo's CRDs", cluster.url()),
        _ => anyhow::Error::new(error.clone()).context(cluster.url().to_owned()),
    }
}

/// Reads one object, and fails if it does not exist.
pub async fn get<K: Kind>(cluster: &Cluster, key: &Key) -> Result<K> {
    ensure!(!key.name.is_empty(), "the name is empty");
    let found = cluster.get(&Path::of::<K>(key)).await.map_err(|error| failure(cluster, &error))?;
    found.ok_or_else(|| anyhow!("{} {key} does not exist", K::kind(&())))
}

/// Lists a collection. An object that cannot be parsed is left out.
pub async fn list<K: DeserializeOwned>(cluster: &Cluster, path: Path) -> Result<Vec<K>> {
    let source = Source { path, metadata_only: false };
    let listed = cluster.list(&source, |json| serde_json::from_str(json).ok()).await;
    let (objects, _) = listed.map_err(|error| failure(cluster, &error))?;
    Ok(objects)
}

/// The Synthesizer of this name, or all of them if the name is empty.
pub async fn synthesizers(cluster: &Cluster, name: &str) -> Result<Synthesizers> {
    let selector = if name.is_empty() { String::new() } else { format!("metadata.name={name}") };
    let listed: Vec<Synthesizer> = list(cluster, Path::all::<Synthesizer>("").with("fieldSelector", &selector)).await?;
    Ok(listed.into_iter().map(|synthesizer| (Key::of(&synthesizer.metadata).name, synthesizer)).collect())
}

/// The revisions and snapshots of all Synthesizers.
pub async fn histories(cluster: &Cluster) -> Result<Histories> {
    let revisions: Vec<SynthesizerRevision> = list(cluster, Path::all::<SynthesizerRevision>("")).await?;
    let mut histories = Histories::new();
    for revision in &revisions {
        histories.entry(revision.spec.synthesizer.clone()).or_default().insert(revision);
    }
    // Somebody who may read only revisions still gets those.
    let snapshots = list::<InputSnapshot>(cluster, Path::all::<InputSnapshot>("")).await.unwrap_or_default();
    for snapshot in snapshots {
        histories.entry(snapshot.spec.synthesizer.clone()).or_default().snapshots.insert(snapshot);
    }
    Ok(histories)
}

/// The revisions and snapshots of one Synthesizer.
pub async fn history(cluster: &Cluster, name: &str) -> Result<History> {
    Ok(histories(cluster).await?.remove(name).unwrap_or_default())
}
