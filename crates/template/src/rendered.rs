//! What a template has written, and how that is read as YAML.

use rondo_limits::Stop;
use rondo_yaml::{Document, ReadError, ReadLimits, list};
use serde_json::Value as Json;

use crate::awaiting::AwaitedValues;
use crate::error::{ErrorCause, TemplateError};
use crate::probe::Probe;
use crate::source_map::SourceMap;
use crate::stand_ins::{Filler, Skeleton};

/// What a template has written. It counts against the run's budget, so it stays on the run's thread.
pub struct Rendered {
    pub(crate) skeleton: Skeleton,
    pub(crate) source_map: SourceMap,
    /// What the template has waited for.
    pub awaited: AwaitedValues,
    /// Whether the template has called `nothing`, to say that an empty output is meant.
    pub may_be_empty: bool,
}

impl Rendered {
    /// The output, with a stand-in for each string from outside the template and a marker for each awaited value.
    pub fn skeleton(&self) -> &str {
        self.skeleton.text()
    }

    /// Whether the output has any string from outside the template.
    pub fn has_stand_ins(&self) -> bool {
        self.skeleton.has_stand_ins()
    }

    /// The output as Helm's engine would print it, with the strings from outside pasted in.
    ///
    /// Those strings can change the meaning of this text, so no object may be taken from it. Use [`Self::read`].
    pub fn pasted(&self) -> String {
        self.skeleton.pasted()
    }

    /// The line of the template that wrote a line of the skeleton. Both count from 1.
    pub fn template_line(&self, output_line: usize) -> usize {
        self.source_map.template_line(output_line)
    }

    /// Reads the [skeleton](Self::skeleton), or a part of it, and fills in the strings from outside.
    pub fn read(&self, text: &str, stop: &Stop) -> Result<Vec<Document>, ReadError> {
        self.read_probed(text, None, stop)
    }

    fn read_probed(&self, text: &str, probe: Option<Probe>, stop: &Stop) -> Result<Vec<Document>, ReadError> {
        if !self.has_stand_ins() {
            return rondo_yaml::documents(text.as_bytes(), stop);
        }
        let filler = Filler::new(&self.skeleton).with_awaited(&self.awaited).with_probe(probe);
        rondo_yaml::filled_documents(text, ReadLimits::of_run(stop), &filler)
    }

    /// Reads an output that has to be one mapping; null if it is blank. `what` names the output in errors.
    ///
    /// With a probe, the mapping has that probe's harmless strings in the place of those from outside.
    pub fn read_mapping(&self, what: &str, probe: Option<Probe>, stop: &Stop) -> Result<Json, TemplateError> {
        let (text, _) = self.awaited.keep_only_value_markers(self.skeleton());
        self.read_probed(&text, probe, stop).and_then(single_mapping).map_err(|error| {
            let line = self.template_line(error.line());
            ErrorCause::new(format!("the {what} are invalid at {}", self.add_advice(error))).at(line)
        })
    }

    /// Points to `raw` if an error is about a string from outside that stands where YAML was expected.
    pub fn add_advice(&self, error: ReadError) -> ReadError {
        // The reader may notice the mistake only on the next line.
        let line = error.line();
        if self.skeleton.has_only_text_on(line) || self.skeleton.has_only_text_on(line.saturating_sub(1)) {
            return error.with_advice("a string from outside the template stays text, unless you pass it through raw");
        }
        error
    }
}

fn single_mapping(mut documents: Vec<Document>) -> Result<Json, ReadError> {
    match &mut documents[..] {
        [] => Ok(Json::Null),
        [only] if only.value.is_object() => Ok(only.value.take()),
        [only] => {
            Err(ReadError::on_line(only.line, format!("expected a mapping, found {}", list::describe(&only.value))))
        }
        [_, second, ..] => Err(ReadError::on_line(second.line, "expected one document, found a second")),
    }
}
