//! The values of a chart, and the harmless values that the chart's output is compared with.
//!
//! Helm pastes values into YAML as they are, so a tenant's string could add fields to a chart's objects. To notice
//! that, the chart is rendered again with each such string made harmless by a [`Probe`]. This module makes those
//! values.

use rondo_limits::Stop;
use rondo_objects::words::first_few;
use rondo_template::probe::Probe;
use rondo_template::{Rendered, TemplateError};
use serde_json::Value as Json;

/// What `spec.helm.values` yields.
pub(crate) struct Values {
    /// The values themselves.
    pub(crate) json: Json,
    /// The values as Helm is given them.
    pub(crate) yaml: String,
    /// The text from which the digest of a release is made.
    pub(crate) digested: String,
    /// One for each of [`Probe::SYNTAX`], if some string has characters that mean something to YAML or `tpl`.
    pub(crate) without_syntax: Option<[Harmless; 2]>,
    /// For [`Probe::Type`], if YAML would give some string another type.
    pub(crate) without_types: Option<Harmless>,
}

impl Values {
    pub(super) fn read(rendered: &Rendered, stop: &Stop) -> Result<Self, TemplateError> {
        let values = rendered.read_mapping("values", None, stop)?;
        let harmless = |probe| Harmless::read(rendered, probe, &values, stop);

        let [first_probe, second_probe] = Probe::SYNTAX;
        let without_syntax = match harmless(first_probe)? {
            Some(first) => harmless(second_probe)?.map(|second| [first, second]),
            None => None,
        };
        let yaml = to_yaml(values.clone())?;
        let digested = text_to_digest(rendered, &values, stop).unwrap_or_else(|| yaml.clone());
        let without_types = harmless(Probe::Type)?;
        Ok(Self { json: values, yaml, digested, without_syntax, without_types })
    }
}

/// The values with harmless strings.
pub(crate) struct Harmless {
    /// The values as Helm is given them.
    pub(crate) yaml: String,
    /// The paths of the values that were changed, for a message.
    pub(crate) changed: String,
    replacements: Vec<ReplacedString>,
}

struct ReplacedString {
    real: String,
    harmless: String,
}

impl Harmless {
    /// Returns `None` if the probe leaves the `real` values as they are.
    fn read(rendered: &Rendered, probe: Probe, real: &Json, stop: &Stop) -> Result<Option<Self>, TemplateError> {
        if !rendered.has_stand_ins() {
            return Ok(None);
        }
        let harmless = rendered.read_mapping("values", Some(probe), stop)?;
        if harmless == *real {
            return Ok(None);
        }

        let mut differences = ValueDifferences::default();
        differences.collect(real, &harmless, ".Values");
        Ok(Some(Self {
            yaml: to_yaml(harmless)?,
            changed: first_few(differences.paths),
            replacements: differences.strings,
        }))
    }

    /// Puts the real strings into a message in the place of the harmless ones, which no mask would know to be secret.
    pub(crate) fn with_real_strings(&self, mut message: String) -> String {
        for ReplacedString { real, harmless } in &self.replacements {
            message = message.replace(harmless, real);
        }
        message
    }
}

/// The text that the template has printed, if that text means the same as the values.
///
/// Stored releases have digests of this text, and any other digest would upgrade them and run their hooks. The text has
/// the strings from outside pasted in, so it is read only to be compared, and Helm never sees it.
fn text_to_digest(rendered: &Rendered, values: &Json, stop: &Stop) -> Option<String> {
    let mut pasted = rendered.pasted();
    // With nothing pasted in, the values have been read from this very text.
    if rendered.has_stand_ins() && !reads_as(&pasted, values, stop) {
        return None;
    }
    if !pasted.ends_with('\n') {
        pasted.push('\n');
    }
    Some(pasted)
}

fn reads_as(text: &str, values: &Json, stop: &Stop) -> bool {
    match rondo_yaml::documents(text.as_bytes(), stop).as_deref() {
        Ok([]) => values.is_null(),
        Ok([only]) => only.value == *values,
        _ => false,
    }
}

fn to_yaml(values: Json) -> Result<String, TemplateError> {
    if values.is_null() {
        return Ok("\n".into());
    }
    let yaml = rondo_template::to_yaml(values).map_err(|cause| TemplateError { line: 1, cause })?;
    Ok(yaml + "\n")
}

/// How harmless values differ from the real ones.
#[derive(Default)]
struct ValueDifferences {
    paths: Vec<String>,
    strings: Vec<ReplacedString>,
}

impl ValueDifferences {
    fn collect(&mut self, real: &Json, harmless: &Json, path: &str) {
        if real == harmless {
            return;
        }
        match (real, harmless) {
            (Json::Object(real_fields), Json::Object(harmless_fields)) => {
                if !real_fields.keys().eq(harmless_fields.keys()) {
                    self.paths.push(format!("a key of {path}"));
                }
                for (key, real) in real_fields {
                    if let Some(harmless) = harmless_fields.get(key) {
                        self.collect(real, harmless, &format!("{path}.{key}"));
                    }
                }
            }
            (Json::Array(real_items), Json::Array(harmless_items)) => {
                for (index, (real, harmless)) in real_items.iter().zip(harmless_items).enumerate() {
                    self.collect(real, harmless, &format!("{path}[{index}]"));
                }
            }
            (Json::String(real), Json::String(harmless)) => {
                self.paths.push(path.into());
                self.strings.push(ReplacedString { real: real.clone(), harmless: harmless.clone() });
            }
            _ => self.paths.push(path.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn differences_are_named_by_their_paths() {
        let real = json!({"same": 1, "list": ["a", "b: c"], "labels": {"d: e": "f"}});
        let harmless = json!({"same": 1, "list": ["a", "b( c"], "labels": {"d( e": "f"}});
        let mut differences = ValueDifferences::default();
        differences.collect(&real, &harmless, ".Values");
        differences.paths.sort();
        assert_eq!(differences.paths, [".Values.list[1]", "a key of .Values.labels"]);
    }
}
