//! Values that a template waits for.
//!
//! When the argument of `await` is missing, the template goes on with a *marker* in its place: a short random text that
//! names the reason. The marker travels through variables and functions as any text does, so the output shows which
//! objects depend on the value, and the caller can hold back just those. Markers of other [kinds](MarkerKind) record
//! the places where something was awaited and not printed.
//!
//! For example, `host: {{ await .Db.host }}:80` prints `host: awaited<random>00x:80`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;

use serde_json::Value as Json;

use crate::error::ErrorCause;
use crate::text::Text;
use crate::value::{Value, descend};

/// What a marker stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    /// The awaited value, or something that was made from it.
    Value,
    /// A call of `await`, whose value may have been printed elsewhere or not at all.
    Call,
    /// A block that was skipped because its condition is awaited. The block might have printed anything.
    SkippedBlock,
    /// A skipped block that would have printed only whole documents.
    SkippedDocuments,
}

/// By the digit that stands for each in a marker.
const KINDS: [MarkerKind; 4] =
    [MarkerKind::Value, MarkerKind::Call, MarkerKind::SkippedBlock, MarkerKind::SkippedDocuments];

/// Names one awaited expression. Reasons are ordered as the template has met them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReasonId(usize);

/// A marker that was found in a text.
#[derive(Clone, Debug)]
pub struct AwaitMarker {
    /// Where the marker is, in bytes.
    pub range: Range<usize>,
    /// What the marker stands for.
    pub kind: MarkerKind,
    /// What is awaited.
    pub reason: ReasonId,
}

/// What one run waits for.
pub struct AwaitedValues {
    /// Begins every marker. The prefix is random, so that no input holds it.
    prefix: String,
    reasons: Vec<Text>,
    ids: BTreeMap<Text, ReasonId>,
    /// The calls of `await` that have yet to leave a marker in the output.
    unmarked_calls: Vec<ReasonId>,
    blocker: Option<ReasonId>,
}

impl AwaitedValues {
    pub(crate) fn new() -> Self {
        Self {
            prefix: format!("awaited{}", uuid::Uuid::new_v4().simple()),
            reasons: Vec::new(),
            ids: BTreeMap::new(),
            unmarked_calls: Vec::new(),
            blocker: None,
        }
    }

    /// Whether the template has waited for nothing.
    pub fn is_empty(&self) -> bool {
        self.reasons.is_empty()
    }

    /// All that the template has waited for, in order.
    pub fn reasons(&self) -> impl Iterator<Item = ReasonId> {
        (0..self.reasons.len()).map(ReasonId)
    }

    /// A reason in words, such as `it awaits .Db.host (template line 3)`.
    pub fn message(&self, reason: ReasonId) -> &str {
        self.reasons.get(reason.0).map_or("", Text::as_str)
    }

    /// The first awaited value whose effects no marker can follow, as when it would have changed a dict. If there is
    /// one, none of the output can be trusted.
    pub fn blocker(&self) -> Option<ReasonId> {
        self.blocker
    }

    /// The reason of the first marker in a text.
    pub fn reason_in_text(&self, text: &str) -> Option<ReasonId> {
        self.markers(text).next().map(|marker| marker.reason)
    }

    /// Removes from a text the markers that stand for no value. Also returns every marker with its place in the new
    /// text, where a removed one has an empty range.
    pub fn keep_only_value_markers(&self, text: &str) -> (String, Vec<AwaitMarker>) {
        let mut kept = String::with_capacity(text.len());
        let mut markers = Vec::new();
        let mut done = 0;
        for marker in self.markers(text) {
            kept.push_str(text.get(done..marker.range.start).unwrap_or_default());
            done = marker.range.end;

            let start = kept.len();
            if marker.kind == MarkerKind::Value {
                kept.push_str(&text[marker.range]);
            }
            markers.push(AwaitMarker { range: start..kept.len(), ..marker });
        }
        kept.push_str(&text[done..]);
        (kept, markers)
    }

    /// Removes the fields and items that hold a marker, at any depth. Returns the reason for the first.
    pub fn remove_marked(&self, value: &mut Json) -> Option<ReasonId> {
        let mut first = None;
        let mut keep = |key: &str, member: &mut Json| {
            let own = self.reason_in_text(key).or_else(|| self.reason_in_text(member.as_str()?));
            let nested = self.remove_marked(member);
            first = first.or(own).or(nested);
            own.is_none()
        };
        match value {
            Json::Object(fields) => fields.retain(|key, field| keep(key, field)),
            Json::Array(items) => items.retain_mut(|item| keep("", item)),
            _ => {}
        }
        first
    }

    /// Notes that an expression is awaited and missing, and returns the value that takes its place.
    pub(crate) fn begin(&mut self, expression: &str, line: usize) -> Result<Value, ErrorCause> {
        let message = Text::new(format!("it awaits {expression} (template line {line})"))?;
        let reason = *self.ids.entry(message).or_insert_with_key(|message| {
            self.reasons.push(message.clone());
            ReasonId(self.reasons.len() - 1)
        });
        if !self.unmarked_calls.contains(&reason) {
            self.unmarked_calls.push(reason);
        }
        self.value(reason)
    }

    /// Notes a [blocker](Self::blocker).
    pub(crate) fn block_output(&mut self, reason: ReasonId) {
        self.blocker.get_or_insert(reason);
    }

    pub(crate) fn take_unmarked_calls(&mut self) -> Vec<ReasonId> {
        mem::take(&mut self.unmarked_calls)
    }

    pub(crate) fn restore_unmarked_calls(&mut self, calls: Vec<ReasonId>) {
        self.unmarked_calls.extend(calls);
    }

    /// The value that takes the place of an awaited one.
    pub(crate) fn value(&self, reason: ReasonId) -> Result<Value, ErrorCause> {
        Value::text(self.marker(MarkerKind::Value, reason))
    }

    /// A marker is the prefix, a digit for its kind, the number of its reason, and `x`.
    pub(crate) fn marker(&self, kind: MarkerKind, reason: ReasonId) -> String {
        format!("{}{}{}x", self.prefix, kind as u8, reason.0)
    }

    /// All the markers of a text, one after another, and nothing else.
    pub(crate) fn only_markers(&self, text: &str) -> String {
        self.markers(text).map(|marker| &text[marker.range]).collect()
    }

    /// The reason why a value is awaited. A list or dict is not awaited itself, whatever it holds.
    pub(crate) fn reason_in_value(&self, value: &Value) -> Option<ReasonId> {
        match value {
            Value::Text(text) => self.reason_in_text(text),
            _ => None,
        }
    }

    /// Adds the reasons of all markers in a value to `found`, if the value is a string.
    pub(crate) fn collect_reasons(&self, value: &Value, found: &mut BTreeSet<ReasonId>) {
        if let Value::Text(text) = value {
            found.extend(self.markers(text).map(|marker| marker.reason));
        }
    }

    /// Like [`Self::collect_reasons`], but also looks into lists and dicts.
    pub(crate) fn collect_nested_reasons(
        &self,
        value: &Value,
        depth: usize,
        found: &mut BTreeSet<ReasonId>,
    ) -> Result<(), ErrorCause> {
        match value {
            Value::List(list) => {
                for item in list.iter() {
                    self.collect_nested_reasons(item, descend(depth)?, found)?;
                }
            }
            Value::Dict(dict) => {
                for entry in dict.entries().values() {
                    self.collect_nested_reasons(entry, descend(depth)?, found)?;
                }
            }
            scalar => self.collect_reasons(scalar, found),
        }
        Ok(())
    }

    fn markers<'a>(&'a self, text: &'a str) -> impl Iterator<Item = AwaitMarker> + 'a {
        // Most runs wait for nothing, and are spared the search.
        let text = if self.is_empty() { "" } else { text };
        text.match_indices(&self.prefix).filter_map(|(start, prefix)| {
            let (digits, _) = text[start + prefix.len()..].split_once('x')?;
            let (kind, reason) = digits.split_at_checked(1)?;
            Some(AwaitMarker {
                range: start..start + prefix.len() + digits.len() + "x".len(),
                kind: *KINDS.get(kind.parse::<usize>().ok()?)?,
                reason: ReasonId(reason.parse().ok()?),
            })
        })
    }
}
