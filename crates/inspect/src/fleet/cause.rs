//! Tells which Compositions have one fault, although each words it with its own names.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::status::Row;

/// Equal for messages that differ only in names, numbers and quoted values. `names` are the Composition's own.
pub fn of(row: &Row, names: &[&str]) -> u64 {
    let mut hasher = DefaultHasher::new();
    // The status word is left out, since a failing synthesis keeps changing between two.
    (row.standing() as u8, pattern(&row.message, names)).hash(&mut hasher);
    hasher.finish()
}

fn pattern<'a>(message: &'a str, names: &[&str]) -> Vec<&'a str> {
    let is_particular = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit() || c == '/') || names.iter().any(|name| has_name(word, name))
    };
    let outside_quotes = message.split('"').step_by(2).flat_map(str::split_whitespace);
    outside_quotes.filter(|word| !is_particular(word)).collect()
}

/// Whether a name is the whole of a word, or one of the parts that punctuation divides it into.
fn has_name(word: &str, name: &str) -> bool {
    word.match_indices(name).any(|(at, _)| {
        !word[..at].ends_with(char::is_alphanumeric) && !word[at + name.len()..].starts_with(char::is_alphanumeric)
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
