//! Whether a kind has namespaces, as far as that is known without asking a cluster.

use rondo_api::KindRef;
use serde_json::Value;

use crate::builtin;
use crate::identity::{defined_by, group, is_crd, subject};

/// Whether objects of a kind live in namespaces; `None` if that cannot be told. `around` may hold its CRD.
pub fn namespaced(kind: &KindRef, around: &[&Value]) -> Option<bool> {
    builtin::namespaced(group(kind), &kind.kind).or_else(|| {
        let crd = around.iter().find(|crd| defined_by(crd) == (group(kind), kind.kind.as_str()))?;
        Some(crd["spec"]["scope"] != "Cluster")
    })
}

/// Puts the objects that name no namespace, and are known to need one, into `namespace`.
pub fn default_namespaces(objects: &mut [Value], namespace: &str) {
    let crds: Vec<&Value> = objects.iter().filter(|object| is_crd(&subject(object, "").kind)).collect();
    let places: Vec<_> = (objects.iter().map(|object| subject(object, "")))
        .map(|object| (namespaced(&object.kind, &crds), object.namespace.is_empty()))
        .collect();
    for (object, place) in objects.iter_mut().zip(places) {
        match (place, object.get_mut("metadata").and_then(Value::as_object_mut)) {
            ((Some(true), true), Some(meta)) => meta.insert("namespace".into(), namespace.into()),
            ((Some(false), _), Some(meta)) => meta.remove("namespace"),
            _ => None,
        };
    }
}
