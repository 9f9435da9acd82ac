//! Why the gate refuses a deletion, and what that would have lost.

use std::collections::HashSet;
use std::fmt;

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key, describe, digest, text};
use rondo_objects::kinds;
use rondo_objects::words::{count, first_few};
use serde_json::Value;

use super::Purpose;
use crate::cascade::Dependent;

/// So many of the objects that go with another are named one by one.
const NAMED: usize = 200;

/// Something that a deletion would destroy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loss {
    /// Its kind, namespace and name.
    pub object: String,
    /// Its UID, so that an approval is for no later object of that name. Empty if the object cannot be read.
    pub uid: String,
}

impl Loss {
    /// The loss of a live object.
    pub fn of(object: &ObjectRef, live: &Value) -> Self {
        Self { object: describe(object), uid: text(live, "/metadata/uid").into() }
    }

    /// The loss of a claim, given its metadata.
    pub fn of_claim(claim: &Value) -> Self {
        Self::of(&identity::object(&kinds::claim(), &Key::of_live(claim)), claim)
    }

    /// This loss and the others, each once. Those of a long list's end become one, which changes when they do.
    pub(super) fn followed_by(self, others: Vec<Self>) -> Vec<Self> {
        let mut seen = HashSet::new();
        let mut all: Vec<Self> = [self].into_iter().chain(others).filter(|loss| seen.insert(loss.clone())).collect();
        if all.len() > NAMED {
            let rest = all.split_off(NAMED);
            let names: Vec<&str> = rest.iter().flat_map(|loss| [loss.object.as_str(), &loss.uid]).collect();
            all.push(Self { object: count(rest.len(), "more object"), uid: digest(&names, 16) });
        }
        all
    }
}

/// Why an object is not deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// It is not this Composition's.
    NotOwned,
    /// It is this other Composition's.
    OwnedBy(String),
    /// This other Composition wants it.
    WantedBy(Key),
    /// An annotation protects it.
    Protected,
    /// Nobody can tell whether it is protected.
    InDoubt,
    /// It would take along something that is protected, and its Composition is not going to wait for that to change.
    HoldsProtected,
    /// It was there before Rondo wanted it, and holds data or is a Secret, a Namespace or a CRD.
    NotMadeByRondo,
    /// A person has chosen to release it.
    KeptByApproval,
    /// It is a Namespace or CRD, which is never recreated.
    IsContainer,
    /// It is a hook that holds data.
    HookHoldsData,
    /// Its deletion has begun.
    AlreadyGoing,
    /// It would take along objects that have to stay.
    InUse {
        /// The object itself.
        object: Loss,
        /// Those objects.
        by: Vec<Dependent>,
        /// The data that would go once they are out of the way.
        data: Vec<Loss>,
    },
    /// It holds objects that have to be pruned in their own turn.
    ContentsFirst(Vec<Dependent>),
    /// It holds data, and the server refuses this object, which may be meant to replace it.
    SuccessorFailed(String),
    /// It holds data that this Composition or instance may yet take over.
    SuccessorAwaited(String),
    /// A person has to approve.
    AwaitsApproval {
        /// Why it would be deleted.
        purpose: Purpose,
        /// The object, followed by what would go with it.
        losses: Vec<Loss>,
        /// Whether data would be lost.
        loses_data: bool,
        /// How the prune limit is passed, if it is.
        over_limit: Option<String>,
    },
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

    /// Whether it only waits for a decision about data. That holds nothing else up, and is no fault of a revision.
    pub fn awaits_decision(&self) -> bool {
        match self {
            Self::AwaitsApproval { over_limit, .. } => over_limit.is_none(),
            Self::ContentsFirst(pending) => pending.iter().all(Dependent::is_held),
            _ => false,
        }
    }

    /// The data that the deletion would lose, led by the object that holds it.
    pub fn lost_data(&self) -> &[Loss] {
        match self {
            Self::AwaitsApproval { losses, loses_data: true, .. } => losses,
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
            Self::AwaitsApproval { over_limit: Some(excess), .. } => f.write_str(excess),
            Self::AwaitsApproval { purpose, losses, .. } => {
                let along = first_few(losses.iter().skip(1).map(|loss| loss.object.clone()).collect());
                match (purpose, along.is_empty()) {
                    (Purpose::Shrink, true) => f.write_str("shrinking would delete claims"),
                    (Purpose::Shrink, false) => write!(f, "shrinking would delete {along}"),
                    (_, true) => f.write_str("it holds data"),
                    (_, false) => write!(f, "that would delete {along}"),
                }
            }
        }
    }
}
