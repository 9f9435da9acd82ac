//! JSON as Go writes it, so that checksums agree with Helm's.

use crate::pieces::Role;
use crate::text::{Buffer, Text};
use crate::value::{Value, descend};
use crate::{Outcome, print};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Compact,
    /// Compact, and leaves `<`, `>` and `&` alone.
    Raw,
    Pretty,
}

pub(super) fn write(out: &mut Buffer, value: &Value, style: Style) -> Outcome<()> {
    let mut json = Buffer::default();
    Writer { out: &mut json, style }.value(value, 0)?;
    let json = json.into_text()?;
    out.push_piece(&json, Role::Json(json.clone()), None)
}

pub(super) fn string(out: &mut Buffer, text: &Text, style: Style) -> Outcome<()> {
    Writer { out, style }.string(text)
}

struct Writer<'a> {
    out: &'a mut Buffer,
    style: Style,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Outcome<()> {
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

    fn members<'v>(
        &mut self,
        [open, close]: [&str; 2],
        members: impl Iterator<Item = (Option<&'v Text>, &'v Value)>,
        depth: usize,
    ) -> Outcome<()> {
        let inner = descend(depth)?;
        self.out.push(open)?;
        let mut empty = true;
        for (key, member) in members {
            self.out.push(if empty { "" } else { "," })?;
            empty = false;
            self.new_line(inner)?;
            if let Some(key) = key {
                self.string(key)?;
                self.out.push(if self.style == Style::Pretty { ": " } else { ":" })?;
            }
            self.value(member, inner)?;
        }
        if !empty {
            self.new_line(depth)?;
        }
        self.out.push(close)
    }

    fn new_line(&mut self, depth: usize) -> Outcome<()> {
        if self.style != Style::Pretty {
            return Ok(());
        }
        self.out.push("\n")?;
        self.out.repeat("  ", depth)
    }

    fn string(&mut self, text: &Text) -> Outcome<()> {
        let style = self.style;
        self.out.push("\"")?;
        let escape = |c: char| {
            let coded = || Some(format!("\\u{:04x}", u32::from(c)));
            match c {
                '"' | '\\' => Some(format!("\\{c}")),
                '\x08' => Some("\\b".into()),
                '\t' => Some("\\t".into()),
                '\n' => Some("\\n".into()),
                '\x0c' => Some("\\f".into()),
                '\r' => Some("\\r".into()),
                '<' | '>' | '&' if style != Style::Raw => coded(),
                '\0'..='\x1f' | '\u{2028}' | '\u{2029}' => coded(),
                // Go leaves these as they are, but the result is read as YAML, which forbids or changes them.
                '\x7f'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => coded(),
                _ => None,
            }
        };
        self.out.spell(text, Role::Quoted, |out| print::escaped(out, text, escape))?;
        self.out.push("\"")
    }
}

fn float(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        return number.to_string();
    }
    print::go_exponent(&format!("{number:e}")).replace("e-0", "e-")
}
