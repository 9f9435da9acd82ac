//! Applies `spec.patches` to an output, as Kustomize applies its `patches`.

use std::collections::BTreeMap;

use regex_automata::meta::Regex;
use rondo_api::{OutputPatch, PatchTarget};
use rondo_limits::Stop;
use rondo_objects::identity::{describe, group, subject};
use rondo_objects::selector::Labels;
use rondo_objects::strategic;
use rondo_slices::awaited;
use rondo_yaml::{Document, ReadError};
use serde_json::Value;

use crate::Output;
use crate::output::warning;

/// One of `spec.patches` cannot be applied.
#[derive(Debug, thiserror::Error)]
#[error("spec.patches[{index}]: {source}")]
pub(crate) struct PatchFailed {
    index: usize,
    source: PatchError,
}

#[derive(Debug, thiserror::Error)]
enum PatchError {
    #[error("the patch is invalid at {0}")]
    Unreadable(#[source] ReadError),
    #[error("expected one document")]
    NotOneDocument,
    #[error("expected a mapping, or a list of operations")]
    WrongType,
    #[error("an operation is invalid: {0}")]
    InvalidOperation(#[source] serde_json::Error),
    #[error("it needs a target, or a patch with a kind and a name")]
    NoTarget,
    #[error("target.name is not a regular expression")]
    InvalidName,
    #[error("target.labelSelector: {0}")]
    InvalidSelector(String),
    #[error("{object}: {source}")]
    OperationFailed { object: String, source: json_patch::PatchError },
}

/// What a patch does to each object that it selects.
enum Edit {
    /// RFC 6902 operations.
    Operations(json_patch::Patch),
    StrategicMerge,
    /// `$patch: delete`.
    Delete,
}

/// Applies the patches in order. One that selects nothing gives only a warning, since a chart's values may have turned
/// its object off.
pub(crate) fn apply(patches: &[OutputPatch], output: &mut Output) -> Result<(), PatchFailed> {
    for (index, patch) in patches.iter().enumerate() {
        let selected = apply_one(patch, output).map_err(|source| PatchFailed { index, source })?;
        if selected == 0 {
            output.results.push(warning(format!("spec.patches[{index}] selects no object")));
        }
    }
    Ok(())
}

/// Returns how many objects the patch has selected.
fn apply_one(OutputPatch { target, patch }: &OutputPatch, output: &mut Output) -> Result<usize, PatchError> {
    let documents = rondo_yaml::documents(patch.as_bytes(), &Stop::default()).map_err(PatchError::Unreadable)?;
    let [Document { value: patch, .. }] = &documents[..] else { return Err(PatchError::NotOneDocument) };
    let edit = match patch {
        Value::Array(_) => {
            Edit::Operations(serde_json::from_value(patch.clone()).map_err(PatchError::InvalidOperation)?)
        }
        Value::Object(_) if patch["$patch"] == "delete" => Edit::Delete,
        Value::Object(_) => Edit::StrategicMerge,
        _ => return Err(PatchError::WrongType),
    };
    let selector = match target {
        Some(target) => Selector::new(target.clone(), String::new())?,
        None => Selector::of_object_named_in(patch)?,
    };

    let mut selected = 0;
    // Backwards, so that deleting an item does not move those still to come.
    for index in (0..output.items.len()).rev() {
        let item = &mut output.items[index];
        if !selector.selects(item) {
            continue;
        }
        selected += 1;
        match &edit {
            Edit::Operations(operations) => apply_operations(item, operations)?,
            Edit::StrategicMerge => strategic::patch(item, patch),
            Edit::Delete => {
                output.items.remove(index);
                if index < output.origins.len() {
                    output.origins.remove(index);
                }
            }
        }
    }
    Ok(selected)
}

fn apply_operations(item: &mut Value, operations: &json_patch::Patch) -> Result<(), PatchError> {
    // In an object that is held back, the field that an operation misses may be the very one that is awaited.
    let may_fail = awaited::is_held(item);
    let object = describe(&subject(item, ""));
    match json_patch::patch(item, operations) {
        Err(source) if !may_fail => Err(PatchError::OperationFailed { object, source }),
        _ => Ok(()),
    }
}

/// Which objects a patch applies to. An empty field matches any object.
struct Selector {
    target: PatchTarget,
    namespace: String,
    name: Regex,
    labels: Labels,
}

impl Selector {
    fn new(target: PatchTarget, namespace: String) -> Result<Self, PatchError> {
        let name = Regex::new(&format!("^(?:{})$", target.name)).map_err(|_| PatchError::InvalidName)?;
        let labels = target.label_selector.parse::<Labels>();
        let labels = labels.map_err(|why| PatchError::InvalidSelector(why.to_string()))?;
        Ok(Self { target, namespace, name, labels })
    }

    fn of_object_named_in(patch: &Value) -> Result<Self, PatchError> {
        let named = subject(patch, "");
        if named.name.is_empty() || named.kind.kind.is_empty() {
            return Err(PatchError::NoTarget);
        }
        let target = PatchTarget {
            group: group(&named.kind).into(),
            name: named.name.replace('.', r"\."),
            kind: named.kind.kind,
            ..Default::default()
        };
        Self::new(target, named.namespace)
    }

    fn selects(&self, item: &Value) -> bool {
        let matches = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        // An object that names no namespace matches a patch for any.
        let object = subject(item, &self.namespace);
        matches(&self.target.group, group(&object.kind))
            && matches(&self.target.kind, &object.kind.kind)
            && matches(&self.namespace, &object.namespace)
            && (self.target.name.is_empty() || self.name.is_match(&object.name))
            && self.labels.selects(&labels_of(item))
    }
}

fn labels_of(item: &Value) -> BTreeMap<String, String> {
    let labels = item["metadata"]["labels"].as_object().into_iter().flatten();
    labels.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Applies one patch to the ConfigMaps `a` and `b`, of which `b` has the label `tier=web`.
    fn patched(patch: Value) -> Result<Output, PatchFailed> {
        let items = [json!({"name": "a"}), json!({"name": "b", "labels": {"tier": "web"}})]
            .map(|metadata| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        let mut output = Output { items: items.into(), origins: vec!["a".into(), "b".into()], ..Default::default() };
        apply(&[serde_json::from_value(patch).unwrap()], &mut output).map(|()| output)
    }

    #[test]
    fn a_deleted_object_takes_its_origin_with_it() {
        let output = patched(json!({"patch": "kind: ConfigMap\nmetadata: {name: a}\n$patch: delete"})).unwrap();
        assert_eq!(output.items.len(), 1);
        assert_eq!(output.origins, ["b"]);
    }

    #[test]
    fn a_target_selects_by_label_and_warns_if_it_selects_nothing() {
        let output = patched(json!({"target": {"labelSelector": "tier=web"}, "patch": "seen: true"})).unwrap();
        assert_eq!([&output.items[0]["seen"], &output.items[1]["seen"]], [&Value::Null, &json!(true)]);

        let output = patched(json!({"target": {"name": "a.+"}, "patch": "seen: true"})).unwrap();
        assert_eq!(output.results[0].message, "spec.patches[0] selects no object");
    }

    #[test]
    fn a_failed_operation_names_the_patch_and_the_object() {
        let error = patched(json!({"target": {"name": "a"}, "patch": "- {op: remove, path: /none}"})).unwrap_err();
        assert!(error.to_string().starts_with("spec.patches[0]: ConfigMap a: "), "{error}");
    }
}
