//! The values of a chart, and the harmless values that its output is compared with.

use rondo_plan::status::words::first_few;
use serde_json::Value as Json;

use super::functions::to_yaml;
use super::pieces::Origin;
use super::probe::Probe;
use super::rendered::Rendered;
use super::text::Buffer;
use super::value::Value;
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
}

impl Values {
    pub(super) fn of(rendered: &Rendered, stop: &Stop) -> Result<Self, Error> {
        let values = rendered.mapping("values", None, stop)?;
        let harmless = |probe: Probe| -> Result<Option<Harmless>, Error> {
            let probed = rendered.mapping("values", Some(probe), stop)?;
            if probed == values {
                return Ok(None);
            }
            let mut changed = Vec::new();
            find_changes(&values, &probed, ".Values", &mut changed);
            Ok(Some(Harmless { yaml: as_yaml(probed)?, changed: first_few(changed) }))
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
    let printed = rendered.skeleton.filler().printed();
    let means_the_same = match &read::documents(printed.as_bytes(), stop).ok()?[..] {
        [] => values.is_null(),
        [only] => only.value == *values,
        _ => false,
    };
    means_the_same.then(|| if printed.ends_with('\n') { printed } else { printed + "\n" })
}

fn as_yaml(values: Json) -> Result<String, Error> {
    let mut yaml = Buffer::default();
    if !values.is_null() {
        Value::from_json(values, Origin::Template)
            .and_then(|values| to_yaml::write(&mut yaml, &values, 0))
            .map_err(|cause| Error::Template { line: 1, cause })?;
    }
    Ok(format!("{}\n", yaml.as_str()))
}

fn find_changes(values: &Json, probed: &Json, path: &str, changed: &mut Vec<String>) {
    match (values, probed) {
        _ if values == probed => {}
        (Json::Object(fields), Json::Object(others)) if fields.keys().eq(others.keys()) => {
            for (key, field) in fields {
                find_changes(field, &others[key], &format!("{path}.{key}"), changed);
            }
        }
        _ => changed.push(path.into()),
    }
}
