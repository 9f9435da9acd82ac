//! Tells which Compositions share one fault, although each words it with its own names.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::status::Row;

/// A hash that is equal for messages that differ only in names, numbers and quoted values.
///
/// `names` are those that belong to this Composition.
pub(super) fn fingerprint(row: &Row, names: &[&str]) -> u64 {
    let mut hasher = DefaultHasher::new();
    // The status word is left out, since a failing synthesis keeps changing between two words.
    (row.state() as u8, pattern(&row.message, names)).hash(&mut hasher);
    hasher.finish()
}

/// The words of a message that another Composition with the same fault would have too.
fn pattern<'a>(message: &'a str, names: &[&str]) -> Vec<&'a str> {
    let is_particular = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit() || c == '/') || names.iter().any(|name| has_name(word, name))
    };
    let outside_quotes = message.split('"').step_by(2).flat_map(str::split_whitespace);
    outside_quotes.filter(|word| !is_particular(word)).collect()
}

/// Whether a name is the whole of a word, or one of the parts that punctuation divides the word into.
fn has_name(word: &str, name: &str) -> bool {
    word.match_indices(name).any(|(start, _)| {
        let before = &word[..start];
        let after = &word[start + name.len()..];
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn names_numbers_and_values_do_not_make_a_fault_another() {
        let first = pattern(r#"Service t1/web: port 8080 of web-db is taken: "a b""#, &["web", "t1"]);
        assert_eq!(first, pattern(r#"Service shop/q: port 90 of q-db is taken: "c""#, &["q", "shop"]));
        assert_ne!(first, pattern(r#"Service t1/web: port 8080 of web-db is invalid: "a b""#, &["web", "t1"]));
        assert_eq!(pattern("webhook denied", &["web"]), ["webhook", "denied"]);
    }
}
