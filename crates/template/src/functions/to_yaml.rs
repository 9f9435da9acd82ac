//! YAML in Helm's layout, with no newline at the end. Long lines are not folded.

use rondo_yaml::scalar::{self, Plain};

use crate::pieces::Role;
use crate::text::{Buffer, Text};
use crate::value::{Value, descend};
use crate::{Outcome, print};

/// YAML finds a key by looking at most 1024 characters ahead, and an escape can take six.
const MAX_PLAIN_KEY_BYTES: usize = 160;

/// `list_indent` is how far a list stands in from its key.
pub(crate) fn write(out: &mut Buffer, value: &Value, list_indent: usize) -> Outcome<()> {
    match value {
        // A block scalar alone would depend on the indentation of the place where it is printed.
        Value::Text(text) => inline(out, text),
        _ => node(out, value, 0, list_indent, 0),
    }
}

/// Writes from the current column on. Further lines start at `indent`.
fn node(out: &mut Buffer, value: &Value, indent: usize, list_indent: usize, depth: usize) -> Outcome<()> {
    let depth = descend(depth)?;
    match value {
        Value::Null => out.push("null"),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => out.push(&number.to_string()),
        Value::Text(text) if suits_block(text) => out.spell(text, Role::Scalar, |out| block(out, text, indent)),
        Value::Text(text) => inline(out, text),
        Value::List(list) if list.is_empty() => out.push("[]"),
        Value::List(list) => list.iter().enumerate().try_for_each(|(index, item)| {
            if index > 0 {
                new_line(out, indent)?;
            }
            out.push("- ")?;
            node(out, item, indent + 2, list_indent, depth)
        }),
        Value::Dict(dict) if dict.entries().is_empty() => out.push("{}"),
        Value::Dict(dict) => dict.entries().iter().enumerate().try_for_each(|(index, (key, value))| {
            if index > 0 {
                new_line(out, indent)?;
            }
            entry(out, key, value, indent, list_indent, depth)
        }),
        other => print::write(out, other),
    }
}

fn entry(out: &mut Buffer, key: &Text, value: &Value, indent: usize, list_indent: usize, depth: usize) -> Outcome<()> {
    if key.len() > MAX_PLAIN_KEY_BYTES {
        out.push("? ")?;
        inline(out, key)?;
        new_line(out, indent)?;
    } else {
        inline(out, key)?;
    }
    out.push(":")?;
    let inner = if matches!(value, Value::List(_)) { indent + list_indent } else { indent + 2 };
    match value {
        Value::List(_) | Value::Dict(_) if value.is_true() => new_line(out, inner)?,
        _ => out.push(" ")?,
    }
    node(out, value, inner, list_indent, depth)
}

fn new_line(out: &mut Buffer, indent: usize) -> Outcome<()> {
    out.push("\n")?;
    out.repeat(" ", indent)
}

/// Whether a literal block keeps the text exactly, however the template indents it and whatever follows it.
fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.ends_with(' ')
        && !text.contains(" \n")
        && text.chars().all(|c| c == '\n' || print::is_visible(c))
}

fn block(out: &mut Buffer, text: &str, indent: usize) -> Outcome<()> {
    out.push(if text.ends_with('\n') { "|" } else { "|-" })?;
    text.lines().try_for_each(|line| {
        new_line(out, if line.is_empty() { 0 } else { indent })?;
        out.push(line)
    })
}

fn inline(out: &mut Buffer, text: &Text) -> Outcome<()> {
    out.spell(text, Role::Scalar, |out| spell_inline(out, text))
}

fn spell_inline(out: &mut Buffer, text: &str) -> Outcome<()> {
    if !text.chars().all(print::is_visible) || looks_typed(text) {
        out.push("\"")?;
        print::for_double_quotes(out, text)?;
        return out.push("\"");
    }
    if !looks_like_syntax(text) {
        return out.push(text);
    }
    out.push("'")?;
    print::escaped(out, text, |c| (c == '\'').then(|| "''".into()))?;
    out.push("'")
}

/// Includes the dates and base 60 numbers of YAML 1.1, since the text may be meant for another reader.
fn looks_typed(text: &str) -> bool {
    let is_date = text.split_once('-').is_some_and(|(year, _)| year.len() == 4)
        && text.matches('-').count() >= 2
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"-:.+TtZ ".contains(&byte));
    let is_base_60 = text.split_once(':').is_some_and(|(first, rest)| {
        first.parse::<i64>().is_ok() && rest.split(':').all(|part| part.parse::<f64>().is_ok_and(|part| part < 60.0))
    });
    is_date || is_base_60 || text == "<<" || scalar::resolve(text) != Plain::Text
}

fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}
