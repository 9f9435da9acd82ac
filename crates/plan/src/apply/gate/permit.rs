//! The right to send one delete.

use serde_json::{Value, json};

/// What the Kubernetes client needs in order to delete. It has the preconditions that tie it to the object that was
/// judged, so the server refuses it for any other object, and for a later state of that one.
#[derive(Debug, PartialEq)]
pub struct Permit {
    preconditions: Value,
    spares_dependents: bool,
}

impl Permit {
    pub(super) fn for_object(live: &Value, spares_dependents: bool) -> Self {
        let metadata = &live["metadata"];
        let preconditions = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        Self { preconditions, spares_dependents }
    }

    /// For what Rondo keeps for itself, such as a slice, a revision or a function's pod, and never for an object of an
    /// output. The crate that applies outputs may not call this, which its `clippy.toml` enforces.
    pub fn for_own_record(uid: Option<&str>) -> Self {
        Self { preconditions: json!({"uid": uid}), spares_dependents: false }
    }

    /// The body of the delete request.
    pub fn options(&self) -> Value {
        let policy = if self.spares_dependents { "Orphan" } else { "Background" };
        json!({"propagationPolicy": policy, "preconditions": self.preconditions})
    }
}
