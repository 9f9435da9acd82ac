//! Strings that count against the budget, and know which of their parts the template's author wrote.
//!
//! Only what the author wrote is ever read as YAML. Every other part of a string is a [`Piece`], which goes with its
//! string through variables, `include` and functions. For example, `printf "name: %s" .Name` gives a [`Text`] of two
//! [`Segment`]s: `name: `, which is written, and the value of `.Name`, which is a piece. When a piece is printed, a
//! [stand-in](crate::stand_ins) takes its place.
//!
//! This is a security boundary: an operation that is unsure where a character came from must make it part of a piece.

mod buffer;
mod changes;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::{Deref, Range};
use std::rc::Rc;

pub(crate) use self::buffer::{Buffer, check_size};
use crate::error::ErrorCause;

/// Where a string comes from. A string that is made from several has the greatest of their origins, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The template itself, or its function `raw`. Only such a string is read as YAML.
    #[default]
    Template,
    /// A string from outside that the author vouches for. It stays text, but no [probe](crate::probe) changes it.
    Allowed,
    /// A source that can hold nothing but strings, such as a ConfigMap. Printed bare, `3` and `true` stand for a number
    /// and a boolean.
    Untyped,
    /// A source that has types, so a string is meant as a string.
    Typed,
}

/// A part of a string that is not to be read as YAML.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) range: Range<usize>,
    pub(crate) kind: PieceKind,
    /// How many spaces `indent` has put after each line break in the piece, if it has been through that function.
    pub(crate) indent: Option<usize>,
}

/// What a piece stands for. The three serialized kinds keep the value that their characters spell.
#[derive(Clone)]
pub(crate) enum PieceKind {
    /// The piece's own characters.
    Text(Origin),
    /// This string, escaped for the double quotes around the piece.
    Quoted(Text),
    /// This string, spelled as a whole scalar by `toYaml`.
    YamlScalar(Text),
    /// A whole result of `toJson`. The text here has the same characters, with a piece for each string in the JSON.
    Json(Text),
    /// YAML with pieces in it, which the named function has changed so that the two cannot be told apart any more.
    Entangled(&'static str),
}

impl PieceKind {
    pub(crate) fn origin(&self) -> Origin {
        match self {
            Self::Text(origin) => *origin,
            Self::Quoted(value) | Self::YamlScalar(value) | Self::Json(value) => value.origin(),
            Self::Entangled(_) => Origin::Typed,
        }
    }
}

/// One stretch of a string.
pub(crate) enum Segment<'a> {
    /// The template's author has written this.
    Written(&'a str),
    Piece(Piece),
}

/// A finished string, cheap to clone. Two texts are compared by their characters alone.
#[derive(Clone)]
pub(crate) struct Text(Rc<Buffer>);

impl Text {
    /// A string that counts as the author's.
    ///
    /// The string exists before it is counted, so it must be at most a few times the size of something that is already
    /// counted. Otherwise use a [`Buffer`].
    pub(crate) fn new(text: impl Into<String>) -> Result<Self, ErrorCause> {
        Self::of_origin(text, Origin::Template)
    }

    /// Like [`Text::new`], for a string that the author may not have written.
    pub(crate) fn of_origin(text: impl Into<String>, origin: Origin) -> Result<Self, ErrorCause> {
        Buffer::of_origin(text.into(), origin)?.into_text()
    }

    /// The same characters, all of one origin.
    pub(crate) fn with_origin(&self, origin: Origin) -> Result<Self, ErrorCause> {
        if self.pieces().is_empty() && self.origin() == origin {
            return Ok(self.clone());
        }
        Self::of_origin(self.as_str(), origin)
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The greatest origin of any part.
    pub(crate) fn origin(&self) -> Origin {
        self.0.origin
    }

    /// Empty if the whole string has one origin, even one from outside. [`Text::segments`] has no such exception.
    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.0.pieces
    }

    /// The string from its start to its end.
    pub(crate) fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        let mut pieces = self.as_one_piece().into_iter().chain(self.pieces().iter().cloned()).peekable();
        let mut done = 0;
        std::iter::from_fn(move || {
            if let Some(piece) = pieces.next_if(|piece| piece.range.start == done) {
                done = piece.range.end;
                return Some(Segment::Piece(piece));
            }

            let end = pieces.peek().map_or(self.len(), |piece| piece.range.start);
            let written = &self[done..end];
            done = end;
            if written.is_empty() { None } else { Some(Segment::Written(written)) }
        })
    }

    /// The piece that a string is as a whole, if all of it comes from outside.
    fn as_one_piece(&self) -> Option<Piece> {
        if !self.pieces().is_empty() || self.origin() == Origin::Template {
            return None;
        }
        Some(Piece { range: 0..self.len(), kind: PieceKind::Text(self.origin()), indent: None })
    }

    /// Whether the author has written more of the string than white space.
    pub(crate) fn has_written_yaml(&self) -> bool {
        self.segments().any(|segment| matches!(segment, Segment::Written(written) if !written.trim().is_empty()))
    }

    fn has_serialized_pieces(&self) -> bool {
        self.pieces().iter().any(|piece| !matches!(piece.kind, PieceKind::Text(_)))
    }

    /// The string as the value of a serialized piece, in which no further such piece may lie. A loop could otherwise
    /// nest pieces until walking or dropping them overflows the stack.
    fn without_nesting(&self) -> Result<Self, ErrorCause> {
        if self.has_serialized_pieces() { self.with_origin(self.origin()) } else { Ok(self.clone()) }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}
