//! Functions on strings.

use std::collections::BTreeSet;

use super::args::Args;
use super::function::{Function, MANY, Subject, changing, keeping};
use crate::error::ErrorCause;
use crate::print;
use crate::text::{Buffer, Text};
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    keeping("toString", 1..=1, |a| a.printed(0).map(Value::Text)),
    keeping("quote", 1..=MANY, |a| joined(a.values, &Text::new(" ")?, print::quoted)),
    keeping("squote", 1..=MANY, |a| joined(a.values, &Text::new(" ")?, single_quoted)),
    keeping("cat", 0..=MANY, |a| joined(a.values, &Text::new(" ")?, Buffer::append)),
    keeping("join", 2..=2, |a| joined(a.list(1).unwrap_or(&a.values[1..]), a.text(0)?, Buffer::append)),
    keeping("indent", 2..=2, |a| indent(a, "")),
    keeping("nindent", 2..=2, |a| indent(a, "\n")),
    changing("nospace", 1..=1, Subject(0), |a| Value::text(a.text(0)?.replace(char::is_whitespace, ""))),
    keeping("trim", 1..=1, trim),
    keeping("trimAll", 2..=2, trim_all),
    keeping("trimPrefix", 2..=2, trim_prefix),
    keeping("trimSuffix", 2..=2, trim_suffix),
    keeping("contains", 2..=2, |a| test(a, |part, text| text.contains(part))),
    keeping("hasPrefix", 2..=2, |a| test(a, |prefix, text| text.starts_with(prefix))),
    keeping("hasSuffix", 2..=2, |a| test(a, |suffix, text| text.ends_with(suffix))),
    keeping("trunc", 2..=2, trunc),
    keeping("substr", 3..=3, substr),
    changing("repeat", 2..=2, Subject(1), |a| Value::build_text(|out| out.repeat(a.text(1)?, a.count(0)?))),
    changing("replace", 3..=3, Subject(2), replace),
    keeping("splitList", 2..=2, |a| Value::try_list(split_fields(a)?.map(|field| part(a.text(1)?, field)))),
    keeping("split", 2..=2, |a| numbered(a.text(1)?, split_fields(a)?)),
    keeping("splitn", 3..=3, splitn),
];

/// The first two arguments: a string to look for, and the string to look in.
fn needle_and_text(args: Args<'_>) -> Result<(&str, &Text), ErrorCause> {
    Ok((args.text(0)?, args.text(1)?))
}

fn test(args: Args<'_>, test: fn(&str, &str) -> bool) -> Result<Value, ErrorCause> {
    let (needle, text) = needle_and_text(args)?;
    Ok(Value::Bool(test(needle, text)))
}

/// A slice of `text` as a value, with the pieces in it.
fn part(text: &Text, slice: &str) -> Result<Value, ErrorCause> {
    text.part(slice).map(Value::Text)
}

/// Prints each value, lets `write` add it, and puts `separator` between them.
pub(super) fn joined(
    values: &[Value],
    separator: &Text,
    write: fn(&mut Buffer, &Text) -> Result<(), ErrorCause>,
) -> Result<Value, ErrorCause> {
    Value::build_text(|out| {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                out.append(separator)?;
            }
            write(out, &print::to_text(value)?)?;
        }
        Ok(())
    })
}

/// Like Helm's `squote`, this escapes nothing.
fn single_quoted(out: &mut Buffer, text: &Text) -> Result<(), ErrorCause> {
    out.push("'")?;
    out.append(text)?;
    out.push("'")
}

fn indent(args: Args<'_>, start: &str) -> Result<Value, ErrorCause> {
    let width = args.count(0)?;
    Value::build_text(|out| {
        out.push(start)?;
        out.repeat(" ", width)?;
        out.append_indented(args.text(1)?, width)
    })
}

fn trim(args: Args<'_>) -> Result<Value, ErrorCause> {
    let text = args.text(0)?;
    part(text, text.trim())
}

fn trim_all(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (characters, text) = needle_and_text(args)?;
    // `collect` would first copy all the characters, with their repeats, into memory that is not counted.
    let mut unwanted = BTreeSet::new();
    unwanted.extend(characters.chars());
    part(text, text.trim_matches(|c| unwanted.contains(&c)))
}

fn trim_prefix(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (prefix, text) = needle_and_text(args)?;
    part(text, text.strip_prefix(prefix).unwrap_or(text))
}

fn trim_suffix(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (suffix, text) = needle_and_text(args)?;
    part(text, text.strip_suffix(suffix).unwrap_or(text))
}

/// The bytes from `start` to `end`. This counts bytes, as Helm does, but
/// leaves out a character that would be cut in two.
pub(super) fn cut(text: &Text, start: usize, end: usize) -> Result<Value, ErrorCause> {
    if start > end || end > text.len() {
        return Err(ErrorCause::new("the bounds are out of range"));
    }
    let start = text.ceil_char_boundary(start);
    part(text, &text[start..text.floor_char_boundary(end).max(start)])
}

/// A negative count keeps the end of the string.
fn trunc(args: Args<'_>) -> Result<Value, ErrorCause> {
    let count = args.int(0)?;
    let text = args.text(1)?;
    let kept = text.len().min(count.unsigned_abs().try_into().unwrap_or(usize::MAX));
    if count < 0 { cut(text, text.len() - kept, text.len()) } else { cut(text, 0, kept) }
}

fn substr(args: Args<'_>) -> Result<Value, ErrorCause> {
    let text = args.text(2)?;
    let end = usize::try_from(args.int(1)?).map_or(text.len(), |end| end.min(text.len()));
    cut(text, args.int(0)?.try_into().unwrap_or(0), end)
}

fn replace(args: Args<'_>) -> Result<Value, ErrorCause> {
    let (old, new) = needle_and_text(args)?;
    Value::build_text(|out| {
        for (index, between) in args.text(2)?.split(old).enumerate() {
            if index > 0 {
                out.append(new)?;
            }
            out.push(between)?;
        }
        Ok(())
    })
}

fn split_fields(args: Args<'_>) -> Result<impl Iterator<Item = &str>, ErrorCause> {
    let (separator, text) = needle_and_text(args)?;
    // Rust finds an empty separator at both ends too, and Go does not.
    Ok(text.split(separator).filter(move |field| !separator.is_empty() || !field.is_empty()))
}

/// `splitn SEPARATOR COUNT TEXT`, where a negative count means all.
fn splitn(args: Args<'_>) -> Result<Value, ErrorCause> {
    let separator: &str = args.text(0)?;
    let max_fields = usize::try_from(args.int(1)?).unwrap_or(usize::MAX);
    let text = args.text(2)?;
    if separator.is_empty() {
        // Rust's first field is then empty, and does not count.
        let fields = text.splitn(max_fields.saturating_add(1), separator);
        return numbered(text, fields.filter(|field| !field.is_empty()));
    }
    numbered(text, text.splitn(max_fields, separator))
}

/// A dict of slices of `text`, with the keys `_0`, `_1` and so on.
fn numbered<'a>(text: &Text, fields: impl Iterator<Item = &'a str>) -> Result<Value, ErrorCause> {
    Value::dict(fields.enumerate().map(|(index, field)| Ok((Text::new(format!("_{index}"))?, part(text, field)?))))
}
