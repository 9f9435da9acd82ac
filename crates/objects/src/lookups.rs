//! What a function may look up, and how messages describe a lookup.
//!
//! A lookup is an [`ObjectRef`]. With an empty name it asks for a list.

use rondo_api::Lookup;
use rondo_api::messages::ObjectRef;

use crate::identity::{describe, group, is_kind, is_namespace};

/// The kinds by which charts find out what sort of cluster they are in, each with its group. All are cluster-scoped,
/// and none is meant to hold a secret.
const PROBED: [(&str, &str); 16] = [
    ("", "Namespace"),
    ("", "Node"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
    ("config.openshift.io", "ClusterVersion"),
    ("config.openshift.io", "Infrastructure"),
    ("gateway.networking.k8s.io", "GatewayClass"),
    ("networking.k8s.io", "IngressClass"),
    ("node.k8s.io", "RuntimeClass"),
    ("rbac.authorization.k8s.io", "ClusterRole"),
    ("resource.k8s.io", "DeviceClass"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotClass"),
    ("storage.k8s.io", "CSIDriver"),
    ("storage.k8s.io", "StorageClass"),
    ("storage.k8s.io", "VolumeAttributesClass"),
];

/// Whether a lookup is a *probe*: one that a chart may make although [`allowed`] says no.
pub fn is_probe(object: &ObjectRef, namespace: &str, rules: &[Lookup]) -> bool {
    let cluster_scoped = ObjectRef { namespace: String::new(), ..object.clone() };
    PROBED.iter().any(|(group, kind)| is_kind(&object.kind, group, kind)) && !allowed(&cluster_scoped, namespace, rules)
}

/// Whether the function of a Composition in `namespace` may make a lookup, whoever owns the object. `rules` is the
/// Synthesizer's `spec.lookups`.
pub fn allowed(object: &ObjectRef, namespace: &str, rules: &[Lookup]) -> bool {
    let is_own_namespace = is_namespace(&object.kind) && object.name == namespace;
    object.namespace == namespace || is_own_namespace || rules.iter().any(|rule| covers(rule, object))
}

fn covers(rule: &Lookup, object: &ObjectRef) -> bool {
    let covers_namespace = rule.namespace.is_empty() || rule.namespace == object.namespace;
    is_kind(&object.kind, &rule.group, &rule.kind) && covers_namespace
}

/// A lookup in words, such as `every Secret in shop`.
pub fn asked(object: &ObjectRef) -> String {
    match (object.name.as_str(), object.namespace.as_str()) {
        ("", "") => format!("every {}", object.kind.kind),
        ("", namespace) => format!("every {} in {namespace}", object.kind.kind),
        _ => describe(object),
    }
}

/// Tells the author which rule would allow a lookup.
pub fn advice(object: &ObjectRef) -> String {
    format!("spec.lookups lacks {}", rule_for(object))
}

/// The item of `spec.lookups` or `spec.writes` that covers an object, as YAML.
pub fn rule_for(object: &ObjectRef) -> String {
    let mut fields = Vec::new();
    for (name, value) in [("group", group(&object.kind)), ("kind", &object.kind.kind), ("namespace", &object.namespace)]
    {
        if !value.is_empty() {
            fields.push(format!("{name}: {value}"));
        }
    }
    format!("{{{}}}", fields.join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::identity::{self, Key};

    #[test]
    fn a_function_sees_its_own_namespace_and_what_is_listed() {
        let rules = json!([{"kind": "Secret", "namespace": "shared"}, {"kind": "Service"}]);
        let rules: Vec<Lookup> = serde_json::from_value(rules).unwrap();
        for (kind, namespace, name, expected) in [
            ("Secret", "home", "a", true),
            ("Namespace", "", "home", true),
            ("Namespace", "", "other", false),
            ("Secret", "shared", "", true),
            ("Secret", "other", "a", false),
            ("Secret", "", "", false),
            ("Service", "other", "a", true),
        ] {
            let object = identity::object(&identity::kind("v1", kind), &Key::new(namespace, name));
            assert_eq!(allowed(&object, "home", &rules), expected, "{}", asked(&object));
        }
    }
}
