//! Writes JSON as Go does, so that checksums agree with Helm's.

use crate::error::ErrorCause;
use crate::print;
use crate::text::{Buffer, PieceKind, Text};
use crate::value::{Value, descend};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JsonStyle {
    Compact,
    /// Compact, and leaves `<`, `>` and `&` alone.
    Raw,
    Pretty,
}

/// Writes the whole JSON as one piece, which knows the pieces within it.
pub(super) fn write(out: &mut Buffer, value: &Value, style: JsonStyle) -> Result<(), ErrorCause> {
    let mut json = Buffer::default();
    JsonWriter { out: &mut json, style }.value(value, 0)?;
    let json = json.into_text()?;
    out.push_piece(&json, PieceKind::Json(json.clone()), None)
}

/// Writes one string in double quotes.
pub(super) fn string(out: &mut Buffer, text: &Text, style: JsonStyle) -> Result<(), ErrorCause> {
    JsonWriter { out, style }.string(text)
}

struct JsonWriter<'a> {
    out: &'a mut Buffer,
    style: JsonStyle,
}

impl JsonWriter<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), ErrorCause> {
        match value {
            Value::Null => self.out.push("null"),
            Value::Float(number) => self.out.push(&float(*number)),
            Value::Text(text) => self.string(text),
            Value::List(list) => self.members(["[", "]"], list.iter().map(|item| (None, item)), depth),
            Value::Dict(dict) => {
                self.members(["{", "}"], dict.entries().iter().map(|(key, entry)| (Some(key), entry)), depth)
            }
            other => print::write(self.out, other),
        }
    }

    /// Writes a list, whose members have no key, or a dict.
    fn members<'v>(
        &mut self,
        [open, close]: [&str; 2],
        members: impl Iterator<Item = (Option<&'v Text>, &'v Value)>,
        depth: usize,
    ) -> Result<(), ErrorCause> {
        let inner = descend(depth)?;
        self.out.push(open)?;
        let mut empty = true;
        for (key, member) in members {
            if !empty {
                self.out.push(",")?;
            }
            empty = false;
            self.new_line(inner)?;
            if let Some(key) = key {
                self.string(key)?;
                self.out.push(if self.style == JsonStyle::Pretty { ": " } else { ":" })?;
            }
            self.value(member, inner)?;
        }
        if !empty {
            self.new_line(depth)?;
        }
        self.out.push(close)
    }

    fn new_line(&mut self, depth: usize) -> Result<(), ErrorCause> {
        if self.style != JsonStyle::Pretty {
            return Ok(());
        }
        self.out.push("\n")?;
        self.out.repeat("  ", depth)
    }

    fn string(&mut self, text: &Text) -> Result<(), ErrorCause> {
        let style = self.style;
        self.out.push("\"")?;
        self.out.write_serialized(text, PieceKind::Quoted, |out| print::escaped(out, text, |c| escape(c, style)))?;
        self.out.push("\"")
    }
}

fn escape(c: char, style: JsonStyle) -> Option<String> {
    let by_code = || Some(format!("\\u{:04x}", u32::from(c)));
    match c {
        '"' | '\\' => Some(format!("\\{c}")),
        '\x08' => Some("\\b".into()),
        '\t' => Some("\\t".into()),
        '\n' => Some("\\n".into()),
        '\x0c' => Some("\\f".into()),
        '\r' => Some("\\r".into()),
        '<' | '>' | '&' if style != JsonStyle::Raw => by_code(),
        '\0'..='\x1f' | '\u{2028}' | '\u{2029}' => by_code(),
        // Go leaves these as they are, but the result is read as YAML, which forbids or changes them.
        '\x7f'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => by_code(),
        _ => None,
    }
}

fn float(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        return number.to_string();
    }
    print::go_exponent(&format!("{number:e}")).replace("e-0", "e-")
}
