//! Translates a regular expression from Go's dialect into Rust's.
//!
//! Go's `\d`, `\s`, `\w` and `\b` are ASCII, it has `\Q…\E` and octal escapes, and it takes as literal some punctuation
//! that means something to Rust. The pattern is translated one atom at a time: a character, an escape or a bracket.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

use std::borrow::Cow;

/// Where in a pattern an atom stands.
#[derive(Clone, Copy, PartialEq)]
enum PatternPosition {
    OutsideClass,
    /// Right after `[` or `[^`, where `]` is a literal.
    ClassStart,
    /// In a class, after a character from which a `-` would start a range.
    AfterSingle,
    /// In a class, after the `-` of a range.
    RangeEnd,
    /// In a class, after a whole range or a set such as `\d`.
    AfterSet,
}

/// The pattern that means to Rust's `regex` what this one means to Go.
pub fn to_rust(pattern: &str) -> String {
    let mut translated = String::new();
    let mut position = PatternPosition::OutsideClass;
    let mut rest = pattern;
    while !rest.is_empty() {
        let (length, replacement) = translate_atom(rest, position);
        translated.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        position = position.after_atom(rest);
        rest = &rest[length..];
    }
    translated
}

impl PatternPosition {
    /// The position after the atom at the start of `rest`.
    fn after_atom(self, rest: &str) -> Self {
        match (self, rest.as_bytes()) {
            (Self::OutsideClass, [b'[', ..]) => Self::ClassStart,
            (Self::OutsideClass, _) => Self::OutsideClass,
            (_, [b']', ..]) if self != Self::ClassStart => Self::OutsideClass,
            _ if self.starts_range(rest) => Self::RangeEnd,
            (Self::RangeEnd, _) => Self::AfterSet,
            (_, [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P', ..] | [b'[', b':', ..]) => {
                Self::AfterSet
            }
            _ => Self::AfterSingle,
        }
    }

    /// Whether `rest` starts with the `-` of a range such as `a-z`.
    fn starts_range(self, rest: &str) -> bool {
        self == Self::AfterSingle && rest.starts_with('-') && !rest.starts_with("-]")
    }
}

/// The length of the atom at the start of `rest`, and its spelling for Rust if that differs.
fn translate_atom(rest: &str, position: PatternPosition) -> (usize, Option<Cow<'static, str>>) {
    let in_class = position != PatternPosition::OutsideClass;
    let length_through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
    let (length, replacement) = match rest.as_bytes() {
        [b'\\', b'Q', ..] if !in_class => {
            let length = length_through(r"\E");
            let quoted = rest[2..length].trim_end_matches(r"\E");
            return (length, Some(quoted.chars().map(literal).collect::<String>().into()));
        }
        // A single digit other than 0 would be a back reference.
        [b'\\', b'0', ..] | [b'\\', b'1'..=b'7', b'0'..=b'7', ..] => {
            let digits = rest[1..].bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            let character = u32::from_str_radix(&rest[1..=digits], 8).ok().and_then(char::from_u32);
            return (1 + digits, Some(character.map(literal).unwrap_or_default().into()));
        }
        [b'\\', b'd', ..] => (2, Some("[0-9]")),
        [b'\\', b'D', ..] => (2, Some("[^0-9]")),
        [b'\\', b's', ..] => (2, Some(r"[\t\n\f\r ]")),
        [b'\\', b'S', ..] => (2, Some(r"[^\t\n\f\r ]")),
        [b'\\', b'w', ..] => (2, Some("[0-9A-Za-z_]")),
        [b'\\', b'W', ..] => (2, Some("[^0-9A-Za-z_]")),
        [b'\\', b'b', ..] => (2, Some(r"(?-u:\b)")),
        [b'\\', b'B', ..] => (2, Some(r"(?-u:\B)")),
        [b'\\', b'<', ..] => (2, Some("<")),
        [b'\\', b'>', ..] => (2, Some(">")),
        [b'\\', b'p', b'{', b'^', ..] => return negated_class(&rest[..length_through("}")], 'P'),
        [b'\\', b'P', b'{', b'^', ..] => return negated_class(&rest[..length_through("}")], 'p'),
        [b'\\', b'p' | b'P' | b'x', b'{', ..] => (length_through("}"), None),
        [b'\\', ..] => (rest.ceil_char_boundary(2.min(rest.len())), None),
        [b'[', b':', ..] if in_class => (length_through(":]"), None),
        // In a class, Rust takes `[` for a nested class, and `--`, `&&` and `~~` for operations on sets.
        [b'[', ..] if in_class => (1, Some(r"\[")),
        [b'-', ..] if in_class && !position.starts_range(rest) => (1, Some(r"\-")),
        [b'&', ..] if in_class => (1, Some(r"\&")),
        [b'~', ..] if in_class => (1, Some(r"\~")),
        [b'[', b'^', ..] => (2, None),
        [b']', ..] if position == PatternPosition::ClassStart => (1, Some(r"\]")),
        [b'{', ..] if !starts_with_count(rest) => (1, Some(r"\{")),
        _ => (rest.ceil_char_boundary(1), None),
    };
    (length, replacement.map(Cow::Borrowed))
}

/// Respells a class such as `\p{^Greek}` with the letter of the opposite case.
fn negated_class(atom: &str, letter: char) -> (usize, Option<Cow<'static, str>>) {
    (atom.len(), Some(format!("\\{letter}{{{}", &atom[4..]).into()))
}

/// Whether `rest` starts with `{n}`, `{n,}` or `{n,m}`. To Go, any other brace is a literal.
fn starts_with_count(rest: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let after_minimum = rest[1..].trim_start_matches(is_digit);
    let has_minimum = after_minimum.len() < rest.len() - 1;
    let after_counts = after_minimum.strip_prefix(',').map_or(after_minimum, |more| more.trim_start_matches(is_digit));
    has_minimum && after_counts.starts_with('}')
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_means_something_else_to_rust_is_respelled() {
        for (go, rust) in [
            (r"\d+", "[0-9]+"),
            (r"\Q.\E.", r"\x{2e}."),
            ("[a-c-e]", r"[a-c\-e]"),
            ("[^]a-]]", r"[^\]a\-]]"),
            ("[a&&[b]", r"[a\&\&\[b]"),
            ("a{1,x}b{2,}c{3", r"a\{1,x}b{2,}c\{3"),
            (r"\p{^Greek}\P{^L}", r"\P{Greek}\p{L}"),
            ("a{2}{x}", r"a{2}\{x}"),
        ] {
            assert_eq!(to_rust(go), rust);
        }
    }
}
