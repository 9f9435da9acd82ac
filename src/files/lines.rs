//! Finds the line of a field. The text is parsed again for that, since only an error needs it.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// Where a field is.
#[derive(Debug, PartialEq)]
pub struct Found {
    /// The line of its key or, if it is absent, of the nearest field that would hold it.
    pub line: usize,
    /// The line of the `|`, if its value is a literal block, whose lines follow that one to one.
    pub block: Option<usize>,
}

/// A mapping or sequence that has begun.
struct Open {
    line: usize,
    mapping: bool,
    /// How many keys, values or items it has had.
    nodes: usize,
    /// The key or index of the child that is being read.
    step: String,
}

/// The field at a JSON pointer in the object that begins on `line`.
pub fn find(bytes: &[u8], line: usize, pointer: &str) -> Found {
    let steps: Vec<_> = pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let (mut open, mut found, mut matched) = (Vec::<Open>::new(), Found { line, block: None }, 0);
    for (event, span) in Parser::new_from_str(&text).map_while(Result::ok) {
        let (word, style) = match &event {
            Event::Scalar { value, style, .. } => (value.as_ref(), Some(style)),
            Event::MappingStart { .. } | Event::SequenceStart { .. } | Event::Alias { .. } => ("", None),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let mut is_key = false;
        if let Some(parent) = open.last_mut() {
            is_key = parent.mapping && parent.nodes % 2 == 0;
            if is_key || !parent.mapping {
                parent.step = if is_key { word.into() } else { parent.nodes.to_string() };
            }
            parent.nodes += 1;
        }
        let here = span.start.line();
        let within = open.iter().position(|one| one.mapping && one.line == line).map_or(&[][..], |root| &open[root..]);
        if within.len() <= steps.len() && within.iter().zip(&steps).all(|(one, step)| one.step == *step) {
            if within.len() > matched {
                (found.line, matched) = (here, within.len());
            }
            if !is_key && !within.is_empty() && within.len() == steps.len() {
                let literal = matches!(style, Some(ScalarStyle::Literal { .. }));
                return Found { block: literal.then(|| header(&text, found.line)), ..found };
            }
        }
        if let Event::MappingStart { .. } | Event::SequenceStart { .. } = event {
            let mapping = matches!(event, Event::MappingStart { .. });
            open.push(Open { line: here, mapping, nodes: 0, step: String::new() });
        }
    }
    found
}

/// The line of a block's `|`, which need not be that of its key.
fn header(text: &str, key: usize) -> usize {
    let has_it = |line: &str| line.split('#').next().is_some_and(|code| code.contains('|'));
    key + text.lines().skip(key.saturating_sub(1)).position(has_it).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_in_its_own_object_however_that_is_written() {
        let text = "spec: {template: x}\n---\nitems:\n- kind: A\n  spec:\n    refs:\n    - key: a\n    - {key: b,\n       a/b: c}\n    template:\n      |\n\n      x\n";
        let at = |line, pointer| find(text.as_bytes(), line, pointer);
        assert_eq!(at(1, "/spec/template"), Found { line: 1, block: None });
        assert_eq!(at(4, "/spec/template"), Found { line: 10, block: Some(11) });
        assert_eq!(at(4, "/spec/refs/1/a~1b").line, 9);
        assert_eq!(at(4, "/spec/refs/0/absent").line, 7);
        assert_eq!(at(4, "").line, 4);
        let utf16: Vec<u8> = "\u{feff}a: 1\r\nb: |\r\n  x\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(find(&utf16, 1, "/b"), Found { line: 2, block: Some(2) });
    }
}
