//! Compares a chart's output with what the chart gives for harmless strings.
//!
//! In a harmless string, each character that means something to YAML or `tpl` is replaced by a *mark*. If the chart
//! keeps strings as text, its two outputs have the same objects, fields and types, and their scalars differ only at the
//! marks. A scalar such as a checksum differs everywhere, so it is compared with a second harmless output, which has
//! another mark.

use std::collections::BTreeMap;

use rondo_objects::identity::{describe, subject};
use rondo_template::probe::{MARKS, TYPE_SUFFIX, trap};
use serde_json::{Map, Value};

use crate::Output;

/// How two values compare. The order matters: a list or a mapping compares as the greatest of its members.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Comparison {
    /// Only the replaced characters differ, and what is made from them.
    Alike,
    /// Some values differ, as a checksum would. Only a second harmless output can tell whether they may.
    Unsure,
    /// The real strings have changed the output in this way.
    Different(String),
}

impl Comparison {
    fn map_difference(self, describe: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Different(how) => Self::Different(describe(how)),
            other => other,
        }
    }
}

/// Compares the real output with a harmless one. `second` is the output for other harmless strings.
pub(super) fn compare(real: &Output, harmless: &Output, second: Option<&Output>) -> Comparison {
    if real.items.len() != harmless.items.len() {
        return Comparison::Different("it adds or removes an object".into());
    }

    let mut greatest = Comparison::Alike;
    for (index, (real, harmless)) in real.items.iter().zip(&harmless.items).enumerate() {
        let second = second.map(|second| second.items.get(index).unwrap_or(&Value::Null));
        let comparison = compare_values(real, harmless, second);
        greatest = greatest.max(comparison.map_difference(|path| format!("it changes {}", place(harmless, &path))));
    }
    greatest
}

/// A [`Comparison::Different`] from here holds the path of the difference.
fn compare_values(real: &Value, harmless: &Value, second: Option<&Value>) -> Comparison {
    if real == harmless {
        return Comparison::Alike;
    }
    match (real, harmless) {
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            compare_lists(items, others, second)
        }
        (Value::Object(fields), Value::Object(others)) => compare_mappings(fields, others, second),
        (Value::String(text), Value::String(other)) if differs_only_at_marks(text, other) => Comparison::Alike,
        (Value::String(_), Value::String(_)) | (Value::Number(_), Value::Number(_)) => match second {
            None => Comparison::Unsure,
            Some(second) if may_differ(real, harmless, second) => Comparison::Alike,
            Some(_) => Comparison::Different(String::new()),
        },
        _ => Comparison::Different(String::new()),
    }
}

fn compare_lists(real: &[Value], harmless: &[Value], second: Option<&Value>) -> Comparison {
    let mut greatest = Comparison::Alike;
    for (index, (real, harmless)) in real.iter().zip(harmless).enumerate() {
        let comparison = compare_values(real, harmless, second.map(|second| &second[index]));
        greatest = greatest.max(comparison.map_difference(|path| format!("[{index}]{path}")));
    }
    greatest
}

fn compare_mappings(real: &Map<String, Value>, harmless: &Map<String, Value>, second: Option<&Value>) -> Comparison {
    let real = by_outline(real);
    let harmless = by_outline(harmless);
    if !real.iter().map(|field| &field.outline).eq(harmless.iter().map(|field| &field.outline)) {
        return Comparison::Different(String::new());
    }
    let second = second.map(|second| second.as_object().map(by_outline).unwrap_or_default());

    let mut greatest = Comparison::Alike;
    for (index, (real, harmless)) in real.iter().zip(&harmless).enumerate() {
        let second = second.as_ref().map(|fields| fields.get(index).map_or(&Value::Null, |field| field.value));
        let comparison = compare_values(real.value, harmless.value, second);
        greatest = greatest.max(comparison.map_difference(|path| format!(".{}{path}", harmless.key)));
    }
    greatest
}

struct Field<'a> {
    outline: String,
    key: &'a str,
    value: &'a Value,
}

/// The fields of a mapping, in an order that does not depend on the characters that were replaced.
fn by_outline(fields: &Map<String, Value>) -> Vec<Field<'_>> {
    let mut fields: Vec<_> = fields.iter().map(|(key, value)| Field { outline: outline(key), key, value }).collect();
    fields.sort_by(|one, other| one.outline.cmp(&other.outline));
    fields
}

/// What a key has in common with its harmless forms.
fn outline(key: &str) -> String {
    key.replace(&trap(), "").replace(|c: char| !c.is_alphanumeric(), "_")
}

fn differs_only_at_marks(real: &str, harmless: &str) -> bool {
    let fits = |(real, harmless): (char, char)| real == harmless || (harmless == MARKS[0] && !real.is_alphanumeric());
    real.chars().count() == harmless.chars().count() && real.chars().zip(harmless.chars()).all(fits)
}

/// Whether the real strings explain that a scalar differs from its two harmless forms.
fn may_differ(real: &Value, first: &Value, second: &Value) -> bool {
    // This scalar does not depend on the strings, so a real string must have overwritten it.
    if first == second {
        return false;
    }
    let [Some(real), Some(first), Some(second)] = [real, first, second].map(Value::as_str) else { return true };
    match parts_between_marks(&without_layout(first), &without_layout(second)) {
        Some(parts) => has_parts(&without_layout(real), &parts),
        // The scalar is computed from the strings, as a checksum is.
        None => true,
    }
}

/// A scalar without quotes, escapes and white space. YAML that is embedded in it spells those in one way or another,
/// depending on the characters of a string.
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
    let Some(mut rest) = between else { return false };
    for part in middle {
        let Some((_, after)) = rest.split_once(part.as_str()) else { return false };
        rest = after;
    }
    true
}

/// The first place at which the chart has given a real string another type, such as a number for `1.10`. `harmless` is
/// the output for strings that have [`TYPE_SUFFIX`] added, and so stay strings.
pub(super) fn first_retyped(real: &Output, harmless: &Output) -> Option<String> {
    let mut real_objects = BTreeMap::new();
    for object in &real.items {
        real_objects.entry(subject(object, "")).or_insert(object);
    }
    for other in &harmless.items {
        if let Some(object) = real_objects.get(&subject(other, ""))
            && let Some(path) = retyped_path(object, other)
        {
            return Some(place(other, &path));
        }
    }
    None
}

fn retyped_path(real: &Value, harmless: &Value) -> Option<String> {
    match (real, harmless) {
        (Value::Object(fields), Value::Object(others)) => fields.iter().find_map(|(key, field)| {
            let path = retyped_path(field, others.get(key)?)?;
            Some(format!(".{key}{path}"))
        }),
        (Value::Array(items), Value::Array(others)) => items.iter().enumerate().find_map(|(index, item)| {
            let path = retyped_path(item, others.get(index)?)?;
            Some(format!("[{index}]{path}"))
        }),
        (Value::Null | Value::Bool(_) | Value::Number(_), Value::String(text)) if text.ends_with(TYPE_SUFFIX) => {
            Some(String::new())
        }
        _ => None,
    }
}

/// A path within an object, in words.
fn place(object: &Value, path: &str) -> String {
    let object = describe(&subject(object, ""));
    if path.is_empty() { object } else { format!("{} of {object}", path.trim_start_matches('.')) }
}
