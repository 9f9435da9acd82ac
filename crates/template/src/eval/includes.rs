//! The functions `include` and `tpl`, which run a template and return its text.

use super::sink::Sink;
use super::{AwaitMode, Interpreter};
use crate::error::{AtLine, ErrorCause, TemplateError};
use crate::functions::Args;
use crate::functions::dicts::deep_copy;
use crate::syntax::{self, SourceKind};
use crate::text::{Buffer, Origin, Text};
use crate::value::Value;

impl Interpreter<'_> {
    pub(super) fn include(&mut self, args: Args<'_>, line: usize) -> Result<Value, TemplateError> {
        let failed = |cause: ErrorCause| cause.within("include").at(line);
        let name = args.text(0).map_err(failed)?;
        let template = self.called_template(name, name.origin()).map_err(failed)?;

        self.run_nested(|this| {
            let mut text = Buffer::default();
            this.run_template(&template, args.last().clone(), line, &mut Sink::String(&mut text))?;
            text.into_text().map_err(failed)
        })
    }

    /// Runs each segment of the source as a template of its own. So what a piece prints is a piece again, and a piece
    /// cannot reach into an action that the author has written around it.
    pub(super) fn tpl(&mut self, args: Args<'_>, line: usize) -> Result<Value, TemplateError> {
        let source = args.text(0).map_err(|cause| cause.within("tpl").at(line))?;

        self.run_nested(|this| {
            // An error in a named template has a line of its own, which `change_each_segment` cannot pass on.
            let mut failed_line = line;
            let result = source.change_each_segment("tpl", &mut |segment| {
                this.run_tpl_segment(segment, args.last(), line).map_err(|error| {
                    failed_line = error.line;
                    error.cause
                })
            });
            result.map_err(|cause| explain_pieces(cause, source).at(failed_line))
        })
    }

    fn run_tpl_segment(&mut self, source: &Text, dot: &Value, line: usize) -> Result<Text, TemplateError> {
        if !source.contains("{{") {
            return Ok(source.clone());
        }

        // Within a template from outside, its own strings count as the author's. So it gets a copy of the data, or it
        // could put such a string into a dict that the real author prints later.
        let dot = if source.origin() == Origin::Template { dot.clone() } else { deep_copy(dot, 0).at(line)? };
        let program = syntax::parse(source, SourceKind::TplText { line })?;
        let mut text = Buffer::default();
        self.run_program(&program, dot, line, &mut Sink::String(&mut text))?;
        text.into_text().at(line)
    }

    /// Runs a template whose text becomes a value.
    fn run_nested(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<Text, TemplateError>,
    ) -> Result<Value, TemplateError> {
        // Under `await`, the conditions of the nested template work as usual, and only what it prints is awaited.
        let outer_mode = self.await_mode;
        self.await_mode = outer_mode.min(AwaitMode::Text);
        // The calls of `await` that led to the arguments are marked in the caller's output, not in this text.
        let callers_unmarked = self.awaited.take_unmarked_calls();

        let text = run(self)?;

        self.awaited.restore_unmarked_calls(callers_unmarked);
        self.await_mode = outer_mode;
        Ok(Value::Text(text))
    }
}

/// An author may not expect that a source with pieces is run segment by segment.
fn explain_pieces(cause: ErrorCause, source: &Text) -> ErrorCause {
    if source.pieces().is_empty() {
        return cause;
    }
    ErrorCause::new(format!(
        "{cause}; each string from outside in its text runs by itself, unless you pass that through raw"
    ))
}
