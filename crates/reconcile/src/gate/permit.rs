//! The right to send one delete.

use rondo_cluster::DeleteOptions;
use serde_json::{Value, json};

/// What the garbage collector does with the dependents of a deleted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Propagation {
    /// The dependents are deleted too.
    Background,
    /// The dependents stay, and lose their owner reference.
    Orphan,
}

/// What the Kubernetes client needs in order to delete. Only the gate can make one.
///
/// A permit has the UID and resourceVersion that the gate saw as preconditions. So the server refuses it for any other
/// object, and for a later state of the same one.
#[derive(Debug, PartialEq)]
pub struct Permit {
    preconditions: Value,
    propagation: Propagation,
    /// The annotations that have to be changed before the delete.
    notice: Option<Value>,
}

impl Permit {
    pub(super) fn for_object(live: &Value, propagation: Propagation, notice: Option<Value>) -> Self {
        let metadata = &live["metadata"];
        let preconditions = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        Self { preconditions, propagation, notice }
    }

    /// A merge patch that has to be sent first, which tells a nested Composition or instance what may go with it.
    pub fn notice(&self) -> Option<Value> {
        let annotations = self.notice.clone()?;
        let mut patch = json!({"metadata": self.preconditions});
        patch["metadata"]["annotations"] = annotations;
        Some(patch)
    }

    /// The permit for the object as the patch of [`Self::notice`] has left it.
    pub fn after_notice(self, patched: &Value) -> Self {
        Self::for_object(patched, self.propagation, None)
    }
}

impl DeleteOptions for Permit {
    fn options(&self) -> Value {
        let policy = match self.propagation {
            Propagation::Background => "Background",
            Propagation::Orphan => "Orphan",
        };
        json!({"propagationPolicy": policy, "preconditions": self.preconditions})
    }
}
