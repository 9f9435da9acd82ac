//! The defaults of a schema.

use serde_json::{Map, Value};

use crate::schema::{RAW, of_field};

/// Drops a value's nulls and adds the schema's defaults, as the API server does.
pub fn fill(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                fill(item, &schema["items"]);
            }
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, field) in fields {
                fill(field, of_field(schema, name));
            }
        }
        _ => {}
    }
}

/// A schema with nothing but its defaults and its markers `raw`, which is all of it that can change an output.
pub(crate) fn only(schema: &Value) -> Map<String, Value> {
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("default" | RAW, _) => {
                kept.insert(keyword.clone(), value.clone());
            }
            ("items" | "additionalProperties", _) => insert_unless_empty(&mut kept, keyword, only(value)),
            ("properties", Value::Object(properties)) => {
                let mut kept_properties = Map::new();
                for (name, property) in properties {
                    insert_unless_empty(&mut kept_properties, name, only(property));
                }
                insert_unless_empty(&mut kept, keyword, kept_properties);
            }
            _ => {}
        }
    }
    kept
}

fn insert_unless_empty(map: &mut Map<String, Value>, key: &str, value: Map<String, Value>) {
    if !value.is_empty() {
        map.insert(key.into(), value.into());
    }
}
