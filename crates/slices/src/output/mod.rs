//! Checks the output of a function before anything is stored. One invalid object refuses the whole output.

mod bounds;
mod object;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Display;

use rondo_objects::identity::{self, Identity, is_crd, is_patch, subject};
use rondo_objects::json::text;
use serde_json::Value;

pub use self::object::{IdentityError, check_identity};
use self::object::{check_content, name};

/// Why an output is refused.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    message: String,
    /// The indexes of the objects that the message is about. The first is the one to fix.
    objects: Vec<usize>,
}

impl Invalid {
    fn of(objects: &[usize], message: String) -> Self {
        Self { message, objects: objects.into() }
    }

    /// A problem of an object that can be named only by its position.
    fn at(index: usize, problem: impl Display) -> Self {
        Self::of(&[index], format!("object {} of the output {problem}", index + 1))
    }

    /// The message, led by where its object came from. `origins` has one for each object of the output, or none.
    pub fn located(&self, origins: &[String]) -> String {
        let origins: Vec<&String> = self.objects.iter().filter_map(|index| origins.get(*index)).collect();
        match origins[..] {
            [] => self.message.clone(),
            [origin, other] if origin != other => format!("{origin}: {self} (the other is from {other})"),
            [origin, ..] => format!("{origin}: {self}"),
        }
    }
}

/// An object that is valid by itself.
struct Checked {
    manifest: Value,
    /// The object's index in the output.
    index: usize,
    readiness_group: i64,
}

/// The objects of a valid output, with identical copies counted once. `namespace` is the default namespace.
pub fn validate(items: Vec<Value>, namespace: &str) -> Result<Vec<Value>, Invalid> {
    bounds::check(&items)?;

    let mut unique: Vec<Checked> = Vec::with_capacity(items.len());
    // An object can have both a manifest and a Patch, so the key says which of the two is meant.
    let mut seen: HashMap<(Identity, bool), usize> = HashMap::new();
    for (index, manifest) in items.into_iter().enumerate() {
        check_identity(&manifest).map_err(|problem| Invalid::at(index, problem))?;
        let object = subject(&manifest, namespace);
        let rules = check_content(&object.kind.kind, &manifest).map_err(|problem| {
            Invalid::of(&[index], format!("{} (object {} of the output): {problem}", name(&manifest), index + 1))
        })?;

        let checked = Checked { manifest, index, readiness_group: rules.group.number };
        match seen.entry((Identity::from(&object), is_patch(&checked.manifest))) {
            Entry::Occupied(first) => check_copy(&unique[*first.get()], &checked)?,
            Entry::Vacant(entry) => {
                entry.insert(unique.len());
                unique.push(checked);
            }
        }
    }

    check_crds_come_first(&unique)?;
    Ok(unique.into_iter().map(|checked| checked.manifest).collect())
}

/// An object may be in the output twice only if both manifests say the same.
fn check_copy(first: &Checked, copy: &Checked) -> Result<(), Invalid> {
    if same_but_for_namespace(&first.manifest, &copy.manifest) {
        return Ok(());
    }
    let message = format!(
        "{} is in the output twice, as objects {} and {}, and they differ",
        name(&copy.manifest),
        first.index + 1,
        copy.index + 1
    );
    Err(Invalid::of(&[copy.index, first.index], message))
}

/// Whether two manifests differ at most in how they spell the namespace.
pub fn same_but_for_namespace(a: &Value, b: &Value) -> bool {
    without_namespace(a) == without_namespace(b)
}

fn without_namespace(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    if let Some(Value::Object(metadata)) = manifest.get_mut("metadata") {
        metadata.remove("namespace");
    }
    manifest
}

/// A custom resource in an earlier readiness group than its CRD would wait for ever.
fn check_crds_come_first(objects: &[Checked]) -> Result<(), Invalid> {
    let mut crds = HashMap::new();
    for object in objects {
        let manifest = &object.manifest;
        if !is_patch(manifest) && is_crd(&subject(manifest, "").kind) {
            crds.insert((text(manifest, "/spec/group"), text(manifest, "/spec/names/kind")), object);
        }
    }
    if crds.is_empty() {
        return Ok(());
    }

    for object in objects {
        let kind = subject(&object.manifest, "").kind;
        if let Some(crd) = crds.get(&(identity::group(&kind), kind.kind.as_str()))
            && crd.readiness_group > object.readiness_group
        {
            let message = format!(
                "{} is in readiness group {}, so it cannot wait for {} in group {}",
                name(&object.manifest),
                object.readiness_group,
                name(&crd.manifest),
                crd.readiness_group
            );
            return Err(Invalid::of(&[object.index, crd.index], message));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn map(name: &str, value: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": value}})
    }

    fn error(items: Vec<Value>) -> String {
        validate(items, "home").unwrap_err().to_string()
    }

    #[test]
    fn identical_copies_count_once_and_differing_ones_are_refused() {
        let mut spelled = map("a", "1");
        spelled["metadata"]["namespace"] = json!("home");
        assert_eq!(validate(vec![map("a", "1"), spelled], "home").unwrap(), [map("a", "1")]);
        assert_eq!(
            error(vec![map("a", "1"), map("b", "1"), map("a", "2")]),
            "ConfigMap a is in the output twice, as objects 1 and 3, and they differ"
        );
    }

    #[test]
    fn a_refusal_says_where_its_objects_came_from() {
        let located = |items| validate(items, "home").unwrap_err().located(&["A", "B", "C"].map(String::from));
        let twice = located(vec![map("a", "1"), map("b", "1"), map("a", "2")]);
        assert!(twice.starts_with("C: ConfigMap a is") && twice.ends_with("(the other is from A)"), "{twice}");

        let mut checked = map("b", "1");
        checked["metadata"]["annotations"] = json!({"eno.azure.io/readiness": "self.("});
        assert!(located(vec![map("a", "1"), map("a", "1"), checked]).starts_with("C: ConfigMap b"));

        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "c", "annotations": {"eno.azure.io/readiness-group": "1"}},
            "spec": {"group": "g", "names": {"kind": "K"}},
        });
        let early = json!({"apiVersion": "g/v1", "kind": "K", "metadata": {"name": "k"}});
        let order = located(vec![crd.clone(), crd, early]);
        assert!(order.starts_with("C: K k is in") && order.ends_with("(the other is from A)"), "{order}");
    }

    #[test]
    fn an_identity_must_be_whole_and_fit_a_url() {
        assert_eq!(
            error(vec![json!({"apiVersion": "v1", "kind": "Pod"})]),
            "object 1 of the output has no metadata.name"
        );
        assert_eq!(error(vec![json!(7)]), "object 1 of the output has no apiVersion");
        for name in ["..", "a/status", "a%2fb"] {
            assert!(error(vec![map(name, "")]).ends_with("which Kubernetes does not allow"));
        }
        let numbered = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": 7}});
        assert!(error(vec![numbered]).contains("metadata.namespace that is not a string"));
    }
}
