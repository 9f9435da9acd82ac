//! Puts the pieces back into the scalars of a skeleton, once the YAML reader has found those.

use std::error::Error;

use rondo_yaml::fill::{Chomping, FillStandIns, FilledScalar, ScalarStyle};
use rondo_yaml::scalar;

use super::{Skeleton, StandIn};
use crate::awaiting::AwaitedValues;
use crate::error::ErrorCause;
use crate::probe::Probe;
use crate::text::{Origin, Piece, PieceKind, Segment, Text};

/// A style in which a piece keeps all its characters.
const VERBATIM: ScalarStyle = ScalarStyle::Block { indent: 0, chomping: Chomping::Keep };

/// Replaces the stand-ins of one skeleton.
#[derive(Clone, Copy)]
pub(crate) struct Filler<'a> {
    skeleton: &'a Skeleton,
    awaited: Option<&'a AwaitedValues>,
    probe: Option<Probe>,
}

impl<'a> Filler<'a> {
    pub(crate) fn new(skeleton: &'a Skeleton) -> Self {
        Self { skeleton, awaited: None, probe: None }
    }

    /// Of the markers of `awaited` that a piece holds, puts back only those that stand for values.
    pub(crate) fn with_awaited(self, awaited: &'a AwaitedValues) -> Self {
        Self { awaited: Some(awaited), ..self }
    }

    /// Puts back the probe's harmless strings instead of the real ones.
    pub(crate) fn with_probe(self, probe: Option<Probe>) -> Self {
        Self { probe, ..self }
    }

    /// What a piece gives when it is all of a scalar without quotes. Only there can it be more than a string.
    fn as_whole_scalar(&self, stand_in: &StandIn) -> Result<FilledScalar, ErrorCause> {
        let printed = stand_in.printed();
        match &stand_in.piece.kind {
            PieceKind::Text(Origin::Untyped) if scalar::is_usual_spelling(printed) => {
                Ok(FilledScalar::Json(printed.into()))
            }
            PieceKind::Text(_) | PieceKind::Quoted(_) => {
                Ok(FilledScalar::Text(self.as_part_of_scalar(printed, &stand_in.piece, ScalarStyle::Plain)))
            }
            PieceKind::YamlScalar(value) => Ok(FilledScalar::Text(self.serialized_value(value))),
            PieceKind::Json(json) => {
                let inner = Skeleton::of(json)?;
                match (Filler { skeleton: &inner, ..*self }).fill_json(inner.text()) {
                    Some(json) => Ok(FilledScalar::Json(json)),
                    None => Err(ErrorCause::new("a function has broken the text of toJson")),
                }
            }
            PieceKind::Entangled(function) => Err(entangled(function)),
        }
    }

    /// What a piece with the characters `printed` gives as a part of a scalar.
    fn as_part_of_scalar(&self, printed: &str, piece: &Piece, style: ScalarStyle) -> String {
        // The reader would have decoded the escapes, which gives the value.
        if let PieceKind::Quoted(value) = &piece.kind
            && style == ScalarStyle::DoubleQuoted
        {
            return self.serialized_value(value);
        }

        // The reader would have removed what `indent` has added. In a block, though, the spaces beyond the block's own
        // indentation are content.
        let mut padding = piece.indent.unwrap_or(0);
        if let ScalarStyle::Block { indent, .. } = style {
            padding = padding.min(indent);
        }

        match self.probe {
            Some(probe) if piece.kind.origin() >= Origin::Untyped => {
                self.as_harmless_part(probe, &piece.kind, printed, padding)
            }
            _ => unindent(printed, padding),
        }
    }

    /// What a piece gives as a part of a scalar under a probe. Quotes and escapes are a serializer's work and harm
    /// nothing, so a serialized piece changes only if its value does.
    fn as_harmless_part(&self, probe: Probe, kind: &PieceKind, printed: &str, padding: usize) -> String {
        match kind {
            PieceKind::Text(_) | PieceKind::Entangled(_) => probe.apply(&unindent(printed, padding)),
            PieceKind::Quoted(value) | PieceKind::YamlScalar(value) | PieceKind::Json(value) => {
                let harmless = self.serialized_value(value);
                if harmless == value.as_str() { unindent(printed, padding) } else { harmless }
            }
        }
    }

    /// The string that a serializer was given, made harmless if there is a probe.
    fn serialized_value(&self, value: &Text) -> String {
        if self.probe.is_none() {
            return value.to_string();
        }

        let mut harmless = String::new();
        for segment in value.segments() {
            match segment {
                Segment::Written(written) => harmless.push_str(written),
                Segment::Piece(piece) => {
                    harmless.push_str(&self.as_part_of_scalar(&value[piece.range.clone()], &piece, VERBATIM))
                }
            }
        }
        harmless
    }

    /// Fills a scalar of which the stand-ins are parts. Returns `None` if there are none.
    fn fill_parts(&self, scalar: &str, style: ScalarStyle) -> Result<Option<String>, ErrorCause> {
        let mut filled = String::new();
        let mut rest = scalar;
        let mut last_piece = None;
        while let Some((before, stand_in, after)) = self.skeleton.split_at_stand_in(rest) {
            // Between double quotes, an entangled piece may hold escapes that the reader would have decoded.
            if let PieceKind::Entangled(function) = stand_in.piece.kind
                && matches!(style, ScalarStyle::Plain | ScalarStyle::DoubleQuoted)
            {
                return Err(entangled(function));
            }
            filled.push_str(before);
            filled.push_str(&self.as_part_of_scalar(stand_in.printed(), &stand_in.piece, style));
            rest = after;
            last_piece = Some(&stand_in.piece);
        }
        let Some(last_piece) = last_piece else { return Ok(None) };
        filled.push_str(rest);

        // What has been through `indent` makes lines of the block, so the block's rule for its last line breaks holds.
        if let ScalarStyle::Block { chomping, .. } = style
            && last_piece.indent.is_some()
        {
            chomp(&mut filled, chomping);
        }
        Ok(Some(filled))
    }

    /// Adds a piece to a JSON string that is open.
    fn push_into_json_string(&self, json: &mut String, stand_in: &StandIn) -> Option<()> {
        let part = self.as_part_of_scalar(stand_in.printed(), &stand_in.piece, ScalarStyle::DoubleQuoted);
        let quoted = serde_json::to_string(&part).ok()?;
        json.push_str(&quoted[1..quoted.len() - 1]);
        Some(())
    }

    /// Adds a piece to JSON as a value of its own.
    fn push_json_value(&self, json: &mut String, stand_in: &StandIn) -> Option<()> {
        let value = match self.as_whole_scalar(stand_in).ok()? {
            FilledScalar::Text(string) => serde_json::to_string(&string).ok()?,
            // The lines of the output have to keep their numbers.
            FilledScalar::Json(value) => value.replace('\n', " "),
        };
        // The spaces keep a number from joining what stands beside it.
        json.extend([" ", &value, " "]);
        Some(())
    }

    fn keep_only_value_markers(&self, text: String) -> String {
        match self.awaited {
            Some(awaited) if awaited.reason_in_text(&text).is_some() => awaited.keep_only_value_markers(&text).0,
            _ => text,
        }
    }
}

impl FillStandIns for Filler<'_> {
    fn fill_scalar(&self, scalar: &str, style: ScalarStyle) -> Result<Option<FilledScalar>, Box<dyn Error>> {
        let filled = if style == ScalarStyle::Plain
            && let Some(stand_in) = self.skeleton.sole_stand_in(scalar)
        {
            Some(self.as_whole_scalar(stand_in)?)
        } else {
            self.fill_parts(scalar, style)?.map(FilledScalar::Text)
        };

        match filled {
            Some(FilledScalar::Text(text)) => Ok(Some(FilledScalar::Text(self.keep_only_value_markers(text)))),
            other => Ok(other),
        }
    }

    fn fill_json(&self, text: &str) -> Option<String> {
        let mut json = String::with_capacity(text.len());
        let mut position = JsonPosition::OutsideString;
        let mut rest = text;
        while let Some((before, stand_in, after)) = self.skeleton.split_at_stand_in(rest) {
            if matches!(stand_in.piece.kind, PieceKind::Entangled(_)) {
                return None;
            }
            json.push_str(before);
            position = position.after(before)?;
            match position {
                JsonPosition::InString => self.push_into_json_string(&mut json, stand_in)?,
                JsonPosition::OutsideString => self.push_json_value(&mut json, stand_in)?,
            }
            rest = after;
        }
        json.push_str(rest);
        Some(self.keep_only_value_markers(json))
    }
}

#[derive(Clone, Copy)]
enum JsonPosition {
    OutsideString,
    InString,
}

impl JsonPosition {
    /// The position once `text` has been passed. `None` if that is in the middle of an escape, which a piece must not
    /// complete.
    fn after(mut self, text: &str) -> Option<Self> {
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            match (byte, self) {
                (b'"', Self::OutsideString) => self = Self::InString,
                (b'"', Self::InString) => self = Self::OutsideString,
                (b'\\', _) => {
                    let escaped = bytes.next()?;
                    if escaped == b'u' {
                        // Four hexadecimal digits follow.
                        bytes.nth(3)?;
                    }
                }
                _ => {}
            }
        }
        Some(self)
    }
}

/// Takes up to `padding` spaces away after each line break.
fn unindent(text: &str, padding: usize) -> String {
    if padding == 0 {
        return text.into();
    }

    let mut lines = text.split('\n');
    let mut unindented = String::from(lines.next().unwrap_or_default());
    for line in lines {
        let spaces = line.bytes().take(padding).take_while(|byte| *byte == b' ').count();
        unindented.push('\n');
        unindented.push_str(&line[spaces..]);
    }
    unindented
}

/// Removes the last line breaks of a block as its header says: all for `|-`, all but one for `|`, and none for `|+`.
fn chomp(block: &mut String, chomping: Chomping) {
    let content = block.trim_end_matches('\n').len();
    match chomping {
        Chomping::Keep => {}
        Chomping::Clip if content > 0 => block.truncate(content + 1),
        _ => block.truncate(content),
    }
}

fn entangled(function: &str) -> ErrorCause {
    ErrorCause::new(format!(
        "{function} has changed YAML that holds text from outside the template, and the two cannot be told apart any \
         more; call it on that text before it is printed, or pass its result through quote"
    ))
}
