//! The wording that statuses, events and errors share.

use rondo_api::{Cause, Severity};

/// How many things a message names before it only counts.
const NAMED: usize = 3;

/// How similar a name must be to a mistyped one to be suggested, from 0 to 1.
const MIN_SIMILARITY: f64 = 0.6;

/// The cause of a failure, as a status records it.
pub fn cause(reason: &str, severity: Severity, message: impl Into<String>) -> Cause {
    Cause { reason: reason.into(), severity, message: message.into() }
}

/// `1 object`, `2 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few sentences, and a count of the rest.
pub fn first_few(mut sentences: Vec<String>) -> String {
    let more = sentences.len().saturating_sub(NAMED);
    sentences.truncate(NAMED);
    if more > 0 {
        sentences.push(format!("and {more} more"));
    }
    sentences.join("; ")
}

/// At most `limit` bytes of a text. The middle goes, since a message names the object first and the cause last.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(5) / 2;
    let head = text.floor_char_boundary(half);
    let tail = text.ceil_char_boundary(text.len() - half);
    format!("{} … {}", &text[..head], &text[tail..])
}

/// The name that was probably meant.
pub fn closest<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = names.map(|name| (similarity(wrong, name), name));
    let (_, best) = scored.filter(|(score, _)| *score >= MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(best)
}

/// How alike two names are, ignoring case and separators. A name that contains the other is always alike enough.
fn similarity(a: &str, b: &str) -> f64 {
    let [a, b] = [a, b].map(|name| name.to_lowercase().replace(['-', '_'], ""));
    let score = strsim::normalized_damerau_levenshtein(&a, &b);
    let one_contains_other = a.len() > 2 && b.len() > 2 && (a.contains(&b) || b.contains(&a));
    if one_contains_other { score.max(MIN_SIMILARITY) } else { score }
}

/// The end of a complaint about a name: the one that was probably meant, or else all that there are.
pub fn advice<'a>(wrong: &str, names: impl Iterator<Item = &'a str> + Clone, lead: &str) -> String {
    match closest(wrong, names.clone()) {
        Some(name) => format!("; did you mean {name}?"),
        None => format!("; {lead} {}", names.collect::<Vec<_>>().join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_both_ends_and_whole_characters() {
        assert_eq!(shorten("ééééé-----ééééé", 15), "éé … éé");
    }
}
