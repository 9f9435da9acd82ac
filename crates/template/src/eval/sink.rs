//! Where a running template writes.

use crate::awaiting::AwaitedValues;
use crate::error::ErrorCause;
use crate::print;
use crate::source_map::{SourceMap, WrittenBy};
use crate::stand_ins::Skeleton;
use crate::text::Buffer;
use crate::value::Value;

pub(super) enum Sink<'a> {
    /// The output of the whole run.
    Output(&'a mut Skeleton, &'a mut SourceMap),
    /// The string that `include` or `tpl` returns.
    String(&'a mut Buffer),
}

impl Sink<'_> {
    /// What has been written so far.
    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Output(skeleton, _) => skeleton.text(),
            Self::String(buffer) => buffer.as_str(),
        }
    }

    /// Writes the text between two actions, which begins on this line of the template.
    pub(super) fn write_literal(&mut self, text: &str, line: usize) -> Result<(), ErrorCause> {
        match self {
            Self::Output(skeleton, source_map) => {
                skeleton.push(text)?;
                source_map.record(text, line, WrittenBy::Literal)
            }
            Self::String(buffer) => buffer.push(text),
        }
    }

    /// Writes the value of the action on this line.
    pub(super) fn write_value(
        &mut self,
        value: &Value,
        awaited: &AwaitedValues,
        line: usize,
    ) -> Result<(), ErrorCause> {
        match self {
            Self::Output(skeleton, source_map) => {
                let start = skeleton.text().len();
                skeleton.print(&print::to_text(value)?, Some(awaited))?;
                source_map.record(&skeleton.text()[start..], line, WrittenBy::Action)
            }
            Self::String(buffer) => print::write(buffer, value),
        }
    }

    /// Writes a marker of [`AwaitedValues`] that is taken out again before the output is read.
    pub(super) fn write_marker(&mut self, marker: &str) -> Result<(), ErrorCause> {
        match self {
            Self::Output(skeleton, _) => skeleton.push(marker),
            Self::String(buffer) => buffer.push(marker),
        }
    }
}
