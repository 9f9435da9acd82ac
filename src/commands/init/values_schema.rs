//! Turns a chart's JSON Schema into one that a CRD can have. Helm still checks the rules that are left out.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

/// A reference is written out wherever it is used, and may lead in a circle.
const MAX_DEPTH: usize = 10;
const MAX_FIELDS: usize = 5_000;
const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

/// The schema of `spec`. It has no defaults, since the chart has them in `values`, and requires only what that lacks.
pub fn convert(schema: &Value, values: &Value) -> Result<Value> {
    let mut converter = Converter { root: schema, fields: 0 };
    let mut converted = converter.convert(schema, values, 0);
    ensure!(converter.fields <= MAX_FIELDS, "values.schema.json has more than {MAX_FIELDS} fields, which no CRD holds");
    ensure!(converted["properties"].is_object(), "values.schema.json describes no fields");
    converted["type"] = "object".into();
    Ok(converted)
}

struct Converter<'a> {
    /// The whole JSON Schema, in which references are looked up.
    root: &'a Value,
    /// How many fields have been converted.
    fields: usize,
}

impl<'a> Converter<'a> {
    /// Follows `$ref` until it reaches a schema that has none.
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        let next = |one: &&'a Value| self.root.pointer(one["$ref"].as_str()?.strip_prefix('#')?);
        std::iter::successors(Some(schema), next).take(MAX_DEPTH).last().unwrap_or(schema)
    }

    /// Converts the schema of one field. `values` is what the chart's values.yaml has for that field.
    fn convert(&mut self, written: &'a Value, values: &Value, depth: usize) -> Value {
        let schema = self.resolve(written);
        self.fields += 1;
        let is_too_large = depth > MAX_DEPTH || self.fields > MAX_FIELDS;
        let field_type = if is_too_large { None } else { single_type(schema) };

        let mut rules = Map::new();
        match field_type {
            Some(name) => rules.insert("type".into(), name.into()),
            None => rules.insert(OPEN.into(), true.into()),
        };
        let descriptions = [&written["description"], &schema["description"], &schema["title"]];
        if let Some(description) = descriptions.into_iter().find(|text| text.is_string()) {
            rules.insert("description".into(), description.clone());
        }
        for keyword in kept_keywords(field_type) {
            if let Some(rule) = schema.get(keyword) {
                rules.insert(keyword.to_string(), rule.clone());
            }
        }
        match field_type {
            Some("array") => {
                rules.insert("items".into(), self.convert(&schema["items"], &Value::Null, depth + 1));
            }
            Some("object") => self.convert_members(schema, values, depth, &mut rules),
            _ => {}
        }
        rules.into()
    }

    /// Adds the rules for the members of an object: its named fields, or else the schema that all members share.
    fn convert_members(&mut self, schema: &'a Value, values: &Value, depth: usize, rules: &mut Map<String, Value>) {
        if let Some(properties) = schema["properties"].as_object()
            && !properties.is_empty()
        {
            let required: Vec<_> = required_names(schema)
                .filter(|name| properties.contains_key(*name) && values[name].is_null())
                .collect();
            if !required.is_empty() {
                rules.insert("required".into(), required.into());
            }
            let converted =
                properties.iter().map(|(name, field)| (name.clone(), self.convert(field, &values[name], depth + 1)));
            rules.insert("properties".into(), converted.collect());
        } else if schema["additionalProperties"].is_object() {
            let members = self.convert(&schema["additionalProperties"], &Value::Null, depth + 1);
            rules.insert("additionalProperties".into(), members);
        } else {
            rules.insert(OPEN.into(), true.into());
        }
    }
}

/// The one type that a schema allows besides null. A field of a CRD cannot have several.
fn single_type(schema: &Value) -> Option<&str> {
    let listed = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let types: Vec<_> = listed.iter().filter_map(Value::as_str).filter(|name| *name != "null").collect();
    match types[..] {
        [] if schema["properties"].is_object() => Some("object"),
        [only] if !only.is_empty() => Some(only),
        _ => None,
    }
}

/// The keywords that mean the same in a CRD as in JSON Schema.
fn kept_keywords(field_type: Option<&str>) -> &'static [&'static str] {
    match field_type {
        Some("string") => &["enum", "minLength", "maxLength"],
        Some("integer" | "number") => &["enum", "minimum", "maximum"],
        Some("array") => &["minItems", "maxItems"],
        _ => &[],
    }
}

fn required_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A value with all that a converted schema requires.
pub fn example(schema: &Value) -> Value {
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    match schema["type"].as_str().unwrap_or_default() {
        "object" => required_names(schema).map(|name| (name, example(&schema["properties"][name]))).collect(),
        "array" => json!([]),
        "boolean" => false.into(),
        "integer" | "number" => schema.get("minimum").cloned().unwrap_or(1.into()),
        _ => "example".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_written_out_and_only_what_the_values_lack_is_required() {
        let schema = json!({"$ref": "#/$defs/values", "$defs": {
            "values": {"required": ["host", "size"], "properties": {
                "host": {"type": ["string", "null"], "format": "hostname", "default": "a"},
                "size": {"$ref": "#/$defs/size", "description": "How large."},
                "port": {"type": ["string", "integer"]},
                "labels": {"type": "object"},
            }},
            "size": {"type": "string", "enum": ["small"]},
        }});
        let converted = convert(&schema, &json!({"size": "small"})).unwrap();
        let properties = json!({
            "host": {"type": "string"},
            "size": {"type": "string", "description": "How large.", "enum": ["small"]},
            "port": {OPEN: true},
            "labels": {"type": "object", OPEN: true},
        });
        assert_eq!(converted, json!({"type": "object", "required": ["host"], "properties": properties}));
        assert_eq!(example(&converted), json!({"host": "example"}));
    }

    #[test]
    fn a_schema_that_holds_itself_ends() {
        let itself = |names: &[&str]| json!({"properties": Value::from_iter(names.iter().map(|name| (*name, json!({"$ref": "#"}))))});
        assert!(convert(&itself(&["a"]), &Value::Null).is_ok());
        assert!(
            convert(&itself(&["a", "b", "c"]), &Value::Null).unwrap_err().to_string().contains("more than 5000 fields")
        );
    }
}
