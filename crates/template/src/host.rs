//! What the engine needs from the program that runs a template.

use serde_json::Value as Json;

use crate::error::ErrorCause;
use crate::text::{Origin, Text};
use crate::value::Value;

/// Gives a template its data, and answers its lookups.
pub trait Host {
    /// What the template sees as `.`. The engine calls this once, after the template has been parsed and checked.
    fn take_data(&mut self) -> Result<TemplateData, ErrorCause>;

    /// Answers a call of the function `lookup`. An absent object is an empty dict, as in Helm.
    fn lookup(&self, lookup: LookupArgs<'_>) -> Result<TemplateData, ErrorCause>;

    /// The fields that the data can have, as a JSON schema of which only `properties`, `additionalProperties` and
    /// `items` are read. A template that names another field fails before it runs. Null allows any field.
    fn outline(&self) -> &Json {
        &Json::Null
    }

    /// The message for a template that names the field `name` of `parent`, where the outline has only `known`.
    /// `parent` is a path such as `.a.b`, in which `*` stands for any item.
    fn explain_unknown_field(&self, parent: &str, name: &str, _known: &[&str]) -> String {
        format!("{parent}.{name}: there is no such field")
    }
}

/// The arguments of the function `lookup`.
#[derive(Clone, Copy, Debug)]
pub struct LookupArgs<'a> {
    /// Such as `apps/v1`.
    pub api_version: &'a str,
    /// Such as `Deployment`.
    pub kind: &'a str,
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
}

/// A value for a template, in which each string has an [`Origin`].
///
/// The value counts against the budget of the run, so make it only within a method of [`Host`].
pub struct TemplateData(pub(crate) Value);

impl TemplateData {
    /// A value whose strings and keys all have one origin.
    pub fn json(json: Json, origin: Origin) -> Result<Self, ErrorCause> {
        Value::from_json(json, origin).map(Self)
    }

    /// A list of these items.
    pub fn list(items: impl IntoIterator<Item = Result<Self, ErrorCause>>) -> Result<Self, ErrorCause> {
        Value::try_list(items.into_iter().map(|item| Ok(item?.0))).map(Self)
    }

    /// A dict. Each entry is a key, the origin of that key, and a value.
    pub fn dict(
        entries: impl IntoIterator<Item = Result<(String, Origin, Self), ErrorCause>>,
    ) -> Result<Self, ErrorCause> {
        let entries = entries.into_iter().map(|entry| {
            let (key, origin, Self(value)) = entry?;
            Ok((Text::of_origin(key, origin)?, value))
        });
        Value::dict(entries).map(Self)
    }
}
