//! Harmless strings, which show whether a chart takes a string for more than text.

use rondo_yaml::scalar::{self, Plain};

use crate::print::is_visible;

/// Ends a string that would otherwise be read as a number, a boolean or null. A version stays a version with it.
pub const TYPE_SUFFIX: &str = ".0";

/// The name of a function that does not exist. A harmless string calls it where the real one has `{{`, so that a chart
/// fails if it gives the string to `tpl`.
pub const TRAP: &str = "textFromOutside";

/// These mean nothing to YAML, and sort before letters and digits, as most of what they replace does.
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
    /// A field of an output that differs between these two depends on the harmless strings.
    pub const SYNTAX: [Self; 2] = [Self::Syntax(MARKS[0]), Self::Syntax(MARKS[1])];

    pub(crate) fn apply(self, text: &str) -> String {
        match self {
            Self::Syntax(mark) => {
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
            Self::Type => {
                let mut harmless = text.to_owned();
                if !text.is_empty() && !scalar::is_usual_spelling(text) {
                    while scalar::resolve(&harmless) != Plain::Text {
                        harmless.push_str(TYPE_SUFFIX);
                    }
                }
                harmless
            }
        }
    }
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

    #[test]
    fn ordinary_strings_stay_as_they_are() {
        for text in
            ["", "web", "https://a.example.com:8443/x?y=1&z#top", "me@example.com", "--flag=a b", "0 3 * * *", "3"]
        {
            assert_eq!([Probe::SYNTAX[0].apply(text), Probe::Type.apply(text)], [text, text]);
        }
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
