//! Compares a chart's output with what it gives for harmless strings.

use rondo_objects::identity::{describe, subject};
use serde_json::{Map, Value};

use crate::Output;
use crate::template::probe::{MARKS, TYPE_SUFFIX, trap};

/// A whole has the greatest comparison of its parts, in this order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Comparison {
    /// Only the replaced characters differ, and what is made from them.
    Alike,
    /// Some values differ, as a checksum would. Only a second harmless output can tell whether they may.
    Unsure,
    /// The real strings have changed the output in this way.
    Different(String),
}

/// `second` is the output for other harmless strings.
pub(super) fn compare(real: &Output, harmless: &Output, second: Option<&Output>) -> Comparison {
    if real.items.len() != harmless.items.len() {
        return Comparison::Different("it adds or removes an object".into());
    }
    let compare_item = |(index, (real, harmless)): (usize, (&Value, &Value))| {
        let second = second.map(|second| second.items.get(index).unwrap_or(&Value::Null));
        match compare_at(real, harmless, second) {
            Comparison::Different(path) => Comparison::Different(format!("it changes {}", place(harmless, &path))),
            other => other,
        }
    };
    real.items.iter().zip(&harmless.items).enumerate().map(compare_item).max().unwrap_or(Comparison::Alike)
}

/// A difference comes with its path.
fn compare_at(real: &Value, harmless: &Value, second: Option<&Value>) -> Comparison {
    let members: Vec<(String, &Value, &Value, Option<&Value>)> = match (real, harmless) {
        _ if real == harmless => return Comparison::Alike,
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            (items.iter().zip(others).enumerate())
                .map(|(index, (item, other))| (format!("[{index}]"), item, other, second.map(|second| &second[index])))
                .collect()
        }
        (Value::Object(fields), Value::Object(others)) => {
            let [fields, others] = [fields, others].map(by_outline);
            if !fields.iter().map(|field| &field.outline).eq(others.iter().map(|other| &other.outline)) {
                return Comparison::Different(String::new());
            }
            let seconds = second.map(|second| second.as_object().map(by_outline).unwrap_or_default());
            let second_at = |index: usize| Some(seconds.as_ref()?.get(index).map_or(&Value::Null, |field| field.value));
            (fields.iter().zip(&others).enumerate())
                .map(|(index, (field, other))| (format!(".{}", other.key), field.value, other.value, second_at(index)))
                .collect()
        }
        (Value::String(text), Value::String(other)) if differs_only_at_marks(text, other) => return Comparison::Alike,
        (Value::String(_), Value::String(_)) | (Value::Number(_), Value::Number(_)) => {
            return match second {
                None => Comparison::Unsure,
                Some(second) if may_differ(real, harmless, second) => Comparison::Alike,
                Some(_) => Comparison::Different(String::new()),
            };
        }
        _ => return Comparison::Different(String::new()),
    };
    let compare_member = |(step, real, harmless, second)| match compare_at(real, harmless, second) {
        Comparison::Different(path) => Comparison::Different(format!("{step}{path}")),
        other => other,
    };
    members.into_iter().map(compare_member).max().unwrap_or(Comparison::Alike)
}

struct Field<'a> {
    outline: String,
    key: &'a str,
    value: &'a Value,
}

/// The fields of a mapping, in an order that does not depend on the characters that were replaced.
fn by_outline(fields: &Map<String, Value>) -> Vec<Field<'_>> {
    let mut fields = Vec::from_iter(fields.iter().map(|(key, value)| Field { outline: outline(key), key, value }));
    fields.sort_by(|one, other| one.outline.cmp(&other.outline));
    fields
}

/// What a key has in common with its harmless forms.
fn outline(key: &str) -> String {
    key.replace(&trap(), "").replace(|c: char| !c.is_alphanumeric(), "_")
}

fn differs_only_at_marks(real: &str, harmless: &str) -> bool {
    let fits = |(real, harmless): (char, char)| real == harmless || harmless == MARKS[0] && !real.is_alphanumeric();
    real.chars().count() == harmless.chars().count() && real.chars().zip(harmless.chars()).all(fits)
}

/// Whether the real strings explain that a scalar differs from its two harmless forms.
fn may_differ(real: &Value, first: &Value, second: &Value) -> bool {
    // It does not depend on the strings, so something has replaced it.
    if first == second {
        return false;
    }
    let [Some(real), Some(first), Some(second)] = [real, first, second].map(Value::as_str) else { return true };
    match parts_between_marks(&without_layout(first), &without_layout(second)) {
        Some(parts) => has_parts(&without_layout(real), &parts),
        // It is made from the strings, as a checksum is.
        None => true,
    }
}

/// A scalar without what YAML in it spells in one way or another, depending on the characters of a string.
fn without_layout(text: &str) -> String {
    text.replace(&trap(), "").replace("|-", "").replace(|c: char| c.is_whitespace() || "\"'\\|".contains(c), "")
}

/// What two harmless forms of a scalar have around their marks, unless they differ in more than those.
fn parts_between_marks(first: &str, second: &str) -> Option<Vec<String>> {
    if first.len() != second.len() {
        return None;
    }
    let mut parts = vec![String::new()];
    for (one, other) in first.chars().zip(second.chars()) {
        if [one, other] == MARKS {
            parts.push(String::new());
        } else if one == other {
            parts.last_mut()?.push(one);
        } else {
            return None;
        }
    }
    Some(parts)
}

/// Whether a text begins with the first part, ends with the last, and has the others in between.
fn has_parts(text: &str, parts: &[String]) -> bool {
    let [first, middle @ .., last] = parts else { return parts.concat() == text };
    let between = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
    between.is_some_and(|between| {
        middle.iter().try_fold(between, |rest, part| Some(rest.split_once(part.as_str())?.1)).is_some()
    })
}

/// The first place at which a string of the type probe is a string, and the real one is something else.
pub(super) fn retyped(real: &Output, harmless: &Output) -> Option<String> {
    harmless.items.iter().find_map(|other| {
        let object = real.items.iter().find(|object| subject(object, "") == subject(other, ""))?;
        Some(place(other, &retyped_at(object, other)?))
    })
}

fn retyped_at(real: &Value, harmless: &Value) -> Option<String> {
    match (real, harmless) {
        (Value::Object(fields), Value::Object(others)) => {
            fields.iter().find_map(|(key, field)| Some(format!(".{key}{}", retyped_at(field, others.get(key)?)?)))
        }
        (Value::Array(items), Value::Array(others)) => (items.iter().zip(others).enumerate())
            .find_map(|(index, (item, other))| Some(format!("[{index}]{}", retyped_at(item, other)?))),
        (Value::Null | Value::Bool(_) | Value::Number(_), Value::String(text)) => {
            text.ends_with(TYPE_SUFFIX).then(String::new)
        }
        _ => None,
    }
}

fn place(object: &Value, path: &str) -> String {
    let object = describe(&subject(object, ""));
    if path.is_empty() { object } else { format!("{} of {object}", path.trim_start_matches('.')) }
}
