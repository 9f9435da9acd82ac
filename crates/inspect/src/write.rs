//! A write that a person has asked for, and how it is sent.

use anyhow::{Result, anyhow, bail};
use rondo_cluster::Cluster;
use rondo_objects::identity::Key;
use rondo_store::records::{Kind, patch};
use serde_json::{Value, json};

use crate::records;

/// How often a write is planned anew because its object has changed since it was read.
const MAX_TRIES: usize = 20;

/// One merge patch, with the words that tell a person about it.
pub struct Write {
    /// The merge patch.
    pub patch: Value,
    /// What the write will do, in full sentences, for asking whether to go on.
    pub effect: String,
    /// What the write has done, in a few words.
    pub done: String,
    /// For a decision about held deletions, the objects that it concerns.
    pub objects: Vec<String>,
}

impl Write {
    pub(crate) fn new(patch: Value, effect: impl Into<String>, done: impl Into<String>) -> Self {
        Self { patch, effect: effect.into(), done: done.into(), objects: Vec::new() }
    }

    pub(crate) fn annotate(annotations: Value, effect: impl Into<String>, done: impl Into<String>) -> Self {
        Self::new(json!({"metadata": {"annotations": annotations}}), effect, done)
    }
}

/// Reads an object, plans a write from it, and sends that by compare-and-swap. Returns what has been done.
pub async fn perform<K: Kind>(cluster: &Cluster, key: &Key, plan: impl Fn(&K) -> Result<Write>) -> Result<String> {
    for _ in 0..MAX_TRIES {
        let read: K = records::get(cluster, key).await?;
        let write = plan(&read).map_err(|why| anyhow!("{} {key}: {why}", K::kind(&())))?;
        match patch::<K>(cluster, read.meta(), write.patch).await {
            Ok(_) => return Ok(write.done),
            Err(conflict) if conflict.code() == 409 => {}
            Err(error) => return Err(records::failure(cluster, &error)),
        }
    }
    bail!("{} {key} keeps changing; try again", K::kind(&()))
}
