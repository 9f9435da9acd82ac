//! Changes of letter case, and of the way that words are joined.

use super::{Function, changing};
use crate::Outcome;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    changing("upper", 1, 0, |a| each(a.text(0)?, |_, c| upper(c))),
    changing("lower", 1, 0, |a| each(a.text(0)?, |_, c| lower(c))),
    changing("title", 1, 0, |a| {
        let parts_words =
            |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
        each(a.text(0)?, |before, c| if parts_words(before) { upper(c) } else { c })
    }),
    changing("untitle", 1, 0, |a| each(a.text(0)?, |before, c| if before.is_whitespace() { lower(c) } else { c })),
    changing("swapcase", 1, 0, |a| each(a.text(0)?, |_, c| if c.is_uppercase() { lower(c) } else { upper(c) })),
    changing("snakecase", 1, 0, |a| Value::text(separated(a.text(0)?, '_'))),
    changing("kebabcase", 1, 0, |a| Value::text(separated(a.text(0)?, '-'))),
    changing("camelcase", 1, 0, |a| Value::text(camel(a.text(0)?))),
];

/// Maps each character, given the one before it. The first follows a space.
fn each(text: &str, map: impl Fn(char, char) -> char) -> Outcome<Value> {
    Value::text(
        [' '].into_iter().chain(text.chars()).zip(text.chars()).map(|(before, c)| map(before, c)).collect::<String>(),
    )
}

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Upper,
    Lower,
    Digit,
    Gap,
    Punctuation,
    Other,
}

fn class(c: char) -> Class {
    match c {
        _ if c == '-' || c == '_' || c.is_whitespace() => Class::Gap,
        _ if c.is_uppercase() => Class::Upper,
        _ if c.is_lowercase() => Class::Lower,
        _ if c.is_numeric() => Class::Digit,
        _ if c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c) => Class::Punctuation,
        _ => Class::Other,
    }
}

/// Digits end a word, as in `s3_bucket`, unless small letters follow, as in `http_2xx`.
fn separated(text: &str, separator: char) -> String {
    let mut out = String::new();
    let (mut before, mut led_by_digit) = (Class::Gap, false);
    for (at, c) in text.char_indices() {
        let mut after = text[at + c.len_utf8()..].chars().map(class);
        let now = if before == Class::Punctuation && matches!(c, '-' | '_') { before } else { class(c) };
        let starts_word = match (before, now) {
            (Class::Gap | Class::Punctuation, _) | (_, Class::Gap | Class::Punctuation) => false,
            (Class::Upper, Class::Upper) => after.next() == Some(Class::Lower),
            (Class::Digit, Class::Digit | Class::Lower) | (Class::Upper, Class::Lower) => false,
            (_, Class::Digit) => !led_by_digit && after.find(|next| *next != Class::Digit) == Some(Class::Lower),
            _ => before != now,
        };
        out.extend(starts_word.then_some(separator));
        out.push(if now == Class::Gap { separator } else { lower(c) });
        led_by_digit = now == Class::Digit || now == Class::Lower && led_by_digit;
        before = now;
    }
    out
}

/// One gap between two words goes. Capitals that follow a word's first are made small.
fn camel(text: &str) -> String {
    let mut out = String::new();
    let (mut starts_word, mut in_capitals, mut any_word) = (true, false, false);
    for c in text.chars() {
        if class(c) == Class::Gap {
            out.push(c);
            starts_word = true;
        } else if starts_word {
            if any_word {
                out.pop();
            }
            out.push(upper(c));
            (starts_word, in_capitals, any_word) = (false, c.is_uppercase(), true);
        } else {
            in_capitals &= c.is_uppercase();
            out.push(if in_capitals { lower(c) } else { c });
        }
    }
    out
}
