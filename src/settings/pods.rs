//! The flags that shape the pods in which images run.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rondo_functions::program::pod::{InvalidPair, Pair, Settings};

use super::values::{duration, non_empty, non_empty_items, positive_duration};

#[derive(clap::Args)]
#[command(next_help_heading = "Pods")]
pub struct PodFlags {
    /// Rondo's own image, from which each pod gets the launcher
    #[arg(long, value_name = "IMAGE", env = "EXECUTOR_IMAGE")]
    executor_image: Option<String>,
    /// Where the pods are made [default: the system namespace]
    #[arg(long, value_name = "NAMESPACE", env = "POD_NAMESPACE")]
    synthesizer_pod_namespace: Option<String>,
    /// Their ServiceAccount; without one they get no Kubernetes credentials
    #[arg(long, value_name = "NAME")]
    synthesizer_pod_service_account: Option<String>,
    /// Secrets of that namespace with which images are pulled
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    synthesizer_pod_pull_secrets: Vec<String>,
    /// Their labels
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = optional_pair)]
    synthesizer_pod_labels: Vec<OptionalPair>,
    /// Their annotations
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = optional_pair)]
    synthesizer_pod_annotations: Vec<OptionalPair>,
    /// A NoSchedule taint that they tolerate
    #[arg(long, value_name = "KEY[=VALUE]", value_parser = optional_pair)]
    taint_toleration: Option<OptionalPair>,
    /// A label that their nodes must have
    #[arg(long, value_name = "KEY[=VALUE]", value_parser = optional_pair)]
    node_affinity: Option<OptionalPair>,
    /// How long one may take to be scheduled, pulled and started
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = positive_duration)]
    synthesizer_pod_start_timeout: Duration,
    /// How long its node may take to acknowledge it, before another is made
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    container_creation_ttl: Duration,
    /// How long one waits for another run
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    synthesizer_pod_idle_timeout: Duration,
    /// The most that wait for another run, for this process
    #[arg(long, value_name = "COUNT", default_value = "20")]
    synthesizer_pod_max_idle: u16,
}

/// A `KEY=VALUE`, or nothing if the flag is empty. Deployments of Eno pass empty flags for what they leave unset.
#[derive(Clone)]
struct OptionalPair(Option<Pair>);

fn optional_pair(text: &str) -> Result<OptionalPair, InvalidPair> {
    if text.trim().is_empty() {
        return Ok(OptionalPair(None));
    }
    Ok(OptionalPair(Some(Pair::parse(text)?)))
}

impl PodFlags {
    pub fn settings(self, system_namespace: &str) -> Settings {
        Settings {
            executor_image: non_empty(self.executor_image),
            namespace: non_empty(self.synthesizer_pod_namespace).unwrap_or(system_namespace.into()),
            service_account: non_empty(self.synthesizer_pod_service_account),
            pull_secrets: non_empty_items(self.synthesizer_pod_pull_secrets),
            labels: to_map(self.synthesizer_pod_labels),
            annotations: to_map(self.synthesizer_pod_annotations),
            toleration: self.taint_toleration.and_then(|pair| pair.0),
            node_affinity: self.node_affinity.and_then(|pair| pair.0),
            start_timeout: self.synthesizer_pod_start_timeout,
            creation_ttl: self.container_creation_ttl,
            idle_timeout: self.synthesizer_pod_idle_timeout,
            max_idle: self.synthesizer_pod_max_idle.into(),
        }
    }
}

/// Collects labels or annotations. A key without a value gets an empty one.
fn to_map(pairs: Vec<OptionalPair>) -> BTreeMap<String, String> {
    pairs.into_iter().filter_map(|pair| pair.0).map(|pair| (pair.key, pair.value.unwrap_or_default())).collect()
}
