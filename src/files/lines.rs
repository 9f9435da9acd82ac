//! Finds the line of a field. The text is parsed again for that, since only an error needs it.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// Where a field is in its file. Lines count from 1.
#[derive(Debug, PartialEq)]
pub struct FieldLocation {
    /// The line of the field's key or, if the field is absent, of the nearest field that would hold it.
    pub line: usize,
    /// The line of the `|`, if the value is a literal block. The lines of such a value follow that line one to one.
    pub block: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum CollectionKind {
    Mapping,
    Sequence,
}

/// What a YAML node is to its parent. The items of a sequence count as values.
#[derive(Clone, Copy, PartialEq)]
enum NodeRole {
    Key,
    Value,
}

/// A mapping or sequence that the parser has entered, and has not left yet.
struct OpenCollection {
    kind: CollectionKind,
    line: usize,
    /// How many keys, values or items have been read.
    nodes_read: usize,
    /// The key or index of the child that is being read.
    segment: String,
}

impl OpenCollection {
    fn new(kind: CollectionKind, line: usize) -> Self {
        Self { kind, line, nodes_read: 0, segment: String::new() }
    }

    /// Moves on to the next child. `scalar` is the text of that child, which matters only if it is a key.
    fn advance(&mut self, scalar: &str) -> NodeRole {
        let index = self.nodes_read;
        self.nodes_read += 1;
        match self.kind {
            CollectionKind::Mapping if index.is_multiple_of(2) => {
                self.segment = scalar.into();
                NodeRole::Key
            }
            CollectionKind::Mapping => NodeRole::Value,
            CollectionKind::Sequence => {
                self.segment = index.to_string();
                NodeRole::Value
            }
        }
    }
}

/// Finds the field at a JSON pointer in the object that begins on `object_line`.
///
/// The stack of open collections spells the path of each node that the parser reads. The result is the first node
/// whose path matches the most segments of the pointer.
pub fn find(bytes: &[u8], object_line: usize, pointer: &str) -> FieldLocation {
    let segments: Vec<_> =
        pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect();
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut open: Vec<OpenCollection> = Vec::new();
    let mut best_line = object_line;
    let mut best_depth = 0;

    for (event, span) in Parser::new_from_str(&text).map_while(Result::ok) {
        let scalar = match &event {
            Event::Scalar { value, .. } => value.as_ref(),
            Event::MappingStart { .. } | Event::SequenceStart { .. } | Event::Alias { .. } => "",
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let line = span.start.line();
        let role = open.last_mut().map_or(NodeRole::Value, |parent| parent.advance(scalar));

        if let Some(depth) = matching_depth(&open, object_line, &segments) {
            if depth > best_depth {
                best_line = line;
                best_depth = depth;
            }
            if role == NodeRole::Value && depth == segments.len() {
                let is_literal_block = matches!(event, Event::Scalar { style: ScalarStyle::Literal { .. }, .. });
                let block = is_literal_block.then(|| block_header_line(&text, best_line));
                return FieldLocation { line: best_line, block };
            }
        }

        match event {
            Event::MappingStart { .. } => open.push(OpenCollection::new(CollectionKind::Mapping, line)),
            Event::SequenceStart { .. } => open.push(OpenCollection::new(CollectionKind::Sequence, line)),
            _ => {}
        }
    }
    FieldLocation { line: best_line, block: None }
}

/// How deep the current node is in the object that begins on `object_line`, if its path there is a prefix of `segments`.
fn matching_depth(open: &[OpenCollection], object_line: usize, segments: &[String]) -> Option<usize> {
    let is_object =
        |collection: &OpenCollection| collection.kind == CollectionKind::Mapping && collection.line == object_line;
    let path = &open[open.iter().position(is_object)?..];
    let is_prefix = path.len() <= segments.len()
        && path.iter().zip(segments).all(|(collection, segment)| collection.segment == *segment);
    is_prefix.then_some(path.len())
}

/// The line of a block's `|`, which may come after the line of its key.
fn block_header_line(text: &str, key_line: usize) -> usize {
    let has_header = |line: &str| line.split('#').next().is_some_and(|code| code.contains('|'));
    key_line + text.lines().skip(key_line.saturating_sub(1)).position(has_header).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_in_its_own_object_however_that_is_written() {
        let text = "spec: {template: x}\n---\nitems:\n- kind: A\n  spec:\n    refs:\n    - key: a\n    - {key: b,\n       a/b: c}\n    template:\n      |\n\n      x\n";
        let at = |line, pointer| find(text.as_bytes(), line, pointer);
        assert_eq!(at(1, "/spec/template"), FieldLocation { line: 1, block: None });
        assert_eq!(at(4, "/spec/template"), FieldLocation { line: 10, block: Some(11) });
        assert_eq!(at(4, "/spec/refs/1/a~1b").line, 9);
        assert_eq!(at(4, "/spec/refs/0/absent").line, 7);
        assert_eq!(at(4, "").line, 4);
        let utf16: Vec<u8> = "\u{feff}a: 1\r\nb: |\r\n  x\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(find(&utf16, 1, "/b"), FieldLocation { line: 2, block: Some(2) });
    }
}
