//! What would go with an object if it were deleted.

use std::collections::HashSet;
use std::fmt;

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key, describe, digest};
use rondo_objects::json::text;
use rondo_objects::kinds;
use rondo_objects::words::count;
use serde_json::Value;

/// The most losses of one deletion that are named one by one.
const MAX_NAMED: usize = 200;

/// What would go with an object.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The metadata of the claims that the object owns, or that a StatefulSet's retention policy deletes.
    pub claims: Vec<Value>,
    /// The data of a nested Composition or instance. For a Namespace or CRD, also what Rondo did not make.
    pub losses: Vec<Loss>,
    /// The objects that a Namespace or CRD must not take along.
    pub dependents: Vec<Dependent>,
    /// A new nested Composition or instance that has yet to be applied, and may then claim the data in `losses`.
    pub awaited_successor: Option<ObjectRef>,
    /// Whether the contents cannot be read, so that a custom resource, Namespace or CRD has to be taken for data.
    pub is_blind: bool,
}

/// Something that a deletion would destroy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loss {
    /// The object's kind, namespace and name.
    pub object: String,
    /// The object's UID, so that an approval is for no later object of that name. Empty if the object cannot be read.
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

    /// This loss and the others, each once.
    ///
    /// The end of a long list becomes a single loss, whose UID is a digest of all that it stands for. So an approval
    /// stays short, and still lapses when one of those objects changes.
    pub(super) fn followed_by(self, others: Vec<Self>) -> Vec<Self> {
        let mut all = vec![self];
        all.extend(others);
        let mut seen = HashSet::new();
        all.retain(|loss| seen.insert(loss.clone()));

        if all.len() > MAX_NAMED {
            let rest = all.split_off(MAX_NAMED);
            let names: Vec<&str> = rest.iter().flat_map(|loss| [loss.object.as_str(), &loss.uid]).collect();
            all.push(Self { object: count(rest.len(), "more object"), uid: digest(&names, 16) });
        }
        all
    }
}

/// An object that must not be deleted along with what holds it. The first field of each variant describes the object.
#[derive(Clone, Debug, PartialEq)]
pub enum Dependent {
    /// The synthesis still wants the object.
    Wanted(String),
    /// The Composition is going to delete the object by itself, and has to do that first.
    Pending(String),
    /// Like `Pending`, but that deletion waits for approval.
    Held(String),
    /// The object is protected from deletion.
    Protected(String),
    /// The object belongs to the Composition that the second field names.
    OfAnother(String, String),
    /// Another Composition claims the object.
    Claimed(String),
    /// The object is somebody else's Composition or Symphony.
    HasObjects(String),
}

impl Dependent {
    pub(super) fn is_held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    pub(super) fn is_protected(&self) -> bool {
        matches!(self, Self::Protected(_))
    }

    /// Whether the same Composition is going to remove the object.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending(_) | Self::Held(_))
    }
}

impl fmt::Display for Dependent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wanted(object) => write!(f, "{object}, which is still wanted"),
            Self::Pending(object) => write!(f, "{object}, which has yet to be pruned"),
            Self::Held(object) => write!(f, "{object}, which waits for approval"),
            Self::Protected(object) => write!(f, "{object}, which is protected"),
            Self::OfAnother(object, owner) => write!(f, "{object}, which belongs to Composition {owner}"),
            Self::Claimed(object) => write!(f, "{object}, which another Composition claims"),
            Self::HasObjects(object) => write!(f, "{object}, which has objects of its own"),
        }
    }
}
