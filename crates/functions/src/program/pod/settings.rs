//! The operator's settings for the pods in which images run.

use std::collections::BTreeMap;
use std::time::Duration;

/// What the operator says about all pods.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Rondo's own image, which has the launcher.
    pub executor_image: Option<String>,
    /// The namespace in which the pods are created.
    pub namespace: String,
    /// The pods' ServiceAccount. Without one, they get no token.
    pub service_account: Option<String>,
    /// The Secrets with which images are pulled.
    pub pull_secrets: Vec<String>,
    /// Labels for every pod.
    pub labels: BTreeMap<String, String>,
    /// Annotations for every pod.
    pub annotations: BTreeMap<String, String>,
    /// A `NoSchedule` taint that the pods tolerate.
    pub toleration: Option<Pair>,
    /// A label that the pods' nodes must have.
    pub node_affinity: Option<Pair>,
    /// How long a pod may take to start.
    pub start_timeout: Duration,
    /// How long a pod's node may take to acknowledge it.
    pub creation_ttl: Duration,
    /// How long an idle pod waits for another run.
    pub idle_timeout: Duration,
    /// The most idle pods of one process.
    pub max_idle: usize,
}

/// `key` or `key=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The key.
    pub key: String,
    /// The value, if there is one.
    pub value: Option<String>,
}

/// A [`Pair`] has no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected KEY or KEY=VALUE")]
pub struct InvalidPair;

impl Pair {
    /// Reads `key` or `key=value`, without the space around either.
    pub fn parse(text: &str) -> Result<Self, InvalidPair> {
        let (key, value) = match text.split_once('=') {
            Some((key, value)) => (key.trim(), Some(value.trim().into())),
            None => (text.trim(), None),
        };
        if key.is_empty() {
            return Err(InvalidPair);
        }
        Ok(Self { key: key.into(), value })
    }
}
