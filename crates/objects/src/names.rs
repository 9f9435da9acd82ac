//! Finds the names that every API server refuses, so that an author learns of them without a cluster.

use rondo_api::SynthesizerRef;
use rondo_api::messages::ObjectRef;
use serde_json::Value;

use crate::identity::{describe, digest, group, is_crd, is_patch, subject};
use crate::json::text;
use crate::scope;

/// The API groups that have rules of their own, which allow more.
const LENIENT_GROUPS: [&str; 4] =
    ["apiregistration.k8s.io", "certificates.k8s.io", "policy", "rbac.authorization.k8s.io"];

/// A name or namespace that every API server refuses.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    /// `metadata.namespace` breaks a rule.
    #[error("its namespace {0}")]
    Namespace(BrokenRule),
    /// `metadata.name` breaks a rule.
    #[error("its name {0}")]
    Name(BrokenRule),
}

impl InvalidName {
    /// The JSON pointer of the field that is at fault.
    pub fn pointer(&self) -> &'static str {
        match self {
            Self::Namespace(_) => "/metadata/namespace",
            Self::Name(_) => "/metadata/name",
        }
    }
}

/// The rule that a name breaks.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrokenRule {
    /// The name is not a DNS label.
    #[error("may have only lower-case letters, digits, and '-', and must begin and end with a letter or digit")]
    NotLabel,
    /// The name is not a DNS subdomain, which is labels joined by dots.
    #[error("may have only lower-case letters, digits, '-' and '.', and must begin and end with a letter or digit")]
    NotSubdomain,
    /// The name is too long.
    #[error("has {length} characters, and may have {longest}")]
    TooLong {
        /// The length of the name.
        length: usize,
        /// The limit for its kind.
        longest: usize,
    },
    /// A CRD does not have this name, which its spec dictates.
    #[error("must be its plural and its group: {0}")]
    NotPluralAndGroup(String),
}

/// Checks the name and namespace of a manifest. A kind that is neither built in nor defined by one of `crds` passes,
/// since an aggregated API may have any rule.
pub fn validate(manifest: &Value, crds: &[&Value]) -> Result<(), InvalidName> {
    if is_patch(manifest) {
        return Ok(());
    }
    let object = subject(manifest, "");
    let Some(namespaced) = scope::namespaced(&object.kind, crds) else { return Ok(()) };

    if namespaced && !object.namespace.is_empty() {
        check_label(&object.namespace).map_err(InvalidName::Namespace)?;
    }
    check_name(&object, manifest).map_err(InvalidName::Name)
}

/// A message about the first object of an output that has an invalid name.
pub fn first_refused(objects: &[Value]) -> Option<String> {
    let crds = scope::crds_among(objects);
    objects.iter().find_map(|object| {
        let invalid = validate(object, &crds).err()?;
        Some(format!("{}: {invalid}", describe(&subject(object, ""))))
    })
}

fn check_name(object: &ObjectRef, manifest: &Value) -> Result<(), BrokenRule> {
    let name = object.name.as_str();
    if is_crd(&object.kind) {
        let required = format!("{}.{}", text(manifest, "/spec/names/plural"), text(manifest, "/spec/group"));
        if name != required {
            return Err(BrokenRule::NotPluralAndGroup(required));
        }
    }
    match (group(&object.kind), object.kind.kind.as_str()) {
        ("", "Namespace" | "Service") | ("apps", "StatefulSet") => check_label(name),
        ("batch", "CronJob") => check_subdomain(name, 52),
        // A Job's name becomes a label of its pods.
        ("batch", "Job") if manifest["spec"]["manualSelector"] != true => check_subdomain(name, 63),
        ("", "Event") | (_, "IPAddress" | "CSIDriver" | "LeaseCandidate") => Ok(()),
        (group, _) if LENIENT_GROUPS.contains(&group) => Ok(()),
        _ => check_subdomain(name, 253),
    }
}

fn check_label(name: &str) -> Result<(), BrokenRule> {
    if !is_label(name) {
        return Err(BrokenRule::NotLabel);
    }
    check_length(name, 63)
}

fn check_subdomain(name: &str, longest: usize) -> Result<(), BrokenRule> {
    if !name.split('.').all(is_label) {
        return Err(BrokenRule::NotSubdomain);
    }
    check_length(name, longest)
}

fn check_length(name: &str, longest: usize) -> Result<(), BrokenRule> {
    if name.len() > longest {
        return Err(BrokenRule::TooLong { length: name.len(), longest });
    }
    Ok(())
}

fn is_label(part: &str) -> bool {
    let has_valid_characters = part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    has_valid_characters && !part.is_empty() && !part.starts_with('-') && !part.ends_with('-')
}

/// The name that tells a Symphony's variations apart: the Synthesizer's name, or else a digest of its selector.
pub fn slot(reference: &SynthesizerRef) -> String {
    if !reference.name.is_empty() {
        return reference.name.clone();
    }
    let selector = serde_json::to_string(&reference.label_selector).unwrap_or_default();
    format!("selected-{}", digest(&[&selector], 6))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_every_server_refuses_is_refused() {
        let crd = json!({"spec": {"group": "example.com", "names": {"kind": "Widget"}}});
        let long = "a".repeat(53);
        for (api_version, kind, namespace, name, expected) in [
            ("eno.azure.io/v1", "Composition", "", "Bad_Name", Some("/metadata/name")),
            ("v1", "Namespace", "", "a.b", Some("/metadata/name")),
            ("v1", "Namespace", "Ignored", "a-b", None),
            ("v1", "ConfigMap", "", "a.b", None),
            ("v1", "ConfigMap", "", "a.-b", Some("/metadata/name")),
            ("v1", "ConfigMap", "a.b", "a", Some("/metadata/namespace")),
            ("batch/v1", "CronJob", "", &long, Some("/metadata/name")),
            ("batch/v1", "Job", "", &long, None),
            ("rbac.authorization.k8s.io/v1", "ClusterRole", "", "system:Reader", None),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets", Some("/metadata/name")),
            ("example.com/v1", "Widget", "", "Big", Some("/metadata/name")),
            ("user.openshift.io/v1", "User", "", "kube:admin", None),
        ] {
            let manifest =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
            assert_eq!(validate(&manifest, &[&crd]).err().map(|invalid| invalid.pointer()), expected, "{manifest}");
        }
    }
}
