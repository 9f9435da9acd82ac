//! Why one of the watcher's writes was not made.

use rondo_api::Severity;
use rondo_functions::snapshots::SnapshotError;
use rondo_objects::identity::Key;
use rondo_schedule::watcher::WriteError;

#[derive(Debug, thiserror::Error)]
pub enum WriteFailure {
    #[error(transparent)]
    Request(#[from] rondo_cluster::Error),

    // Somebody has to fix these.
    #[error("Rondo has no rights in the group {0}; add it to --api-groups of `rondo manifests`")]
    NoRightsInGroup(String),
    #[error("{0} exists, and is not Rondo's to take over")]
    ForeignCrd(String),
    #[error("{0:#}")]
    NoSealingKey(anyhow::Error),
    #[error(transparent)]
    UnfitInput(SnapshotError),

    // A fresh read has shown that the write was decided from a cache that is behind.
    #[error("{0} has an instance that is not in the cache yet")]
    UncachedInstance(String),
    #[error("Synthesizer {0} has a CRD that is not in the cache yet")]
    UncachedCrd(String),
    #[error("Composition {0} is not in the cache yet")]
    UncachedComposition(Key),
    #[error("Symphony {0} is not in the cache yet")]
    UncachedSymphony(Key),
}

impl From<SnapshotError> for WriteFailure {
    fn from(error: SnapshotError) -> Self {
        match error {
            SnapshotError::Request(error) => Self::Request(error),
            other => Self::UnfitInput(other),
        }
    }
}

/// Whether the server would refuse the same write again, even if it were made from a fresh read.
pub fn is_permanent(error: &rondo_cluster::Error) -> bool {
    error.severity() == Severity::Stalled && error.code() != 409
}

impl From<WriteFailure> for WriteError {
    fn from(failure: WriteFailure) -> Self {
        let conflict = matches!(&failure, WriteFailure::Request(error) if matches!(error.code(), 404 | 409));
        let permanent = match &failure {
            WriteFailure::Request(error) => is_permanent(error),
            WriteFailure::NoRightsInGroup(_) | WriteFailure::ForeignCrd(_) | WriteFailure::UnfitInput(_) => true,
            WriteFailure::NoSealingKey(error) => error.downcast_ref().is_none_or(is_permanent),
            WriteFailure::UncachedInstance(_)
            | WriteFailure::UncachedCrd(_)
            | WriteFailure::UncachedComposition(_)
            | WriteFailure::UncachedSymphony(_) => false,
        };
        Self { conflict, permanent, message: failure.to_string() }
    }
}
