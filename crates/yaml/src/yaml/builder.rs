//! Builds JSON values from the events of the YAML parser.
//!
//! The builder keeps a stack of the sequences and mappings that have begun and not ended. Each finished value goes into
//! the one on top, or becomes a document if the stack is empty. Nothing recurses, and memory is counted before it is
//! used.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use granit_parser::{Event, Tag};
use serde_json::{Map, Value};

use super::tags;
use crate::document::Document;
use crate::error::Invalid;
use crate::fill::{FillStandIns, FilledScalar, ScalarStyle};
use crate::limits::{ALIAS_BYTES, ALIAS_RATIO, LimitExceeded, OBJECT_BYTES, ReadLimits, VALUE_BYTES, check_depth};
use crate::{json, list};

/// The parser's id for a value that has no anchor.
const NO_ANCHOR: usize = 0;

pub(super) struct ValueBuilder<'a> {
    limits: ReadLimits,
    filler: Option<&'a dyn FillStandIns>,
    /// How many more bytes aliases may add.
    alias_allowance: usize,
    anchors: HashMap<usize, SizedValue>,
    /// The outermost collection comes first.
    open: Vec<OpenCollection>,
    item_lines: Vec<usize>,
    documents: Vec<Document>,
}

/// A value with its measures, so that an alias of it can be checked against the limits without walking it.
#[derive(Clone)]
struct SizedValue {
    value: Value,
    bytes: usize,
    height: usize,
}

/// A sequence or mapping whose end has not come yet.
struct OpenCollection {
    content: SizedValue,
    /// In a mapping, the key that waits for its value.
    key: Option<MappingKey>,
    anchor: usize,
    line: usize,
}

enum MappingKey {
    Name(String),
    /// `<<`
    Merge,
}

impl<'a> ValueBuilder<'a> {
    pub(super) fn new(text_bytes: usize, limits: ReadLimits, filler: Option<&'a dyn FillStandIns>) -> Self {
        Self {
            limits,
            filler,
            alias_allowance: text_bytes.saturating_mul(ALIAS_RATIO).saturating_add(ALIAS_BYTES),
            anchors: HashMap::new(),
            open: Vec::new(),
            item_lines: Vec::new(),
            documents: Vec::new(),
        }
    }

    pub(super) fn into_documents(self) -> Vec<Document> {
        self.documents
    }

    pub(super) fn document_count(&self) -> usize {
        self.documents.len()
    }

    /// Forgets all but the first `document_count` documents. What has been spent stays spent.
    pub(super) fn rewind_to(&mut self, document_count: usize) {
        self.documents.truncate(document_count);
        self.anchors = HashMap::new();
        self.open.clear();
        self.item_lines.clear();
    }

    pub(super) fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), Invalid> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let style = ScalarStyle::from(style);
                if value == "<<"
                    && style == ScalarStyle::Plain
                    && let Some(parent) = self.open.last_mut()
                    && parent.expects_key()
                {
                    parent.key = Some(MappingKey::Merge);
                    return Ok(());
                }
                let scalar = self.scalar(value, style, tag.as_deref())?;
                self.finish(scalar, anchor_id, line)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Value::Array(Vec::new()), 4 * VALUE_BYTES, anchor_id, line)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Value::Object(Map::new()), OBJECT_BYTES, anchor_id, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(ended) => self.finish(ended.content, ended.anchor, ended.line),
                None => Ok(()),
            },
            Event::Alias { anchor_id, .. } => {
                let copy = self.expand_alias(anchor_id)?;
                self.finish(copy, NO_ANCHOR, line)
            }
            Event::DocumentEnd { .. } => {
                self.anchors = HashMap::new();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn expand_alias(&mut self, anchor: usize) -> Result<SizedValue, Invalid> {
        // The parser refuses an unknown anchor, so one that is absent here belongs to a value that is still open.
        let Some(original) = self.anchors.get(&anchor) else { return Err(Invalid::CircularAlias) };
        check_depth(self.open.len() + original.height)?;
        self.alias_allowance = self.alias_allowance.checked_sub(original.bytes).ok_or(LimitExceeded::Aliases)?;
        self.limits.spend(original.bytes)?;
        Ok(original.clone())
    }

    fn scalar(&mut self, written: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<SizedValue, Invalid> {
        let filled = match self.filler {
            Some(filler) => filler.fill_scalar(&written, style).map_err(|error| Invalid::Other(error.to_string()))?,
            None => None,
        };
        let (text, style) = match filled {
            None => (written, style),
            Some(FilledScalar::Json(json)) if tag.is_none() => return self.json_value(&json),
            // Filled text counts as quoted, so that it stays a string whatever it looks like.
            Some(FilledScalar::Text(text) | FilledScalar::Json(text)) => (text.into(), ScalarStyle::DoubleQuoted),
        };

        let bytes = VALUE_BYTES + text.len();
        self.limits.spend(bytes)?;
        Ok(SizedValue { value: tags::scalar_value(text, style, tag)?, bytes, height: 0 })
    }

    fn json_value(&mut self, json: &str) -> Result<SizedValue, Invalid> {
        let used_before = self.limits.used_bytes();
        let value = json::nested_value(json, &mut self.limits, self.open.len())?;
        Ok(SizedValue { bytes: self.limits.used_bytes() - used_before, height: height(&value), value })
    }

    fn begin(&mut self, empty: Value, bytes: usize, anchor: usize, line: usize) -> Result<(), Invalid> {
        check_depth(self.open.len() + 1)?;
        self.limits.spend(bytes)?;
        let content = SizedValue { value: empty, bytes, height: 1 };
        self.open.push(OpenCollection { content, key: None, anchor, line });
        Ok(())
    }

    /// Hands a complete value, which began on `line`, to whatever holds it.
    fn finish(&mut self, finished: SizedValue, anchor: usize, line: usize) -> Result<(), Invalid> {
        if anchor != NO_ANCHOR {
            self.limits.spend(finished.bytes)?;
            self.anchors.insert(anchor, finished.clone());
        }
        if self.is_within_items() {
            self.item_lines.push(line);
        }
        if let Some(parent) = self.open.last_mut() {
            return parent.add(finished);
        }

        let item_lines = mem::take(&mut self.item_lines);
        if !finished.value.is_null() {
            self.documents.push(Document { value: finished.value, line, item_lines });
        }
        Ok(())
    }

    /// Whether the innermost open collection is the document's own field `items`.
    fn is_within_items(&self) -> bool {
        let [document, _] = &self.open[..] else { return false };
        matches!(&document.key, Some(MappingKey::Name(name)) if name == "items")
    }
}

impl OpenCollection {
    fn expects_key(&self) -> bool {
        self.content.value.is_object() && self.key.is_none()
    }

    /// Adds an item, a key, or the value of the last key.
    fn add(&mut self, member: SizedValue) -> Result<(), Invalid> {
        self.content.bytes += member.bytes;
        self.content.height = self.content.height.max(member.height + 1);
        match (&mut self.content.value, self.key.take()) {
            (Value::Array(items), _) => items.push(member.value),
            (Value::Object(fields), Some(MappingKey::Name(name))) => _ = fields.insert(name, member.value),
            (Value::Object(fields), Some(MappingKey::Merge)) => merge(fields, member.value)?,
            _ => self.key = Some(MappingKey::Name(key_name(member.value)?)),
        }
        Ok(())
    }
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

/// As in kubectl, and unlike in the YAML specification, a merge replaces the keys that were written before it.
fn merge(fields: &mut Map<String, Value>, source: Value) -> Result<(), Invalid> {
    let sources = match source {
        Value::Array(sources) => sources,
        one => vec![one],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err(Invalid::MergeSource) };
        fields.extend(source);
    }
    Ok(())
}

fn key_name(key: Value) -> Result<String, Invalid> {
    match key {
        Value::String(name) => Ok(name),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        other => Err(Invalid::KeyType { found: list::describe(&other) }),
    }
}
