//! Reads a template's objects, and holds back those that depend on an awaited value.
//!
//! The engine leaves a marker wherever the template has had to wait. The output is cut into its YAML documents, and
//! each marker decides for its own document (see [`effect_of`]):
//!
//! - A document that no marker holds is read as usual.
//! - The objects of a held document stay in the output, marked as held, so that they are neither applied nor pruned.
//! - Where the template might have written objects that nobody can name yet, the output gets a held object with no
//!   name.

use std::collections::BTreeSet;
use std::ops::Range;

use rondo_limits::Stop;
use rondo_objects::json::text;
use rondo_slices::awaited::hold;
use rondo_template::{AwaitMarker, AwaitedValues, MarkerKind, ReasonId, Rendered};
use serde_json::json;

use crate::{Error, Output, output};

pub(super) fn read_output(rendered: &Rendered, stop: &Stop) -> Result<Output, Error> {
    let read = |text: &str, lines_before: usize| {
        let origin = |line| Some(format!("template line {}", rendered.template_line(lines_before + line)));
        output::of_documents(rendered.read(text, stop), stop, origin)
    };
    let awaited = &rendered.awaited;
    if awaited.is_empty() {
        return read(rendered.skeleton(), 0);
    }

    let (text, markers) = awaited.keep_only_value_markers(rendered.skeleton());
    let mut split = split_off_held(&text, &markers, awaited.reasons().collect());

    let mut held = Output::default();
    for document in &split.held_documents {
        match read(document.text, document.lines_before) {
            Ok(objects) => append(&mut held, hold_objects(objects, &document.markers, awaited)),
            // A marker may not fit where its value would, and then the document's objects cannot be named.
            Err(_) => split.may_hide_objects.extend(document.markers.first().map(|marker| marker.reason)),
        }
    }
    for reason in split.may_hide_objects {
        let mut nameless = json!({});
        hold(&mut nameless, awaited.message(reason));
        held.items.push(nameless);
        held.origins.push("the template".into());
    }

    let mut output = match read(&split.ready_text, 0) {
        Err(Error::Blank) => Output::default(),
        result => result?,
    };
    append(&mut output, held);
    output.awaits = split.awaited_outside_objects.map(|reason| awaited.message(reason).into());
    Ok(output)
}

/// A template's text, split by what has to wait.
struct SplitText<'a> {
    /// The text with blank lines in the place of each held document, so that lines keep their numbers.
    ready_text: String,
    held_documents: Vec<HeldDocument<'a>>,
    /// The reasons for which objects that nobody can name may be missing.
    may_hide_objects: BTreeSet<ReasonId>,
    /// The first reason that was awaited outside any object.
    awaited_outside_objects: Option<ReasonId>,
}

struct HeldDocument<'a> {
    text: &'a str,
    lines_before: usize,
    /// The markers that hold the document; at least one.
    markers: Vec<&'a AwaitMarker>,
}

/// `markers` are those of `text`, in order. `reasons` is all that the template has awaited.
fn split_off_held<'a>(text: &'a str, markers: &'a [AwaitMarker], reasons: BTreeSet<ReasonId>) -> SplitText<'a> {
    // A reason that has left no marker was awaited in a text that was then thrown away, so its effects are unknown.
    let mut unmarked = reasons;
    let mut used = BTreeSet::new();
    for marker in markers {
        unmarked.remove(&marker.reason);
        if marker.kind != MarkerKind::Call {
            used.insert(marker.reason);
        }
    }
    let mut split = SplitText {
        ready_text: String::new(),
        held_documents: Vec::new(),
        awaited_outside_objects: unmarked.first().copied(),
        may_hide_objects: unmarked,
    };

    let content_start: usize = text.split_inclusive('\n').take_while(|line| !has_content(line)).map(str::len).sum();
    let mut markers = markers.iter().peekable();
    let mut lines_before = 0;
    for range in document_ranges(text) {
        let document = &text[range.clone()];
        let is_blank = !document.lines().any(has_content);
        let mut holding = Vec::new();
        while let Some(marker) = markers.next_if(|marker| marker.range.start <= range.end) {
            let place = if is_blank {
                MarkerPlace::BlankDocument
            } else if marker.range.start <= content_start {
                MarkerPlace::BeforeAllContent
            } else {
                MarkerPlace::AmongContent
            };
            let effect = effect_of(marker, place, &used);
            if effect.is_outside_objects {
                split.awaited_outside_objects.get_or_insert(marker.reason);
            }
            if effect.may_hide_objects {
                split.may_hide_objects.insert(marker.reason);
            }
            if effect.holds_document {
                holding.push(marker);
            }
        }

        let lines = document.matches('\n').count();
        if holding.is_empty() {
            split.ready_text.push_str(document);
        } else {
            split.ready_text.push_str(&"\n".repeat(lines));
            split.held_documents.push(HeldDocument { text: document, lines_before, markers: holding });
        }
        lines_before += lines;
    }
    split
}

/// Where a marker stands. Content is any line but a blank one, a comment or a bare separator.
#[derive(Clone, Copy, PartialEq)]
enum MarkerPlace {
    /// In a document that has no content.
    BlankDocument,
    /// In a document with content, but before the first content of the whole output.
    BeforeAllContent,
    AmongContent,
}

/// What one marker means for the output.
struct MarkerEffect {
    /// The objects of the marker's document have to wait.
    holds_document: bool,
    /// Once the value is there, the template may write objects that it has not written now.
    may_hide_objects: bool,
    /// The template has waited at a place that belongs to no object.
    is_outside_objects: bool,
}

/// `used` has the reasons whose value was printed or decided a block, anywhere in the output.
fn effect_of(marker: &AwaitMarker, place: MarkerPlace, used: &BTreeSet<ReasonId>) -> MarkerEffect {
    let has_objects = place != MarkerPlace::BlankDocument;
    let is_outside_objects = place != MarkerPlace::AmongContent;
    match marker.kind {
        MarkerKind::Value => {
            MarkerEffect { holds_document: has_objects, may_hide_objects: false, is_outside_objects: false }
        }
        // The markers that the value has left hold the right objects, which need not be beside the call.
        MarkerKind::Call if used.contains(&marker.reason) => {
            MarkerEffect { holds_document: false, may_hide_objects: false, is_outside_objects }
        }
        // An `await` whose value is not used is there to make the object around it wait, if there is one.
        MarkerKind::Call => MarkerEffect {
            holds_document: !is_outside_objects,
            may_hide_objects: is_outside_objects,
            is_outside_objects,
        },
        MarkerKind::SkippedBlock => {
            MarkerEffect { holds_document: has_objects, may_hide_objects: true, is_outside_objects }
        }
        MarkerKind::SkippedDocuments => {
            MarkerEffect { holds_document: false, may_hide_objects: true, is_outside_objects: true }
        }
    }
}

/// Marks the objects of one held document, and takes the markers out of them.
///
/// A document may be a list. A value's marker then holds only the item that it is in. Any other marker holds all items,
/// and so does a value's marker if no item has one, as when it stands in a comment.
fn hold_objects(mut objects: Output, markers: &[&AwaitMarker], awaited: &AwaitedValues) -> Output {
    let has_marker = |text: &str| awaited.reason_in_text(text).is_some();
    let some_item_has_marker = objects.items.iter().any(|item| has_marker(&item.to_string()));
    let holds_all = markers.iter().find(|marker| marker.kind != MarkerKind::Value || !some_item_has_marker);

    for item in &mut objects.items {
        // Without its namespace, the object would be taken for another of the same name.
        if has_marker(text(item, "/metadata/namespace")) {
            item["metadata"]["name"].take();
        }
        let own_reason = awaited.remove_marked(item);
        if let Some(reason) = own_reason.or(holds_all.map(|marker| marker.reason)) {
            hold(item, awaited.message(reason));
        }
    }
    objects.results.retain(|result| !has_marker(&format!("{result:?}")));
    objects
}

fn append(output: &mut Output, mut more: Output) {
    output.items.append(&mut more.items);
    output.origins.append(&mut more.origins);
    output.results.append(&mut more.results);
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

fn has_content(line: &str) -> bool {
    let rest = if is_separator(line) { &line["---".len()..] } else { line };
    let rest = rest.trim();
    !rest.is_empty() && !rest.starts_with('#')
}

/// Each document begins with its separator, except for the first, which may be empty.
fn document_ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut position = 0;
    for line in text.split_inclusive('\n') {
        if is_separator(line) {
            ranges.push(start..position);
            start = position;
        }
        position += line.len();
    }
    ranges.push(start..position);
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_begins_with_its_separator() {
        let text = "---\na: 1\n----: 2\n--- # note\n";
        let documents: Vec<&str> = document_ranges(text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(documents, ["", "---\na: 1\n----: 2\n", "--- # note\n"]);
    }

    #[test]
    fn comments_and_bare_separators_are_no_content() {
        assert_eq!(["", " # a", "---", "--- # a"].map(has_content), [false; 4]);
        assert_eq!(["a: 1", "--- a"].map(has_content), [true; 2]);
    }
}
