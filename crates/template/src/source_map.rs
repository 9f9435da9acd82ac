//! Which line of a template wrote each line of its output.

use crate::Outcome;
use crate::budget::Charge;

/// A line of output belongs to whatever wrote its first character.
#[derive(Default)]
pub(crate) struct SourceMap {
    spans: Vec<Span>,
    /// How many lines of output have ended.
    ended: usize,
    within_line: bool,
    charge: Charge,
}

/// The lines of output up to the next span.
struct Span {
    output: usize,
    source: usize,
    /// Literal text moves on in the template as it does in the output. An action's value stays on one line of it.
    literal: bool,
}

impl SourceMap {
    /// Records that `text` was written by what starts on the template's `line`.
    pub(crate) fn note(&mut self, text: &str, line: usize, literal: bool) -> Outcome<()> {
        let breaks = text.bytes().filter(|byte| *byte == b'\n').count();
        if text.is_empty() || self.within_line && breaks == 0 {
            return Ok(());
        }
        let skipped = usize::from(self.within_line);
        self.charge.grow(size_of::<Span>())?;
        self.spans.push(Span {
            output: self.ended + 1 + skipped,
            source: line + if literal { skipped } else { 0 },
            literal,
        });
        (self.ended, self.within_line) = (self.ended + breaks, !text.ends_with('\n'));
        Ok(())
    }

    /// Both count from 1.
    pub(crate) fn source_of(&self, output: usize) -> usize {
        let earlier = &self.spans[..self.spans.partition_point(|span| span.output <= output)];
        earlier.last().map_or(1, |span| span.source + if span.literal { output - span.output } else { 0 })
    }
}
