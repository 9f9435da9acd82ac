//! The markers after a type in SimpleSchema notation, such as `default=1 minimum=0`.

use rondo_objects::meta::go_bool;
use rondo_objects::words::{advice, closest};
use serde_json::{Value, json};

const NAMES: [&str; 17] = [
    "required",
    "default",
    "description",
    "enum",
    "minimum",
    "maximum",
    "immutable",
    "validation",
    "pattern",
    "minLength",
    "maxLength",
    "uniqueItems",
    "minItems",
    "maxItems",
    "listType",
    "listMapKey",
    "raw",
];
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

/// Adds what the markers say to a field's schema. Returns whether they make it required.
pub(super) fn apply(schema: &mut Value, mut markers: &str) -> Result<bool, String> {
    let mut required = false;
    while let rest = markers.trim_start_matches(|c: char| c.is_whitespace() || c == '|')
        && !rest.is_empty()
    {
        let (name, rest) = rest.split_at(rest.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(rest.len()));
        if !NAMES.contains(&name) && !rest.starts_with('=') && closest(name, NAMES.into_iter()).is_none() {
            return Err(format!("has the stray word {name:?}; put a value with spaces in double quotes"));
        } else if !NAMES.contains(&name) {
            return Err(format!(
                "has the unknown marker {name:?}{}",
                advice(name, NAMES.into_iter(), "the markers are")
            ));
        }
        let rest = rest
            .trim_start()
            .strip_prefix('=')
            .ok_or(format!("has the marker {name} without a value; write {name}=VALUE"))?;
        let value;
        (value, markers) =
            split_value(rest).ok_or(format!("has a quote or bracket that is not closed after {name}="))?;
        required |= add(schema, name, &value).map_err(|wanted| format!("has {name}={value}, and {wanted}"))?;
    }
    if schema.get(LIST_KEYS).is_some() != (schema[LIST_TYPE] == "map") {
        return Err("needs both listType=map and a listMapKey, or neither".into());
    }
    Ok(required)
}

/// The value at the start of a text, without its quotes, and the rest. It ends at a space outside quotes and brackets.
fn split_value(text: &str) -> Option<(String, &str)> {
    let (mut quoted, mut escaped, mut depth) = (false, false, 0_usize);
    let end = text.find(|c: char| {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = quoted,
            '"' => quoted = !quoted,
            '[' | '{' if !quoted => depth += 1,
            ']' | '}' if !quoted => depth = depth.saturating_sub(1),
            _ => return c.is_whitespace() && !quoted && depth == 0,
        }
        false
    });
    let (value, rest) = text.split_at(end.unwrap_or(text.len()));
    // Any other backslash stays, for the sake of patterns.
    let unescape = |inner: &str| Vec::from_iter(inner.split("\\\\").map(|part| part.replace("\\\"", "\""))).join("\\");
    let value = value.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).map_or(value.into(), unescape);
    (!quoted && depth == 0).then_some((value, rest))
}

/// Adds one marker, or says what it needs.
fn add(schema: &mut Value, name: &str, value: &str) -> Result<bool, &'static str> {
    let truth = || go_bool(value).ok_or("that takes true or false");
    let kind = schema["type"].as_str().unwrap_or_default().to_owned();
    let (key, rule) = match (name, kind.as_str()) {
        ("required", _) => return truth(),
        ("raw", _) => (super::outline::RAW, truth()?.into()),
        ("description", _) => (name, value.into()),
        ("default", _) => (name, literal(&kind, value)?),
        ("enum", "string" | "integer") if value.split(',').any(|one| one.trim().is_empty()) => {
            return Err("no choice may be empty");
        }
        ("enum", "string") => (name, value.split(',').map(str::trim).collect()),
        ("enum", "integer") => {
            (name, value.split(',').map(|one| literal(&kind, one.trim())).collect::<Result<_, _>>()?)
        }
        ("enum", _) => return Err("that is for a string or an integer"),
        ("minimum" | "maximum", _) => (name, literal("number", value)?),
        ("immutable", _) if !truth()? => return Ok(false),
        ("immutable", _) => {
            return push(
                schema,
                "x-kubernetes-validations",
                json!({"rule": "self == oldSelf", "message": "it is immutable"}),
            );
        }
        ("validation" | "pattern", _) if value.trim().is_empty() => return Err("that needs an expression"),
        ("validation", _) => return push(schema, "x-kubernetes-validations", json!({"rule": value})),
        ("pattern", "string") => (name, value.into()),
        ("minLength" | "maxLength", "string") | ("minItems" | "maxItems", "array") => {
            (name, value.parse::<u32>().map_err(|_| "that takes a count")?.into())
        }
        ("pattern" | "minLength" | "maxLength", _) => return Err("that is for a string"),
        ("uniqueItems", "array") if !truth()? => return Ok(false),
        ("uniqueItems", "array") => (LIST_TYPE, "set".into()),
        ("listType", "array") if ["atomic", "set", "map"].contains(&value) => (LIST_TYPE, value.into()),
        ("listType", "array") => return Err("that takes atomic, set or map"),
        ("listMapKey", "array") => return push(schema, LIST_KEYS, value.into()),
        _ => return Err("that is for a list"),
    };
    if key == LIST_TYPE && schema.get(key).is_some_and(|earlier| *earlier != rule) {
        return Err("another marker has given the list another type");
    }
    schema[key] = rule;
    Ok(false)
}

fn push(schema: &mut Value, key: &str, item: Value) -> Result<bool, &'static str> {
    let mut items = schema[key].as_array().cloned().unwrap_or_default();
    if items.contains(&item) {
        return Err("has that twice");
    }
    items.push(item);
    schema[key] = items.into();
    Ok(false)
}

/// A value of a type.
fn literal(kind: &str, text: &str) -> Result<Value, &'static str> {
    match kind {
        "string" => Ok(serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.into())),
        "integer" => text.parse::<i64>().map(Value::from).map_err(|_| "that takes a whole number"),
        "number" => text.parse::<serde_json::Number>().map(Value::from).map_err(|_| "that takes a number"),
        "boolean" => go_bool(text).map(Value::from).ok_or("that takes true or false"),
        _ => serde_json::from_str(text).map_err(|_| "that takes JSON, such as [\"a\"] or {}"),
    }
}
