//! Which runs may share a pod.

use rondo_api::messages::Job;
use rondo_api::{Composition, Isolation, Synthesizer};
use rondo_objects::meta;

/// Names a pool of pods. Runs with equal keys may use the same pod, one after the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PoolKey {
    synthesizer_uid: String,
    generation: i64,
    pub sharing: Sharing,
}

/// Which runs of one generation of a Synthesizer a pod serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sharing {
    AnyNamespace,
    Namespace(String),
    /// The pod serves one run of this synthesis, and is then deleted.
    SingleRun {
        namespace: String,
        synthesis: String,
    },
}

impl PoolKey {
    pub fn of(synthesizer: &Synthesizer, composition: &Composition, job: &Job) -> Self {
        // A variable such as LD_PRELOAD runs its author's code in the pod. The variables of an instance are harmless,
        // since the Synthesizer's author wrote them.
        let has_own_variables = !composition.spec.synthesis_env.is_empty() && composition.spec.instance.is_empty();
        let sharing = match synthesizer.spec.isolation {
            Isolation::Shared if !has_own_variables => Sharing::AnyNamespace,
            Isolation::Shared | Isolation::Namespace => Sharing::Namespace(job.namespace.clone()),
            _ => Sharing::SingleRun { namespace: job.namespace.clone(), synthesis: job.synthesis.clone() },
        };
        Self {
            synthesizer_uid: meta::uid(&synthesizer.metadata).into(),
            generation: meta::generation(&synthesizer.metadata),
            sharing,
        }
    }

    /// Whether the pool's pods serve more than one run.
    pub fn reuses_pods(&self) -> bool {
        !matches!(self.sharing, Sharing::SingleRun { .. })
    }

    /// Whether this pool is for a later generation of the same Synthesizer.
    pub fn supersedes(&self, other: &Self) -> bool {
        self.synthesizer_uid == other.synthesizer_uid && self.generation > other.generation
    }
}
