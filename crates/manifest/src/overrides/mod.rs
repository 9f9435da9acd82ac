//! The `eno.azure.io/overrides` annotation: edits of a manifest that depend on the live object.

mod edit;
mod path;
#[cfg(test)]
mod tests;

use rondo_objects::expr::{Expr, ExprError, Scope, Tab};
use rondo_objects::fields;
use serde_json::{Map, Value, json};

pub use self::path::PathError;
use self::path::Step;
use crate::desired;

/// What the overrides of an object may write between them: as much as an API server takes in a request.
const MAX_WRITTEN: usize = 3 << 20;

/// One entry of the annotation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    path: Vec<Step>,
    condition: Option<Expr>,
    source: Source,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Source {
    /// Null deletes.
    Literal(Value),
    Computed(Expr),
}

/// Why the annotation was refused. Entries are counted from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OverrideError {
    /// The annotation is not JSON.
    #[error("the overrides are not valid JSON: {0}")]
    Json(String),
    /// The annotation is not an array.
    #[error("the overrides are not a JSON array")]
    NotArray,
    /// One entry is wrong.
    #[error("override {number}: {cause}")]
    Entry {
        /// Which entry.
        number: usize,
        /// What is wrong with it.
        cause: EntryError,
    },
}

/// What is wrong with one override.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    /// It is not an object.
    #[error("it is not a JSON object")]
    NotObject,
    /// It has no path.
    #[error("`path` is missing")]
    NoPath,
    /// This field is not a string.
    #[error("`{0}` is not a string")]
    NotString(&'static str),
    /// Its path does not parse.
    #[error("`path` is not valid: {0}")]
    Path(PathError),
    /// The expression in this field does not parse.
    #[error("`{0}` is not valid: {1}")]
    Expr(&'static str, ExprError),
    /// It has two sources for its value.
    #[error("it has both `value` and `valueExpression`")]
    TwoValues,
    /// One of its expressions passed a limit.
    #[error(transparent)]
    Stopped(ExprError),
    /// It would write too much, as `[*]` can multiply a value.
    #[error("the overrides write more than the limit of {} MiB", MAX_WRITTEN >> 20)]
    TooLarge,
}

/// Parses the annotation's value.
pub fn parse(annotation: &str) -> Result<Vec<Override>, OverrideError> {
    match serde_json::from_str(annotation).map_err(|e| OverrideError::Json(e.to_string()))? {
        // This is how Go writes a list that was never appended to.
        Value::Null => Ok(Vec::new()),
        Value::Array(entries) => (entries.iter().zip(1..))
            .map(|(entry, number)| Override::parse(entry).map_err(|cause| OverrideError::Entry { number, cause }))
            .collect(),
        _ => Err(OverrideError::NotArray),
    }
}

/// Applies the overrides in order. One that does not apply, or does not fit, changes nothing. Passing a limit is an
/// error, since the override that is left out may be the one that protects the object.
///
/// Expressions see `live` without Rondo's marks, never the manifest. `pathManagedByEno` asks about `manager`.
pub fn apply(
    overrides: &[Override],
    manifest: &mut Value,
    live: Option<&Value>,
    composition: &Value,
    manager: &str,
) -> Result<(), OverrideError> {
    if overrides.is_empty() {
        return Ok(());
    }
    let object = &live.cloned().map_or(json!({}), desired::unmarked);
    let entries = object["metadata"]["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
    let (tab, mut allowance) = (Tab::open(), MAX_WRITTEN);
    for (entry, number) in overrides.iter().zip(1..) {
        let refuse = |cause| OverrideError::Entry { number, cause };
        let eval = |expr: &Expr| {
            let keys: Option<Vec<_>> = entry.path.iter().map(Step::managed_key).collect();
            let managed = keys.is_some_and(|keys| fields::owns_exactly(entries, manager, &keys));
            match expr.eval_on(&tab, &Scope { object, composition, path_managed: Some(managed) }) {
                Err(error) if error.is_limit() => Err(refuse(EntryError::Stopped(error))),
                result => Ok(result.unwrap_or_default()),
            }
        };
        if entry.condition.as_ref().map(eval).transpose()?.is_some_and(|holds| holds != true) {
            continue;
        }
        let value = match &entry.source {
            Source::Literal(value) => value.clone(),
            Source::Computed(_) if live.is_none() => continue,
            Source::Computed(expr) => match eval(expr)? {
                Value::Null => continue,
                value => value,
            },
        };
        edit::write(manifest, &entry.path, &value, &mut allowance).ok_or_else(|| refuse(EntryError::TooLarge))?;
    }
    Ok(())
}

impl Override {
    /// Whether its path is at, above or under `metadata.annotations`.
    pub fn touches_annotations(&self) -> bool {
        let mut steps = self.path.iter().zip(["metadata", "annotations"]);
        steps.all(|(step, name)| matches!(step, Step::Key(key) if key == name))
    }

    fn parse(entry: &Value) -> Result<Self, EntryError> {
        let entry = entry.as_object().ok_or(EntryError::NotObject)?;
        let text = |name| match field(entry, name) {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            _ => Err(EntryError::NotString(name)),
        };
        let expr = |name| text(name)?.map(Expr::parse).transpose().map_err(|error| EntryError::Expr(name, error));
        let path = path::parse(text("path")?.ok_or(EntryError::NoPath)?).map_err(EntryError::Path)?;
        let source = match (field(entry, "value"), expr("valueExpression")?) {
            (value, None) => Source::Literal(value.clone()),
            (Value::Null, Some(expr)) => Source::Computed(expr),
            (_, Some(_)) => return Err(EntryError::TwoValues),
        };
        Ok(Self { path, condition: expr("condition")?, source })
    }
}

/// Go's decoder ignores letter case, so `Path` works on Eno.
fn field<'a>(entry: &'a Map<String, Value>, name: &str) -> &'a Value {
    let found = entry.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}
