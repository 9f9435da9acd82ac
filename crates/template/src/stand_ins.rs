//! Keeps text from being read as YAML.
//!
//! A template prints a [`Skeleton`]: what its author wrote, with a numbered stand-in for each [`Piece`]. The YAML reader
//! sees only that. Whenever it has found a scalar, a [`Filler`] puts the pieces back into it. So no character of a
//! piece can end a scalar or begin a field, and a piece in a comment is never put back at all.

use rondo_yaml::fill::{Chomping, Fill, Filled, Style};
use rondo_yaml::scalar;

use crate::Outcome;
use crate::awaiting::Waits;
use crate::budget::Charge;
use crate::pieces::{Origin, Piece, Role, Run};
use crate::probe::Probe;
use crate::text::{Buffer, Text, check_size};

/// Unicode sets these two aside for a program's own use, and YAML allows them in every scalar.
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

impl Skeleton {
    pub(crate) fn text(&self) -> &str {
        self.text.as_str()
    }

    pub(crate) fn has_stand_ins(&self) -> bool {
        !self.stand_ins.is_empty()
    }

    /// Adds what the author has written.
    pub(crate) fn push(&mut self, mut written: &str) -> Outcome<()> {
        // Text that looks like a stand-in must not be taken for one.
        while let Some((before, after)) = written.split_once(OPEN) {
            self.write(before)?;
            self.print(&Text::of_origin(OPEN, Origin::Allowed)?, None)?;
            written = after;
        }
        self.write(written)
    }

    fn write(&mut self, text: &str) -> Outcome<()> {
        check_size(self.text().len() + self.piece_bytes + text.len())?;
        self.text.push(text)
    }

    /// Adds a string. A stand-in shows the tokens of `waits` that its piece holds, so that their object is held back.
    pub(crate) fn print(&mut self, text: &Text, waits: Option<&Waits>) -> Outcome<()> {
        for run in text.runs() {
            let piece = match run {
                Run::Written(written) => {
                    self.push(written)?;
                    continue;
                }
                Run::Piece(piece) => piece,
            };
            let tokens = waits.map(|waits| waits.tokens_in(&text[piece.range.clone()])).unwrap_or_default();
            self.piece_bytes += piece.range.len();
            self.write(&format!("{OPEN}{}{tokens}{CLOSE}", self.stand_ins.len()))?;
            self.charge.grow(size_of::<StandIn>())?;
            self.stand_ins.push(StandIn { text: text.clone(), piece });
        }
        Ok(())
    }

    pub(crate) fn filler(&self) -> Filler<'_> {
        Filler { skeleton: self, waits: None, probe: None }
    }

    /// Whether a line holds nothing but a piece of text, which was then probably meant to be pasted as YAML.
    pub(crate) fn has_only_text_on(&self, line: usize) -> bool {
        let line = self.text().lines().nth(line.saturating_sub(1)).unwrap_or_default();
        matches!(self.only_stand_in(line.trim()), Some(StandIn { piece: Piece { role: Role::Text(_), .. }, .. }))
    }

    fn only_stand_in(&self, text: &str) -> Option<&StandIn> {
        match self.next_stand_in(text)? {
            ("", stand_in, "") => Some(stand_in),
            _ => None,
        }
    }

    /// The first stand-in of a text, with what comes before and after it.
    fn next_stand_in<'t>(&self, text: &'t str) -> Option<(&'t str, &StandIn, &'t str)> {
        text.match_indices(OPEN).find_map(|(at, open)| {
            let rest = &text[at + open.len()..];
            let (number, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).strip_prefix(CLOSE)?;
            Some((&text[..at], self.stand_ins.get(number.parse::<usize>().ok()?)?, after))
        })
    }
}

/// Puts the pieces back into the scalars of a skeleton.
#[derive(Clone, Copy)]
pub(crate) struct Filler<'a> {
    skeleton: &'a Skeleton,
    /// With this, only those of its tokens that stand for values are put back.
    pub(crate) waits: Option<&'a Waits>,
    /// With this, the strings that a chart may take for more than text are made harmless.
    pub(crate) probe: Option<Probe>,
}

impl Filler<'_> {
    /// The whole output with its pieces as they were printed, as Helm's engine would have it.
    pub(crate) fn printed(&self) -> String {
        let mut printed = String::new();
        let mut rest = self.skeleton.text();
        while let Some((before, stand_in, after)) = self.skeleton.next_stand_in(rest) {
            printed.push_str(before);
            printed.push_str(&stand_in.text[stand_in.piece.range.clone()]);
            rest = after;
        }
        printed + rest
    }

    /// What a piece gives when it is all of a scalar without quotes.
    fn as_whole_scalar(&self, StandIn { text, piece }: &StandIn) -> Result<Filled, String> {
        let printed = &text[piece.range.clone()];
        Ok(match &piece.role {
            Role::Text(Origin::Untyped) if scalar::is_usual_spelling(printed) => Filled::Json(printed.into()),
            Role::Scalar(value) => Filled::Text(self.serialized_value(value)),
            Role::Json(json) => {
                let mut inner = Skeleton::default();
                inner.print(json, None)?;
                let json = Filler { skeleton: &inner, ..*self }.fill_json(inner.text());
                Filled::Json(json.ok_or("a function has broken the text of toJson")?)
            }
            Role::Blurred(function) => return Err(blurred(function)),
            Role::Text(_) | Role::Quoted(_) => Filled::Text(self.as_part_of_scalar(text, piece, Style::Plain)),
        })
    }

    /// What a piece of `text` gives as a part of a scalar.
    fn as_part_of_scalar(&self, text: &Text, piece: &Piece, style: Style) -> String {
        let printed = &text[piece.range.clone()];
        // In a block, the spaces beyond its own indentation are content.
        let padding = match (piece.indent, style) {
            (Some(padding), Style::Block { indent, .. }) => padding.min(indent),
            (padding, _) => padding.unwrap_or(0),
        };
        match (&piece.role, self.probe) {
            (Role::Quoted(value), _) if style == Style::DoubleQuoted => self.serialized_value(value),
            (role, Some(probe)) if role.origin() >= Origin::Untyped => {
                self.harmless_part(probe, role, printed, padding)
            }
            _ => unindented(printed, padding),
        }
    }

    /// The same with harmless strings. Quotes and escapes are the serializer's work, and harm nothing.
    fn harmless_part(&self, probe: Probe, role: &Role, printed: &str, padding: usize) -> String {
        match role {
            Role::Text(_) | Role::Blurred(_) => probe.apply(&unindented(printed, padding)),
            Role::Quoted(inner) | Role::Scalar(inner) | Role::Json(inner) => match self.serialized_value(inner) {
                harmless if harmless != **inner => harmless,
                _ => unindented(printed, padding),
            },
        }
    }

    /// A string that a serializer was given.
    fn serialized_value(&self, text: &Text) -> String {
        if self.probe.is_none() {
            return text.to_string();
        }
        let as_it_is = Style::Block { indent: 0, chomping: Chomping::Keep };
        let fill = |run| match run {
            Run::Written(written) => written.to_owned(),
            Run::Piece(piece) => self.as_part_of_scalar(text, &piece, as_it_is),
        };
        text.runs().map(fill).collect()
    }

    fn without_marks(&self, text: String) -> String {
        match self.waits {
            Some(waits) if waits.in_text(&text).is_some() => waits.only_values(&text).0,
            _ => text,
        }
    }
}

impl Fill for Filler<'_> {
    fn fill(&self, scalar: &str, style: Style) -> Result<Option<Filled>, String> {
        if style == Style::Plain
            && let Some(stand_in) = self.skeleton.only_stand_in(scalar)
        {
            return Ok(Some(match self.as_whole_scalar(stand_in)? {
                Filled::Text(text) => Filled::Text(self.without_marks(text)),
                json => json,
            }));
        }
        let mut filled = String::new();
        let mut rest = scalar;
        let mut last = None;
        while let Some((before, StandIn { text, piece }, after)) = self.skeleton.next_stand_in(rest) {
            // Between double quotes, it may hold escapes that the reader would have decoded.
            if let (Role::Blurred(function), Style::Plain | Style::DoubleQuoted) = (&piece.role, style) {
                return Err(blurred(function));
            }
            filled.push_str(before);
            filled.push_str(&self.as_part_of_scalar(text, piece, style));
            rest = after;
            last = Some(piece);
        }
        let Some(last) = last else { return Ok(None) };
        filled.push_str(rest);
        // What has been through `indent` makes lines of the block, so the block's rule for its last line breaks holds.
        if let (Style::Block { chomping, .. }, Some(_)) = (style, last.indent) {
            chomp(&mut filled, chomping);
        }
        Ok(Some(Filled::Text(self.without_marks(filled))))
    }

    fn fill_json(&self, mut text: &str) -> Option<String> {
        let mut json = String::with_capacity(text.len());
        let mut in_string = false;
        while let Some((before, stand_in, after)) = self.skeleton.next_stand_in(text) {
            in_string = is_in_string_after(before, in_string)?;
            json.push_str(before);
            if matches!(stand_in.piece.role, Role::Blurred(_)) {
                return None;
            }
            if in_string {
                let string = serde_json::to_string(&self.as_part_of_scalar(
                    &stand_in.text,
                    &stand_in.piece,
                    Style::DoubleQuoted,
                ))
                .ok()?;
                json.push_str(&string[1..string.len() - 1]);
            } else {
                let value = match self.as_whole_scalar(stand_in).ok()? {
                    Filled::Text(string) => serde_json::to_string(&string).ok()?,
                    // The lines of the output have to keep their numbers.
                    Filled::Json(value) => value.replace('\n', " "),
                };
                // The spaces keep a number from joining what stands beside it.
                json.extend([" ", &value, " "]);
            }
            text = after;
        }
        json.push_str(text);
        Some(self.without_marks(json))
    }
}

/// Whether JSON is within a string at the end of `text`. `None` if that is in the middle of an escape.
fn is_in_string_after(text: &str, mut in_string: bool) -> Option<bool> {
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if bytes.next()? == b'u' => _ = bytes.nth(3)?,
            _ => {}
        }
    }
    Some(in_string)
}

/// Takes up to `padding` spaces away after each line break.
fn unindented(text: &str, padding: usize) -> String {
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

fn chomp(block: &mut String, chomping: Chomping) {
    let content = block.trim_end_matches('\n').len();
    match chomping {
        Chomping::Keep => {}
        Chomping::Clip if content > 0 => block.truncate(content + 1),
        _ => block.truncate(content),
    }
}

fn blurred(function: &str) -> String {
    format!(
        "{function} has changed YAML that holds text from outside the template, and the two cannot be told apart any \
         more; call it on that text before it is printed, or pass its result through quote"
    )
}
