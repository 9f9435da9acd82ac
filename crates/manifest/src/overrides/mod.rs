//! The `eno.azure.io/overrides` annotation: edits of a manifest that depend on the live object.

mod edit;
mod path;
#[cfg(test)]
mod tests;

use rondo_objects::compare::changed_paths;
use rondo_objects::expr::{Expr, ExprError, ObjectBudget, Scope};
use rondo_objects::fields;
use serde_json::{Map, Value, json};

pub use self::path::PathError;
use self::path::PathStep;
use crate::marks;

/// What the overrides of an object may write between them: as much as an API server takes in a request.
const MAX_WRITTEN: usize = 3 << 20;

/// One entry of the annotation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    path: Vec<PathStep>,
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
        /// What is wrong with that entry.
        cause: EntryError,
    },
}

/// What is wrong with one override.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    /// The entry is not an object.
    #[error("it is not a JSON object")]
    NotObject,
    /// The entry has no path.
    #[error("`path` is missing")]
    NoPath,
    /// This field is not a string.
    #[error("`{0}` is not a string")]
    NotString(&'static str),
    /// The path does not parse.
    #[error("`path` is not valid: {0}")]
    Path(PathError),
    /// The expression in this field does not parse.
    #[error("`{0}` is not valid: {1}")]
    Expr(&'static str, ExprError),
    /// The entry has two sources for its value.
    #[error("it has both `value` and `valueExpression`")]
    TwoValues,
    /// One of the entry's expressions passed a limit, or has a pattern that cannot be compiled.
    #[error(transparent)]
    Stopped(ExprError),
    /// The entry would write too much, as `[*]` can multiply a value.
    #[error("the overrides write more than the limit of {} MiB", MAX_WRITTEN >> 20)]
    TooLarge,
}

/// Parses the annotation's value.
pub fn parse(annotation: &str) -> Result<Vec<Override>, OverrideError> {
    let entries = match serde_json::from_str(annotation) {
        Ok(Value::Array(entries)) => entries,
        // This is how Go writes a list that was never appended to.
        Ok(Value::Null) => Vec::new(),
        Ok(_) => return Err(OverrideError::NotArray),
        Err(error) => return Err(OverrideError::Json(error.to_string())),
    };
    let numbered = entries.iter().zip(1..);
    numbered
        .map(|(entry, number)| Override::parse(entry).map_err(|cause| OverrideError::Entry { number, cause }))
        .collect()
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
    let evaluator =
        Evaluator { live: live.cloned().map(marks::unmarked), composition, manager, budget: ObjectBudget::open() };
    let mut allowance = MAX_WRITTEN;
    for (entry, number) in overrides.iter().zip(1..) {
        let refuse = |cause| OverrideError::Entry { number, cause };
        if let Some(value) = evaluator.value_of(entry).map_err(refuse)? {
            edit::write(manifest, &entry.path, &value, &mut allowance).map_err(|_| refuse(EntryError::TooLarge))?;
        }
    }
    Ok(())
}

/// Whether two versions of an object differ where one of these overrides writes.
pub fn differ_within<'a>(overrides: impl Iterator<Item = &'a Override>, one: &Value, other: &Value) -> bool {
    let mut blanked = [one.clone(), other.clone()];
    let mut allowance = MAX_WRITTEN;
    for entry in overrides {
        for object in &mut blanked {
            // Past the limit, less is blanked, and a difference may go unseen.
            let _ = edit::write(object, &entry.path, &json!(""), &mut allowance);
        }
    }
    let remaining = changed_paths(&blanked[0], &blanked[1]);
    changed_paths(one, other).iter().any(|path| !remaining.contains(path))
}

/// Evaluates the expressions in the overrides of one object.
struct Evaluator<'a> {
    /// The live object without its marks, if it exists.
    live: Option<Value>,
    composition: &'a Value,
    manager: &'a str,
    budget: ObjectBudget,
}

impl Evaluator<'_> {
    /// The value that an override writes, or `None` if the override does not apply.
    fn value_of(&self, entry: &Override) -> Result<Option<Value>, EntryError> {
        if let Some(condition) = &entry.condition
            && self.eval(condition, &entry.path)? != Value::Bool(true)
        {
            return Ok(None);
        }
        match &entry.source {
            Source::Literal(value) => Ok(Some(value.clone())),
            Source::Computed(_) if self.live.is_none() => Ok(None),
            // Only a literal null deletes.
            Source::Computed(expr) => match self.eval(expr, &entry.path)? {
                Value::Null => Ok(None),
                value => Ok(Some(value)),
            },
        }
    }

    /// An expression that fails gives null. Only one that Rondo cannot finish is an error.
    fn eval(&self, expr: &Expr, path: &[PathStep]) -> Result<Value, EntryError> {
        let absent = json!({});
        let object = self.live.as_ref().unwrap_or(&absent);

        let steps: Option<Vec<String>> = path.iter().map(PathStep::managed_key).collect();
        let is_managed =
            steps.is_some_and(|steps| fields::owns_exactly(marks::managed_fields(object), self.manager, &steps));

        let scope = Scope { object, composition: self.composition, path_managed: Some(is_managed) };
        match expr.eval_within(&self.budget, &scope) {
            Ok(value) => Ok(value),
            Err(error) if error.is_inconclusive() => Err(EntryError::Stopped(error)),
            Err(_) => Ok(Value::Null),
        }
    }
}

impl Override {
    /// Whether the override's path is at, above or under `metadata.annotations`.
    pub fn touches_annotations(&self) -> bool {
        let mut steps = self.path.iter().zip(["metadata", "annotations"]);
        steps.all(|(step, name)| matches!(step, PathStep::Key(key) if key == name))
    }

    /// Whether the override depends on the Composition's metadata.
    pub fn reads_composition(&self) -> bool {
        let value_does = matches!(&self.source, Source::Computed(expr) if expr.reads_composition());
        value_does || self.condition.as_ref().is_some_and(Expr::reads_composition)
    }

    fn parse(entry: &Value) -> Result<Self, EntryError> {
        let entry = entry.as_object().ok_or(EntryError::NotObject)?;
        let path = text_field(entry, "path")?.ok_or(EntryError::NoPath)?;
        let path = path::parse(path).map_err(EntryError::Path)?;
        let source = match (field(entry, "value"), expr_field(entry, "valueExpression")?) {
            (value, None) => Source::Literal(value.clone()),
            (Value::Null, Some(expr)) => Source::Computed(expr),
            (_, Some(_)) => return Err(EntryError::TwoValues),
        };
        Ok(Self { path, condition: expr_field(entry, "condition")?, source })
    }
}

/// An empty string counts as absent, since Go writes one for a field that was never set.
fn text_field<'a>(entry: &'a Map<String, Value>, name: &'static str) -> Result<Option<&'a str>, EntryError> {
    match field(entry, name) {
        Value::Null => Ok(None),
        Value::String(text) if text.is_empty() => Ok(None),
        Value::String(text) => Ok(Some(text)),
        _ => Err(EntryError::NotString(name)),
    }
}

fn expr_field(entry: &Map<String, Value>, name: &'static str) -> Result<Option<Expr>, EntryError> {
    let Some(source) = text_field(entry, name)? else { return Ok(None) };
    Expr::parse(source).map(Some).map_err(|error| EntryError::Expr(name, error))
}

/// Go's decoder ignores letter case, so `Path` works on Eno.
fn field<'a>(entry: &'a Map<String, Value>, name: &str) -> &'a Value {
    let found = entry.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}
