//! Keeps known secret values out of text that others will read.
//!
//! A [`Mask`] learns each value in every *spelling* in which a message is likely to quote it: plain, trimmed, line by
//! line, in base64, URL-encoded, and escaped as JSON. It searches in two steps, since values can be many and long. An
//! automaton finds the first few bytes of any spelling, and only those spellings are then compared in full.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_objects::identity::{is_hooks, is_patch, is_secret, subject};
use rondo_objects::lists;
use serde_json::{Value, json};

/// What is shown in place of a secret value.
pub const HIDDEN: &str = "***";
/// A shorter value would garble every message, so it is hidden only where it stands alone in quotes.
const SHORTEST_VALUE: usize = 4;
/// Parts of a value, such as its lines, are hidden from this length on, because tools often print only a part.
const SHORTEST_PART: usize = 8;
/// Only so many bytes of each spelling go into the automaton, which takes many times the size of its patterns.
const PREFIX_LEN: usize = 16;

/// The spellings of some secret values.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    spellings: BTreeSet<String>,
    /// Finds the prefixes of the spellings. It is built on first use, and is `None` if that has failed.
    prefix_finder: OnceLock<Option<AhoCorasick>>,
}

/// A spelling whose prefix occurs in a text.
struct Candidate<'a> {
    spelling: &'a str,
    /// The part of the text outside which the spelling cannot occur.
    within: Range<usize>,
}

/// The offsets of the first and the last occurrence of a prefix in a text.
struct Occurrences {
    first: usize,
    last: usize,
}

impl Mask {
    /// Learns the values of a Secret, of a Patch of a Secret, or of the Secrets among a list or among hooks.
    pub fn learn(&mut self, object: &Value) {
        if is_patch(object) && is_secret(&object["patch"]) {
            for operation in object["patch"]["ops"].as_array().into_iter().flatten() {
                let value = &operation["value"];
                let data = if value.is_object() { value.clone() } else { json!({"": value}) };
                self.learn_secret(&json!({"data": data}));
            }
        }
        if is_hooks(&subject(object, "").kind) {
            for hook in object["objects"].as_array().into_iter().flatten() {
                self.learn(hook);
            }
        }
        for item in lists::items(object).into_iter().flatten() {
            self.learn(item);
        }
        if is_secret(object) {
            self.learn_secret(object);
        }
    }

    fn learn_secret(&mut self, secret: &Value) {
        for field in ["data", "stringData"] {
            for (_, value) in secret[field].as_object().into_iter().flatten() {
                match value {
                    Value::String(text) if field == "data" => self.learn_base64(text),
                    Value::String(text) => self.learn_text(text),
                    // An output with a number here is refused, but a message about the number may come first.
                    Value::Number(number) => self.learn_text(&number.to_string()),
                    _ => {}
                }
            }
        }
    }

    fn learn_base64(&mut self, encoded: &str) {
        self.learn_text(encoded);
        if let Ok(bytes) = BASE64_STANDARD.decode(encoded)
            && let Ok(plain) = String::from_utf8(bytes)
        {
            self.learn_text(&plain);
        }
    }

    fn learn_text(&mut self, value: &str) {
        let encodings = encodings(value);
        let mut spellings = BTreeSet::from([value, value.trim()]);
        spellings.extend(value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_PART));
        spellings.extend(encodings.iter().map(String::as_str));

        for spelling in spellings.into_iter().filter(|spelling| !spelling.is_empty()) {
            if spelling.len() < SHORTEST_VALUE {
                self.extend([Value::from(spelling).to_string()]);
                continue;
            }
            self.extend([spelling.into()]);
            // A message that quotes the value escapes it once, and twice if that message is quoted in turn.
            let escaped = json_escaped(spelling);
            if escaped != spelling {
                self.extend([json_escaped(&escaped), escaped]);
            }
        }
    }

    /// Adds spellings that [`Mask::found_in`] returned.
    pub fn extend(&mut self, spellings: impl IntoIterator<Item = String>) {
        self.spellings.extend(spellings.into_iter().filter(|spelling| !spelling.is_empty()));
        self.prefix_finder = OnceLock::new();
    }

    /// Forgets the values that a text shows to everybody, such as a user name that is also the Composition's name.
    pub fn forget_shown_in(&mut self, public: &str) {
        self.spellings.retain(|spelling| !public.contains(spelling.as_str()));
        self.prefix_finder = OnceLock::new();
    }

    /// Whether the mask knows no value.
    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Adds the values that another mask knows.
    pub fn absorb(&mut self, other: &Self) {
        // Adding nothing new would still discard the automaton.
        if !other.spellings.is_subset(&self.spellings) {
            self.extend(other.spellings.iter().cloned());
        }
    }

    /// The spellings in a manifest's JSON text, which are enough to mask whatever may be said about that manifest.
    pub fn found_in(&self, text: &str) -> Vec<String> {
        let Some(candidates) = self.candidates(text) else {
            return self.spellings.iter().cloned().collect();
        };
        let mut found = BTreeSet::new();
        for Candidate { spelling, within } in candidates {
            if !text[within].contains(spelling) {
                continue;
            }
            found.insert(spelling.to_string());
            // The text has the value escaped as JSON, and a message may have it plain.
            if let Ok(unescaped) = serde_json::from_str::<String>(&format!("\"{spelling}\"")) {
                found.insert(unescaped);
            }
        }
        found.into_iter().collect()
    }

    /// Whether a text holds one of the values.
    pub fn is_in(&self, text: &str) -> bool {
        self.hide(text) != text
    }

    /// The text without the values. Shorten a text only after this, or half a value may remain.
    pub fn hide(&self, text: &str) -> String {
        let Some(candidates) = self.candidates(text) else { return HIDDEN.into() };

        let mut is_secret_byte = vec![false; text.len()];
        for Candidate { spelling, within } in candidates {
            let part = &text[within.clone()];
            // Searching from both ends covers a value that overlaps itself.
            for (offset, _) in part.match_indices(spelling).chain(part.rmatch_indices(spelling)) {
                let start = within.start + offset;
                is_secret_byte[start..start + spelling.len()].fill(true);
            }
        }

        let mut shown = String::new();
        let mut start = 0;
        for run in is_secret_byte.chunk_by(|a, b| a == b) {
            let end = start + run.len();
            shown.push_str(if run[0] { HIDDEN } else { &text[start..end] });
            start = end;
        }
        shown
    }

    /// The spellings that may be in a text. `None` means that the search has failed, so that any of them may be.
    fn candidates<'a>(&'a self, text: &'a str) -> Option<impl Iterator<Item = Candidate<'a>>> {
        let prefixes = self.prefixes_in(text)?;
        Some(prefixes.into_iter().flat_map(move |(prefix, Occurrences { first, last })| {
            self.spellings_with(prefix).filter(move |spelling| first + spelling.len() <= text.len()).map(
                move |spelling| Candidate { spelling, within: first..text.ceil_char_boundary(last + spelling.len()) },
            )
        }))
    }

    fn prefixes_in<'a>(&self, text: &'a str) -> Option<BTreeMap<&'a str, Occurrences>> {
        let mut prefixes = BTreeMap::new();
        if self.is_empty() {
            return Some(prefixes);
        }
        let finder = self.prefix_finder.get_or_init(|| self.build_prefix_finder()).as_ref()?;
        for found in finder.try_find_overlapping_iter(text).ok()? {
            let offset = found.start();
            let prefix = text.get(found.range())?;
            prefixes.entry(prefix).or_insert(Occurrences { first: offset, last: offset }).last = offset;
        }
        Some(prefixes)
    }

    fn build_prefix_finder(&self) -> Option<AhoCorasick> {
        let prefixes: BTreeSet<&str> = self.spellings.iter().map(|spelling| prefix_of(spelling)).collect();
        AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(prefixes).ok()
    }

    fn spellings_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.spellings
            .range(prefix.to_owned()..)
            .map(String::as_str)
            .take_while(move |spelling| spelling.starts_with(prefix))
            .filter(move |spelling| prefix_of(spelling) == prefix)
    }
}

fn prefix_of(spelling: &str) -> &str {
    &spelling[..spelling.floor_char_boundary(PREFIX_LEN)]
}

/// A value as templates commonly pass it on: in Go's JSON, in a URL's query, and in base64.
fn encodings(value: &str) -> Vec<String> {
    let go_json = json_escaped(value).replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let mut encodings = vec![go_json, query_escaped(value), BASE64_STANDARD.encode(value)];

    // Base64 encodes groups of three bytes. Within a longer text, a group begins at one of the value's first three.
    for skipped in 0..3 {
        let Some(rest) = value.as_bytes().get(skipped..) else { continue };
        let whole_groups = BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]);
        if whole_groups.len() >= SHORTEST_PART {
            encodings.push(whole_groups);
        }
    }
    encodings
}

/// A value as Go's `url.QueryEscape` writes it.
fn query_escaped(value: &str) -> String {
    let mut query = String::new();
    for byte in value.bytes() {
        match byte {
            b' ' => query.push('+'),
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'~' => query.push(byte.into()),
            _ => query += &format!("%{byte:02X}"),
        }
    }
    query
}

/// A text as it stands between the quotes of a JSON string.
fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn mask(values: Value) -> Mask {
        let mut mask = Mask::default();
        mask.learn(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values, "data": {"d": "c3dvcmRmaXNo"}}));
        mask
    }

    #[test]
    fn hides_plain_encoded_escaped_and_overlapping_values() {
        let mask = mask(json!({"a": "hunter2", "b": "er2\"x\n", "pin": "42"}));
        assert_eq!(mask.hide("hunter2, aHVudGVyMg== and swordfish"), "***, *** and ***");
        assert_eq!(mask.hide(r#"bad "hunter2\"x\n"."#), "bad \"***\".");
        assert_eq!(mask.hide(r#"line 42: "42""#), "line 42: ***");
    }

    #[test]
    fn hides_a_value_in_go_json_a_query_and_any_place_of_base64() {
        let mask = mask(json!({"a": "Tr0ub&dor<3 pass"}));
        assert_eq!(mask.hide(r"Tr0ub\u0026dor\u003c3 pass, Tr0ub%26dor%3C3+pass"), "***, ***");
        let shown =
            ["me:", "you:", "user:"].map(|user| mask.hide(&BASE64_STANDARD.encode(format!("{user}Tr0ub&dor<3 pass@"))));
        assert_eq!(shown, ["bWU6***c0A=", "eW91OlRy***c3NA", "dXNlcjpU***QA=="]);
    }

    #[test]
    fn what_is_found_in_a_manifest_masks_errors_about_it() {
        let found = mask(json!({"a": "a\"b\"c"})).found_in(&json!({"label": "x-a\"b\"c"}).to_string());
        let mut later = Mask::default();
        later.extend(found);
        assert_eq!(later.hide("x-a\"b\"c, swordfish"), "x-***, swordfish");
    }

    proptest! {
        #[test]
        fn no_value_remains_and_a_text_with_none_is_untouched(
            values in prop::collection::vec("(a{15})?[abé]{4,7}", 1..4),
            pieces in prop::collection::vec((0..6usize, "[abé ]{0,3}"), 0..6),
        ) {
            let mut mask = Mask::default();
            mask.extend(values.clone());
            let mut text = String::new();
            for (index, gap) in &pieces {
                text += values.get(*index).map_or("", String::as_str);
                text += gap;
            }
            let present: BTreeSet<_> = values.iter().filter(|value| text.contains(*value)).cloned().collect();
            let shown = mask.hide(&text);
            prop_assert!(values.iter().all(|value| !shown.contains(value)), "{shown}");
            prop_assert_eq!(shown == text, present.is_empty());
            prop_assert_eq!(mask.found_in(&text), Vec::from_iter(present));
        }
    }
}
