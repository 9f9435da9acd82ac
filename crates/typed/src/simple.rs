//! Turns kro's SimpleSchema notation into the schema of a CRD.
//!
//! A field is either a mapping of further fields, or a text such as `[]string | minItems=1`: a type, and after the bar
//! its [`markers`].

use std::collections::HashSet;

use rondo_api::Api;
use rondo_objects::words::advice;
use serde_json::{Map, Value, json};

use crate::markers;
use crate::schema::{PRESERVE_UNKNOWN_FIELDS, has_default};
use crate::validate::{Flaw, Validator, below};

const BASIC_TYPES: [&str; 5] = ["string", "integer", "float", "boolean", "object"];
const TYPES_POINTER: &str = "/spec/api/types";
/// Named types are written out wherever they are used, so a few lines can stand for very many fields.
const MAX_FIELDS: usize = 20_000;
const MAX_DEPTH: usize = 32;

/// How much is checked while a schema is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checks {
    /// Only what it takes to build the schema.
    SyntaxOnly,
    /// Also patterns, defaults, and the named types that no field uses.
    All,
}

/// The schema of an API's `spec`.
pub(crate) fn schema(api: &Api, checks: Checks) -> Result<Value, Flaw> {
    let mut parser =
        Parser { types: &api.types, expanding: Vec::new(), field_count: 0, checks, checked: HashSet::new() };
    if checks == Checks::All {
        for name in api.types.keys() {
            parser.named_type(name, TYPES_POINTER, 0)?;
        }
    }
    parser.object(&api.schema, "/spec/api/schema", 0)
}

/// In its methods, `at` is the JSON pointer of what is being read, for naming a mistake.
struct Parser<'a> {
    types: &'a Map<String, Value>,
    /// The named types that are being written out, the outermost first.
    expanding: Vec<&'a str>,
    field_count: usize,
    checks: Checks,
    /// The definitions whose pattern and default have been checked.
    checked: HashSet<String>,
}

struct ParsedField {
    schema: Value,
    /// Whether the object that has the field must list it as required.
    is_required: bool,
}

impl ParsedField {
    fn optional(schema: Value) -> Self {
        Self { schema, is_required: false }
    }
}

impl Parser<'_> {
    fn object(&mut self, fields: &Map<String, Value>, at: &str, depth: usize) -> Result<Value, Flaw> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, definition) in fields {
            let field = self.field(definition, &below(at, name), depth + 1)?;
            if field.is_required {
                required.push(name);
            }
            properties.insert(name.clone(), field.schema);
        }

        let has_defaults = properties.values().any(has_default);
        let mut schema = json!({"type": "object"});
        schema["properties"] = properties.into();
        if !required.is_empty() {
            schema["required"] = json!(required);
        } else if has_defaults {
            // The server applies a default only within an object that exists.
            schema["default"] = json!({});
        }
        Ok(schema)
    }

    fn field(&mut self, definition: &Value, at: &str, depth: usize) -> Result<ParsedField, Flaw> {
        let text = match definition {
            Value::Object(fields) => return self.object(fields, at, depth).map(ParsedField::optional),
            Value::String(text) => text,
            _ => return Err(Flaw::at(at, "is to be a type in quotes, such as \"[]string\", or a mapping of fields")),
        };
        let (type_name, markers) = text.split_once('|').unwrap_or((text, ""));

        let mut field = self.of_type(type_name.trim(), at, depth)?;
        field.is_required |= markers::apply(&mut field.schema, markers).map_err(|problem| Flaw::at(at, problem))?;
        let needs_a_check = self.checks == Checks::All && (markers.contains("default") || markers.contains("pattern"));
        if needs_a_check && self.checked.insert(text.clone()) {
            check_pattern_and_default(&field.schema, at)?;
        }
        Ok(field)
    }

    fn of_type(&mut self, name: &str, at: &str, depth: usize) -> Result<ParsedField, Flaw> {
        self.field_count += 1;
        if self.field_count > MAX_FIELDS || depth > MAX_DEPTH {
            return Err(Flaw::at(at, format_args!("passes the limit of {MAX_FIELDS} fields, nested {MAX_DEPTH} deep")));
        }
        let schema = match name {
            "string" | "integer" | "boolean" => json!({"type": name}),
            "float" => json!({"type": "number"}),
            "object" => json!({"type": "object", PRESERVE_UNKNOWN_FIELDS: true}),
            _ if let Some(item) = name.strip_prefix("[]") => {
                json!({"type": "array", "items": self.of_type(item.trim(), at, depth + 1)?.schema})
            }
            _ if let Some(value) = name.strip_prefix("map[string]") => {
                json!({"type": "object", "additionalProperties": self.of_type(value.trim(), at, depth + 1)?.schema})
            }
            _ if name.starts_with("map[") => {
                return Err(Flaw::at(at, "is a map whose keys are not strings; write map[string]TYPE"));
            }
            _ => return self.named_type(name, at, depth),
        };
        Ok(ParsedField::optional(schema))
    }

    fn named_type(&mut self, name: &str, at: &str, depth: usize) -> Result<ParsedField, Flaw> {
        let Some((name, definition)) = self.types.get_key_value(name) else {
            let known = BASIC_TYPES.into_iter().chain(self.types.keys().map(String::as_str));
            let advice = advice(name, known, "the types are []TYPE, map[string]TYPE,");
            return Err(Flaw::at(at, format_args!("has the unknown type {name:?}{advice}")));
        };
        if self.expanding.contains(&name.as_str()) {
            let chain = self.expanding.join(" -> ");
            return Err(Flaw::at(at, format_args!("makes a type hold itself: {chain} -> {name}")));
        }

        self.expanding.push(name);
        let field = self.field(definition, &below(TYPES_POINTER, name), depth + 1);
        self.expanding.pop();
        field
    }
}

fn check_pattern_and_default(schema: &Value, at: &str) -> Result<(), Flaw> {
    let validator = Validator::new(schema.clone()).map_err(|why| Flaw::at(at, format_args!("is invalid: {why}")))?;
    if let Some(default) = schema.get("default")
        && let Err(flaw) = validator.check(default)
    {
        return Err(Flaw::at(at, format_args!("has a default that is refused: it {flaw}")));
    }
    Ok(())
}
