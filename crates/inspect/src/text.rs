//! Objects, their differences and times, as text.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

/// How many lines are shown on each side of a change.
const CONTEXT: usize = 2;

/// The changed lines with their neighbours, and with the keys that lead to them, so that no line numbers are needed.
pub fn diff(before: &str, after: &str) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
    let lines: Vec<_> = diff.iter_all_changes().map(|one| (one.tag(), one.value().trim_end_matches('\n'))).collect();
    let (mut shown, mut parents) = (vec![false; lines.len()], Vec::<(usize, usize)>::new());
    for (index, (tag, line)) in lines.iter().enumerate() {
        let content = line.trim_start();
        // A list's items stand level with its key.
        let depth = line.len() - content.len() + usize::from(content.starts_with("- "));
        if !content.is_empty() {
            parents.retain(|(_, outer)| *outer < depth);
            parents.push((index, depth));
        }
        if *tag != ChangeTag::Equal {
            parents.iter().for_each(|(parent, _)| shown[*parent] = true);
            shown[index.saturating_sub(CONTEXT)..lines.len().min(index + CONTEXT + 1)].fill(true);
        }
    }
    let mut text = String::new();
    for (index, (tag, line)) in lines.iter().enumerate().filter(|(index, _)| shown[*index]) {
        if !text.is_empty() && !shown[index - 1] {
            text.push_str(&format!("  {:1$}…\n", "", line.len() - line.trim_start().len()));
        }
        text.push_str(&format!("{tag} {line}\n"));
    }
    text
}

/// An object as kubectl lays it out, with a newline at the end.
pub fn yaml(object: &Value) -> anyhow::Result<String> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(object, options)?)
}

/// The sign of what is done to an object.
pub fn sign(action: &str) -> char {
    match action {
        "created" => '+',
        "deleted" => '-',
        "recreated" => '±',
        _ => '~',
    }
}

/// How long ago something was, as `5m ago`, or `never`.
pub fn age(time: Option<Timestamp>) -> String {
    time.map_or("never".into(), |time| {
        let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
        let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
        let (unit, letter) = units.into_iter().find(|(unit, _)| seconds >= 2 * unit).unwrap_or((1, 's'));
        format!("{}{letter} ago", seconds / unit)
    })
}

/// A value as a person would write it: a string without its quotes.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_is_shown_under_the_keys_that_lead_to_it() {
        let before = "kind: K\nspec:\n  a: 1\n  list:\n  - name: x\n    b: 1\n    c: 1\n    d: 1\n    e: 1\n";
        let expected =
            "  spec:\n    …\n    list:\n    - name: x\n      …\n      c: 1\n      d: 1\n-     e: 1\n+     e: 2\n";
        assert_eq!(super::diff(before, &before.replace("e: 1", "e: 2")), expected);
        assert_eq!(super::diff(before, before), "");
    }
}
