//! Cuts and changes a string without losing track of its pieces.

use super::{Buffer, Origin, Piece, PieceKind, Segment, Text};
use crate::error::ErrorCause;

/// A function such as `upper`, to be applied to a string or to one segment of it.
type Change<'a> = &'a mut dyn FnMut(&Text) -> Result<Text, ErrorCause>;

impl Text {
    /// The `part` of this string, with the pieces in it. `part` has to be a slice of this very string.
    pub(crate) fn part(&self, part: &str) -> Result<Self, ErrorCause> {
        if self.pieces().is_empty() {
            return Self::of_origin(part, self.origin());
        }

        let start = part.as_ptr().addr() - self.as_ptr().addr();
        let end = start + part.len();
        let first = self.pieces().partition_point(|piece| piece.range.end < start);
        let touching = self.pieces()[first..].iter().take_while(|piece| piece.range.start <= end);

        let mut out = Buffer::default();
        let mut done = start;
        for piece in touching {
            let kept = piece.range.start.max(start)..piece.range.end.min(end);
            // A piece that only touches the part is not in it, unless one of the two is empty.
            if kept.is_empty() && !piece.range.is_empty() && !part.is_empty() {
                continue;
            }
            out.push(&self[done..kept.start])?;
            done = kept.end;

            let kept_text = &self[kept.clone()];
            let within_piece = kept.start - piece.range.start..kept.end - piece.range.start;
            match &piece.kind {
                kind if kept == piece.range => out.push_piece(kept_text, kind.clone(), piece.indent)?,
                // JSON knows its own pieces, so a part of it keeps its braces and commas as written text.
                PieceKind::Json(json) if json.get(within_piece.clone()) == Some(kept_text) => {
                    out.append(&json.part(&json[within_piece])?)?
                }
                // Half of a serialized value no longer spells that value.
                kind => out.push_piece(kept_text, PieceKind::Text(kind.origin()), piece.indent)?,
            }
        }
        out.push(&self[done..end])?;
        out.into_text()
    }

    /// What `function` makes of this string.
    ///
    /// The characters are always those of changing the whole string. The pieces stay apart if changing each segment by
    /// itself gives the same characters. Otherwise, as when `replace` matches across the edge of a piece, the whole
    /// result becomes one piece.
    pub(crate) fn change(&self, function: &'static str, change: Change<'_>) -> Result<Self, ErrorCause> {
        if self.pieces().is_empty() {
            return self.change_each_segment(function, change);
        }

        let whole = change(&self.with_origin(Origin::Template)?)?;
        let by_segments = self.change_each_segment(function, change)?;
        if by_segments == whole {
            return Ok(by_segments);
        }

        // As a piece of text, YAML would silently become a string. An entangled piece gives an error instead.
        if self.has_yaml_structure() && looks_like_yaml(&whole) {
            let mut out = Buffer::default();
            out.push_piece(&whole, PieceKind::Entangled(function), None)?;
            return out.into_text();
        }
        whole.with_origin(self.origin().max(whole.origin()))
    }

    /// Changes each segment by itself. What a piece becomes is a piece again.
    ///
    /// A serialized piece is changed twice: as it is spelled, and as the value that it stands for.
    pub(crate) fn change_each_segment(&self, function: &'static str, change: Change<'_>) -> Result<Self, ErrorCause> {
        if self.pieces().is_empty() && self.origin() == Origin::Template {
            return change(self);
        }

        let mut out = Buffer::default();
        for segment in self.segments() {
            match segment {
                Segment::Written(written) => out.append(&change(&Self::new(written)?)?)?,
                Segment::Piece(Piece { range, kind, indent }) => {
                    let spelled = Self::of_origin(&self[range], kind.origin())?;
                    let respelled = change(&spelled)?;
                    let kind = change_kind(kind, &spelled, &respelled, function, change)?;
                    out.push_piece(&respelled, kind, indent)?;
                }
            }
        }
        out.into_text()
    }

    /// Whether a serializer or the author has given the string more structure than that of one plain scalar.
    fn has_yaml_structure(&self) -> bool {
        self.has_serialized_pieces()
            || self.segments().any(|segment| matches!(segment, Segment::Written(written) if looks_like_yaml(written)))
    }

    /// The same string, with any JSON in it as text, so that JSON never nests in JSON.
    fn without_json(&self) -> Result<Self, ErrorCause> {
        let mut out = Buffer::default();
        for segment in self.segments() {
            match segment {
                Segment::Written(written) => out.push(written)?,
                Segment::Piece(Piece { range, kind: PieceKind::Json(json), indent }) => {
                    out.push_piece(&self[range], PieceKind::Text(json.origin()), indent)?
                }
                Segment::Piece(Piece { range, kind, indent }) => out.push_piece(&self[range], kind, indent)?,
            }
        }
        out.into_text()
    }
}

/// What a piece stands for once `change` has turned its characters from `spelled` into `respelled`.
fn change_kind(
    kind: PieceKind,
    spelled: &Text,
    respelled: &Text,
    function: &'static str,
    change: Change<'_>,
) -> Result<PieceKind, ErrorCause> {
    let mut change_value = |value: Text, kind: fn(Text) -> PieceKind| {
        let changed = value.change_each_segment(function, change)?;
        // The function was aimed at the quotes or the escapes, which the value does not have.
        if changed == value && respelled != spelled {
            return Ok(PieceKind::Entangled(function));
        }
        Ok(kind(changed.without_nesting()?))
    };
    match kind {
        PieceKind::Text(origin) => Ok(PieceKind::Text(origin.max(respelled.origin()))),
        PieceKind::Quoted(value) => change_value(value, PieceKind::Quoted),
        PieceKind::YamlScalar(value) => change_value(value, PieceKind::YamlScalar),
        PieceKind::Json(json) => Ok(PieceKind::Json(json.change_each_segment(function, change)?.without_json()?)),
        PieceKind::Entangled(_) => Ok(kind),
    }
}

/// Whether a text has more to it than one scalar without quotes.
fn looks_like_yaml(text: &str) -> bool {
    text.contains(['\n', '"', '\'', '[', '{']) || text.contains(": ") || text.starts_with("- ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A string in which `outside` follows what the author has written.
    fn mixed(written: &str, outside: &str) -> Text {
        let mut out = Buffer::default();
        out.push(written).unwrap();
        out.push_from(outside, Origin::Typed).unwrap();
        out.into_text().unwrap()
    }

    /// The string with `<>` around each piece, or `!!` around an entangled one.
    fn shown(text: &Text) -> String {
        let show = |segment| match segment {
            Segment::Written(written) => written.to_owned(),
            Segment::Piece(Piece { range, kind: PieceKind::Entangled(_), .. }) => format!("!{}!", &text[range]),
            Segment::Piece(piece) => format!("<{}>", &text[piece.range]),
        };
        text.segments().map(show).collect()
    }

    fn replaced(text: &Text, old: &str, new: &str) -> String {
        shown(&text.change("replace", &mut |text| Text::new(text.replace(old, new))).unwrap())
    }

    #[test]
    fn a_part_keeps_what_it_has_of_a_piece() {
        let text = mixed("ab", "cd");
        assert_eq!(shown(&text.part(&text[1..3]).unwrap()), "b<c>");
        assert_eq!(shown(&text.part(&text[..2]).unwrap()), "ab");
    }

    #[test]
    fn a_change_within_segments_keeps_them_apart() {
        assert_eq!(replaced(&mixed("a: x", "x"), "x", "y"), "a: y<y>");
    }

    #[test]
    fn a_change_across_the_edge_of_a_piece_makes_one_piece_of_all() {
        assert_eq!(replaced(&mixed("ax", "yb"), "xy", "-"), "<a-b>");
        assert_eq!(replaced(&mixed("a: x", "yb"), "xy", "-"), "!a: -b!");
    }
}
