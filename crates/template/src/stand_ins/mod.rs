//! Keeps a string that the template's author did not write from being read as YAML. This is a security boundary.
//!
//! A template prints a [`Skeleton`]: what its author wrote, with a numbered stand-in for each [`Piece`]. The YAML
//! reader sees only that. Whenever the reader has found a scalar, a [`Filler`] puts the pieces back into the scalar. So
//! no character of a piece can end a scalar or begin a field, and a piece in a comment is never put back at all.
//!
//! For example, with `"x\nadmin: true"` as `.Name`, and with `<0>` for the stand-in:
//!
//! ```text
//! the template    name: web-{{ .Name }}
//! the skeleton    name: web-<0>
//! as it is read   {"name": "web-<0>"}
//! once filled     {"name": "web-x\nadmin: true"}
//! ```

mod filler;

pub(crate) use self::filler::Filler;
use crate::awaiting::AwaitedValues;
use crate::budget::Charge;
use crate::error::ErrorCause;
use crate::text::{Buffer, Origin, Piece, PieceKind, Segment, Text, check_size};

/// A stand-in is its number between these two. Unicode sets them aside for a program's own use, and YAML allows them
/// in every scalar.
const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';

/// What has been printed, with stand-ins.
#[derive(Default)]
pub(crate) struct Skeleton {
    text: Buffer,
    stand_ins: Vec<StandIn>,
    /// The size of all pieces together, which counts as output.
    piece_bytes: usize,
    charge: Charge,
}

/// A piece, and the string that it is a part of.
struct StandIn {
    text: Text,
    piece: Piece,
}

impl StandIn {
    /// The characters of the piece.
    fn printed(&self) -> &str {
        &self.text[self.piece.range.clone()]
    }
}

impl Skeleton {
    /// The skeleton of one string.
    pub(crate) fn of(text: &Text) -> Result<Self, ErrorCause> {
        let mut skeleton = Self::default();
        skeleton.print(text, None)?;
        Ok(skeleton)
    }

    pub(crate) fn text(&self) -> &str {
        self.text.as_str()
    }

    pub(crate) fn has_stand_ins(&self) -> bool {
        !self.stand_ins.is_empty()
    }

    /// Adds what the author has written.
    pub(crate) fn push(&mut self, mut written: &str) -> Result<(), ErrorCause> {
        // Text that looks like a stand-in must not be taken for one, so its first character becomes a piece itself.
        while let Some((before, after)) = written.split_once(OPEN) {
            self.write(before)?;
            self.print(&Text::of_origin(OPEN, Origin::Allowed)?, None)?;
            written = after;
        }
        self.write(written)
    }

    /// Adds a string. A stand-in repeats the markers of `awaited` that its piece holds, so that they can be found in
    /// the skeleton.
    pub(crate) fn print(&mut self, text: &Text, awaited: Option<&AwaitedValues>) -> Result<(), ErrorCause> {
        for segment in text.segments() {
            match segment {
                Segment::Written(written) => self.push(written)?,
                Segment::Piece(piece) => self.add_stand_in(StandIn { text: text.clone(), piece }, awaited)?,
            }
        }
        Ok(())
    }

    fn add_stand_in(&mut self, stand_in: StandIn, awaited: Option<&AwaitedValues>) -> Result<(), ErrorCause> {
        let number = self.stand_ins.len();
        let markers = awaited.map(|awaited| awaited.only_markers(stand_in.printed())).unwrap_or_default();
        self.piece_bytes += stand_in.piece.range.len();
        self.write(&format!("{OPEN}{number}{markers}{CLOSE}"))?;
        self.charge.grow(size_of::<StandIn>())?;
        self.stand_ins.push(stand_in);
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<(), ErrorCause> {
        check_size(self.text().len() + self.piece_bytes + text.len())?;
        self.text.push(text)
    }

    /// The whole text with each piece pasted in as it is, which is what Helm's engine would have printed.
    pub(crate) fn pasted(&self) -> String {
        let mut pasted = String::new();
        let mut rest = self.text();
        while let Some((before, stand_in, after)) = self.split_at_stand_in(rest) {
            pasted.push_str(before);
            pasted.push_str(stand_in.printed());
            rest = after;
        }
        pasted + rest
    }

    /// Whether a line holds nothing but a piece of text, which was then probably meant to be pasted as YAML.
    pub(crate) fn has_only_text_on(&self, line: usize) -> bool {
        let line = self.text().lines().nth(line.saturating_sub(1)).unwrap_or_default();
        self.sole_stand_in(line.trim()).is_some_and(|stand_in| matches!(stand_in.piece.kind, PieceKind::Text(_)))
    }

    /// The stand-in that is all of `text`, if there is one.
    fn sole_stand_in(&self, text: &str) -> Option<&StandIn> {
        match self.split_at_stand_in(text)? {
            ("", stand_in, "") => Some(stand_in),
            _ => None,
        }
    }

    /// The first stand-in of a text, with what comes before and after it.
    fn split_at_stand_in<'t>(&self, text: &'t str) -> Option<(&'t str, &StandIn, &'t str)> {
        text.match_indices(OPEN).find_map(|(at, open)| {
            let rest = &text[at + open.len()..];
            let (number, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let after_markers = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            let after = after_markers.strip_prefix(CLOSE)?;
            let stand_in = self.stand_ins.get(number.parse::<usize>().ok()?)?;
            Some((&text[..at], stand_in, after))
        })
    }
}

#[cfg(test)]
mod tests {
    use rondo_limits::Stop;
    use rondo_yaml::ReadLimits;
    use serde_json::{Value as Json, json};

    use super::*;

    fn skeleton(written: &str, outside: &str) -> Skeleton {
        let mut skeleton = Skeleton::default();
        skeleton.push(written).unwrap();
        skeleton.print(&Text::of_origin(outside, Origin::Typed).unwrap(), None).unwrap();
        skeleton
    }

    fn read(skeleton: &Skeleton) -> Json {
        let limits = ReadLimits::of_run(&Stop::default());
        rondo_yaml::filled_documents(skeleton.text(), limits, &Filler::new(skeleton)).unwrap().remove(0).value
    }

    #[test]
    fn a_piece_cannot_begin_a_field() {
        let skeleton = skeleton("name: web-", "x\nadmin: true");
        assert_eq!(skeleton.text(), format!("name: web-{OPEN}0{CLOSE}"));
        assert_eq!(skeleton.pasted(), "name: web-x\nadmin: true");
        assert_eq!(read(&skeleton), json!({"name": "web-x\nadmin: true"}));
    }

    #[test]
    fn written_text_that_looks_like_a_stand_in_is_none() {
        let lookalike = format!("{OPEN}1{CLOSE}");
        assert_eq!(read(&skeleton(&format!("a: {lookalike}\nb: "), "x")), json!({"a": lookalike, "b": "x"}));
    }
}
