//! Keeps known secret values out of text that others will read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_objects::identity::{is_hooks, is_patch, is_secret, subject};
use rondo_objects::lists;
use serde_json::{Value, json};

/// What stands for a secret value.
pub const HIDDEN: &str = "***";
/// A shorter value would garble every message, so it is hidden only where it stands alone in quotes.
const SHORTEST: usize = 4;
/// Lines of a longer value are hidden one by one too, because tools often print only a part.
const SHORTEST_LINE: usize = 8;
/// Only so much of each spelling goes into the automaton, which takes many times the size of its patterns.
const HEAD: usize = 16;

/// The spellings of some secret values.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    spellings: BTreeSet<String>,
    /// Finds how they begin.
    heads: OnceLock<Option<AhoCorasick>>,
}

impl Mask {
    /// Learns the values of an object, if it is a Secret or a Patch of one.
    pub fn learn(&mut self, object: &Value) {
        if is_patch(object) && is_secret(&object["patch"]) {
            for value in object["patch"]["ops"].as_array().into_iter().flatten().map(|operation| &operation["value"]) {
                let values = if value.is_object() { value.clone() } else { json!({"": value}) };
                self.learn(&json!({"apiVersion": "v1", "kind": "Secret", "data": values}));
            }
        }
        if is_hooks(&subject(object, "").kind) {
            object["objects"].as_array().into_iter().flatten().for_each(|hook| self.learn(hook));
        }
        lists::items(object).into_iter().flatten().for_each(|item| self.learn(item));
        if !is_secret(object) {
            return;
        }
        let values =
            |field: &str| object[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
        for encoded in values("data") {
            self.learn_text(encoded);
            if let Ok(Ok(plain)) = BASE64_STANDARD.decode(encoded).map(String::from_utf8) {
                self.learn_text(&plain);
            }
        }
        values("stringData").for_each(|plain| self.learn_text(plain));
        // The output is refused for a number, but a message about it may come first.
        let fields = ["data", "stringData"].into_iter().filter_map(|field| object[field].as_object()).flatten();
        fields.filter(|(_, value)| value.is_number()).for_each(|(_, number)| self.learn_text(&number.to_string()));
    }

    fn learn_text(&mut self, value: &str) {
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
        let mut others = disguises(value);
        others.push(BASE64_STANDARD.encode(value));
        let spellings: BTreeSet<&str> =
            [value, value.trim()].into_iter().chain(lines).chain(others.iter().map(String::as_str)).collect();
        for spelling in spellings.into_iter().filter(|spelling| !spelling.is_empty()) {
            let quoted = Value::from(spelling).to_string();
            if spelling.len() < SHORTEST {
                self.extend([quoted]);
                continue;
            }
            self.extend([spelling.into()]);
            // Once escaped by a message that quotes it, and twice if that message is quoted in turn.
            let escaped = unquote(&quoted);
            if escaped != spelling {
                self.extend([unquote(&Value::from(escaped.as_str()).to_string()), escaped]);
            }
        }
    }

    /// Adds spellings that [`Mask::found_in`] returned.
    pub fn extend(&mut self, spellings: impl IntoIterator<Item = String>) {
        self.spellings.extend(spellings.into_iter().filter(|spelling| !spelling.is_empty()));
        self.heads = OnceLock::new();
    }

    /// Forgets the values that a text shows to everybody, such as a user name that is also the Composition's.
    pub fn forget_shown_in(&mut self, public: &str) {
        self.spellings.retain(|spelling| !public.contains(spelling.as_str()));
        self.heads = OnceLock::new();
    }

    /// Whether it knows no value.
    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Adds what another mask knows.
    pub fn absorb(&mut self, other: &Self) {
        if !other.spellings.is_subset(&self.spellings) {
            self.extend(other.spellings.iter().cloned());
        }
    }

    /// The spellings that may be in a text, each with the part of it to search.
    fn candidates<'a>(&'a self, text: &'a str) -> Option<impl Iterator<Item = (&'a str, Range<usize>)>> {
        let mut starts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
        if !self.spellings.is_empty() {
            let build = || {
                let heads: BTreeSet<_> = self.spellings.iter().map(|spelling| head(spelling)).collect();
                AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(heads).ok()
            };
            for found in self.heads.get_or_init(build).as_ref()?.try_find_overlapping_iter(text).ok()? {
                starts.entry(text.get(found.range())?).or_insert((found.start(), 0)).1 = found.start();
            }
        }
        Some(starts.into_iter().flat_map(move |(start, (first, last))| {
            let alike = self.spellings.range(start.to_owned()..).take_while(move |one| one.starts_with(start));
            (alike.filter(move |one| head(one) == start && first + one.len() <= text.len()))
                .map(move |one| (one.as_str(), first..text.ceil_char_boundary(last + one.len())))
        }))
    }

    /// A mask for whatever may be said about a manifest that holds some of the values.
    pub fn found_in(&self, text: &str) -> Vec<String> {
        let Some(candidates) = self.candidates(text) else {
            return self.spellings.iter().cloned().collect();
        };
        let mut spellings = BTreeSet::new();
        for (spelling, _) in candidates.filter(|(spelling, part)| text[part.clone()].contains(spelling)) {
            spellings.extend(serde_json::from_str::<String>(&format!("\"{spelling}\"")));
            spellings.insert(spelling.to_string());
        }
        spellings.into_iter().collect()
    }

    /// Whether a text holds one of the values.
    pub fn is_in(&self, text: &str) -> bool {
        self.hide(text) != text
    }

    /// The text without the values. Shorten a text only after this, or half a value may remain.
    pub fn hide(&self, text: &str) -> String {
        let Some(candidates) = self.candidates(text) else { return HIDDEN.into() };
        let mut secret = vec![false; text.len()];
        for (spelling, part) in candidates {
            // From both ends, for a value that overlaps itself.
            let within = &text[part.clone()];
            for (at, _) in within.match_indices(spelling).chain(within.rmatch_indices(spelling)) {
                secret[part.start + at..][..spelling.len()].fill(true);
            }
        }
        let (mut shown, mut from) = (String::new(), 0);
        for run in secret.chunk_by(|a, b| a == b) {
            shown.push_str(if run[0] { HIDDEN } else { &text[from..from + run.len()] });
            from += run.len();
        }
        shown
    }
}

/// A value as templates commonly pass it on: in Go's JSON, in a URL's query, or within a longer text in base64.
fn disguises(value: &str) -> Vec<String> {
    let json = unquote(&Value::from(value).to_string());
    let mut query = String::new();
    for byte in value.bytes() {
        match byte {
            b' ' => query.push('+'),
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'~' => query.push(byte.into()),
            _ => query += &format!("%{byte:02X}"),
        }
    }
    // Whatever comes before it, one of these begins at a group of three bytes.
    let groups = (0..3).filter_map(|skipped| value.as_bytes().get(skipped..));
    let groups = groups.map(|rest| BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
    let escaped = [json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e"), query];
    escaped.into_iter().chain(groups.filter(|group| group.len() >= SHORTEST_LINE)).collect()
}

fn head(spelling: &str) -> &str {
    &spelling[..spelling.floor_char_boundary(HEAD)]
}

fn unquote(quoted: &str) -> String {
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
            let text: String = pieces.iter().flat_map(|(value, gap)| values.get(*value).into_iter().chain([gap])).cloned().collect();
            let present: BTreeSet<_> = values.iter().filter(|value| text.contains(*value)).cloned().collect();
            let shown = mask.hide(&text);
            prop_assert!(values.iter().all(|value| !shown.contains(value)), "{shown}");
            prop_assert_eq!(shown == text, present.is_empty());
            prop_assert_eq!(mask.found_in(&text), Vec::from_iter(present));
        }
    }
}
