//! The names that an API server refuses, for telling an author who has none at hand.

use rondo_api::SynthesizerRef;
use serde_json::Value;

use crate::identity::{describe, digest, group, is_crd, is_patch, subject, text};
use crate::scope;

/// These have rules of their own, which allow more.
const LENIENT: [&str; 4] = ["apiregistration.k8s.io", "certificates.k8s.io", "policy", "rbac.authorization.k8s.io"];

/// The JSON pointer of a name that every server refuses, and why. `crds` tell of kinds that are not built in: an
/// aggregated API may have any rule.
pub fn check(manifest: &Value, crds: &[&Value]) -> Result<(), (&'static str, String)> {
    let object = subject(manifest, "");
    let (kind, name) = ((group(&object.kind), object.kind.kind.as_str()), object.name.as_str());
    let Some(namespaced) = scope::namespaced(&object.kind, crds).filter(|_| !is_patch(manifest)) else { return Ok(()) };
    if namespaced && !object.namespace.is_empty() {
        fits(&object.namespace, 63, false).map_err(|rule| ("/metadata/namespace", format!("its namespace {rule}")))?;
    }
    let defined = format!("{}.{}", text(manifest, "/spec/names/plural"), text(manifest, "/spec/group"));
    let verdict = match kind {
        ("", "Namespace" | "Service") | ("apps", "StatefulSet") => fits(name, 63, false),
        ("batch", "CronJob") => fits(name, 52, true),
        // Its name becomes a label of its pods.
        ("batch", "Job") if manifest["spec"]["manualSelector"] != true => fits(name, 63, true),
        _ if is_crd(&object.kind) && name != defined => Err(format!("must be its plural and its group: {defined}")),
        ("", "Event") | (_, "IPAddress" | "CSIDriver" | "LeaseCandidate") => Ok(()),
        (group, _) if LENIENT.contains(&group) => Ok(()),
        _ => fits(name, 253, true),
    };
    verdict.map_err(|rule| ("/metadata/name", format!("its name {rule}")))
}

/// What is wrong with the first of an output's objects whose name every server refuses.
pub fn first_refused(objects: &[Value]) -> Option<String> {
    let crds: Vec<&Value> = objects.iter().filter(|object| is_crd(&subject(object, "").kind)).collect();
    objects
        .iter()
        .find_map(|object| Some(format!("{}: {}", describe(&subject(object, "")), check(object, &crds).err()?.1)))
}

fn fits(name: &str, longest: usize, dots: bool) -> Result<(), String> {
    let label = |part: &str| {
        part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !(part.is_empty() || part.starts_with('-') || part.ends_with('-'))
    };
    let (valid, others) = if dots { (name.split('.').all(label), "'-' and '.'") } else { (label(name), "and '-'") };
    match name.len() {
        _ if !valid => Err(format!(
            "may have only lower-case letters, digits, {others}, and must begin and end with a letter or digit"
        )),
        length if length > longest => Err(format!("has {length} characters, and may have {longest}")),
        _ => Ok(()),
    }
}

/// What tells variations apart: the Synthesizer's name, or else its selector.
pub fn slot(reference: &SynthesizerRef) -> String {
    match reference.name.as_str() {
        "" => {
            format!("selected-{}", digest(&[&serde_json::to_string(&reference.label_selector).unwrap_or_default()], 6))
        }
        name => name.into(),
    }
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
            assert_eq!(check(&manifest, &[&crd]).err().map(|(pointer, _)| pointer), expected, "{manifest}");
        }
    }
}
