//! Go's `print` family. Where Go would write a complaint such as `%!d(string=a)` into the text, this is an error.

use data_encoding::HEXLOWER;

use super::args::Args;
use super::function::{Function, MANY, keeping};
use super::logic::type_name;
use crate::error::ErrorCause;
use crate::print;
use crate::text::{Buffer, Origin, Text};
use crate::value::Value;

pub(super) static ALL: &[Function] =
    &[keeping("print", 0..=MANY, print), keeping("println", 0..=MANY, println), keeping("printf", 1..=MANY, printf)];

/// The most that a width or a precision may be. Rust's own formatting takes no more than 16 bits.
const MAX_WIDTH: usize = 10_000;

/// As in Go, a space goes between two arguments only if neither is a string.
fn print(args: Args<'_>) -> Result<Value, ErrorCause> {
    print_all(args, |left, right| !matches!(left, Value::Text(_)) && !matches!(right, Value::Text(_)), "")
}

fn println(args: Args<'_>) -> Result<Value, ErrorCause> {
    print_all(args, |_, _| true, "\n")
}

fn print_all(args: Args<'_>, needs_space: fn(&Value, &Value) -> bool, end: &str) -> Result<Value, ErrorCause> {
    Value::build_text(|out| {
        for (index, value) in args.values.iter().enumerate() {
            if index > 0 && needs_space(args.any(index - 1), value) {
                out.push(" ")?;
            }
            print::write(out, value)?;
        }
        out.push(end)
    })
}

fn printf(args: Args<'_>) -> Result<Value, ErrorCause> {
    let printed = Value::build_text(|out| write_formatted(out, args))?;
    let format_origin = args.text(0)?.origin();
    if format_origin == Origin::Template {
        return Ok(printed);
    }
    // A format that the author has not written must give no structure, so the whole result is one piece.
    printed.with_origin(printed.origin()?.max(format_origin))
}

/// The unread part of a format, and the arguments that it draws on.
struct FormatReader<'a> {
    rest: &'a str,
    args: Args<'a>,
    /// The index of the argument that the next directive prints.
    next: usize,
    /// With `%[2]s`, not every argument has to be used.
    reordered: bool,
}

/// One `%` of a format, such as `%-8.3s`.
struct Directive<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

fn write_formatted(out: &mut Buffer, args: Args<'_>) -> Result<(), ErrorCause> {
    let mut format = FormatReader { rest: args.text(0)?, args, next: 1, reordered: false };
    while let Some((literal, rest)) = format.rest.split_once('%') {
        out.push(literal)?;
        format.rest = rest;
        match format.directive()? {
            Directive { verb: '%', .. } => out.push("%")?,
            directive => directive.write(out, format.argument()?)?,
        }
    }
    if format.next < args.values.len() && !format.reordered {
        return Err(ErrorCause::new("there are more arguments than the format uses"));
    }
    out.push(format.rest)
}

impl<'a> FormatReader<'a> {
    /// Reads what follows a `%`.
    fn directive(&mut self) -> Result<Directive<'a>, ErrorCause> {
        let flags = self.take_while(|c| "+-# 0".contains(c));
        let width = self.number()?;
        let precision = if self.take('.') { Some(self.number()?) } else { None };
        if self.take('[') {
            self.next = self.number()?;
            self.reordered = true;
            if self.next == 0 || !self.take(']') {
                return Err(ErrorCause::new("an argument index is malformed"));
            }
        }
        let verb =
            self.rest.chars().next().ok_or_else(|| ErrorCause::new("the format ends in the middle of a verb"))?;
        self.take(verb);
        Ok(Directive { flags, width, precision, verb })
    }

    fn take(&mut self, wanted: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(wanted) else { return false };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, test: fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Reads digits, or a `*` that stands for the next argument. With neither, the number is 0.
    fn number(&mut self) -> Result<usize, ErrorCause> {
        let number = match self.take_while(|c| c.is_ascii_digit()) {
            "" if self.take('*') => match self.argument()? {
                Value::Int(int) => usize::try_from(*int).ok(),
                other => return Err(other.type_error("an integer for *")),
            },
            "" => Some(0),
            digits => digits.parse().ok(),
        };
        match number {
            Some(number) if number <= MAX_WIDTH => Ok(number),
            _ => Err(ErrorCause::new(format!("a width or precision is not in 0 to {MAX_WIDTH}"))),
        }
    }

    fn argument(&mut self) -> Result<&'a Value, ErrorCause> {
        self.next += 1;
        self.args.values.get(self.next - 1).ok_or_else(|| ErrorCause::new("the format needs more arguments"))
    }
}

impl Directive<'_> {
    fn write(&self, out: &mut Buffer, value: &Value) -> Result<(), ErrorCause> {
        match (self.verb, value) {
            ('T', _) => self.pad(out, "", type_name(value)),
            ('v' | 'd' | 'b' | 'o' | 'x' | 'X', Value::Int(int)) => self.integer(out, *int),
            ('c', Value::Int(int)) => {
                let character =
                    u32::try_from(*int).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                // A number has no origin, and may have come from outside.
                self.pad_text(out, &Text::of_origin(character, Origin::Typed)?)
            }
            ('v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', Value::Float(float)) => self.float(out, *float),
            ('e' | 'E' | 'f' | 'F' | 'g' | 'G', Value::Int(int)) => self.float(out, *int as f64),
            ('v' | 's', Value::Text(text)) => self.pad_text(out, &text.part(self.clip(text))?),
            ('x' | 'X', Value::Text(text)) => {
                let hex = self.cased(HEXLOWER.encode(self.clip(text).as_bytes()));
                self.pad_text(out, &Text::of_origin(hex, text.origin())?)
            }
            ('q', Value::Text(text)) => {
                let mut quoted = Buffer::default();
                print::quoted(&mut quoted, &text.part(self.clip(text))?)?;
                self.pad_text(out, &quoted.into_text()?)
            }
            ('v' | 't', Value::Bool(_)) | ('v' | 's', Value::List(_) | Value::Dict(_)) => {
                self.pad_text(out, &print::to_text(value)?)
            }
            (verb, _) => Err(value.type_error(&format!("a value that suits %{verb}"))),
        }
    }

    /// As many characters of a string as the precision allows.
    fn clip<'t>(&self, text: &'t str) -> &'t str {
        match self.precision.and_then(|count| text.char_indices().nth(count)) {
            Some((end, _)) => &text[..end],
            None => text,
        }
    }

    /// A capital verb, such as `%X`, prints capitals.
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

    fn integer(&self, out: &mut Buffer, int: i64) -> Result<(), ErrorCause> {
        let size = int.unsigned_abs();
        let least = self.precision.unwrap_or(0);
        let (base, digits) = match self.verb {
            'b' => ("0b", format!("{size:0least$b}")),
            'o' => ("0", format!("{size:0least$o}")),
            'x' | 'X' => ("0x", format!("{size:0least$x}")),
            _ => ("", format!("{size:0least$}")),
        };
        let prefix = format!("{}{}", self.sign(int < 0), if self.flags.contains('#') { base } else { "" });
        self.pad(out, &self.cased(prefix), &self.cased(digits))
    }

    fn float(&self, out: &mut Buffer, float: f64) -> Result<(), ErrorCause> {
        let size = float.abs();
        let decimals = self.precision.unwrap_or(6);
        let digits = match self.verb {
            'f' | 'F' => format!("{size:.decimals$}"),
            'e' | 'E' => print::go_exponent(&format!("{size:.decimals$e}")),
            _ => self.precision.map_or_else(|| print::float(size), |digits| significant(size, digits.max(1))),
        };
        self.pad(out, self.sign(float.is_sign_negative()), &self.cased(digits))
    }

    fn pad_text(&self, out: &mut Buffer, text: &Text) -> Result<(), ErrorCause> {
        if self.width == 0 {
            return out.append(text);
        }
        // How much padding there is depends on the string, so the padding is text too.
        let mut padded = Buffer::default();
        self.pad(&mut padded, "", text)?;
        out.push_from(padded.as_str(), text.origin())
    }

    /// Writes `prefix`, such as a sign, and `text`, filled up to the width.
    fn pad(&self, out: &mut Buffer, prefix: &str, text: &str) -> Result<(), ErrorCause> {
        let room = self.width.saturating_sub(prefix.len() + text.chars().take(self.width).count());
        if self.flags.contains('-') {
            out.push(prefix)?;
            out.push(text)?;
            out.repeat(" ", room)
        } else if self.flags.contains('0') {
            out.push(prefix)?;
            out.repeat("0", room)?;
            out.push(text)
        } else {
            out.repeat(" ", room)?;
            out.push(prefix)?;
            out.push(text)
        }
    }
}

/// A float with so many significant digits, as `%g` with a precision prints it.
fn significant(size: f64, digits: usize) -> String {
    let rounded = format!("{size:.*e}", digits - 1).parse().unwrap_or(size);
    if rounded == 0.0 || (1e-4..10f64.powi(digits as i32)).contains(&rounded) {
        return rounded.to_string();
    }
    print::go_exponent(&format!("{rounded:e}"))
}
