//! The wording that statuses, events and errors share.

use rondo_api::{Cause, Severity};

/// How many things a message names before it only counts.
const NAMED: usize = 3;

/// A cause from its parts.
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
    sentences.extend((more > 0).then(|| format!("and {more} more")));
    sentences.join("; ")
}

/// At most `limit` bytes of a text. The middle goes, since a message names the object first and the cause last.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(5) / 2;
    let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    format!("{} … {}", &text[..head], &text[tail..])
}

/// The name that was probably meant.
pub fn closest<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let scored = names.map(|name| {
        let (wrong, right) = (plain(wrong), plain(name));
        let part = wrong.len() > 2 && right.len() > 2 && (right.contains(&wrong) || wrong.contains(&right));
        (strsim::normalized_damerau_levenshtein(&wrong, &right).max(if part { 0.6 } else { 0.0 }), name)
    });
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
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
