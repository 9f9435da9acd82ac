//! Why the gate refuses a deletion, and how users are told.

use std::fmt;

use rondo_objects::identity::Key;
use rondo_objects::words::first_few;

use super::contents::{Dependent, Loss};
use super::purpose::Purpose;

/// Why an object is not deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The object belongs to no Composition.
    NotOwned,
    /// The object belongs to this other Composition.
    OwnedBy(String),
    /// This other Composition wants the object.
    WantedBy(Key),
    /// An annotation protects the object.
    Protected,
    /// Nobody can tell whether the object is protected.
    InDoubt,
    /// The object would take along a protected one, and a teardown does not wait for that to change.
    HoldsProtected,
    /// The object was there before Rondo wanted it, and holds data or is a Secret, a Namespace or a CRD.
    NotMadeByRondo,
    /// A person has chosen to release the object.
    KeptByApproval,
    /// The object is a Namespace or CRD, which is never recreated.
    IsContainer,
    /// The object is a hook that holds data.
    HookHoldsData,
    /// The object's deletion has begun already.
    AlreadyGoing,
    /// The object would take along others that have to stay.
    InUse {
        /// The object itself.
        object: Loss,
        /// The objects that have to stay.
        by: Vec<Dependent>,
        /// The data that would go once those are out of the way.
        data: Vec<Loss>,
    },
    /// The object holds these others, which have to be pruned first.
    ContentsFirst(Vec<Dependent>),
    /// The object holds data, and the server refuses this other object, which may be meant to replace it.
    SuccessorFailed(String),
    /// The object holds data that this Composition or instance may yet take over.
    SuccessorAwaited(String),
    /// A person has to approve the deletion.
    AwaitsApproval {
        /// Why the object would be deleted.
        purpose: Purpose,
        /// The object, followed by what would go with it.
        losses: Vec<Loss>,
        /// Why that needs approval.
        reason: ApprovalReason,
    },
}

/// Why a deletion needs a person's approval.
#[derive(Clone, Debug, PartialEq)]
pub enum ApprovalReason {
    /// Data would be lost.
    Data,
    /// The prune limit is passed, as this message says.
    PruneLimit(String),
    /// Data would be lost, and the prune limit is passed too.
    DataAndPruneLimit(String),
}

impl Refusal {
    /// Whether no waiting would help, so that an unwanted object is released.
    pub fn is_final(&self) -> bool {
        match self {
            Self::NotOwned
            | Self::OwnedBy(_)
            | Self::WantedBy(_)
            | Self::Protected
            | Self::InDoubt
            | Self::HoldsProtected
            | Self::NotMadeByRondo
            | Self::KeptByApproval
            | Self::IsContainer
            | Self::HookHoldsData => true,
            Self::AlreadyGoing
            | Self::InUse { .. }
            | Self::ContentsFirst(_)
            | Self::SuccessorFailed(_)
            | Self::SuccessorAwaited(_)
            | Self::AwaitsApproval { .. } => false,
        }
    }

    /// Whether the deletion only waits for a decision about data. That holds nothing else up, and is no fault of a
    /// revision.
    pub fn awaits_decision(&self) -> bool {
        match self {
            Self::AwaitsApproval { reason, .. } => *reason == ApprovalReason::Data,
            Self::ContentsFirst(pending) => pending.iter().all(Dependent::is_held),
            _ => false,
        }
    }

    /// The data that the deletion would lose, led by the object that holds it.
    pub fn lost_data(&self) -> &[Loss] {
        match self {
            Self::AwaitsApproval { losses, reason, .. } => match reason {
                ApprovalReason::Data | ApprovalReason::DataAndPruneLimit(_) => losses,
                ApprovalReason::PruneLimit(_) => &[],
            },
            Self::InUse { data, .. } => data,
            _ => &[],
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOwned => f.write_str("this Composition does not own it yet"),
            Self::OwnedBy(owner) => write!(f, "Composition {owner} owns it"),
            Self::WantedBy(other) => write!(f, "Composition {other} outputs it"),
            Self::Protected => f.write_str("it is protected from pruning"),
            Self::InDoubt => f.write_str("it may be protected"),
            Self::HoldsProtected => f.write_str("it holds something that is protected"),
            Self::NotMadeByRondo => {
                f.write_str("Rondo did not make it, and it may hold data; if it is not needed, delete it yourself")
            }
            Self::KeptByApproval => f.write_str("a person has chosen to keep it"),
            Self::IsContainer => f.write_str("that would delete all that it holds"),
            Self::HookHoldsData => f.write_str("it holds data"),
            Self::AlreadyGoing => f.write_str("it is being deleted already"),
            Self::InUse { by: dependents, .. } | Self::ContentsFirst(dependents) => {
                write!(f, "that would delete {}", first_few(dependents.iter().map(Dependent::to_string).collect()))
            }
            Self::SuccessorFailed(successor) => write!(f, "it holds data, and {successor} fails"),
            Self::SuccessorAwaited(successor) => write!(f, "it holds data, which {successor} may yet take over"),
            Self::AwaitsApproval { purpose, losses, reason } => match reason {
                ApprovalReason::PruneLimit(excess) | ApprovalReason::DataAndPruneLimit(excess) => f.write_str(excess),
                ApprovalReason::Data => write_lost_data(f, *purpose, losses),
            },
        }
    }
}

/// The first loss is the object that the message is about, so only the others are named.
fn write_lost_data(f: &mut fmt::Formatter<'_>, purpose: Purpose, losses: &[Loss]) -> fmt::Result {
    let along = first_few(losses.iter().skip(1).map(|loss| loss.object.clone()).collect());
    match (purpose, along.as_str()) {
        (Purpose::Shrink, "") => f.write_str("shrinking would delete claims"),
        (Purpose::Shrink, _) => write!(f, "shrinking would delete {along}"),
        (_, "") => f.write_str("it holds data"),
        (_, _) => write!(f, "that would delete {along}"),
    }
}
