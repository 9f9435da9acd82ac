//! The right to send one delete.

use serde_json::{Value, json};

/// What the Kubernetes client needs in order to delete. It has the preconditions that tie it to the object that was
/// judged, so the server refuses it for any other object, and for a later state of that one.
#[derive(Debug, PartialEq)]
pub struct Permit {
    preconditions: Value,
    spares_dependents: bool,
    notice: Option<Value>,
}

impl Permit {
    pub(super) fn for_object(live: &Value, spares_dependents: bool, notice: Option<Value>) -> Self {
        let metadata = &live["metadata"];
        let preconditions = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        Self { preconditions, spares_dependents, notice }
    }

    /// A merge patch that has to be sent first, which tells a nested Composition or instance what may go with it.
    pub fn notice(&self) -> Option<Value> {
        let mut patch = json!({"metadata": self.preconditions});
        patch["metadata"]["annotations"] = self.notice.clone()?;
        Some(patch)
    }

    /// The permit for the object as that patch has left it.
    pub fn after_notice(self, patched: &Value) -> Self {
        Self::for_object(patched, self.spares_dependents, None)
    }
}

impl rondo_cluster::DeleteOptions for Permit {
    fn options(&self) -> Value {
        let policy = if self.spares_dependents { "Orphan" } else { "Background" };
        json!({"propagationPolicy": policy, "preconditions": self.preconditions})
    }
}
