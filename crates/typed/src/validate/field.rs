//! Walks an object together with its schema, to check Kubernetes' own rules and to word what is wrong.

use std::collections::HashSet;

use boon::{ErrorKind, InstanceToken, Type, ValidationError};
use rondo_objects::expr::{Expr, Scope};
use rondo_objects::json::text;
use rondo_objects::words::{advice, closest};
use serde_json::Value;

use super::flaw::{Flaw, below};
use crate::schema::{LIST_MAP_KEYS, VALIDATIONS, of_field};

/// A place in an object.
pub(super) struct Field<'a> {
    /// The schema of the whole object.
    root: &'a Value,
    /// The schema of this field.
    schema: &'a Value,
    pointer: String,
    /// How a message names the field, as in `spec.refs[0].key`.
    name: String,
}

impl<'a> Field<'a> {
    pub fn root(schema: &'a Value) -> Self {
        Self { root: schema, schema, pointer: String::new(), name: String::new() }
    }

    /// The field with this name or, within a list, the item with this index.
    fn child(&self, key: &str) -> Self {
        let pointer = below(&self.pointer, key);
        if self.schema["type"] == "array" {
            let name = format!("{}[{key}]", self.name);
            Self { root: self.root, schema: &self.schema["items"], pointer, name }
        } else {
            let name = format!("{}.{key}", self.name).trim_start_matches('.').into();
            Self { root: self.root, schema: of_field(self.schema, key), pointer, name }
        }
    }

    fn item(&self, index: usize) -> Self {
        self.child(&index.to_string())
    }

    fn flaw(&self, problem: &str) -> Flaw {
        Flaw { pointer: self.pointer.clone(), message: format!("{} {problem}", self.name).trim_start().into() }
    }

    /// Words the first of the validator's complaints.
    pub fn explain(&self, error: &ValidationError) -> Flaw {
        // A missing field comes last, since a misspelt one would explain it.
        if let Some(cause) = error.causes.iter().min_by_key(|cause| matches!(cause.kind, ErrorKind::Required { .. })) {
            return self.explain(cause);
        }

        let mut field = Self::root(self.root);
        for token in &error.instance_location.tokens {
            field = match token {
                InstanceToken::Prop(key) => field.child(key),
                InstanceToken::Item(index) => field.item(*index),
            };
        }
        match &error.kind {
            ErrorKind::AdditionalProperties { got } if let Some(key) = got.first() => field.explain_unknown(key),
            ErrorKind::Required { want } if let Some(key) = want.first() => field.child(key).flaw("is missing"),
            ErrorKind::Enum { want } => field.flaw(&format!("is not one of {}", list_choices(want))),
            ErrorKind::Type { got, want } => {
                field.flaw(type_mismatch(*got, want.iter().find(|wanted| *wanted != Type::Null)))
            }
            other => field.flaw(&format!("is invalid: {other}")),
        }
    }

    fn explain_unknown(&self, key: &str) -> Flaw {
        let known = self.schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let is_misspelt = closest(key, known.clone()).is_some();

        let advice = if !is_misspelt && let Some(place) = self.find_elsewhere(key) {
            format!("; did you mean {place}?")
        } else if known.clone().next().is_none() {
            "; there are no fields here".into()
        } else {
            advice(key, known, "the fields here are")
        };
        self.child(key).flaw(&format!("is an unknown field{advice}"))
    }

    /// Where a wrongly indented field belongs: one level further in, or else one level below the root.
    fn find_elsewhere(&self, key: &str) -> Option<String> {
        self.find_grandchild(key).or_else(|| Self::root(self.root).find_grandchild(key))
    }

    fn find_grandchild(&self, key: &str) -> Option<String> {
        let children = self.schema["properties"].as_object()?;
        let (parent, _) = children.iter().find(|(_, child)| child["properties"].get(key).is_some())?;
        Some(self.child(parent).child(key).name)
    }

    /// Checks the keys of lists and the CEL rules, in this field and in all fields within it, the innermost first.
    pub fn check_kubernetes_rules(&self, value: &Value) -> Result<(), Flaw> {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.item(index).check_kubernetes_rules(item)?;
                }
                self.check_list_keys(items)?;
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.child(key).check_kubernetes_rules(field)?;
                }
            }
            _ => {}
        }
        self.check_cel_rules(value)
    }

    fn check_list_keys(&self, items: &[Value]) -> Result<(), Flaw> {
        let Some(key_fields) = self.schema[LIST_MAP_KEYS].as_array() else { return Ok(()) };
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let key: Value = key_fields.iter().map(|name| item[name.as_str().unwrap_or_default()].clone()).collect();
            if !seen.insert(key.to_string()) {
                return Err(self.item(index).flaw("has the key of an earlier item"));
            }
        }
        Ok(())
    }

    fn check_cel_rules(&self, value: &Value) -> Result<(), Flaw> {
        let scope = Scope { object: value, composition: &Value::Null, path_managed: None };
        for validation in self.schema[VALIDATIONS].as_array().into_iter().flatten() {
            let rule = text(validation, "/rule");
            // A rule that cannot be evaluated here, such as one that compares with `oldSelf`, is left to the server.
            let is_broken = Expr::parse(rule).and_then(|rule| rule.eval(&scope)).is_ok_and(|holds| holds == false);
            if is_broken {
                return Err(match text(validation, "/message") {
                    "" => self.flaw(&format!("breaks the rule {rule}")),
                    message => self.flaw(&format!("is invalid: {message}")),
                });
            }
        }
        Ok(())
    }
}

fn list_choices(choices: &[Value]) -> String {
    let unquoted = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), String::from);
    choices.iter().map(unquoted).collect::<Vec<_>>().join(", ")
}

fn type_mismatch(got: Type, wanted: Option<Type>) -> &'static str {
    match wanted {
        Some(Type::String) if matches!(got, Type::Boolean | Type::Number) => "is not a string; quote it",
        Some(Type::String) => "is not a string",
        Some(Type::Object) => "is not a map",
        Some(Type::Array) => "is not a list",
        Some(Type::Boolean) => "is not true or false",
        Some(Type::Number) => "is not a number",
        _ => "is not a whole number",
    }
}
