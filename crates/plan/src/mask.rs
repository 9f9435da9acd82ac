//! Keeps known secret values out of text that others will read.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::identity::{is_patch, is_secret};

/// What stands for a secret value.
pub const HIDDEN: &str = "***";
/// A shorter value would garble every message, so it is hidden only where it stands alone in quotes.
const SHORTEST: usize = 4;
/// Lines of a longer value are hidden one by one too, because tools often print only a part.
const SHORTEST_LINE: usize = 8;

/// The spellings of some secret values.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    spellings: BTreeSet<String>,
    matcher: OnceLock<Option<AhoCorasick>>,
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
    }

    fn learn_text(&mut self, value: &str) {
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
        let mut spellings: Vec<String> = [value, value.trim()].into_iter().chain(lines).map(String::from).collect();
        spellings.push(BASE64_STANDARD.encode(value));
        spellings.extend(disguises(value));
        for spelling in spellings.into_iter().filter(|spelling| !spelling.is_empty()) {
            let quoted = Value::from(spelling.as_str()).to_string();
            if spelling.len() < SHORTEST {
                self.extend([quoted]);
            } else {
                // Once escaped by a message that quotes it, and twice if that message is quoted in turn.
                let escaped = unquote(&quoted);
                self.extend([unquote(&Value::from(escaped.as_str()).to_string()), escaped, spelling]);
            }
        }
    }

    /// Adds spellings that [`Mask::found_in`] returned.
    pub fn extend(&mut self, spellings: impl IntoIterator<Item = String>) {
        self.spellings.extend(spellings);
        self.matcher = OnceLock::new();
    }

    fn matches(&self, text: &str) -> Option<Vec<std::ops::Range<usize>>> {
        if self.spellings.is_empty() {
            return Some(Vec::new());
        }
        let matcher = self.matcher.get_or_init(|| AhoCorasick::new(&self.spellings).ok()).as_ref()?;
        Some(matcher.try_find_overlapping_iter(text).ok()?.map(|found| found.range()).collect())
    }

    /// A mask for whatever may be said about a manifest that holds some of the values.
    pub fn found_in(&self, text: &str) -> Vec<String> {
        let Some(ranges) = self.matches(text) else {
            return self.spellings.iter().cloned().collect();
        };
        let found: BTreeSet<&str> = ranges.into_iter().filter_map(|range| text.get(range)).collect();
        let mut spellings = BTreeSet::new();
        for spelling in found {
            spellings.extend(serde_json::from_str::<String>(&format!("\"{spelling}\"")));
            spellings.insert(spelling.to_string());
        }
        spellings.into_iter().collect()
    }

    /// The text without the values. Shorten a text only after this, or half a value may remain.
    pub fn hide(&self, text: &str) -> String {
        let Some(mut ranges) = self.matches(text) else { return HIDDEN.into() };
        ranges.sort_by_key(|range| range.start);
        let (mut shown, mut from) = (String::new(), 0);
        for range in ranges {
            if range.start > from || shown.is_empty() {
                shown.push_str(text.get(from..range.start).unwrap_or_default());
                shown.push_str(HIDDEN);
            }
            from = from.max(range.end);
        }
        shown + text.get(from..).unwrap_or_default()
    }
}

/// A value as templates commonly pass it on: in Go's JSON, in a URL's query, or within a longer text in base64.
fn disguises(value: &str) -> Vec<String> {
    let json = unquote(&Value::from(value).to_string());
    let query = value.bytes().map(|byte| match byte {
        b' ' => "+".into(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    });
    // Whatever comes before it, one of these begins at a group of three bytes.
    let groups = (0..3).filter_map(|skipped| value.as_bytes().get(skipped..));
    let groups = groups.map(|rest| BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
    let escaped = [json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e"), query.collect()];
    escaped.into_iter().chain(groups.filter(|group| group.len() >= SHORTEST_LINE)).collect()
}

fn unquote(quoted: &str) -> String {
    quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default().into()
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

#[cfg(test)]
mod tests {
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

    #[test]
    fn shortening_keeps_both_ends_and_whole_characters() {
        assert_eq!(shorten("ééééé-----ééééé", 15), "éé … éé");
    }
}
