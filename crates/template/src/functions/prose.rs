//! Functions on text that is meant for people.

use super::args::Args;
use super::function::{Function, keeping, making};
use super::strings;
use crate::error::ErrorCause;
use crate::print;
use crate::text::Buffer;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    making("abbrev", 2..=2, abbrev),
    making("initials", 1..=1, |a| {
        Value::text(a.text(0)?.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())
    }),
    keeping("plural", 3..=3, plural),
    making("wrap", 2..=2, |a| Value::build_text(|out| wrap(out, a.text(1)?, a.int(0)?, "\n", LongWords::Keep))),
    making("wrapWith", 3..=3, |a| {
        Value::build_text(|out| wrap(out, a.text(2)?, a.int(0)?, a.text(1)?, LongWords::Split))
    }),
    making("html", 1..=1, |a| Value::build_text(|out| print::escaped(out, &a.printed(0)?, html_entity))),
    making("duration", 1..=1, duration),
];

/// `plural ONE MANY COUNT`
fn plural(args: Args<'_>) -> Result<Value, ErrorCause> {
    let word = if args.int(2)? == 1 { args.text(0)? } else { args.text(1)? };
    Ok(Value::Text(word.clone()))
}

fn abbrev(args: Args<'_>) -> Result<Value, ErrorCause> {
    let width = usize::try_from(args.int(0)?).unwrap_or(0);
    let text = args.text(1)?;
    if width < 4 || text.len() <= width {
        return Ok(args.any(1).clone());
    }
    let start = print::to_text(&strings::cut(text, 0, width - "...".len())?)?;
    Value::text(format!("{}...", start.as_str()))
}

/// What becomes of a word that is wider than a line.
#[derive(Clone, Copy, PartialEq)]
enum LongWords {
    Keep,
    Split,
}

fn wrap(
    out: &mut Buffer,
    mut text: &str,
    width: i64,
    line_break: &str,
    long_words: LongWords,
) -> Result<(), ErrorCause> {
    let width = usize::try_from(width).unwrap_or(0).max(1);
    while text.len() > width {
        if let Some(rest) = text.strip_prefix(' ') {
            text = rest;
            continue;
        }
        let (end, gap) = match text.as_bytes()[..=width].iter().rposition(|byte| *byte == b' ') {
            Some(space) => (space, 1),
            None if long_words == LongWords::Split => (text.ceil_char_boundary(width), 0),
            None if let Some(space) = text.find(' ') => (space, 1),
            None => break,
        };
        out.push(&text[..end])?;
        out.push(if line_break.is_empty() { "\n" } else { line_break })?;
        text = &text[end + gap..];
    }
    out.push(text)
}

fn html_entity(c: char) -> Option<String> {
    match c {
        '<' => Some("&lt;".into()),
        '>' => Some("&gt;".into()),
        '&' => Some("&amp;".into()),
        '"' | '\'' => Some(format!("&#{};", u32::from(c))),
        '\0' => Some(char::REPLACEMENT_CHARACTER.into()),
        _ => None,
    }
}

/// Prints a number of seconds as Go prints a duration.
fn duration(args: Args<'_>) -> Result<Value, ErrorCause> {
    let signed = match args.any(0) {
        Value::Text(text) => text.parse().unwrap_or(0),
        _ => args.int(0)?,
    };
    let sign = if signed < 0 { "-" } else { "" };
    let total = signed.unsigned_abs();
    Value::text(match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    })
}
