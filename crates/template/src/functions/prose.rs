//! Functions on text that is meant for people.

use super::{Args, Function, keeping, plain, strings};
use crate::text::Buffer;
use crate::value::Value;
use crate::{Outcome, print};

pub(super) static ALL: &[Function] = &[
    plain("abbrev", 2..=2, abbrev),
    plain("initials", 1..=1, |a| {
        Value::text(a.text(0)?.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())
    }),
    keeping("plural", 3..=3, |a| a.text(usize::from(a.int(2)? != 1)).cloned().map(Value::Text)),
    plain("wrap", 2..=2, |a| Value::written(|out| wrap(out, a.text(1)?, a.int(0)?, "\n", false))),
    plain("wrapWith", 3..=3, |a| Value::written(|out| wrap(out, a.text(2)?, a.int(0)?, a.text(1)?, true))),
    plain("html", 1..=1, |a| Value::written(|out| print::escaped(out, &a.printed(0)?, entity))),
    plain("duration", 1..=1, duration),
];

fn abbrev(args: Args<'_>) -> Outcome<Value> {
    let (width, text) = (usize::try_from(args.int(0)?).unwrap_or(0), args.text(1)?);
    if width < 4 || text.len() <= width {
        return Ok(args.any(1).clone());
    }
    Value::text(format!("{}...", &*print::to_text(&strings::cut(text, 0, width - 3)?)?))
}

fn wrap(out: &mut Buffer, mut text: &str, width: i64, line_break: &str, splits_words: bool) -> Outcome<()> {
    let width = usize::try_from(width).unwrap_or(0).max(1);
    while text.len() > width {
        if let Some(rest) = text.strip_prefix(' ') {
            text = rest;
            continue;
        }
        let (end, gap) = match text.as_bytes()[..=width].iter().rposition(|byte| *byte == b' ') {
            Some(space) => (space, 1),
            None if splits_words => (text.ceil_char_boundary(width), 0),
            None if let Some(space) = text.find(' ') => (space, 1),
            None => break,
        };
        out.push(&text[..end])?;
        out.push(if line_break.is_empty() { "\n" } else { line_break })?;
        text = &text[end + gap..];
    }
    out.push(text)
}

fn entity(c: char) -> Option<String> {
    match c {
        '<' => Some("&lt;".into()),
        '>' => Some("&gt;".into()),
        '&' => Some("&amp;".into()),
        '"' | '\'' => Some(format!("&#{};", u32::from(c))),
        '\0' => Some(char::REPLACEMENT_CHARACTER.into()),
        _ => None,
    }
}

/// Seconds, as Go prints a duration.
fn duration(args: Args<'_>) -> Outcome<Value> {
    let total = args.text(0).map_or_else(|_| args.int(0), |text| Ok(text.parse().unwrap_or(0)))?;
    let (sign, total) = (if total < 0 { "-" } else { "" }, total.unsigned_abs());
    Value::text(match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    })
}
