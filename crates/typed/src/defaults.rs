//! The defaults of a schema.

use serde_json::{Map, Value};

use super::outline::{RAW, of_field};

/// Drops a value's nulls and adds its defaults, as the server does.
pub fn fill(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, &schema["items"])),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                property
                    .get("default")
                    .into_iter()
                    .for_each(|default| _ = fields.entry(name).or_insert_with(|| default.clone()));
            }
            fields.iter_mut().for_each(|(name, field)| fill(field, of_field(schema, name)));
        }
        _ => {}
    }
}

/// A schema with nothing but its defaults and markers `raw`, which is all of it that can change an output.
pub fn only(schema: &Value) -> Map<String, Value> {
    let nested = |schema: &Value| Some(only(schema)).filter(|kept| !kept.is_empty()).map(Value::from);
    let keep = |(key, rule): (&String, &Value)| {
        let kept = match (key.as_str(), rule) {
            ("default" | RAW, _) => Some(rule.clone()),
            ("items" | "additionalProperties", _) => nested(rule),
            ("properties", Value::Object(all)) => {
                let kept = Map::from_iter(all.iter().filter_map(|(name, one)| Some((name.clone(), nested(one)?))));
                (!kept.is_empty()).then(|| kept.into())
            }
            _ => None,
        };
        Some((key.clone(), kept?))
    };
    schema.as_object().into_iter().flatten().filter_map(keep).collect()
}
