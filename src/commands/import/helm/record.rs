//! The record that Helm keeps of a release, in a Secret.

use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_cluster::{Cluster, Path};
use rondo_inspect::records;
use rondo_objects::identity::Key;
use rondo_objects::json::text;
use serde_json::Value;

/// Helm unpacks no larger record.
const MAX_RECORD_BYTES: u64 = 100 << 20;

/// The newest revision of a release.
pub struct Record {
    /// The namespace of the Secret. With Flux's `targetNamespace`, that is not where the release runs.
    pub stored_in: String,
    pub release: Value,
}

/// Selects the Secrets of all revisions of a release.
pub fn selector(name: &str) -> String {
    format!("owner=helm,name={name}")
}

impl Record {
    /// The record that lies in a namespace, or else the one of a release that runs there.
    pub async fn find(cluster: &Cluster, key: &Key) -> Result<Self> {
        let secrets =
            |namespace| Path::collection("v1", "secrets", namespace).with("labelSelector", &selector(&key.name));
        let mut found = newest_of_each_namespace(records::list(cluster, secrets(&key.namespace)).await?)?;
        if found.is_empty() {
            // Few users may list the Secrets of all namespaces, and they can name the right one instead.
            found = newest_of_each_namespace(records::list(cluster, secrets("")).await.unwrap_or_default())?;
            found.retain(|record| record.key() == *key);
        }

        if let [one, other, ..] = &found[..] {
            bail!("{key} has records in {} and in {}; name the right one with -n", one.stored_in, other.stored_in);
        }
        let record =
            found.pop().with_context(|| format!("namespace {} has no Helm release {}", key.namespace, key.name))?;
        let status = text(&record.release, "/info/status");
        if status != "deployed" {
            bail!("the last revision of {key} is {status}, not deployed; upgrade it or roll it back with helm first");
        }
        Ok(record)
    }

    /// The release's name, and the namespace in which it runs.
    pub fn key(&self) -> Key {
        Key::new(text(&self.release, "/namespace"), text(&self.release, "/name"))
    }
}

fn newest_of_each_namespace(mut secrets: Vec<Value>) -> Result<Vec<Record>> {
    let revision = |secret: &Value| text(secret, "/metadata/labels/version").parse::<i64>().unwrap_or(0);
    secrets.sort_by_cached_key(|secret| (Key::of_live(secret).namespace, std::cmp::Reverse(revision(secret))));
    secrets.dedup_by_key(|secret| Key::of_live(secret).namespace);

    let read = |secret: &Value| {
        let key = Key::of_live(secret);
        let release = unpack(text(secret, "/data/release")).with_context(|| format!("cannot read Secret {key}"))?;
        Ok(Record { stored_in: key.namespace, release })
    };
    secrets.iter().map(read).collect()
}

/// Helm compresses a release and encodes it, and the Secret encodes that again.
fn unpack(data: &str) -> Result<Value> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data)?)?;
    let json = flate2::read::GzDecoder::new(&packed[..]).take(MAX_RECORD_BYTES);
    Ok(serde_json::from_reader(BufReader::new(json))?)
}
