//! Strings that count against the budget.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Deref;
use std::rc::Rc;

use rondo_limits::MAX_OUTPUT_BYTES;

use crate::Outcome;
use crate::budget::Charge;
use crate::pieces::{Origin, Piece, Role};

/// What a [`Text`] takes besides its characters.
const TEXT_BYTES: usize = 112;

/// A string that is being written. It checks the limits before it grows.
#[derive(Default)]
pub(crate) struct Buffer {
    text: String,
    /// The greatest among the origins of its pieces. With no pieces, it is the origin of the whole string.
    origin: Origin,
    pieces: Vec<Piece>,
    charge: Charge,
}

impl Buffer {
    /// Adds text that counts as the author's.
    pub(crate) fn push(&mut self, text: &str) -> Outcome<()> {
        self.admit(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    pub(crate) fn repeat(&mut self, text: &str, count: usize) -> Outcome<()> {
        self.admit(text.len().saturating_mul(count))?;
        self.text.push_str(&text.repeat(count));
        Ok(())
    }

    /// Adds a string with its pieces.
    pub(crate) fn append(&mut self, text: &Text) -> Outcome<()> {
        if text.pieces().is_empty() {
            return self.push_from(text, text.origin());
        }
        let start = self.text.len();
        self.push(text)?;
        self.charge.grow(size_of_val(text.pieces()))?;
        self.origin = self.origin.max(text.origin());
        let moved =
            |piece: &Piece| Piece { range: start + piece.range.start..start + piece.range.end, ..piece.clone() };
        self.pieces.extend(text.pieces().iter().map(moved));
        Ok(())
    }

    /// Makes one piece of all the plain text that `write` adds.
    pub(crate) fn write_piece(
        &mut self,
        role: Role,
        indent: Option<usize>,
        write: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let start = self.text.len();
        write(self)?;
        self.charge.grow(size_of::<Piece>())?;
        self.origin = self.origin.max(role.origin());
        self.pieces.push(Piece { range: start..self.text.len(), role, indent });
        Ok(())
    }

    fn admit(&mut self, bytes: usize) -> Outcome<()> {
        check_size(self.text.len().saturating_add(bytes))?;
        self.charge.grow(bytes)
    }

    pub(crate) fn into_text(mut self) -> Outcome<Text> {
        self.charge.grow(TEXT_BYTES)?;
        Ok(Text(Rc::new(self)))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

/// Fails if a string of so many bytes would be past the limit.
pub(crate) fn check_size(bytes: usize) -> Outcome<()> {
    if bytes > MAX_OUTPUT_BYTES {
        return Err(format!("the text is larger than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20));
    }
    Ok(())
}

/// A finished string, cheap to clone.
#[derive(Clone)]
pub(crate) struct Text(Rc<Buffer>);

impl Text {
    /// For text that is at most a few times the size of something already counted. Otherwise use a [`Buffer`].
    pub(crate) fn new(text: impl Into<String>) -> Outcome<Self> {
        Self::of_origin(text, Origin::Template)
    }

    /// The same for a string that the author may not have written.
    pub(crate) fn of_origin(text: impl Into<String>, origin: Origin) -> Outcome<Self> {
        let text = text.into();
        let mut buffer = Buffer { origin, ..Buffer::default() };
        buffer.admit(text.len())?;
        buffer.text = text;
        buffer.into_text()
    }

    /// The same characters, all of one origin.
    pub(crate) fn with_origin(&self, origin: Origin) -> Outcome<Self> {
        if self.pieces().is_empty() && self.origin() == origin {
            Ok(self.clone())
        } else {
            Self::of_origin(&**self, origin)
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        self.0.origin
    }

    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.0.pieces
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.text.cmp(&other.0.text)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

impl Eq for Text {}
