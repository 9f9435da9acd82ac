//! What a template has written, and how that is read.

use rondo_limits::Stop;
use rondo_yaml::{self as read, Document, Limits, ReadError};
use serde_json::Value as Json;

use crate::TemplateError;
use crate::awaiting::Waits;
use crate::probe::Probe;
use crate::source_map::SourceMap;
use crate::stand_ins::Skeleton;

/// What a template has written.
pub struct Rendered {
    pub(crate) skeleton: Skeleton,
    pub(crate) map: SourceMap,
    pub waits: Waits,
    /// Whether it has called `nothing`.
    pub may_be_empty: bool,
}

impl Rendered {
    pub fn text(&self) -> &str {
        self.skeleton.text()
    }

    pub fn printed(&self) -> String {
        self.skeleton.filler().printed()
    }

    pub fn template_line(&self, output_line: usize) -> usize {
        self.map.source_of(output_line)
    }

    /// Reads the text of the skeleton, or a part of it.
    pub fn read(&self, text: &str, probe: Option<Probe>, stop: &Stop) -> Result<Vec<Document>, ReadError> {
        if !self.skeleton.has_stand_ins() {
            return read::documents(text.as_bytes(), stop);
        }
        let mut filler = self.skeleton.filler();
        filler.waits = Some(&self.waits);
        filler.probe = probe;
        read::filled_documents(text, &|| Limits::of_run(stop), &filler)
    }

    /// Points to `raw` if text stands where YAML was expected. The reader may notice that only on the next line.
    pub fn explain(&self, error: ReadError) -> ReadError {
        if [error.line(), error.line().saturating_sub(1)].iter().any(|line| self.skeleton.has_only_text_on(*line)) {
            return error.with_advice("a string from outside the template stays text, unless you pass it through raw");
        }
        error
    }

    /// The one mapping that the output holds; null if it is blank. `what` names the output in errors.
    pub fn mapping(&self, what: &str, probe: Option<Probe>, stop: &Stop) -> Result<Json, TemplateError> {
        let invalid = |error: ReadError| TemplateError {
            line: self.map.source_of(error.line()),
            cause: format!("the {what} are invalid at {}", self.explain(error)),
        };
        let (text, _) = self.waits.only_values(self.skeleton.text());
        let misfit = match &mut self.read(&text, probe, stop).map_err(invalid)?[..] {
            [] => return Ok(Json::Null),
            [only] if only.value.is_object() => return Ok(only.value.take()),
            [only] => {
                let found = read::list::describe(&only.value);
                ReadError::on_line(only.line, format!("expected a mapping, found {found}"))
            }
            [_, second, ..] => ReadError::on_line(second.line, "expected one document, found a second"),
        };
        Err(invalid(misfit))
    }
}
