//! Writes TOML in Helm's layout: a table's own values, then the tables within it. Nulls are left out.

use std::slice;

use super::to_json::{self, JsonStyle};
use crate::error::ErrorCause;
use crate::print;
use crate::text::{Buffer, Text};
use crate::value::{Dict, Value, descend};

pub(super) fn write(out: &mut Buffer, dict: &Dict) -> Result<(), ErrorCause> {
    table(out, dict, &mut Vec::new(), 0)
}

/// The tables that a value stands for: a dict is one, and a list of dicts is an array of tables. Empty for a value that
/// is written inline.
fn tables_in(value: &Value) -> &[Value] {
    match value {
        Value::Dict(_) => slice::from_ref(value),
        Value::List(list) if list.iter().all(|item| matches!(item, Value::Dict(_))) => list,
        _ => &[],
    }
}

/// Writes what follows the header of the table at `path`.
fn table(out: &mut Buffer, dict: &Dict, path: &mut Vec<Text>, depth: usize) -> Result<(), ErrorCause> {
    let inner = descend(depth)?;
    let entries = dict.entries();
    for (name, value) in entries.iter() {
        if tables_in(value).is_empty() && !matches!(value, Value::Null) {
            out.repeat("  ", depth)?;
            pair(out, name, value, inner)?;
            out.push("\n")?;
        }
    }

    for (name, value) in entries.iter() {
        let is_array = matches!(value, Value::List(_));
        let delimiters = if is_array { ["[[", ".", "]]\n"] } else { ["[", ".", "]\n"] };
        path.push(name.clone());
        for item in tables_in(value) {
            if !out.as_str().is_empty() && (depth == 0 || is_array) {
                out.push("\n")?;
            }
            out.repeat("  ", depth)?;
            delimited(out, delimiters, path.iter(), key)?;
            if let Value::Dict(dict) = item {
                table(out, dict, path, inner)?;
            }
        }
        path.pop();
    }
    Ok(())
}

fn delimited<T>(
    out: &mut Buffer,
    [open, separator, close]: [&str; 3],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut Buffer, T) -> Result<(), ErrorCause>,
) -> Result<(), ErrorCause> {
    out.push(open)?;
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(separator)?;
        }
        write(out, item)?;
    }
    out.push(close)
}

fn pair(out: &mut Buffer, name: &Text, value: &Value, depth: usize) -> Result<(), ErrorCause> {
    key(out, name)?;
    out.push(" = ")?;
    inline(out, value, depth)
}

fn inline(out: &mut Buffer, value: &Value, depth: usize) -> Result<(), ErrorCause> {
    let depth = descend(depth)?;
    match value {
        Value::Text(text) => string(out, text),
        Value::Float(number) => out.push(&format!("{number:?}")),
        Value::List(list) => delimited(out, ["[", ", ", "]"], list.iter(), |out, item| inline(out, item, depth)),
        Value::Dict(dict) => {
            delimited(out, ["{", ", ", "}"], dict.entries().iter(), |out, (name, value)| pair(out, name, value, depth))
        }
        other => print::write(out, other),
    }
}

fn key(out: &mut Buffer, name: &Text) -> Result<(), ErrorCause> {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if bare { out.push(name) } else { string(out, name) }
}

/// TOML reads the escapes of JSON.
fn string(out: &mut Buffer, text: &Text) -> Result<(), ErrorCause> {
    to_json::string(out, text, JsonStyle::Raw)
}
