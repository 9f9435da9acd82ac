//! JSON Patch operations as Kustomize applies them, which is more lenient than RFC 6902.
//!
//! Every object counts as having annotations, `replace` may name a field that is absent, `test` finds null there, and
//! a negative index counts from the end of its list.

use json_patch::{PatchErrorKind, PatchOperation};
use serde_json::Value;

/// An operation could not be applied.
#[derive(Debug, thiserror::Error)]
pub(super) enum OperationError {
    #[error("an operation is invalid: {0}")]
    Invalid(#[source] serde_json::Error),
    #[error("cannot {verb} {path}: {kind}")]
    Failed { verb: String, path: String, kind: PatchErrorKind },
}

/// Fails unless each item is an operation, whatever object it is applied to.
pub(super) fn check(operations: &[Value]) -> Result<(), OperationError> {
    operations.iter().try_for_each(|operation| parse(operation.clone()).map(drop))
}

/// The object after all the operations.
pub(super) fn apply(object: &Value, operations: &[Value]) -> Result<Value, OperationError> {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && metadata.get("annotations").is_none_or(Value::is_null)
    {
        metadata.insert("annotations".into(), Value::Object(Default::default()));
    }

    for operation in operations {
        let Some(strict) = as_rfc_6902(operation, &object) else { continue };
        json_patch::patch(&mut object, &[parse(strict)?]).map_err(|error| OperationError::Failed {
            verb: operation["op"].as_str().unwrap_or_default().into(),
            path: operation["path"].as_str().unwrap_or_default().into(),
            kind: error.kind,
        })?;
    }
    Ok(object)
}

fn parse(operation: Value) -> Result<PatchOperation, OperationError> {
    serde_json::from_value(operation).map_err(OperationError::Invalid)
}

/// The operation that does the same to `object` under RFC 6902, or `None` if there is nothing to do.
fn as_rfc_6902(operation: &Value, object: &Value) -> Option<Value> {
    let verb = operation["op"].as_str().unwrap_or_default();
    let inserts = matches!(verb, "add" | "copy" | "move");
    let path = without_negative_indexes(operation["path"].as_str().unwrap_or_default(), object, inserts);
    let parent = path.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent));
    let is_absent_field = parent.is_some_and(Value::is_object) && object.pointer(&path).is_none();

    let mut strict = operation.clone();
    match verb {
        "test" if is_absent_field && operation["value"].is_null() => return None,
        "replace" if is_absent_field => strict["op"] = "add".into(),
        _ => {}
    }
    strict["path"] = path.into();
    if let Some(from) = operation["from"].as_str() {
        strict["from"] = without_negative_indexes(from, object, false).into();
    }
    Some(strict)
}

/// A JSON pointer with its indexes counted from the start. If it `inserts`, a final -1 is the place after the last item.
fn without_negative_indexes(pointer: &str, object: &Value, inserts: bool) -> String {
    let mut resolved = String::new();
    let mut steps = pointer.split('/').skip(1).peekable();
    while let Some(step) = steps.next() {
        let is_insertion = inserts && steps.peek().is_none();
        let length = object.pointer(&resolved).and_then(Value::as_array).map(|list| list.len());
        let from_end = step.strip_prefix('-').and_then(|count| count.parse::<usize>().ok());
        let index =
            length.zip(from_end).and_then(|(length, count)| (length + usize::from(is_insertion)).checked_sub(count));

        resolved.push('/');
        match index {
            Some(index) => resolved.push_str(&index.to_string()),
            None => resolved.push_str(step),
        }
    }
    resolved
}
