//! Reads Rondo's own kinds for a person, who wants a failure in a sentence.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use rondo_api::{Synthesizer, SynthesizerRevision};
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::Key;
use rondo_schedule::rollout::History;
use rondo_store::records::Kind;
use serde::de::DeserializeOwned;

/// Synthesizers by name.
pub type Synthesizers = BTreeMap<String, Synthesizer>;
/// The revisions of each Synthesizer, by its name.
pub type Histories = BTreeMap<String, History>;

/// A failed request about one of Rondo's kinds.
pub fn failure(cluster: &Cluster, error: &Error) -> anyhow::Error {
    match error.code() {
        404 => anyhow!("the cluster at {} does not have Rondo's CRDs", cluster.url()),
        _ => anyhow::Error::new(error.clone()).context(cluster.url().to_owned()),
    }
}

/// One that has to exist.
pub async fn get<K: Kind>(cluster: &Cluster, key: &Key) -> Result<K> {
    ensure!(!key.name.is_empty(), "the name is empty");
    let found = cluster.get(&Path::of::<K>(key)).await.map_err(|error| failure(cluster, &error))?;
    found.ok_or_else(|| anyhow!("{} {key} does not exist", K::kind(&())))
}

/// All of a collection.
pub async fn list<K: DeserializeOwned>(cluster: &Cluster, path: Path) -> Result<Vec<K>> {
    let listed = cluster.list(&Source { path, metadata_only: false }, |json| serde_json::from_str(json).ok()).await;
    Ok(listed.map_err(|error| failure(cluster, &error))?.0)
}

/// The Synthesizer of this name, or all if it is empty.
pub async fn synthesizers(cluster: &Cluster, name: &str) -> Result<Synthesizers> {
    let only = if name.is_empty() { String::new() } else { format!("metadata.name={name}") };
    let listed = list::<Synthesizer>(cluster, Path::all::<Synthesizer>("").with("fieldSelector", &only)).await?;
    Ok(listed.into_iter().map(|one| (Key::of(&one.metadata).name, one)).collect())
}

/// All revisions.
pub async fn histories(cluster: &Cluster) -> Result<Histories> {
    let source = Source { path: Path::all::<SynthesizerRevision>(""), metadata_only: false };
    let parse = |json: &str| serde_json::from_str::<SynthesizerRevision>(json).ok();
    let (listed, _) = cluster.list(&source, parse).await.map_err(|error| failure(cluster, &error))?;
    let mut all = Histories::new();
    listed.iter().for_each(|one| _ = all.entry(one.spec.synthesizer.clone()).or_default().insert(one));
    Ok(all)
}

/// The revisions of one Synthesizer.
pub async fn history(cluster: &Cluster, name: &str) -> Result<History> {
    Ok(histories(cluster).await?.remove(name).unwrap_or_default())
}
