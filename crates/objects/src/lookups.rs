//! What a function may look up.

use rondo_api::Lookup;
use rondo_api::messages::ObjectRef;

use crate::identity::{describe, group, is_kind, is_namespace};

/// Whether a function may see an object, or with an empty name a list, whoever owns it.
pub fn allowed(object: &ObjectRef, namespace: &str, listed: &[Lookup]) -> bool {
    let lists = |one: &Lookup| {
        is_kind(&object.kind, &one.group, &one.kind) && ["", &object.namespace].contains(&&*one.namespace)
    };
    object.namespace == namespace || is_namespace(&object.kind) && object.name == namespace || listed.iter().any(lists)
}

/// What was asked for, in words.
pub fn asked(object: &ObjectRef) -> String {
    match (object.name.as_str(), object.namespace.as_str()) {
        ("", "") => format!("every {}", object.kind.kind),
        ("", namespace) => format!("every {} in {namespace}", object.kind.kind),
        _ => describe(object),
    }
}

/// What would allow it.
pub fn advice(object: &ObjectRef) -> String {
    format!("spec.lookups lacks {}", rule_for(object))
}

/// The item of `spec.lookups` or `spec.writes` that covers an object, as YAML.
pub fn rule_for(object: &ObjectRef) -> String {
    let fields = [("group", group(&object.kind)), ("kind", &object.kind.kind), ("namespace", &object.namespace)];
    let fields = fields.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}"));
    format!("{{{}}}", Vec::from_iter(fields).join(", "))
}
