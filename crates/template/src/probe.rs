//! Harmless strings, which show whether another template engine takes a string for more than text.
//!
//! Helm pastes a chart's values into YAML as they are, so stand-ins cannot protect a chart. Instead the caller can
//! render the chart again with each string from outside made harmless by a [`Probe`]. If the output then has another
//! shape, the real string has been read as YAML or as a template.

use rondo_yaml::scalar::{self, PlainScalar};

use crate::print::is_visible;
use crate::text::{PieceKind, Segment, Text};

/// Ends a string that would otherwise be read as a number, a boolean or null. A version stays a version with it.
pub const TYPE_SUFFIX: &str = ".0";

/// The name of a function that does not exist. A harmless string calls it where the real one has `{{`, so that a chart
/// fails if it gives the string to `tpl`.
pub const TRAP: &str = "textFromOutside";

/// What takes the place of a character that means something to YAML. These two mean nothing to YAML, and sort before
/// letters and digits, as most of what they replace does.
pub const MARKS: [char; 2] = ['(', ')'];

/// A way to make a string harmless.
#[derive(Clone, Copy)]
pub enum Probe {
    /// This mark takes the place of each character that means something to YAML.
    Syntax(char),
    /// A string such as `1.10` or `no`, which YAML would not read back as it is, gets [`TYPE_SUFFIX`].
    Type,
}

impl Probe {
    /// The probes for syntax. A field of an output that differs between the two depends on the harmless strings.
    pub const SYNTAX: [Self; 2] = [Self::Syntax(MARKS[0]), Self::Syntax(MARKS[1])];

    pub(crate) fn apply(self, text: &str) -> String {
        match self {
            Self::Syntax(mark) => without_syntax(text, mark),
            Self::Type => without_type(text),
        }
    }

    /// False if the probe leaves every piece of `text` as it is, so that reading with the probe would show nothing.
    pub(crate) fn may_change_pieces_of(self, text: &Text) -> bool {
        text.segments().any(|segment| {
            let Segment::Piece(piece) = segment else { return false };
            match &piece.kind {
                PieceKind::Text(_) | PieceKind::Entangled(_) => {
                    let printed = &text[piece.range];
                    self.apply(printed) != printed
                }
                PieceKind::Quoted(value) | PieceKind::YamlScalar(value) | PieceKind::Json(value) => {
                    self.may_change_pieces_of(value)
                }
            }
        })
    }
}

fn without_syntax(text: &str, mark: char) -> String {
    let mut harmless = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let after = &text[at + c.len_utf8()..];
        harmless.push(if is_syntax(&text[..at], c, after) { mark } else { c });
        // The second brace may be the start of the next string.
        if c == '{' && (after.is_empty() || after.starts_with('{')) {
            harmless.push_str(&trap());
        }
    }
    harmless
}

fn without_type(text: &str) -> String {
    let mut harmless = text.to_owned();
    if text.is_empty() || scalar::is_usual_spelling(text) {
        return harmless;
    }
    while scalar::resolve(&harmless) != PlainScalar::Text {
        harmless.push_str(TYPE_SUFFIX);
    }
    harmless
}

/// The action that calls [`TRAP`].
pub fn trap() -> String {
    format!("{{{{{TRAP}}}}}")
}

/// Whether a character can mean something where a string is printed bare, within quotes, or in a flow collection.
fn is_syntax(before: &str, c: char, after: &str) -> bool {
    let ends_word = after.is_empty() || after.starts_with(char::is_whitespace);
    match c {
        '"' | '\'' | '\\' | ',' | '[' | ']' | '{' | '}' => true,
        ':' => ends_word,
        ' ' if after.is_empty() => true,
        '#' => before.is_empty() || before.ends_with(char::is_whitespace),
        _ if !is_visible(c) => true,
        // The rest mean something only at the start of a scalar.
        _ if !before.is_empty() => false,
        '-' => ends_word || after.starts_with("--"),
        '.' => after.starts_with(".."),
        '<' => after == "<",
        _ => " ?&*!|>%@`".contains(c),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::print;
    use crate::text::{Buffer, Origin};

    #[test]
    fn ordinary_strings_stay_as_they_are() {
        for text in
            ["", "web", "https://a.example.com:8443/x?y=1&z#top", "me@example.com", "--flag=a b", "0 3 * * *", "3"]
        {
            assert_eq!([Probe::SYNTAX[0].apply(text), Probe::Type.apply(text)], [text, text]);
        }
    }

    #[test]
    fn only_a_piece_can_be_changed_however_it_is_serialized() {
        let may_change = |text: &str, origin| {
            let mut out = Buffer::default();
            out.push("a: ").unwrap();
            print::quoted(&mut out, &Text::of_origin(text, origin).unwrap()).unwrap();
            Probe::SYNTAX[0].may_change_pieces_of(&out.into_text().unwrap())
        };
        assert!(may_change("b: c", Origin::Typed));
        assert!(!may_change("b", Origin::Typed));
        assert!(!may_change("b: c", Origin::Template));
    }

    #[test]
    fn only_what_means_something_is_replaced() {
        for (text, harmless) in [
            ("a\n---\nb: c #d", "a(---(b( c (d"),
            ("*/5 * * * *", "(/5 * * * *"),
            ("{{ a }}", "({{textFromOutside}}( a (("),
        ] {
            assert_eq!(Probe::SYNTAX[0].apply(text), harmless);
        }
        for (text, harmless) in [("1.10", "1.10.0"), ("no", "no.0"), ("0644", "0644.0.0")] {
            assert_eq!(Probe::Type.apply(text), harmless);
        }
    }
}
