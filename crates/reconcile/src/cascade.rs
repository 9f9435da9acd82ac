//! What would go with an object if it were deleted.

use std::fmt;

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::{self, Origin, Owner, Ownership};
use rondo_objects::identity::{describe, is_kind};
use rondo_objects::kinds;
use serde_json::Value;

use super::gate::{self, Loss};

/// What would go with an object.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The metadata of the claims that it owns, or that a StatefulSet's retention policy deletes.
    pub claims: Vec<Value>,
    /// The data of a nested Composition or instance. In a Namespace or CRD, also what Rondo did not make.
    pub losses: Vec<Loss>,
    /// The objects that a Namespace or CRD must not take along.
    pub dependents: Vec<Dependent>,
    /// A new nested Composition or instance that has yet to be applied, and may then claim that data.
    pub awaited_successor: Option<ObjectRef>,
    /// Whether this cannot be looked into, so that a custom resource, Namespace or CRD has to be taken for data.
    pub is_blind: bool,
}

/// An object that must not be deleted along with what holds it. Each has the object in words.
#[derive(Clone, Debug, PartialEq)]
pub enum Dependent {
    /// The synthesis still wants it.
    Wanted(String),
    /// It is to be deleted first, in its own turn.
    Pending(String),
    /// The same, and that waits for approval.
    Held(String),
    /// It is to be kept.
    Protected(String),
    /// It belongs to the Composition that is named second.
    OfAnother(String, String),
    /// Another Composition claims it.
    Claimed(String),
    /// It is somebody else's Composition or Symphony.
    HasObjects(String),
}

impl Dependent {
    pub(super) fn is_held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    /// Whether the same Composition is going to remove it.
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

/// What an object in a Namespace, or of a CRD's kind, means for the deletion of that.
#[derive(Debug, PartialEq)]
pub enum Content {
    /// It forbids the deletion.
    Dependent(Dependent),
    /// It is data.
    Data(Loss),
    /// Somebody else has made it, so no manifest brings it back.
    Foreign(Loss),
    /// Nothing is lost with it.
    Harmless,
}

impl Content {
    /// Judges the metadata of an object that is not being deleted already. `in_namespace` is false within a CRD.
    pub fn of(live: &Value, object: &ObjectRef, owner: &Owner, in_namespace: bool) -> Self {
        let ownership = owner.judge(live, object, None);
        if let Some(dependent) = dependent(live, object, owner, &ownership) {
            return Self::Dependent(dependent);
        }
        if gate::is_disposable(live) || kinds::is_composition(&object.kind) {
            return Self::Harmless;
        }
        if kinds::is_data_itself(&object.kind, live) {
            return Self::Data(Loss::of(object, live));
        }
        // What has an owner was made by a controller, and it is that owner which counts.
        let is_derived = in_namespace && live["metadata"]["ownerReferences"][0].is_object();
        let is_rondos = ownership == Ownership::Marked || owner.origin_even_if_released(live, object) == Origin::Made;
        if is_derived || is_rondos || kinds::is_in_every_namespace(object) || kinds::is_transient(&object.kind) {
            return Self::Harmless;
        }
        Self::Foreign(Loss::of(object, live))
    }
}

fn dependent(live: &Value, object: &ObjectRef, owner: &Owner, ownership: &Ownership) -> Option<Dependent> {
    let has_objects = kinds::is_composition(&object.kind) || is_kind(&object.kind, rondo_api::GROUP, "Symphony");
    let name = describe(object);
    match ownership {
        Ownership::Other(_) => Some(Dependent::OfAnother(name, marks::annotation(live, keys::OWNER).into())),
        _ if marks::protected(live) => Some(Dependent::Protected(name)),
        _ if !owner.claimants(live).is_empty() => Some(Dependent::Claimed(name)),
        Ownership::Free if has_objects => Some(Dependent::HasObjects(name)),
        _ => None,
    }
}
