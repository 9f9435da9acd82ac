//! What the client needs in order to delete.

use serde_json::{Value, json};

/// The right to send one delete. An object of an output is deleted with the gate's permit, and anything else with an
/// [`OwnRecord`].
pub trait DeleteOptions {
    /// The body of the delete request, with its preconditions.
    fn options(&self) -> Value;
}

/// The right to delete what Rondo keeps for itself, such as a slice, a revision or a function's pod.
pub struct OwnRecord {
    uid: Option<String>,
}

impl OwnRecord {
    /// With a `uid`, the server refuses to delete a later object of the same name. The crate that applies outputs may
    /// not call this, which its `clippy.toml` enforces.
    pub fn new(uid: Option<&str>) -> Self {
        Self { uid: uid.map(String::from) }
    }
}

impl DeleteOptions for OwnRecord {
    fn options(&self) -> Value {
        json!({"propagationPolicy": "Background", "preconditions": {"uid": self.uid}})
    }
}
