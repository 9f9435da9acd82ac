//! The markers after a type in SimpleSchema notation, such as `default=1 minimum=0`.

use rondo_objects::meta::go_bool;
use rondo_objects::words::{advice, closest};
use serde_json::{Number, Value, json};

use crate::schema::{LIST_MAP_KEYS, LIST_TYPE, RAW, VALIDATIONS};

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

/// A mistake in the markers of a field. It reads as the end of a sentence about that field.
#[derive(Debug, thiserror::Error)]
pub(crate) enum MarkerError {
    #[error("has the stray word {0:?}; put a value with spaces in double quotes")]
    StrayWord(String),
    #[error("has the unknown marker {name:?}{advice}")]
    Unknown { name: String, advice: String },
    #[error("has the marker {0} without a value; write {0}=VALUE")]
    NoValue(String),
    #[error("has a quote or bracket that is not closed after {0}=")]
    Unclosed(String),
    #[error("has {name}={value}, and {source}")]
    Refused { name: String, value: String, source: ValueError },
    #[error("needs both listType=map and a listMapKey, or neither")]
    IncompleteListMap,
}

/// Why a known marker is refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ValueError {
    /// The value is not of the form that is named.
    #[error("that takes {0}")]
    Takes(&'static str),
    /// The field is not of the type that is named.
    #[error("that is for {0}")]
    OnlyFor(&'static str),
    #[error("no choice may be empty")]
    EmptyChoice,
    #[error("that needs an expression")]
    EmptyExpression,
    #[error("another marker has given the list another type")]
    ConflictingListType,
    #[error("has that twice")]
    Repeated,
}

/// What one marker does to a field.
enum Effect {
    Nothing,
    Require,
    /// Sets a keyword of the schema.
    Set(&'static str, Value),
    /// Adds an item to a keyword that holds a list.
    Append(&'static str, Value),
}

struct Marker {
    name: &'static str,
    value: String,
}

/// Adds what the markers say to a field's schema. Returns whether they make the field required.
pub(crate) fn apply(schema: &mut Value, mut markers: &str) -> Result<bool, MarkerError> {
    let mut is_required = false;
    while let Some(Marker { name, value }) = next_marker(&mut markers)? {
        let refused = |source| MarkerError::Refused { name: name.into(), value: value.clone(), source };
        let field_type = schema["type"].as_str().unwrap_or_default();
        match effect(name, &value, field_type).map_err(refused)? {
            Effect::Nothing => {}
            Effect::Require => is_required = true,
            Effect::Set(keyword, rule) => set(schema, keyword, rule).map_err(refused)?,
            Effect::Append(keyword, item) => append(schema, keyword, item).map_err(refused)?,
        }
    }
    if schema.get(LIST_MAP_KEYS).is_some() != (schema[LIST_TYPE] == "map") {
        return Err(MarkerError::IncompleteListMap);
    }
    Ok(is_required)
}

/// Takes one `name=value` off the front of a text.
fn next_marker(text: &mut &str) -> Result<Option<Marker>, MarkerError> {
    let rest = text.trim_start_matches(|c: char| c.is_whitespace() || c == '|');
    if rest.is_empty() {
        return Ok(None);
    }

    let (word, rest) = rest.split_at(rest.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(rest.len()));
    let Some(name) = NAMES.into_iter().find(|name| *name == word) else {
        let looks_like_a_marker = rest.starts_with('=') || closest(word, NAMES.into_iter()).is_some();
        return Err(if looks_like_a_marker {
            MarkerError::Unknown { name: word.into(), advice: advice(word, NAMES.into_iter(), "the markers are") }
        } else {
            MarkerError::StrayWord(word.into())
        });
    };

    let rest = rest.trim_start().strip_prefix('=').ok_or_else(|| MarkerError::NoValue(name.into()))?;
    let end = end_of_value(rest).ok_or_else(|| MarkerError::Unclosed(name.into()))?;
    let (value, rest) = rest.split_at(end);
    *text = rest;
    Ok(Some(Marker { name, value: unquote(value) }))
}

/// A value ends at the first space outside quotes and brackets. Returns `None` if one of those is never closed.
fn end_of_value(text: &str) -> Option<usize> {
    let mut is_quoted = false;
    let mut depth = 0_usize;
    let mut characters = text.char_indices();
    while let Some((offset, character)) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => {
                characters.next();
            }
            _ if is_quoted => {}
            '[' | '{' => depth += 1,
            ']' | '}' => depth = depth.saturating_sub(1),
            _ if character.is_whitespace() && depth == 0 => return Some(offset),
            _ => {}
        }
    }
    if is_quoted || depth > 0 { None } else { Some(text.len()) }
}

/// Removes a value's quotes, and unescapes `\"` and `\\`. Any other backslash stays, for the sake of patterns.
fn unquote(value: &str) -> String {
    let Some(inner) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return value.into() };
    let parts: Vec<String> = inner.split("\\\\").map(|part| part.replace("\\\"", "\"")).collect();
    parts.join("\\")
}

/// What a marker does to a field of this OpenAPI type.
fn effect(name: &'static str, value: &str, field_type: &str) -> Result<Effect, ValueError> {
    let if_true = |effect| Ok(if boolean(value)? { effect } else { Effect::Nothing });
    match (name, field_type) {
        ("required", _) => if_true(Effect::Require),
        ("raw", _) => Ok(Effect::Set(RAW, boolean(value)?.into())),
        ("description", _) => Ok(Effect::Set(name, value.into())),
        ("default", _) => Ok(Effect::Set(name, literal(field_type, value)?)),
        ("minimum" | "maximum", _) => Ok(Effect::Set(name, literal("number", value)?)),
        ("enum", _) => Ok(Effect::Set(name, choices(field_type, value)?)),
        ("immutable", _) => {
            if_true(Effect::Append(VALIDATIONS, json!({"rule": "self == oldSelf", "message": "it is immutable"})))
        }
        ("validation" | "pattern", _) if value.trim().is_empty() => Err(ValueError::EmptyExpression),
        ("validation", _) => Ok(Effect::Append(VALIDATIONS, json!({"rule": value}))),

        ("pattern", "string") => Ok(Effect::Set(name, value.into())),
        ("minLength" | "maxLength", "string") => Ok(Effect::Set(name, count(value)?)),
        ("pattern" | "minLength" | "maxLength", _) => Err(ValueError::OnlyFor("a string")),

        ("minItems" | "maxItems", "array") => Ok(Effect::Set(name, count(value)?)),
        ("uniqueItems", "array") => if_true(Effect::Set(LIST_TYPE, "set".into())),
        ("listType", "array") if matches!(value, "atomic" | "set" | "map") => Ok(Effect::Set(LIST_TYPE, value.into())),
        ("listType", "array") => Err(ValueError::Takes("atomic, set or map")),
        ("listMapKey", "array") => Ok(Effect::Append(LIST_MAP_KEYS, value.into())),
        _ => Err(ValueError::OnlyFor("a list")),
    }
}

fn set(schema: &mut Value, keyword: &str, rule: Value) -> Result<(), ValueError> {
    if keyword == LIST_TYPE && schema.get(keyword).is_some_and(|earlier| *earlier != rule) {
        return Err(ValueError::ConflictingListType);
    }
    schema[keyword] = rule;
    Ok(())
}

fn append(schema: &mut Value, keyword: &str, item: Value) -> Result<(), ValueError> {
    let mut items = schema[keyword].as_array().cloned().unwrap_or_default();
    if items.contains(&item) {
        return Err(ValueError::Repeated);
    }
    items.push(item);
    schema[keyword] = items.into();
    Ok(())
}

fn boolean(text: &str) -> Result<bool, ValueError> {
    go_bool(text).ok_or(ValueError::Takes("true or false"))
}

fn count(text: &str) -> Result<Value, ValueError> {
    text.parse::<u32>().map(Value::from).map_err(|_| ValueError::Takes("a count"))
}

/// The choices of an `enum`, which have commas between them.
fn choices(field_type: &str, text: &str) -> Result<Value, ValueError> {
    let choices = text.split(',').map(str::trim);
    match field_type {
        "string" | "integer" if choices.clone().any(str::is_empty) => Err(ValueError::EmptyChoice),
        "string" => Ok(choices.collect()),
        "integer" => choices.map(|choice| literal(field_type, choice)).collect(),
        _ => Err(ValueError::OnlyFor("a string or an integer")),
    }
}

/// Parses a value of an OpenAPI type.
fn literal(field_type: &str, text: &str) -> Result<Value, ValueError> {
    match field_type {
        "string" => Ok(serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.into())),
        "integer" => text.parse::<i64>().map(Value::from).map_err(|_| ValueError::Takes("a whole number")),
        "number" => text.parse::<Number>().map(Value::from).map_err(|_| ValueError::Takes("a number")),
        "boolean" => boolean(text).map(Value::from),
        _ => serde_json::from_str(text).map_err(|_| ValueError::Takes("JSON, such as [\"a\"] or {}")),
    }
}
