//! A string that is being written.

use std::rc::Rc;

use rondo_limits::MAX_OUTPUT_BYTES;

use super::{Origin, Piece, PieceKind, Segment, Text};
use crate::budget::Charge;
use crate::error::{CauseKind, ErrorCause};

/// What a [`Text`] takes besides its characters.
const TEXT_BYTES: usize = 112;

/// A string that is being written, which checks the limits before it grows.
#[derive(Default)]
pub(crate) struct Buffer {
    text: String,
    /// The greatest among the origins of the pieces. With no pieces, this is the origin of the whole string.
    pub(super) origin: Origin,
    pub(super) pieces: Vec<Piece>,
    charge: Charge,
}

impl Buffer {
    pub(super) fn of_origin(text: String, origin: Origin) -> Result<Self, ErrorCause> {
        let mut buffer = Self { origin, ..Self::default() };
        buffer.charge_for(text.len())?;
        buffer.text = text;
        Ok(buffer)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(mut self) -> Result<Text, ErrorCause> {
        self.charge.grow(TEXT_BYTES)?;
        Ok(Text(Rc::new(self)))
    }

    /// Adds text that counts as the author's.
    pub(crate) fn push(&mut self, text: &str) -> Result<(), ErrorCause> {
        self.charge_for(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    /// Adds `count` copies of text that counts as the author's.
    pub(crate) fn repeat(&mut self, text: &str, count: usize) -> Result<(), ErrorCause> {
        self.charge_for(text.len().saturating_mul(count))?;
        self.text.push_str(&text.repeat(count));
        Ok(())
    }

    /// Adds text that has one origin.
    pub(crate) fn push_from(&mut self, text: &str, origin: Origin) -> Result<(), ErrorCause> {
        if origin == Origin::Template { self.push(text) } else { self.push_piece(text, PieceKind::Text(origin), None) }
    }

    pub(crate) fn push_piece(&mut self, text: &str, kind: PieceKind, indent: Option<usize>) -> Result<(), ErrorCause> {
        self.write_piece(kind, indent, |out| out.push(text))
    }

    /// Adds a string with its pieces.
    pub(crate) fn append(&mut self, text: &Text) -> Result<(), ErrorCause> {
        if text.pieces().is_empty() {
            return self.push_from(text, text.origin());
        }

        let offset = self.text.len();
        self.push(text)?;
        self.charge.grow(size_of_val(text.pieces()))?;
        self.origin = self.origin.max(text.origin());
        self.pieces.extend(text.pieces().iter().map(|piece| {
            let range = offset + piece.range.start..offset + piece.range.end;
            Piece { range, ..piece.clone() }
        }));
        Ok(())
    }

    /// Adds a string with its pieces, and with `width` spaces after each line break.
    pub(crate) fn append_indented(&mut self, text: &Text, width: usize) -> Result<(), ErrorCause> {
        for segment in text.segments() {
            match segment {
                Segment::Written(written) => self.push_indented(written, width)?,
                Segment::Piece(Piece { range, kind, indent }) => {
                    let indent = indent.unwrap_or(0).saturating_add(width);
                    self.write_piece(kind, Some(indent), |out| out.push_indented(&text[range], width))?;
                }
            }
        }
        Ok(())
    }

    /// Lets `spell` write `value` in the syntax of a serializer. Unless the author has written the value, the spelling
    /// becomes a piece of this `kind`, which remembers the value.
    pub(crate) fn write_serialized(
        &mut self,
        value: &Text,
        kind: fn(Text) -> PieceKind,
        spell: impl FnOnce(&mut Self) -> Result<(), ErrorCause>,
    ) -> Result<(), ErrorCause> {
        if value.origin() == Origin::Template {
            return spell(self);
        }
        self.write_piece(kind(value.without_nesting()?), None, spell)
    }

    fn push_indented(&mut self, lines: &str, width: usize) -> Result<(), ErrorCause> {
        for (index, line) in lines.split('\n').enumerate() {
            if index > 0 {
                self.push("\n")?;
                self.repeat(" ", width)?;
            }
            self.push(line)?;
        }
        Ok(())
    }

    /// Makes one piece of all that `write` adds. `write` must add no pieces of its own.
    fn write_piece(
        &mut self,
        kind: PieceKind,
        indent: Option<usize>,
        write: impl FnOnce(&mut Self) -> Result<(), ErrorCause>,
    ) -> Result<(), ErrorCause> {
        let start = self.text.len();
        write(self)?;
        self.charge.grow(size_of::<Piece>())?;
        self.origin = self.origin.max(kind.origin());
        self.pieces.push(Piece { range: start..self.text.len(), kind, indent });
        Ok(())
    }

    fn charge_for(&mut self, bytes: usize) -> Result<(), ErrorCause> {
        check_size(self.text.len().saturating_add(bytes))?;
        self.charge.grow(bytes)
    }
}

/// Fails if a string of so many bytes would be past the limit.
pub(crate) fn check_size(bytes: usize) -> Result<(), ErrorCause> {
    if bytes > MAX_OUTPUT_BYTES {
        return Err(CauseKind::TextTooLarge { max_bytes: MAX_OUTPUT_BYTES }.into());
    }
    Ok(())
}
