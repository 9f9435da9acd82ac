//! The values of a chart, and the harmless values that its output is compared with.

use rondo_objects::words::first_few;
use rondo_template::Rendered;
use rondo_template::probe::Probe;
use serde_json::Value as Json;

use super::template_failed;
use crate::offload::Stop;
use crate::{Error, read};

/// What `helm.values` yields.
pub(crate) struct Values {
    /// For Helm.
    pub(crate) yaml: String,
    /// The text from which the digest of a release is made.
    pub(crate) digested: String,
    /// One for each of [`Probe::SYNTAX`], if some string has characters that mean something to YAML or `tpl`.
    pub(crate) without_syntax: Option<[Harmless; 2]>,
    /// If YAML would give some string another type.
    pub(crate) without_types: Option<Harmless>,
}

/// The values with harmless strings.
pub(crate) struct Harmless {
    pub(crate) yaml: String,
    /// The values that were changed, in words.
    pub(crate) changed: String,
    /// Each harmless string, with the real one.
    replaced: Vec<(String, String)>,
}

impl Harmless {
    /// A message with the real strings in the place of the harmless ones, which no mask would know to be secret.
    pub(crate) fn with_real_strings(&self, message: String) -> String {
        self.replaced.iter().fold(message, |message, (harmless, real)| message.replace(harmless, real))
    }
}

impl Values {
    pub(super) fn of(rendered: &Rendered, stop: &Stop) -> Result<Self, Error> {
        let values = rendered.mapping("values", None, stop).map_err(template_failed)?;
        let harmless = |probe: Probe| -> Result<Option<Harmless>, Error> {
            let probed = rendered.mapping("values", Some(probe), stop).map_err(template_failed)?;
            if probed == values {
                return Ok(None);
            }
            let mut changes = Changes::default();
            changes.find(&values, &probed, ".Values");
            Ok(Some(Harmless { yaml: as_yaml(probed)?, changed: first_few(changes.paths), replaced: changes.strings }))
        };
        let [first, second] = Probe::SYNTAX;
        let without_syntax = match harmless(first)? {
            Some(first) => harmless(second)?.map(|second| [first, second]),
            None => None,
        };
        let yaml = as_yaml(values.clone())?;
        let digested = as_printed(rendered, &values, stop).unwrap_or_else(|| yaml.clone());
        Ok(Self { yaml, digested, without_syntax, without_types: harmless(Probe::Type)? })
    }
}

/// The text that the template has printed, if that means the same as the values. Stored digests are made from it, and
/// another digest would upgrade the release.
fn as_printed(rendered: &Rendered, values: &Json, stop: &Stop) -> Option<String> {
    let printed = rendered.printed();
    let means_the_same = match &read::documents(printed.as_bytes(), stop).ok()?[..] {
        [] => values.is_null(),
        [only] => only.value == *values,
        _ => false,
    };
    means_the_same.then(|| if printed.ends_with('\n') { printed } else { printed + "\n" })
}

fn as_yaml(values: Json) -> Result<String, Error> {
    if values.is_null() {
        return Ok("\n".into());
    }
    match rondo_template::to_yaml(values) {
        Ok(yaml) => Ok(yaml + "\n"),
        Err(cause) => Err(Error::Template { line: 1, cause: cause.to_string() }),
    }
}

/// How harmless values differ from the real ones.
#[derive(Default)]
struct Changes {
    paths: Vec<String>,
    strings: Vec<(String, String)>,
}

impl Changes {
    fn find(&mut self, real: &Json, harmless: &Json, path: &str) {
        match (real, harmless) {
            _ if real == harmless => {}
            (Json::Object(fields), Json::Object(others)) => {
                if !fields.keys().eq(others.keys()) {
                    self.paths.push(format!("a key of {path}"));
                }
                for (key, field) in fields {
                    if let Some(other) = others.get(key) {
                        self.find(field, other, &format!("{path}.{key}"));
                    }
                }
            }
            (Json::Array(items), Json::Array(others)) => {
                for (index, (item, other)) in items.iter().zip(others).enumerate() {
                    self.find(item, other, &format!("{path}[{index}]"));
                }
            }
            _ => {
                self.paths.push(path.into());
                if let (Json::String(real), Json::String(harmless)) = (real, harmless) {
                    self.strings.push((harmless.clone(), real.clone()));
                }
            }
        }
    }
}
