//! Turns kro's SimpleSchema notation into the schema of a CRD.

use rondo_api::Api;
use rondo_objects::words::advice;
use serde_json::{Map, Value, json};

use super::markers;
use super::validate::{Flaw, Validator, below};

const BASIC: [&str; 5] = ["string", "integer", "float", "boolean", "object"];
/// Named types are written out wherever they are used, so a few lines can stand for very many fields.
const MAX_FIELDS: usize = 20_000;
const MAX_DEPTH: usize = 32;

/// The schema of an API's `spec`. With `thorough`, patterns and defaults are checked too.
pub(super) fn schema(api: &Api, thorough: bool) -> Result<Value, Flaw> {
    let mut reader = Reader { types: &api.types, within: Vec::new(), fields: 0, thorough };
    for name in api.types.keys().filter(|_| thorough) {
        reader.named(name, "/spec/api/types", 0)?;
    }
    reader.object(&api.schema, "/spec/api/schema", 0)
}

struct Reader<'a> {
    types: &'a Map<String, Value>,
    /// The named types that are being written out.
    within: Vec<&'a str>,
    fields: usize,
    thorough: bool,
}

/// A schema, and whether the field that has it is required.
type Field = (Value, bool);

impl Reader<'_> {
    fn object(&mut self, fields: &Map<String, Value>, at: &str, depth: usize) -> Result<Value, Flaw> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, field) in fields {
            let (schema, is_required) = self.field(field, &below(at, name), depth + 1)?;
            required.extend(is_required.then_some(name));
            properties.insert(name.clone(), schema);
        }
        // The server applies a default only within an object that exists.
        let has_defaults = properties.values().any(|property| property.get("default").is_some());
        let mut schema = json!({"type": "object"});
        schema["properties"] = properties.into();
        match (required.is_empty(), has_defaults) {
            (false, _) => schema["required"] = json!(required),
            (true, true) => schema["default"] = json!({}),
            (true, false) => {}
        }
        Ok(schema)
    }

    fn field(&mut self, field: &Value, at: &str, depth: usize) -> Result<Field, Flaw> {
        let text = match field {
            Value::Object(fields) => return Ok((self.object(fields, at, depth)?, false)),
            Value::String(text) => text,
            _ => return Err(Flaw::at(at, "is to be a type in quotes, such as \"[]string\", or a mapping of fields")),
        };
        let (name, markers) = text.split_once('|').unwrap_or((text, ""));
        let (mut schema, required) = self.of_type(name.trim(), at, depth)?;
        let marked = markers::apply(&mut schema, markers).map_err(|problem| Flaw::at(at, problem))?;
        if self.thorough && (markers.contains("default") || markers.contains("pattern")) {
            let validator =
                Validator::new(schema.clone()).map_err(|why| Flaw::at(at, format_args!("is invalid: {why}")))?;
            let checked = schema.get("default").map_or(Ok(()), |default| validator.check(default));
            checked.map_err(|flaw| Flaw::at(at, format_args!("has a default that is refused: it {}", flaw.message)))?;
        }
        Ok((schema, required || marked))
    }

    fn of_type(&mut self, name: &str, at: &str, depth: usize) -> Result<Field, Flaw> {
        self.fields += 1;
        if self.fields > MAX_FIELDS || depth > MAX_DEPTH {
            return Err(Flaw::at(at, format_args!("passes the limit of {MAX_FIELDS} fields, nested {MAX_DEPTH} deep")));
        }
        let schema = match name {
            "string" | "integer" | "boolean" => json!({"type": name}),
            "float" => json!({"type": "number"}),
            "object" => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            _ if let Some(item) = name.strip_prefix("[]") => {
                json!({"type": "array", "items": self.of_type(item.trim(), at, depth + 1)?.0})
            }
            _ if let Some(value) = name.strip_prefix("map[string]") => {
                json!({"type": "object", "additionalProperties": self.of_type(value.trim(), at, depth + 1)?.0})
            }
            _ if name.starts_with("map[") => {
                return Err(Flaw::at(at, "is a map whose keys are not strings; write map[string]TYPE"));
            }
            _ => return self.named(name, at, depth),
        };
        Ok((schema, false))
    }

    fn named(&mut self, name: &str, at: &str, depth: usize) -> Result<Field, Flaw> {
        let Some((name, definition)) = self.types.get_key_value(name) else {
            let known = BASIC.into_iter().chain(self.types.keys().map(String::as_str));
            let advice = advice(name, known, "the types are []TYPE, map[string]TYPE,");
            return Err(Flaw::at(at, format_args!("has the unknown type {name:?}{advice}")));
        };
        if self.within.contains(&name.as_str()) {
            return Err(Flaw::at(at, format_args!("makes a type hold itself: {} -> {name}", self.within.join(" -> "))));
        }
        self.within.push(name);
        let field = self.field(definition, &below("/spec/api/types", name), depth + 1);
        self.within.pop();
        field
    }
}
