//! Changes of letter case, and of the way that words are joined.

use super::function::{Function, Subject, changing};
use crate::error::ErrorCause;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    changing("upper", 1..=1, Subject(0), |a| map_chars(a.text(0)?, |_, c| upper(c))),
    changing("lower", 1..=1, Subject(0), |a| map_chars(a.text(0)?, |_, c| lower(c))),
    changing("title", 1..=1, Subject(0), |a| {
        map_chars(a.text(0)?, |before, c| if separates_words(before) { upper(c) } else { c })
    }),
    changing("untitle", 1..=1, Subject(0), |a| {
        map_chars(a.text(0)?, |before, c| if before.is_whitespace() { lower(c) } else { c })
    }),
    changing("swapcase", 1..=1, Subject(0), |a| {
        map_chars(a.text(0)?, |_, c| if c.is_uppercase() { lower(c) } else { upper(c) })
    }),
    changing("snakecase", 1..=1, Subject(0), |a| Value::text(separated(a.text(0)?, '_'))),
    changing("kebabcase", 1..=1, Subject(0), |a| Value::text(separated(a.text(0)?, '-'))),
    changing("camelcase", 1..=1, Subject(0), |a| Value::text(camel(a.text(0)?))),
];

/// Maps each character, given the one before it. The first counts as following a space.
fn map_chars(text: &str, map: impl Fn(char, char) -> char) -> Result<Value, ErrorCause> {
    let mut mapped = String::with_capacity(text.len());
    let mut before = ' ';
    for c in text.chars() {
        mapped.push(map(before, c));
        before = c;
    }
    Value::text(mapped)
}

/// As Go's `strings.Title` has it.
fn separates_words(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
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
enum CharClass {
    Upper,
    Lower,
    Digit,
    /// What stands between words.
    Gap,
    Punctuation,
    Other,
}

fn class(c: char) -> CharClass {
    match c {
        _ if c == '-' || c == '_' || c.is_whitespace() => CharClass::Gap,
        _ if c.is_uppercase() => CharClass::Upper,
        _ if c.is_lowercase() => CharClass::Lower,
        _ if c.is_numeric() => CharClass::Digit,
        _ if c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c) => CharClass::Punctuation,
        _ => CharClass::Other,
    }
}

/// Puts `separator` between the words of a text, in small letters.
///
/// Digits end a word, as in `s3_bucket`, unless small letters follow, as in `http_2xx`.
fn separated(text: &str, separator: char) -> String {
    let mut out = String::new();
    let mut before = CharClass::Gap;
    // Whether digits have come since the last capital or gap.
    let mut led_by_digit = false;
    for (at, c) in text.char_indices() {
        let mut after = text[at + c.len_utf8()..].chars().map(class);
        let now = if before == CharClass::Punctuation && matches!(c, '-' | '_') { before } else { class(c) };
        let starts_word = match (before, now) {
            (CharClass::Gap | CharClass::Punctuation, _) | (_, CharClass::Gap | CharClass::Punctuation) => false,
            (CharClass::Upper, CharClass::Upper) => after.next() == Some(CharClass::Lower),
            (CharClass::Digit, CharClass::Digit | CharClass::Lower) | (CharClass::Upper, CharClass::Lower) => false,
            (_, CharClass::Digit) => {
                !led_by_digit && after.find(|next| *next != CharClass::Digit) == Some(CharClass::Lower)
            }
            _ => before != now,
        };

        if starts_word {
            out.push(separator);
        }
        out.push(if now == CharClass::Gap { separator } else { lower(c) });
        led_by_digit = now == CharClass::Digit || (now == CharClass::Lower && led_by_digit);
        before = now;
    }
    out
}

/// Joins the words of a text, each with a capital first. Of the gap between two words, only the last character goes.
/// Capitals that directly follow a word's first capital are made small.
fn camel(text: &str) -> String {
    let mut out = String::new();
    let mut starts_word = true;
    let mut in_capitals = false;
    let mut follows_word = false;
    for c in text.chars() {
        if class(c) == CharClass::Gap {
            out.push(c);
            starts_word = true;
        } else if starts_word {
            if follows_word {
                out.pop();
            }
            out.push(upper(c));
            starts_word = false;
            in_capitals = c.is_uppercase();
            follows_word = true;
        } else {
            in_capitals &= c.is_uppercase();
            out.push(if in_capitals { lower(c) } else { c });
        }
    }
    out
}
