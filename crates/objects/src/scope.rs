//! Whether a kind has namespaces, as far as that is known without asking a cluster.

use rondo_api::KindRef;
use serde_json::Value;

use crate::builtin;
use crate::identity::{defined_by, group, is_crd, subject};
use crate::json::text;

/// Whether objects of a kind live in namespaces. Gives `None` unless the kind is built in or one of `crds` defines it.
pub fn namespaced(kind: &KindRef, crds: &[&Value]) -> Option<bool> {
    builtin::namespaced(group(kind), &kind.kind).or_else(|| {
        let crd = crds.iter().find(|crd| defined_by(crd) == (group(kind), kind.kind.as_str()))?;
        Some(crd["spec"]["scope"] != "Cluster")
    })
}

pub(crate) fn crds_among(objects: &[Value]) -> Vec<&Value> {
    objects.iter().filter(|object| is_crd(&subject(object, "").kind)).collect()
}

/// Puts each namespaced object that names no namespace into `namespace`, and takes the namespace from each
/// cluster-scoped one. Objects of unknown scope stay as they are.
pub fn default_namespaces(objects: &mut [Value], namespace: &str) {
    let crds = crds_among(objects);
    let scopes: Vec<_> = objects.iter().map(|object| namespaced(&subject(object, "").kind, &crds)).collect();

    for (object, namespaced) in objects.iter_mut().zip(scopes) {
        let lacks_namespace = text(object, "/metadata/namespace").is_empty();
        let Some(Value::Object(metadata)) = object.get_mut("metadata") else { continue };
        if namespaced == Some(true) && lacks_namespace {
            metadata.insert("namespace".into(), namespace.into());
        } else if namespaced == Some(false) {
            metadata.remove("namespace");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_objects_of_known_scope_get_or_lose_a_namespace() {
        for (api_version, kind, given, expected) in [
            ("v1", "Secret", "", "home"),
            ("v1", "Secret", "other", "other"),
            ("v1", "Namespace", "other", ""),
            ("example.com/v1", "Unknown", "", ""),
            ("example.com/v1", "Unknown", "other", "other"),
        ] {
            let mut objects = [json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": given}})];
            default_namespaces(&mut objects, "home");
            assert_eq!(text(&objects[0], "/metadata/namespace"), expected, "{kind} in {given:?}");
        }
    }
}
