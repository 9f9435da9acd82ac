//! The pods in which images run: what they look like, what has become of one, and when another is needed.

mod phase;
mod spec;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

pub use phase::{Phase, UNEXPLAINED};
use rondo_api::messages::Job;
use rondo_api::{Composition, Isolation, Synthesizer};
use rondo_objects::meta;
pub use spec::{CONTAINER, Order, POOL, WORKER, pod, serve_command};

/// How long the owner of a pod that has ended is given to read why.
const POST_MORTEM: Duration = Duration::from_secs(10);

/// What the operator says about all pods.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Rondo's own image, which has the launcher.
    pub executor_image: Option<String>,
    /// Where the pods are made.
    pub namespace: String,
    /// Their ServiceAccount. Only with one do they get a token.
    pub service_account: Option<String>,
    /// The Secrets with which images are pulled.
    pub pull_secrets: Vec<String>,
    /// Their labels.
    pub labels: BTreeMap<String, String>,
    /// Their annotations.
    pub annotations: BTreeMap<String, String>,
    /// A `NoSchedule` taint that they tolerate.
    pub toleration: Option<Pair>,
    /// A label that their nodes must have.
    pub node_affinity: Option<Pair>,
    /// How long one may take to start.
    pub start_timeout: Duration,
    /// How long its node may take to acknowledge it.
    pub creation_ttl: Duration,
    /// How long one waits for another run.
    pub idle_timeout: Duration,
    /// The most that wait for another run, in one process.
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

impl FromStr for Pair {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value.trim().into())));
        if key.trim().is_empty() {
            Err("expected KEY or KEY=VALUE")
        } else {
            Ok(Self { key: key.trim().into(), value })
        }
    }
}

/// The runs that may share a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pool {
    /// The Synthesizer's UID.
    synthesizer: String,
    generation: i64,
    /// Empty if any namespace's runs may.
    namespace: String,
    /// Empty if any synthesis may.
    synthesis: String,
}

impl Pool {
    /// The pool of one run.
    pub fn of(synthesizer: &Synthesizer, composition: &Composition, job: &Job) -> Self {
        // A variable such as LD_PRELOAD runs its author's code in the pod. An instance's are the Synthesizer's own.
        let has_own_variables = !composition.spec.synthesis_env.is_empty() && composition.spec.instance.is_empty();
        let (namespace, synthesis) = match synthesizer.spec.isolation {
            Isolation::Shared if !has_own_variables => ("", ""),
            Isolation::Shared | Isolation::Namespace => (&*job.namespace, ""),
            _ => (&*job.namespace, &*job.synthesis),
        };
        Self {
            synthesizer: meta::uid(&synthesizer.metadata).into(),
            generation: meta::generation(&synthesizer.metadata),
            namespace: namespace.into(),
            synthesis: synthesis.into(),
        }
    }

    /// Whether its pods serve more than one run.
    pub fn reuses(&self) -> bool {
        self.synthesis.is_empty()
    }

    /// Whether it is of a later generation of the same Synthesizer.
    pub fn supersedes(&self, other: &Self) -> bool {
        self.synthesizer == other.synthesizer && self.generation > other.generation
    }
}

/// Whether another worker's pod is nobody's any more, after so long in its phase. A running one ends by itself.
pub fn abandoned(phase: &Phase, unchanged_for: Duration, settings: &Settings) -> bool {
    match phase {
        Phase::Running => false,
        Phase::Broken(_) | Phase::Ended(_) => unchanged_for > POST_MORTEM,
        _ => unchanged_for > settings.start_timeout + POST_MORTEM,
    }
}
