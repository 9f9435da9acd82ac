//! Builds JSON values from YAML events.
//!
//! This uses the parser beneath serde-saphyr directly. kubectl's types depend on how a scalar or key was written
//! (`12e03456`, `089`, `on:`), which serde does not pass on, and the parser's errors quote no input.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};
use serde_json::{Map, Value};

use crate::fill::{Fill, Filled, Style};
use crate::limits::{Limits, OBJECT_BYTES, VALUE_BYTES, check_depth};
use crate::scalar::{self, Plain};
use crate::{Document, ReadError, json, stream};

/// Aliases may add this much memory, plus [`ALIAS_RATIO`] times the size of the text.
const ALIAS_BYTES: usize = 32 << 20;
const ALIAS_RATIO: usize = 100;

/// Each costs another reading of its document.
const MAX_TIGHT_COMMENTS: usize = 100;

pub fn documents(text: &str, limits: Limits, fill: Option<&dyn Fill>) -> Result<Vec<Document>, ReadError> {
    let mut builder = Builder {
        limits,
        fill,
        alias_allowance: text.len().saturating_mul(ALIAS_RATIO).saturating_add(ALIAS_BYTES),
        anchors: HashMap::new(),
        open: Vec::new(),
        item_lines: Vec::new(),
        documents: Vec::new(),
    };
    for (lines_before, part) in stream::parts(text) {
        builder.read(part, lines_before).map_err(|error| ReadError { line: error.line + lines_before, ..error })?;
    }
    Ok(builder.documents)
}

fn parser(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span), ScanError>> {
    // kubectl's parser descends from libyaml.
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_indent_at_least_one: true,
    };
    Parser::new_from_str_with_options(text, options)
}

/// Where a comment starts that lacks the space before it, which YAML wants and kubectl does not.
fn tight_comment(text: &str, error: &ScanError) -> Option<usize> {
    let from = error.marker().byte_offset().filter(|_| matches!(error.kind(), ErrorKind::CommentNotSeparated))?;
    Some(from + text.get(from..)?.find('#')?)
}

fn too_many_aliases() -> String {
    format!("aliases expand to more than the limit of {} MiB plus {ALIAS_RATIO} times the text", ALIAS_BYTES >> 20)
}

fn error_at(marker: &Marker, cause: String) -> ReadError {
    ReadError { line: marker.line(), column: Some(marker.col() + 1), cause }
}

fn syntax_error(error: ScanError) -> ReadError {
    let cause = match error.kind() {
        ErrorKind::UnexpectedCharacter { .. } => "unexpected character".into(),
        ErrorKind::RecursionLimitExceeded => check_depth(usize::MAX).err().unwrap_or_default(),
        other => other.to_string(),
    };
    error_at(error.marker(), cause)
}

/// A value, with what is needed to check an alias of it without walking it.
#[derive(Clone)]
struct Node {
    value: Value,
    bytes: usize,
    height: usize,
}

/// A sequence or mapping whose end has not come yet.
struct Open {
    node: Node,
    key: Option<Key>,
    anchor: usize,
    line: usize,
}

enum Key {
    Name(String),
    Merge,
}

struct Builder<'a> {
    limits: Limits,
    fill: Option<&'a dyn Fill>,
    alias_allowance: usize,
    anchors: HashMap<usize, Node>,
    open: Vec<Open>,
    item_lines: Vec<usize>,
    documents: Vec<Document>,
}

impl Builder<'_> {
    fn read(&mut self, text: &str, lines_before: usize) -> Result<(), ReadError> {
        let (mut text, mut mended, before) = (Cow::Borrowed(text), 0, self.documents.len());
        while let Some(error) = self.read_until_syntax_error(&text, lines_before)? {
            let Some(at) = tight_comment(&text, &error).filter(|_| mended < MAX_TIGHT_COMMENTS) else {
                return Err(syntax_error(error));
            };
            text.to_mut().insert(at, ' ');
            mended += 1;
            self.documents.truncate(before);
            (self.anchors, self.open, self.item_lines) = Default::default();
        }
        Ok(())
    }

    fn read_until_syntax_error(&mut self, text: &str, lines_before: usize) -> Result<Option<ScanError>, ReadError> {
        for event in parser(text) {
            let Ok((event, span)) = event else { return Ok(event.err()) };
            self.accept(event, lines_before + span.start.line()).map_err(|cause| error_at(&span.start, cause))?;
        }
        Ok(None)
    }

    fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), String> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if value == "<<"
                    && matches!(style, ScalarStyle::Plain { .. })
                    && let Some(Open { node: Node { value: Value::Object(_), .. }, key: key @ None, .. }) =
                        self.open.last_mut()
                {
                    *key = Some(Key::Merge);
                    return Ok(());
                }
                let node = self.scalar(value, style.into(), tag.as_deref())?;
                self.finish(node, anchor_id, line)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.start(Value::Array(Vec::new()), 4 * VALUE_BYTES, anchor_id, line)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.start(Value::Object(Map::new()), OBJECT_BYTES, anchor_id, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(open) => self.finish(open.node, open.anchor, open.line),
                None => Ok(()),
            },
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).ok_or("an alias refers to a value that contains it")?;
                check_depth(self.open.len() + node.height)?;
                self.alias_allowance = self.alias_allowance.checked_sub(node.bytes).ok_or_else(too_many_aliases)?;
                self.limits.spend(node.bytes)?;
                self.finish(node.clone(), 0, line)
            }
            Event::DocumentEnd { .. } => {
                self.anchors = HashMap::new();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn scalar(&mut self, text: Cow<'_, str>, style: Style, tag: Option<&Tag>) -> Result<Node, String> {
        let filled = self.fill.map(|fill| fill.fill(&text, style)).transpose()?.flatten();
        let (text, may_be_typed) = match filled {
            None => (text, style == Style::Plain),
            Some(Filled::Json(json)) if tag.is_none() => {
                let before = self.limits.used();
                let value = json::value(&json, &mut self.limits, self.open.len())?;
                return Ok(Node { bytes: self.limits.used() - before, height: height(&value), value });
            }
            Some(Filled::Text(text) | Filled::Json(text)) => (text.into(), false),
        };
        let bytes = VALUE_BYTES + text.len();
        self.limits.spend(bytes)?;
        Ok(Node { value: typed(text, may_be_typed, tag)?, bytes, height: 0 })
    }

    fn start(&mut self, value: Value, bytes: usize, anchor: usize, line: usize) -> Result<(), String> {
        check_depth(self.open.len() + 1)?;
        self.limits.spend(bytes)?;
        self.open.push(Open { node: Node { value, bytes, height: 1 }, key: None, anchor, line });
        Ok(())
    }

    /// Hands a complete value to whatever holds it.
    fn finish(&mut self, node: Node, anchor: usize, line: usize) -> Result<(), String> {
        if anchor != 0 {
            self.limits.spend(node.bytes)?;
            self.anchors.insert(anchor, node.clone());
        }
        if matches!(&self.open[..], [Open { key: Some(Key::Name(name)), .. }, _] if name == "items") {
            self.item_lines.push(line);
        }
        let Some(parent) = self.open.last_mut() else {
            let item_lines = mem::take(&mut self.item_lines);
            if !node.value.is_null() {
                self.documents.push(Document { value: node.value, line, item_lines });
            }
            return Ok(());
        };
        parent.node.bytes += node.bytes;
        parent.node.height = parent.node.height.max(node.height + 1);
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => items.push(node.value),
            (Value::Object(fields), Some(Key::Name(name))) => drop(fields.insert(name, node.value)),
            (Value::Object(fields), Some(Key::Merge)) => merge(fields, node.value)?,
            _ => parent.key = Some(Key::Name(key_name(node.value)?)),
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

/// Unlike in the YAML specification, a merge replaces the keys that were written before it.
fn merge(fields: &mut Map<String, Value>, source: Value) -> Result<(), String> {
    let sources = match source {
        Value::Array(sources) => sources,
        one => vec![one],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err("a merge key needs a mapping or a list of mappings".into());
        };
        fields.extend(source);
    }
    Ok(())
}

fn key_name(key: Value) -> Result<String, String> {
    match key {
        Value::String(name) => Ok(name),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        other => Err(format!("a key is {}, not a string", crate::list::describe(&other))),
    }
}

fn typed(text: Cow<'_, str>, may_be_typed: bool, tag: Option<&Tag>) -> Result<Value, String> {
    let plain = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if may_be_typed => scalar::resolve(&text),
        Some(Some(name)) if name == "binary" => return binary(&text),
        Some(Some(name)) => match (&*name, scalar::resolve(&text)) {
            ("null", plain @ Plain::Null)
            | ("bool", plain @ Plain::Bool(_))
            | ("int" | "float", plain @ Plain::Int(_))
            | ("float", plain @ Plain::Float(_)) => plain,
            ("null" | "bool" | "int" | "float", _) => {
                return Err("a value does not fit its tag".into());
            }
            _ => Plain::Text,
        },
        _ => Plain::Text,
    };
    Ok(match plain {
        Plain::Null => Value::Null,
        Plain::Bool(truth) => truth.into(),
        Plain::Int(int) => int.into(),
        Plain::Float(float) => scalar::from_float(float).ok_or("infinity and NaN have no JSON form")?,
        Plain::Text => {
            // The scanner leaves spare room, which adds up over a million strings.
            let mut text = text.into_owned();
            text.shrink_to_fit();
            Value::String(text)
        }
    })
}

fn binary(text: &str) -> Result<Value, String> {
    let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| "a !!binary value is not base64")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
