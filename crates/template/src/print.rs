//! Prints values as Go does, except that a missing or null value is an error.

use crate::error::ErrorCause;
use crate::text::{Buffer, PieceKind, Text};
use crate::value::{Value, descend};

pub(crate) fn write(out: &mut Buffer, value: &Value) -> Result<(), ErrorCause> {
    write_at(out, value, 0)
}

pub(crate) fn to_text(value: &Value) -> Result<Text, ErrorCause> {
    if let Value::Text(text) = value {
        return Ok(text.clone());
    }
    let mut out = Buffer::default();
    write(&mut out, value)?;
    out.into_text()
}

fn write_at(out: &mut Buffer, value: &Value, depth: usize) -> Result<(), ErrorCause> {
    match value {
        Value::Text(text) => out.append(text),
        Value::Bool(truth) => out.push(if *truth { "true" } else { "false" }),
        Value::Int(int) => out.push(&int.to_string()),
        Value::Float(number) => out.push(&float(*number)),
        Value::List(list) => {
            let depth = descend(depth)?;
            out.push("[")?;
            for (index, item) in list.iter().enumerate() {
                if index > 0 {
                    out.push(" ")?;
                }
                write_at(out, item, depth)?;
            }
            out.push("]")
        }
        Value::Dict(dict) => {
            let depth = descend(depth)?;
            out.push("map[")?;
            for (index, (key, entry)) in dict.entries().iter().enumerate() {
                if index > 0 {
                    out.push(" ")?;
                }
                out.append(key)?;
                out.push(":")?;
                write_at(out, entry, depth)?;
            }
            out.push("]")
        }
        Value::Missing(_) | Value::Null | Value::Binary(_) => Err(value.type_error("a value to print")),
    }
}

/// A float as Go's `%v` prints it.
pub(crate) fn float(number: f64) -> String {
    if number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        number.to_string()
    } else {
        go_exponent(&format!("{number:e}"))
    }
}

/// Turns Rust's `1.5e7` into Go's `1.5e+07`.
pub(crate) fn go_exponent(text: &str) -> String {
    if let Some((digits, exponent)) = text.split_once('e')
        && let Ok(exponent) = exponent.parse::<i32>()
    {
        return format!("{digits}e{exponent:+03}");
    }
    text.into()
}

/// Writes a string as Go's `%q` does, whose escapes mean the same in YAML.
pub(crate) fn quoted(out: &mut Buffer, text: &Text) -> Result<(), ErrorCause> {
    out.push("\"")?;
    out.write_serialized(text, PieceKind::Quoted, |out| for_double_quotes(out, text))?;
    out.push("\"")
}

/// What [`quoted`] writes between its quotes.
pub(crate) fn for_double_quotes(out: &mut Buffer, text: &str) -> Result<(), ErrorCause> {
    escaped(out, text, |c| {
        Some(match c {
            '"' | '\\' => format!("\\{c}"),
            _ if is_visible(c) => return None,
            '\x07' => "\\a".into(),
            '\x08' => "\\b".into(),
            '\t' => "\\t".into(),
            '\n' => "\\n".into(),
            '\x0b' => "\\v".into(),
            '\x0c' => "\\f".into(),
            '\r' => "\\r".into(),
            '\0'..='\x7f' => format!("\\x{:02x}", u32::from(c)),
            _ => format!("\\u{:04x}", u32::from(c)),
        })
    })
}

/// Writes `text`, with a replacement for each character that `escape` has one for.
pub(crate) fn escaped(out: &mut Buffer, text: &str, escape: impl Fn(char) -> Option<String>) -> Result<(), ErrorCause> {
    let mut done = 0;
    for (at, c) in text.char_indices() {
        if let Some(replacement) = escape(c) {
            out.push(&text[done..at])?;
            out.push(&replacement)?;
            done = at + c.len_utf8();
        }
    }
    out.push(&text[done..])
}

/// Whether a character can stand for itself within a line of YAML.
pub(crate) fn is_visible(c: char) -> bool {
    match c {
        ' '..='~' => true,
        // The soft hyphen, and characters with no width or that set the direction of text.
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => false,
        // Private use, the byte-order mark, and two that YAML forbids.
        '\u{e000}'..='\u{f8ff}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => false,
        _ => !c.is_control() && !c.is_whitespace(),
    }
}
