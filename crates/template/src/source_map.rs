//! Which line of a template wrote each line of its output.

use crate::budget::Charge;
use crate::error::ErrorCause;

/// A line of output belongs to whatever wrote its first character.
#[derive(Default)]
pub(crate) struct SourceMap {
    spans: Vec<Span>,
    /// How many lines of output have ended.
    ended_lines: usize,
    /// Whether the next line of output has begun.
    within_line: bool,
    charge: Charge,
}

/// What has written some output.
#[derive(Clone, Copy)]
pub(crate) enum WrittenBy {
    /// Text between actions, which moves on in the template as it does in the output.
    Literal,
    /// An action, whose whole value belongs to one line of the template.
    Action,
}

/// The lines of output from `output_line` up to the next span.
struct Span {
    output_line: usize,
    template_line: usize,
    written_by: WrittenBy,
}

impl SourceMap {
    /// Records that `text` was written by what starts on the template's `line`.
    pub(crate) fn record(&mut self, text: &str, line: usize, written_by: WrittenBy) -> Result<(), ErrorCause> {
        let breaks = text.bytes().filter(|byte| *byte == b'\n').count();
        let continues_line = self.within_line && breaks == 0;
        if text.is_empty() || continues_line {
            return Ok(());
        }

        // A line that has begun already has its owner.
        let skipped = usize::from(self.within_line);
        let template_line = match written_by {
            WrittenBy::Literal => line + skipped,
            WrittenBy::Action => line,
        };
        self.charge.grow(size_of::<Span>())?;
        self.spans.push(Span { output_line: self.ended_lines + 1 + skipped, template_line, written_by });

        self.ended_lines += breaks;
        self.within_line = !text.ends_with('\n');
        Ok(())
    }

    /// Both lines count from 1.
    pub(crate) fn template_line(&self, output_line: usize) -> usize {
        let begun = self.spans.partition_point(|span| span.output_line <= output_line);
        let Some(span) = self.spans[..begun].last() else { return 1 };
        match span.written_by {
            WrittenBy::Literal => span.template_line + output_line - span.output_line,
            WrittenBy::Action => span.template_line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_a_value_belong_to_its_action() {
        let mut map = SourceMap::default();
        map.record("a: 1\nb: ", 1, WrittenBy::Literal).unwrap();
        map.record("\n  c: 2\n  d: 3", 2, WrittenBy::Action).unwrap();
        map.record("\ne: 4\nf: 5", 2, WrittenBy::Literal).unwrap();
        assert_eq!([1, 2, 3, 4, 5, 6].map(|line| map.template_line(line)), [1, 2, 2, 2, 3, 4]);
    }
}
