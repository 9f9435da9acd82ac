//! Writes YAML in Helm's layout, with no newline at the end. Long lines are not folded.

use rondo_yaml::scalar::{self, PlainScalar};

use crate::error::ErrorCause;
use crate::print;
use crate::text::{Buffer, PieceKind, Text};
use crate::value::{Dict, Value, descend};

/// YAML finds a key by looking at most 1024 characters ahead, and an escape can take six.
const MAX_PLAIN_KEY_BYTES: usize = 160;

/// How far a list stands in from its key.
#[derive(Clone, Copy)]
pub(crate) enum ListIndent {
    /// As in `toYaml`.
    Flush = 0,
    /// As in `toYamlPretty`.
    Indented = 2,
}

pub(crate) fn write(out: &mut Buffer, value: &Value, list_indent: ListIndent) -> Result<(), ErrorCause> {
    match value {
        // A block scalar alone would depend on the indentation of the place where it is printed.
        Value::Text(text) => inline(out, text),
        _ => YamlWriter { out, list_indent }.node(value, 0, 0),
    }
}

struct YamlWriter<'a> {
    out: &'a mut Buffer,
    list_indent: ListIndent,
}

impl YamlWriter<'_> {
    /// Writes from the current column on. Further lines start at `indent`.
    fn node(&mut self, value: &Value, indent: usize, depth: usize) -> Result<(), ErrorCause> {
        let depth = descend(depth)?;
        match value {
            Value::Null => self.out.push("null"),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => self.out.push(&number.to_string()),
            Value::Text(text) if suits_block(text) => {
                self.out.write_serialized(text, PieceKind::YamlScalar, |out| block(out, text, indent))
            }
            Value::Text(text) => inline(self.out, text),
            Value::List(list) => self.list(list, indent, depth),
            Value::Dict(dict) => self.dict(dict, indent, depth),
            other => print::write(self.out, other),
        }
    }

    fn list(&mut self, items: &[Value], indent: usize, depth: usize) -> Result<(), ErrorCause> {
        if items.is_empty() {
            return self.out.push("[]");
        }
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                new_line(self.out, indent)?;
            }
            self.out.push("- ")?;
            self.node(item, indent + 2, depth)?;
        }
        Ok(())
    }

    fn dict(&mut self, dict: &Dict, indent: usize, depth: usize) -> Result<(), ErrorCause> {
        let entries = dict.entries();
        if entries.is_empty() {
            return self.out.push("{}");
        }
        for (index, (key, value)) in entries.iter().enumerate() {
            if index > 0 {
                new_line(self.out, indent)?;
            }
            self.entry(key, value, indent, depth)?;
        }
        Ok(())
    }

    fn entry(&mut self, key: &Text, value: &Value, indent: usize, depth: usize) -> Result<(), ErrorCause> {
        if key.len() > MAX_PLAIN_KEY_BYTES {
            self.out.push("? ")?;
            inline(self.out, key)?;
            new_line(self.out, indent)?;
        } else {
            inline(self.out, key)?;
        }
        self.out.push(":")?;

        let inner = if matches!(value, Value::List(_)) { indent + self.list_indent as usize } else { indent + 2 };
        let has_members = matches!(value, Value::List(_) | Value::Dict(_)) && value.is_true();
        if has_members {
            new_line(self.out, inner)?;
        } else {
            self.out.push(" ")?;
        }
        self.node(value, inner, depth)
    }
}

fn new_line(out: &mut Buffer, indent: usize) -> Result<(), ErrorCause> {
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

fn block(out: &mut Buffer, text: &str, indent: usize) -> Result<(), ErrorCause> {
    out.push(if text.ends_with('\n') { "|" } else { "|-" })?;
    for line in text.lines() {
        new_line(out, if line.is_empty() { 0 } else { indent })?;
        out.push(line)?;
    }
    Ok(())
}

fn inline(out: &mut Buffer, text: &Text) -> Result<(), ErrorCause> {
    out.write_serialized(text, PieceKind::YamlScalar, |out| spell_inline(out, text))
}

/// Writes a string on one line, with the quotes that it needs.
fn spell_inline(out: &mut Buffer, text: &str) -> Result<(), ErrorCause> {
    if !text.chars().all(print::is_visible) || looks_typed(text) {
        out.push("\"")?;
        print::for_double_quotes(out, text)?;
        return out.push("\"");
    }
    if !looks_like_syntax(text) {
        return out.push(text);
    }
    out.push("'")?;
    print::escaped(out, text, |c| if c == '\'' { Some("''".into()) } else { None })?;
    out.push("'")
}

/// Whether a reader would take the text, without quotes, for something other than a string. This includes the dates and
/// base 60 numbers of YAML 1.1, since the text may be meant for another reader than kubectl.
fn looks_typed(text: &str) -> bool {
    looks_like_date(text) || looks_like_base_60(text) || text == "<<" || scalar::resolve(text) != PlainScalar::Text
}

fn looks_like_date(text: &str) -> bool {
    text.split_once('-').is_some_and(|(year, _)| year.len() == 4)
        && text.matches('-').count() >= 2
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"-:.+TtZ ".contains(&byte))
}

/// Such as `1:20`.
fn looks_like_base_60(text: &str) -> bool {
    let Some((first, rest)) = text.split_once(':') else { return false };
    first.parse::<i64>().is_ok() && rest.split(':').all(|part| part.parse::<f64>().is_ok_and(|part| part < 60.0))
}

/// Whether a reader would take a part of the text, without quotes, for structure or a comment.
fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}
