//! Which parts of a string the template's author wrote, and what the other parts are.
//!
//! Only what the author wrote is ever read as YAML. Every other part is a [`Piece`], which goes with its string through
//! variables, `include` and functions. When it is printed, a [stand-in](super::stand_ins) takes its place.

use std::ops::Range;

use crate::Outcome;
use crate::text::{Buffer, Text};

/// Where a string comes from. A string that is made from several has the greatest of their origins, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The template itself, or its function `raw`.
    #[default]
    Template,
    /// The schema allows it, as with the marker `raw=true`. It is text to the template, but a chart may do as it likes.
    Allowed,
    /// An input or a variable. These may hold nothing but strings, so `3` and `true` can stand for their values.
    Untyped,
    /// Anything else, such as an instance, where a string is meant as a string.
    Typed,
}

/// A part of a string that is not to be read as YAML.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) range: Range<usize>,
    pub(crate) role: Role,
    /// How many spaces `indent` has put after each of its line breaks, if it has been through that function.
    pub(crate) indent: Option<usize>,
}

/// What a piece stands for.
#[derive(Clone)]
pub(crate) enum Role {
    /// Its own characters.
    Text(Origin),
    /// This string, escaped for the double quotes around the piece.
    Quoted(Text),
    /// This string, as a whole scalar of `toYaml`.
    Scalar(Text),
    /// A whole value of `toJson`. This is the same text, with a piece for each string in it.
    Json(Text),
    /// YAML with pieces in it, which the named function has changed so that they cannot be told apart any more.
    Blurred(&'static str),
}

impl Role {
    pub(crate) fn origin(&self) -> Origin {
        match self {
            Self::Text(origin) => *origin,
            Self::Quoted(inner) | Self::Scalar(inner) | Self::Json(inner) => inner.origin(),
            Self::Blurred(_) => Origin::Typed,
        }
    }
}

/// A loop could otherwise nest pieces until walking or dropping them overflows the stack.
fn without_nesting(value: &Text) -> Outcome<Text> {
    if value.has_serialized_pieces() { value.with_origin(value.origin()) } else { Ok(value.clone()) }
}

/// Whether a text has more to it than one scalar without quotes.
fn looks_like_yaml(text: &str) -> bool {
    text.contains(['\n', '"', '\'', '[', '{']) || text.contains(": ") || text.starts_with("- ")
}

/// One stretch of a string.
pub(crate) enum Run<'a> {
    /// The author has written it.
    Written(&'a str),
    Piece(Piece),
}

/// Changes a string, or one run of it.
pub(crate) type Change<'a> = &'a mut dyn FnMut(&Text) -> Outcome<Text>;

impl Text {
    fn has_serialized_pieces(&self) -> bool {
        self.pieces().iter().any(|piece| !matches!(piece.role, Role::Text(_)))
    }

    /// Whether the author has written more of it than white space.
    pub(crate) fn has_written_yaml(&self) -> bool {
        self.runs().any(|run| matches!(run, Run::Written(written) if !written.trim().is_empty()))
    }

    /// The string from its start to its end.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let is_one_piece = self.pieces().is_empty() && self.origin() != Origin::Template;
        let whole = is_one_piece.then(|| Piece { range: 0..self.len(), role: Role::Text(self.origin()), indent: None });
        let mut pieces = whole.into_iter().chain(self.pieces().iter().cloned()).peekable();
        let mut done = 0;
        std::iter::from_fn(move || {
            if let Some(piece) = pieces.next_if(|piece| piece.range.start == done) {
                done = piece.range.end;
                return Some(Run::Piece(piece));
            }
            let written = &self[done..pieces.peek().map_or(self.len(), |piece| piece.range.start)];
            done += written.len();
            (!written.is_empty()).then_some(Run::Written(written))
        })
    }

    /// The `part` of this string, with the pieces in it. It has to be a slice of this very string.
    pub(crate) fn part(&self, part: &str) -> Outcome<Self> {
        if self.pieces().is_empty() {
            return Self::of_origin(part, self.origin());
        }
        let start = part.as_ptr().addr() - self.as_ptr().addr();
        let end = start + part.len();
        let first = self.pieces().partition_point(|piece| piece.range.end < start);
        let mut out = Buffer::default();
        let mut done = start;
        for piece in self.pieces()[first..].iter().take_while(|piece| piece.range.start <= end) {
            let kept = piece.range.start.max(start)..piece.range.end.min(end);
            // A piece that only touches the part is not in it, unless one of the two is empty.
            if kept.is_empty() && !piece.range.is_empty() && !part.is_empty() {
                continue;
            }
            let in_piece = kept.start - piece.range.start..kept.end - piece.range.start;
            out.push(&self[done..kept.start])?;
            done = kept.end;
            match &piece.role {
                role if kept == piece.range => out.push_piece(&self[kept], role.clone(), piece.indent)?,
                Role::Json(json) if json.get(in_piece.clone()) == Some(&self[kept.clone()]) => {
                    out.append(&json.part(&json[in_piece])?)?
                }
                role => out.push_piece(&self[kept], Role::Text(role.origin()), piece.indent)?,
            }
        }
        out.push(&self[done..end])?;
        out.into_text()
    }

    /// What the function `name` makes of this string. The pieces stay apart if changing each run gives the same.
    pub(crate) fn changed(&self, name: &'static str, change: Change<'_>) -> Outcome<Self> {
        if self.pieces().is_empty() {
            return self.changed_run_by_run(name, change);
        }
        let whole = change(&self.with_origin(Origin::Template)?)?;
        let by_runs = self.changed_run_by_run(name, change)?;
        if by_runs == whole {
            return Ok(by_runs);
        }
        // Printed as text, YAML would silently become a string.
        let was_yaml = self.has_serialized_pieces()
            || self.runs().any(|run| matches!(run, Run::Written(written) if looks_like_yaml(written)));
        if was_yaml && looks_like_yaml(&whole) {
            let mut out = Buffer::default();
            out.push_piece(&whole, Role::Blurred(name), None)?;
            return out.into_text();
        }
        whole.with_origin(self.origin().max(whole.origin()))
    }

    /// Changes each run by itself. What a piece becomes is a piece again. A serialized piece is changed twice: as it is
    /// spelled, and as the value that it stands for.
    pub(crate) fn changed_run_by_run(&self, name: &'static str, change: Change<'_>) -> Outcome<Self> {
        if self.pieces().is_empty() && self.origin() == Origin::Template {
            return change(self);
        }
        let mut out = Buffer::default();
        for run in self.runs() {
            let Piece { range, role, indent } = match run {
                Run::Written(written) => {
                    out.append(&change(&Self::new(written)?)?)?;
                    continue;
                }
                Run::Piece(piece) => piece,
            };
            let spelled = Self::of_origin(&self[range], role.origin())?;
            let respelled = change(&spelled)?;
            let mut change_value = |value: &Self, role: fn(Self) -> Role| -> Outcome<Role> {
                let changed = value.changed_run_by_run(name, change)?;
                // The function was aimed at the quotes or the escapes, which the value does not have.
                let is_blurred = changed == *value && respelled != spelled;
                Ok(if is_blurred { Role::Blurred(name) } else { role(without_nesting(&changed)?) })
            };
            let role = match role {
                Role::Text(origin) => Role::Text(origin.max(respelled.origin())),
                Role::Quoted(value) => change_value(&value, Role::Quoted)?,
                Role::Scalar(value) => change_value(&value, Role::Scalar)?,
                Role::Json(json) => Role::Json(json.changed_run_by_run(name, change)?.without_json()?),
                blurred @ Role::Blurred(_) => blurred,
            };
            out.push_piece(&respelled, role, indent)?;
        }
        out.into_text()
    }

    /// The same string, with any JSON in it as text, so that JSON never nests in JSON.
    fn without_json(&self) -> Outcome<Self> {
        let mut out = Buffer::default();
        for run in self.runs() {
            match run {
                Run::Written(written) => out.push(written)?,
                Run::Piece(Piece { range, role: Role::Json(json), indent }) => {
                    out.push_piece(&self[range], Role::Text(json.origin()), indent)?
                }
                Run::Piece(Piece { range, role, indent }) => out.push_piece(&self[range], role, indent)?,
            }
        }
        out.into_text()
    }
}

impl Buffer {
    /// Adds a string with its pieces, and with `width` spaces after each line break.
    pub(crate) fn append_indented(&mut self, text: &Text, width: usize) -> Outcome<()> {
        let write = |out: &mut Self, lines: &str| {
            for (index, line) in lines.split('\n').enumerate() {
                if index > 0 {
                    out.push("\n")?;
                    out.repeat(" ", width)?;
                }
                out.push(line)?;
            }
            Ok(())
        };
        text.runs().try_for_each(|run| match run {
            Run::Written(written) => write(self, written),
            Run::Piece(piece) => {
                let indent = piece.indent.unwrap_or(0).saturating_add(width);
                self.write_piece(piece.role, Some(indent), |out| write(out, &text[piece.range]))
            }
        })
    }

    /// Lets `write` spell `value`, as a piece unless the author has written it.
    pub(crate) fn spell(
        &mut self,
        value: &Text,
        role: fn(Text) -> Role,
        write: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        if value.origin() == Origin::Template {
            return write(self);
        }
        self.write_piece(role(without_nesting(value)?), None, write)
    }

    pub(crate) fn push_piece(&mut self, text: &str, role: Role, indent: Option<usize>) -> Outcome<()> {
        self.write_piece(role, indent, |out| out.push(text))
    }

    /// Adds a string that has one origin.
    pub(crate) fn push_from(&mut self, text: &str, origin: Origin) -> Outcome<()> {
        if origin == Origin::Template { self.push(text) } else { self.push_piece(text, Role::Text(origin), None) }
    }
}
