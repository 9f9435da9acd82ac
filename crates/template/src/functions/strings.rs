//! Functions on strings.

use super::{Args, Function, MANY, changing, keeping};
use crate::text::{Buffer, Text};
use crate::value::Value;
use crate::{Outcome, print};

pub(super) static ALL: &[Function] = &[
    keeping("toString", 1..=1, |a| a.printed(0).map(Value::Text)),
    keeping("quote", 1..=MANY, |a| joined(a.values, &Text::new(" ")?, print::quoted)),
    keeping("squote", 1..=MANY, |a| joined(a.values, &Text::new(" ")?, single_quoted)),
    keeping("cat", 0..=MANY, |a| joined(a.values, &Text::new(" ")?, Buffer::append)),
    keeping("join", 2..=2, |a| joined(a.list(1).unwrap_or(&a.values[1..]), a.text(0)?, Buffer::append)),
    keeping("indent", 2..=2, |a| indent(a, "")),
    keeping("nindent", 2..=2, |a| indent(a, "\n")),
    changing("nospace", 1, 0, |a| Value::text(a.text(0)?.replace(char::is_whitespace, ""))),
    keeping("trim", 1..=1, |a| a.text(0).and_then(|text| part(text, text.trim()))),
    keeping("trimAll", 2..=2, trim_all),
    keeping("trimPrefix", 2..=2, |a| {
        pair(a).and_then(|(prefix, text)| part(text, text.strip_prefix(prefix).unwrap_or(text)))
    }),
    keeping("trimSuffix", 2..=2, |a| {
        pair(a).and_then(|(suffix, text)| part(text, text.strip_suffix(suffix).unwrap_or(text)))
    }),
    keeping("contains", 2..=2, |a| pair(a).map(|(part, text)| Value::Bool(text.contains(part)))),
    keeping("hasPrefix", 2..=2, |a| pair(a).map(|(prefix, text)| Value::Bool(text.starts_with(prefix)))),
    keeping("hasSuffix", 2..=2, |a| pair(a).map(|(suffix, text)| Value::Bool(text.ends_with(suffix)))),
    keeping("trunc", 2..=2, trunc),
    keeping("substr", 3..=3, substr),
    changing("repeat", 2, 1, |a| Value::written(|out| out.repeat(a.text(1)?, a.count(0)?))),
    changing("replace", 3, 2, replace),
    keeping("splitList", 2..=2, |a| Value::try_list(fields(a)?.map(|field| part(a.text(1)?, field)))),
    keeping("split", 2..=2, |a| numbered(a.text(1)?, fields(a)?)),
    keeping("splitn", 3..=3, |a| {
        let (separator, most, text): (&str, _, _) =
            (a.text(0)?, usize::try_from(a.int(1)?).unwrap_or(usize::MAX), a.text(2)?);
        let fields = text.splitn(most.saturating_add(separator.is_empty().into()), separator);
        numbered(text, fields.filter(|field| !separator.is_empty() || !field.is_empty()))
    }),
];

fn pair(args: Args<'_>) -> Outcome<(&str, &Text)> {
    Ok((args.text(0)?, args.text(1)?))
}

fn part(text: &Text, part: &str) -> Outcome<Value> {
    text.part(part).map(Value::Text)
}

pub(super) fn joined(
    values: &[Value],
    separator: &Text,
    write: fn(&mut Buffer, &Text) -> Outcome<()>,
) -> Outcome<Value> {
    Value::written(|out| {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                out.append(separator)?;
            }
            write(out, &print::to_text(value)?)?;
        }
        Ok(())
    })
}

/// Like Helm, it escapes nothing.
fn single_quoted(out: &mut Buffer, text: &Text) -> Outcome<()> {
    out.push("'")?;
    out.append(text)?;
    out.push("'")
}

fn indent(args: Args<'_>, start: &str) -> Outcome<Value> {
    let width = args.count(0)?;
    Value::written(|out| {
        out.push(start)?;
        out.repeat(" ", width)?;
        out.append_indented(args.text(1)?, width)
    })
}

fn trim_all(args: Args<'_>) -> Outcome<Value> {
    let (unwanted, text) = pair(args)?;
    let mut set = std::collections::BTreeSet::new();
    set.extend(unwanted.chars());
    part(text, text.trim_matches(|c| set.contains(&c)))
}

/// Counts bytes, as Helm does, but leaves out a character that would be cut in two.
pub(super) fn cut(text: &Text, start: usize, end: usize) -> Outcome<Value> {
    if start > end || end > text.len() {
        return Err("the bounds are out of range".into());
    }
    let start = text.ceil_char_boundary(start);
    part(text, &text[start..text.floor_char_boundary(end).max(start)])
}

fn trunc(args: Args<'_>) -> Outcome<Value> {
    let (count, text) = (args.int(0)?, args.text(1)?);
    let kept = text.len().min(count.unsigned_abs().try_into().unwrap_or(usize::MAX));
    if count < 0 { cut(text, text.len() - kept, text.len()) } else { cut(text, 0, kept) }
}

fn substr(args: Args<'_>) -> Outcome<Value> {
    let text = args.text(2)?;
    let end = usize::try_from(args.int(1)?).map_or(text.len(), |end| end.min(text.len()));
    cut(text, args.int(0)?.try_into().unwrap_or(0), end)
}

fn replace(args: Args<'_>) -> Outcome<Value> {
    let (old, new) = pair(args)?;
    Value::written(|out| {
        for (index, between) in args.text(2)?.split(old).enumerate() {
            if index > 0 {
                out.append(new)?;
            }
            out.push(between)?;
        }
        Ok(())
    })
}

fn fields(args: Args<'_>) -> Outcome<impl Iterator<Item = &str>> {
    let (separator, text) = pair(args)?;
    // Rust finds an empty separator at both ends too, and Go does not.
    Ok(text.split(separator).filter(move |field| !separator.is_empty() || !field.is_empty()))
}

fn numbered<'a>(text: &Text, fields: impl Iterator<Item = &'a str>) -> Outcome<Value> {
    Value::dict(fields.enumerate().map(|(index, field)| Ok((Text::new(format!("_{index}"))?, part(text, field)?))))
}
