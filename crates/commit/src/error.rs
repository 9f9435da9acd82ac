//! Why a commit failed.

use rondo_api::Severity;
use rondo_slices::codec::Unreadable;

/// The step of a commit that failed.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    /// The sealing keys could not be read.
    #[error(transparent)]
    LoadKeys(Box<dyn std::error::Error + Send + Sync>),
    /// A current slice could not be opened, so its tombstones could not be carried over.
    #[error("cannot read a current slice: {0}")]
    OpenCurrentSlice(Unreadable),
    /// The slices of earlier syntheses could not be fetched.
    #[error(transparent)]
    ReadEarlierSlices(rondo_cluster::Error),
    /// A new slice could not be created.
    #[error("cannot store the output: {0}")]
    CreateSlice(rondo_cluster::Error),
    /// The Composition's status could not be written.
    #[error(transparent)]
    WriteStatus(rondo_cluster::Error),
    /// The thread that slices has ended without a result.
    #[error(transparent)]
    Interrupted(#[from] tokio::task::JoinError),
}

impl From<Unreadable> for CommitError {
    fn from(unreadable: Unreadable) -> Self {
        Self::OpenCurrentSlice(unreadable)
    }
}

impl CommitError {
    /// Whether another try would fail in the same way, so that the synthesis has failed.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::OpenCurrentSlice(_) => true,
            Self::CreateSlice(error) => error.severity() == Severity::Stalled,
            Self::LoadKeys(_) | Self::ReadEarlierSlices(_) | Self::WriteStatus(_) | Self::Interrupted(_) => false,
        }
    }
}
