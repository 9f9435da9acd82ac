//! Objects, their differences and times, as text.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

/// How many lines are shown on each side of a change.
const CONTEXT_LINES: usize = 2;
/// After this time, a diff is finished coarsely.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

struct DiffLine<'a> {
    tag: ChangeTag,
    text: &'a str,
}

impl DiffLine<'_> {
    fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    /// How deeply the line is nested in YAML. A list's items stand level with its key, and still count as deeper.
    fn depth(&self) -> usize {
        self.indent() + usize::from(self.text.trim_start().starts_with("- "))
    }
}

/// The changed lines of a YAML text with their neighbours, under the keys that lead to them in place of line numbers.
pub fn diff(before: &str, after: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(before, after);
    let lines: Vec<DiffLine> = diff
        .iter_all_changes()
        .map(|change| DiffLine { tag: change.tag(), text: change.value().trim_end_matches('\n') })
        .collect();
    let is_shown = lines_to_show(&lines);

    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        if !is_shown[index] {
            continue;
        }
        let follows_a_gap = !text.is_empty() && !is_shown[index - 1];
        if follows_a_gap {
            text.push_str(&format!("  {}…\n", " ".repeat(line.indent())));
        }
        text.push_str(&format!("{} {}\n", line.tag, line.text));
    }
    text
}

fn lines_to_show(lines: &[DiffLine]) -> Vec<bool> {
    let mut is_shown = vec![false; lines.len()];
    // The index and depth of each line that leads to the present one.
    let mut ancestors: Vec<(usize, usize)> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if !line.text.trim_start().is_empty() {
            let depth = line.depth();
            ancestors.retain(|(_, outer_depth)| *outer_depth < depth);
            ancestors.push((index, depth));
        }
        if line.tag != ChangeTag::Equal {
            for (ancestor, _) in &ancestors {
                is_shown[*ancestor] = true;
            }
            let neighbours = index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + CONTEXT_LINES + 1);
            is_shown[neighbours].fill(true);
        }
    }
    is_shown
}

/// An object as kubectl lays it out, with a newline at the end.
pub fn yaml(object: &Value) -> anyhow::Result<String> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(object, options)?)
}

/// The sign for an [`ObjectChange::action`](rondo_api::messages::ObjectChange::action).
pub fn sign(action: &str) -> char {
    match action {
        "created" => '+',
        "deleted" => '-',
        "recreated" => '±',
        _ => '~',
    }
}

/// How long ago something was, as `5m ago`, or `never`. It uses the largest unit of which there are at least two.
pub fn age(time: Option<Timestamp>) -> String {
    let Some(time) = time else { return "never".into() };
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    for (unit, letter) in [(86_400, 'd'), (3600, 'h'), (60, 'm')] {
        if seconds >= 2 * unit {
            return format!("{}{letter} ago", seconds / unit);
        }
    }
    format!("{seconds}s ago")
}

/// A value as a person would write it, which for a string is without quotes.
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
