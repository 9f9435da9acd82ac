//! An object that remembers where it was read, so that a message about it can name the file and line.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use rondo_objects::identity::{describe, is_own, subject};
use rondo_yaml::Located;
use serde_json::Value;

use super::{STDIN, lines, schema};

const CHART_POINTER: &str = "/spec/helm/chart";
/// How a function's error names a line of its template.
const TEMPLATE_LINE: &str = "template line ";

struct File {
    name: String,
    bytes: Vec<u8>,
}

/// An object, and where it was read.
#[derive(Clone)]
pub struct Manifest {
    file: Rc<File>,
    line: usize,
    pub object: Value,
}

/// Parses and checks the objects of one text. `name` is what messages call the text.
pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Vec<Manifest>> {
    let objects = rondo_yaml::objects(&bytes).with_context(|| format!("cannot read {name}"))?;
    let file = Rc::new(File { name: name.into(), bytes });
    let mut manifests = Vec::new();
    for Located { object, line } in objects {
        let manifest = Manifest { file: file.clone(), line, object };
        manifest.check()?;
        manifests.push(manifest);
    }
    Ok(manifests)
}

impl Manifest {
    /// Where the object begins, as `FILE:LINE`.
    pub fn origin(&self) -> String {
        format!("{}:{}", self.file.name, self.line)
    }

    /// Whether the object came from stdin, which cannot be read again.
    pub fn is_piped(&self) -> bool {
        self.file.name == STDIN
    }

    /// The folder of the chart, if this is a Synthesizer whose chart is on this machine.
    pub fn chart_folder(&self) -> Option<&Path> {
        self.chart().map(Path::new).filter(|chart| chart.is_absolute())
    }

    /// The reference to a chart, if this is a Synthesizer that has one.
    fn chart(&self) -> Option<&str> {
        if !is_own(&self.object, "Synthesizer") {
            return None;
        }
        self.object.pointer(CHART_POINTER)?.as_str()
    }

    /// Puts the file and line of the field at a JSON pointer before a message about that field. If the field is a
    /// template, the template's line numbers in the message become line numbers of the file.
    pub fn locate_message(&self, pointer: &str, message: &str) -> String {
        let field = lines::find(&self.file.bytes, self.line, pointer);
        let renumbered = match field.block {
            Some(header_line) => renumber_template_lines(message, header_line),
            None => Renumbered { line: None, message: message.into() },
        };
        format!("{}:{}: {}", self.file.name, renumbered.line.unwrap_or(field.line), renumbered.message)
    }

    fn check(&self) -> Result<()> {
        rondo_slices::output::check_identity(&self.object)
            .map_err(|problem| anyhow!("{}: the object {problem}", self.origin()))?;
        schema::check(&self.object).map_err(|flaw| self.field_error(&flaw.pointer, &flaw.message))?;
        rondo_objects::names::validate(&self.object, &[])
            .map_err(|invalid| self.field_error(invalid.pointer(), &invalid.to_string()))
    }

    /// An error about the field at a JSON pointer, which names the file, the line and the object.
    pub(super) fn field_error(&self, pointer: &str, problem: &str) -> anyhow::Error {
        let object = describe(&subject(&self.object, ""));
        anyhow!(self.locate_message(pointer, &format!("{object}: {problem}")))
    }

    /// Resolves a relative chart path against the manifest's `folder`, so that the working directory does not matter.
    pub(super) fn make_chart_path_absolute(&mut self, folder: &Path) -> Result<()> {
        let Some(chart) = self.chart() else { return Ok(()) };
        let is_relative_path = matches!(chart.split('/').next(), Some("." | ".."));
        if !is_relative_path {
            return Ok(());
        }
        let absolute = folder
            .join(chart)
            .canonicalize()
            .map_err(|error| anyhow!(self.locate_message(CHART_POINTER, &format!("chart {chart}: {error}"))))?;
        rondo_objects::json::set(&mut self.object, CHART_POINTER, absolute.to_string_lossy().into());
        Ok(())
    }
}

/// A message about a template, with the line numbers of the file that holds the template.
#[derive(Debug, PartialEq)]
struct Renumbered {
    /// The line that the message is about, if it said so.
    line: Option<usize>,
    message: String,
}

/// Rewrites each `template line N` for a template that begins after `header_line` of its file. The first one that has a
/// colon after it is the line that the message is about, and is taken out of the text.
fn renumber_template_lines(original: &str, header_line: usize) -> Renumbered {
    let mut pieces = original.split(TEMPLATE_LINE);
    let mut message = pieces.next().unwrap_or_default().to_string();
    let mut line = None;
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        let Ok(template_line) = digits.parse::<usize>() else {
            message.extend([TEMPLATE_LINE, piece]);
            continue;
        };
        let file_line = header_line.saturating_add(template_line);
        if line.is_none()
            && let Some(after_colon) = rest.strip_prefix(": ")
        {
            line = Some(file_line);
            message += after_colon;
        } else {
            message += &format!("line {file_line}{rest}");
        }
    }
    Renumbered { line, message }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_a_template_become_lines_of_its_file() {
        let renumbered = renumber_template_lines("web: template line 3: no end for template line 1", 10);
        assert_eq!(renumbered, Renumbered { line: Some(13), message: "web: no end for line 11".into() });
    }

    #[test]
    fn a_message_without_a_line_number_is_unchanged() {
        let message = "a template line is too long";
        assert_eq!(renumber_template_lines(message, 10), Renumbered { line: None, message: message.into() });
    }
}
