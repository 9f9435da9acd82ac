//! Reads a live CRD.

use rondo_api::{Cause, KindRef, Severity, keys, reasons};
use rondo_manifest::marks::annotation;
use rondo_objects::identity;
use rondo_objects::json::text;
use rondo_objects::words::cause;
use serde_json::Value;

use crate::schema::storage_version;

/// The name of the Synthesizer that defines a CRD. It is empty if no Synthesizer does.
pub fn owner(crd: &Value) -> &str {
    annotation(crd, keys::DEFINED_BY)
}

/// The kind of a CRD's objects, in the version in which they are stored.
pub fn kind(crd: &Value) -> KindRef {
    let (group, kind) = identity::defined_by(crd);
    identity::kind(&format!("{group}/{}", text(storage_version(crd), "/name")), kind)
}

/// Whether the server serves a CRD's objects. It goes on doing so when it refuses a new name.
pub fn is_established(crd: &Value) -> bool {
    condition(crd, "Established")["status"] == "True"
}

/// Why the server does not serve a CRD as it is written, if it does not.
pub fn unserved(crd: &Value) -> Option<Cause> {
    let names_accepted = condition(crd, "NamesAccepted");
    if names_accepted["status"] == "False" {
        let why = format!("the server refuses its names: {}", text(names_accepted, "/message"));
        return Some(cause(reasons::NAME_TAKEN, Severity::Stalled, why));
    }
    if !is_established(crd) {
        return Some(cause(reasons::RECONCILING, Severity::Waiting, "the server has yet to serve its kind"));
    }
    None
}

fn condition<'a>(crd: &'a Value, name: &str) -> &'a Value {
    let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}
