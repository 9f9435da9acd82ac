//! What the watcher keeps of a namespace.

use rondo_api::keys;
use rondo_manifest::marks;
use rondo_objects::json::text;
use rondo_objects::{fields, meta};
use serde_json::Value;

/// What the watcher keeps of a namespace.
pub struct Namespace {
    pub(crate) name: String,
    /// The UID of the namespace, if Rondo recreated it and has yet to delete it.
    pub(crate) recreated: Option<String>,
}

impl Namespace {
    /// The field manager that tells a namespace that Rondo recreated from one that merely carries the annotation.
    pub const MANAGER: &str = "rondo-recovery";

    /// Reduces the metadata of a namespace.
    pub fn of(json: &str) -> Option<Self> {
        let live: Value = serde_json::from_str(json).ok()?;
        let annotation = ["metadata", "annotations", keys::RECREATION_REASON];
        let is_recreated = fields::holds(marks::managed_fields(&live), Self::MANAGER, &annotation);
        let recreated = (is_recreated && !meta::terminating(&live)).then(|| text(&live, "/metadata/uid").into());
        Some(Self { name: text(&live, "/metadata/name").into(), recreated })
    }
}
