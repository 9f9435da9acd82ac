//! What the gate is told about a deletion.

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::{self, Origin};
use rondo_objects::identity::Key;
use serde_json::Value;

use super::approvals::Approvals;
use super::contents::{Contents, Loss};
use super::purpose::{DeletedBy, Purpose};

/// A deletion that somebody wants.
#[derive(Clone, Debug)]
pub struct DeletionRequest<'a> {
    /// Why the object is to be deleted.
    pub purpose: Purpose,
    /// The object. It has no namespace if its kind is cluster-scoped.
    pub object: &'a ObjectRef,
    /// The object as it was read. For one that is delivered in a ManifestWork, this is its manifest.
    pub live: &'a Value,
    /// How the object came to be.
    pub origin: Origin,
    /// Whether the manifest, the Composition or the live object says that the object is to stay.
    pub protected: bool,
    /// Whether the object's data may go without approval, as when its manifest says so.
    pub disposable: bool,
    /// The message that says how the prune limit is passed, if it is.
    pub over_limit: Option<&'a str>,
    /// A desired object of the same kind that the server has refused, and that may be meant to replace this one.
    pub failed_successor: Option<&'a ObjectRef>,
    /// What people have decided.
    pub approvals: &'a Approvals,
}

/// What takes further reads to find out. Each field is `None` until the gate has asked for it.
#[derive(Default)]
pub struct DeletionFacts {
    /// The other Compositions that want the object, and are not being deleted themselves.
    pub wanted_by: Option<Vec<Key>>,
    /// What would go with the object.
    pub contents: Option<Contents>,
}

/// Whether a manifest, or the live object that was made from it, allows its data to go without approval.
pub fn is_disposable(manifest: &Value) -> bool {
    marks::annotation(manifest, keys::PRUNE) == "true"
}

impl<'a> DeletionRequest<'a> {
    /// A request for an object that nothing protects, and that no limit concerns.
    pub fn new(
        purpose: Purpose,
        object: &'a ObjectRef,
        live: &'a Value,
        origin: Origin,
        approvals: &'a Approvals,
    ) -> Self {
        Self {
            purpose,
            object,
            live,
            origin,
            approvals,
            protected: false,
            disposable: false,
            over_limit: None,
            failed_successor: None,
        }
    }

    /// Whether data may go without an approval. A person who deletes a Composition consents to losing its data.
    pub fn has_consent(&self) -> bool {
        self.disposable || self.purpose == Purpose::Teardown(DeletedBy::Person)
    }

    /// The loss of the object itself, by which an approval names it.
    pub(super) fn own_loss(&self) -> Loss {
        let mut loss = Loss::of(self.object, self.live);
        // A StatefulSet that shrinks is not lost, so the approval holds even if it is recreated on the way.
        if self.purpose == Purpose::Shrink {
            loss.uid.clear();
        }
        loss
    }
}
