//! TOML in Helm's layout: a table's own values, then the tables within it. Nulls are left out.

use super::to_json::{self, Style};
use crate::text::{Buffer, Text};
use crate::value::{Dict, Value, descend};
use crate::{Outcome, print};

pub(super) fn write(out: &mut Buffer, dict: &Dict) -> Outcome<()> {
    table(out, dict, &mut Vec::new(), 0)
}

/// The tables that a value stands for, and the brackets around their name.
fn tables(value: &Value) -> Option<(&[Value], [&'static str; 2])> {
    match value {
        Value::Dict(_) => Some((std::slice::from_ref(value), ["[", "]\n"])),
        Value::List(list) if value.is_true() && list.iter().all(|item| matches!(item, Value::Dict(_))) => {
            Some((list, ["[[", "]]\n"]))
        }
        _ => None,
    }
}

fn table(out: &mut Buffer, dict: &Dict, path: &mut Vec<Text>, depth: usize) -> Outcome<()> {
    let (inner, entries) = (descend(depth)?, dict.entries());
    for (name, value) in entries.iter().filter(|(_, value)| tables(value).is_none() && !matches!(value, Value::Null)) {
        out.repeat("  ", depth)?;
        pair(out, name, value, inner)?;
        out.push("\n")?;
    }
    for (name, (items, [open, close])) in entries.iter().filter_map(|(name, value)| Some((name, tables(value)?))) {
        path.push(name.clone());
        for item in items {
            let spaced = !out.as_str().is_empty() && (depth == 0 || open == "[[");
            out.push(if spaced { "\n" } else { "" })?;
            out.repeat("  ", depth)?;
            between(out, [open, ".", close], path.iter(), key)?;
            if let Value::Dict(dict) = item {
                table(out, dict, path, inner)?;
            }
        }
        path.pop();
    }
    Ok(())
}

fn between<T>(
    out: &mut Buffer,
    [open, separator, close]: [&str; 3],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut Buffer, T) -> Outcome<()>,
) -> Outcome<()> {
    out.push(open)?;
    for (index, item) in items.enumerate() {
        out.push(if index > 0 { separator } else { "" })?;
        write(out, item)?;
    }
    out.push(close)
}

fn pair(out: &mut Buffer, name: &Text, value: &Value, depth: usize) -> Outcome<()> {
    key(out, name)?;
    out.push(" = ")?;
    inline(out, value, depth)
}

fn inline(out: &mut Buffer, value: &Value, depth: usize) -> Outcome<()> {
    let depth = descend(depth)?;
    match value {
        Value::Text(text) => string(out, text),
        Value::Float(number) => out.push(&format!("{number:?}")),
        Value::List(list) => between(out, ["[", ", ", "]"], list.iter(), |out, item| inline(out, item, depth)),
        Value::Dict(dict) => {
            between(out, ["{", ", ", "}"], dict.entries().iter(), |out, (name, value)| pair(out, name, value, depth))
        }
        other => print::write(out, other),
    }
}

fn key(out: &mut Buffer, name: &Text) -> Outcome<()> {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if bare { out.push(name) } else { string(out, name) }
}

/// TOML reads the escapes of JSON.
fn string(out: &mut Buffer, text: &Text) -> Outcome<()> {
    to_json::string(out, text, Style::Raw)
}
