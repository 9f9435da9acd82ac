//! Applies `spec.patches` to an output, as Kustomize applies its `patches`.

mod operations;
mod selector;

use rondo_api::{OutputPatch, PatchTarget};
use rondo_limits::Stop;
use rondo_objects::identity::{describe, subject};
use rondo_objects::strategic;
use rondo_slices::awaited;
use rondo_yaml::ReadError;
use serde_json::Value;

use self::operations::OperationError;
use self::selector::{Selector, SelectorError};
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
    #[error("expected one document, or several that each name their object in a patch with no target")]
    NotOneDocument,
    #[error("expected a mapping, or a list of operations")]
    WrongType,
    #[error(transparent)]
    InvalidOperation(OperationError),
    #[error(transparent)]
    Selector(#[from] SelectorError),
    #[error("{object}: {source}")]
    OperationFailed { object: String, source: OperationError },
}

/// What a patch does to each object that it selects.
enum Edit<'a> {
    /// JSON Patch operations.
    Operations(&'a [Value]),
    StrategicMerge,
    /// `$patch: delete`.
    Delete,
}

/// Applies the patches in order. One that selects nothing gives only a warning, since a chart's values may have turned
/// its object off. `namespace` is that of the objects that name none.
pub(crate) fn apply(patches: &[OutputPatch], output: &mut Output, namespace: &str) -> Result<(), PatchFailed> {
    for (index, patch) in patches.iter().enumerate() {
        let failed = |source| PatchFailed { index, source };
        for document in documents(patch).map_err(failed)? {
            if apply_document(&document, patch.target.as_ref(), output, namespace).map_err(failed)? == 0 {
                output.results.push(warning(format!("spec.patches[{index}] selects no object")));
            }
        }
    }
    Ok(())
}

fn documents(OutputPatch { target, patch }: &OutputPatch) -> Result<Vec<Value>, PatchError> {
    let documents = rondo_yaml::documents(patch.as_bytes(), &Stop::default()).map_err(PatchError::Unreadable)?;
    if documents.is_empty() || (documents.len() > 1 && target.is_some()) {
        return Err(PatchError::NotOneDocument);
    }
    Ok(documents.into_iter().map(|document| document.value).collect())
}

/// Returns how many objects the patch has selected.
fn apply_document(
    patch: &Value,
    target: Option<&PatchTarget>,
    output: &mut Output,
    namespace: &str,
) -> Result<usize, PatchError> {
    let edit = match patch {
        Value::Array(list) => {
            operations::check(list).map_err(PatchError::InvalidOperation)?;
            Edit::Operations(list)
        }
        Value::Object(_) if patch["$patch"] == "delete" => Edit::Delete,
        Value::Object(_) => Edit::StrategicMerge,
        _ => return Err(PatchError::WrongType),
    };
    let selector = match target {
        Some(target) => Selector::new(target, namespace)?,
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
        match edit {
            Edit::Operations(list) => apply_operations(item, list)?,
            Edit::StrategicMerge => strategic::patch(item, patch),
            Edit::Delete => {
                output.items.remove(index);
                if index < output.origins.len() {
                    output.origins.remove(index);
                }
                continue;
            }
        }
        tidy_annotations(item);
    }
    Ok(selected)
}

fn apply_operations(item: &mut Value, list: &[Value]) -> Result<(), PatchError> {
    match operations::apply(item, list) {
        Ok(patched) => *item = patched,
        // In an object that is held back, the field that an operation misses may be the very one that is awaited.
        Err(_) if awaited::is_held(item) => {}
        Err(source) => return Err(PatchError::OperationFailed { object: describe(&subject(item, "")), source }),
    }
    Ok(())
}

/// As Kustomize does, makes a string of each annotation that is a number or a boolean, and drops an empty mapping.
fn tidy_annotations(item: &mut Value) {
    let Some(Value::Object(metadata)) = item.get_mut("metadata") else { return };
    let Some(Value::Object(annotations)) = metadata.get_mut("annotations") else { return };
    for value in annotations.values_mut() {
        if value.is_number() || value.is_boolean() {
            *value = value.to_string().into();
        }
    }
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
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
        apply(&[serde_json::from_value(patch).unwrap()], &mut output, "home").map(|()| output)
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
    fn a_patch_without_a_target_is_for_the_group_that_it_names() {
        for (api_version, left) in [("v1", 1), ("example.com/v1", 2)] {
            let patch =
                json!({"apiVersion": api_version, "kind": "ConfigMap", "metadata": {"name": "a"}, "$patch": "delete"});
            assert_eq!(patched(json!({"patch": patch.to_string()})).unwrap().items.len(), left);
        }
        let knative = json!({"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": "a"}});
        let core = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}});
        assert!(!Selector::of_object_named_in(&core).unwrap().selects(&knative));
    }

    #[test]
    fn a_failed_operation_names_the_patch_and_the_object() {
        let error = patched(json!({"target": {"name": "a"}, "patch": "- {op: remove, path: /none}"})).unwrap_err();
        assert!(error.to_string().starts_with("spec.patches[0]: ConfigMap a: cannot remove /none: "), "{error}");
    }
}
