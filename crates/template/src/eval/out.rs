//! Where a running template writes.

use crate::awaiting::Waits;
use crate::source_map::SourceMap;
use crate::stand_ins::Skeleton;
use crate::text::Buffer;
use crate::value::Value;
use crate::{Outcome, print};

pub(super) enum Out<'a> {
    /// To its output.
    Output(&'a mut Skeleton, &'a mut SourceMap),
    /// To the string that `include` or `tpl` returns.
    String(&'a mut Buffer),
}

impl Out<'_> {
    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Output(skeleton, _) => skeleton.text(),
            Self::String(buffer) => buffer.as_str(),
        }
    }

    /// Writes the text between two actions, which begins on this line of the template.
    pub(super) fn literal(&mut self, text: &str, line: usize) -> Outcome<()> {
        match self {
            Self::Output(skeleton, map) => skeleton.push(text).and_then(|()| map.note(text, line, true)),
            Self::String(buffer) => buffer.push(text),
        }
    }

    /// Writes the value of the action on this line.
    pub(super) fn print(&mut self, value: &Value, waits: &Waits, line: usize) -> Outcome<()> {
        match self {
            Self::Output(skeleton, map) => {
                let start = skeleton.text().len();
                skeleton.print(&print::to_text(value)?, Some(waits))?;
                map.note(&skeleton.text()[start..], line, false)
            }
            Self::String(buffer) => print::write(buffer, value),
        }
    }

    /// Writes a token of [`Waits`] that is taken out again before the output is read.
    pub(super) fn mark(&mut self, token: &str) -> Outcome<()> {
        match self {
            Self::Output(skeleton, _) => skeleton.push(token),
            Self::String(buffer) => buffer.push(token),
        }
    }
}
