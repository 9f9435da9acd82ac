//! Go's `print` family. Where Go would write a complaint such as `%!d(string=a)` into the text, this is an error.

use super::logic::type_name;
use super::{Args, Function, MANY, keeping, plain};
use crate::pieces::Origin;
use crate::text::{Buffer, Text};
use crate::value::Value;
use crate::{Outcome, print};

pub(super) static ALL: &[Function] = &[
    keeping("print", 0..=MANY, |a| {
        spaced(a, |left, right| !matches!(left, Value::Text(_)) && !matches!(right, Value::Text(_)), "")
    }),
    keeping("println", 0..=MANY, |a| spaced(a, |_, _| true, "\n")),
    keeping("printf", 1..=MANY, |a| {
        let printed = Value::written(|out| printf(out, a))?;
        // A format that the author has not written gives no structure.
        let is_written = a.text(0)?.origin() == Origin::Template;
        if is_written { Ok(printed) } else { printed.with_origin(printed.origin(0)?.max(a.text(0)?.origin()), 0) }
    }),
    plain("urlquery", 1..=1, urlquery),
];

/// Of a width or a precision. Rust's own formatting takes no more than 16 bits.
const MAX_WIDTH: usize = 10_000;

fn spaced(args: Args<'_>, needs_space: fn(&Value, &Value) -> bool, end: &str) -> Outcome<Value> {
    Value::written(|out| {
        for (index, value) in args.values.iter().enumerate() {
            out.push(if index > 0 && needs_space(args.any(index - 1), value) { " " } else { "" })?;
            print::write(out, value)?;
        }
        out.push(end)
    })
}

fn urlquery(args: Args<'_>) -> Outcome<Value> {
    let escape = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' | '~' => None,
        ' ' => Some("+".into()),
        _ => Some(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")).collect()),
    };
    Value::written(|out| print::escaped(out, &args.printed(0)?, escape))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// The unread part of a format, and the arguments that it draws on.
struct Format<'a> {
    rest: &'a str,
    args: Args<'a>,
    next: usize,
    /// With `%[2]s`, not every argument has to be used.
    reordered: bool,
}

struct Spec<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

fn printf(out: &mut Buffer, args: Args<'_>) -> Outcome<()> {
    let mut format = Format { rest: args.text(0)?, args, next: 1, reordered: false };
    while let Some((literal, rest)) = format.rest.split_once('%') {
        out.push(literal)?;
        format.rest = rest;
        match format.spec()? {
            Spec { verb: '%', .. } => out.push("%")?,
            spec => spec.write(out, format.argument()?)?,
        }
    }
    if format.next < args.values.len() && !format.reordered {
        return Err("there are more arguments than the format uses".into());
    }
    out.push(format.rest)
}

impl<'a> Format<'a> {
    fn spec(&mut self) -> Outcome<Spec<'a>> {
        let flags = self.take_while(|c| "+-# 0".contains(c));
        let width = self.number()?;
        let precision = if self.take('.') { Some(self.number()?) } else { None };
        if self.take('[') {
            self.next = self.number()?;
            self.reordered = true;
            if self.next == 0 || !self.take(']') {
                return Err("an argument index is malformed".into());
            }
        }
        let verb = self.rest.chars().next().ok_or("the format ends in the middle of a verb")?;
        self.take(verb);
        Ok(Spec { flags, width, precision, verb })
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, test: fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn number(&mut self) -> Outcome<usize> {
        let number = match self.take_while(|c| c.is_ascii_digit()) {
            "" if self.take('*') => match self.argument()? {
                Value::Int(int) => usize::try_from(*int).ok(),
                other => return Err(other.unfit("an integer for *")),
            },
            "" => Some(0),
            digits => digits.parse().ok(),
        };
        number
            .filter(|number| *number <= MAX_WIDTH)
            .ok_or_else(|| format!("a width or precision is not in 0 to {MAX_WIDTH}"))
    }

    fn argument(&mut self) -> Outcome<&'a Value> {
        self.next += 1;
        self.args.values.get(self.next - 1).ok_or_else(|| "the format needs more arguments".into())
    }
}

impl Spec<'_> {
    fn write(&self, out: &mut Buffer, value: &Value) -> Outcome<()> {
        match (self.verb, value) {
            ('T', _) => self.pad(out, "", type_name(value)),
            ('v' | 'd' | 'b' | 'o' | 'x' | 'X', Value::Int(int)) => self.integer(out, *int),
            ('c', Value::Int(int)) => {
                let character =
                    u32::try_from(*int).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                // The number may be an instance's.
                self.pad_text(out, &Text::of_origin(character, Origin::Typed)?)
            }
            ('v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', Value::Float(float)) => self.float(out, *float),
            ('e' | 'E' | 'f' | 'F' | 'g' | 'G', Value::Int(int)) => self.float(out, *int as f64),
            ('v' | 's', Value::Text(text)) => self.pad_text(out, &text.part(self.clip(text))?),
            ('x' | 'X', Value::Text(text)) => {
                self.pad_text(out, &Text::of_origin(self.cased(hex(self.clip(text).as_bytes())), text.origin())?)
            }
            ('q', Value::Text(text)) => {
                let mut quoted = Buffer::default();
                print::quoted(&mut quoted, &text.part(self.clip(text))?)?;
                self.pad_text(out, &quoted.into_text()?)
            }
            ('v' | 't', Value::Bool(_)) | ('v' | 's', Value::List(_) | Value::Dict(_)) => {
                self.pad_text(out, &print::to_text(value)?)
            }
            (verb, _) => Err(value.unfit(&format!("a value that suits %{verb}"))),
        }
    }

    fn clip<'t>(&self, text: &'t str) -> &'t str {
        self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text, |(end, _)| &text[..end])
    }

    fn cased(&self, text: String) -> String {
        if self.verb.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else if self.flags.contains('+') && self.verb != 'v' {
            "+"
        } else if self.flags.contains(' ') {
            " "
        } else {
            ""
        }
    }

    fn integer(&self, out: &mut Buffer, int: i64) -> Outcome<()> {
        let (size, least) = (int.unsigned_abs(), self.precision.unwrap_or(0));
        let (base, digits) = match self.verb {
            'b' => ("0b", format!("{size:0least$b}")),
            'o' => ("0", format!("{size:0least$o}")),
            'x' | 'X' => ("0x", format!("{size:0least$x}")),
            _ => ("", format!("{size:0least$}")),
        };
        let prefix = format!("{}{}", self.sign(int < 0), if self.flags.contains('#') { base } else { "" });
        self.pad(out, &self.cased(prefix), &self.cased(digits))
    }

    fn float(&self, out: &mut Buffer, float: f64) -> Outcome<()> {
        let (size, decimals) = (float.abs(), self.precision.unwrap_or(6));
        let digits = match self.verb {
            'f' | 'F' => format!("{size:.decimals$}"),
            'e' | 'E' => print::go_exponent(&format!("{size:.decimals$e}")),
            _ => self.precision.map_or_else(|| print::float(size), |digits| significant(size, digits.max(1))),
        };
        self.pad(out, self.sign(float.is_sign_negative()), &self.cased(digits))
    }

    fn pad_text(&self, out: &mut Buffer, text: &Text) -> Outcome<()> {
        if self.width == 0 {
            return out.append(text);
        }
        // How much padding there is depends on the string, so the padding is text too.
        let mut padded = Buffer::default();
        self.pad(&mut padded, "", text)?;
        out.push_from(padded.as_str(), text.origin())
    }

    fn pad(&self, out: &mut Buffer, prefix: &str, text: &str) -> Outcome<()> {
        let room = self.width.saturating_sub(prefix.len() + text.chars().take(self.width).count());
        let (before, zeros, after) = match (self.flags.contains('-'), self.flags.contains('0')) {
            (true, _) => (0, 0, room),
            (false, true) => (0, room, 0),
            (false, false) => (room, 0, 0),
        };
        out.repeat(" ", before)?;
        out.push(prefix)?;
        out.repeat("0", zeros)?;
        out.push(text)?;
        out.repeat(" ", after)
    }
}

/// `%g` with a precision.
fn significant(size: f64, digits: usize) -> String {
    let rounded = format!("{size:.*e}", digits - 1).parse().unwrap_or(size);
    if rounded == 0.0 || (1e-4..10f64.powi(digits as i32)).contains(&rounded) {
        return rounded.to_string();
    }
    print::go_exponent(&format!("{rounded:e}"))
}
