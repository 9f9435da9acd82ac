//! Turns a release's values into a template, which reads them from a Secret unless the user has called them public.

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use rondo_limits::Stop;
use rondo_objects::json::{items, members};
use serde_json::{Map, Value};

/// The key of the input that the template reads.
pub const INPUT: &str = "secrets";
/// A shorter number, such as a count of replicas, is too easily guessed to be a secret.
const SHORTEST_SECRET_NUMBER: usize = 4;

/// Walks a release's values, and moves each secret one into the Secret's data. A random placeholder takes its place,
/// and becomes a template action once the values have been printed as YAML.
struct Splitter<'a> {
    /// The dotted paths of the values that are not secret.
    public: &'a [String],
    /// The data of the Secret.
    data: Map<String, Value>,
    /// Each placeholder, and the action that takes its place.
    actions: Vec<(String, String)>,
}

/// Reads a file of values, which may be empty.
pub fn parse(yaml: &[u8]) -> Result<Value> {
    match rondo_yaml::documents(yaml, &Stop::default())?.as_mut_slice() {
        [] => Ok(Map::new().into()),
        [only] if only.value.is_object() => Ok(only.value.take()),
        _ => bail!("expected one mapping of values"),
    }
}

/// Fails if one of the dotted paths in `public` names no value.
pub fn check_public(values: &Value, public: &[String]) -> Result<()> {
    match public.iter().find(|path| !has_path(values, path)) {
        Some(unknown) => bail!("--public names {unknown}, and the release has no such value"),
        None => Ok(()),
    }
}

/// A key may have dots of its own.
fn has_path(value: &Value, path: &str) -> bool {
    let indexed = items(value).iter().enumerate().map(|(index, item)| (index.to_string(), item));
    let mut children = members(value).map(|(key, member)| (key.clone(), member)).chain(indexed);
    children.any(|(step, child)| match path.strip_prefix(&step) {
        Some("") => true,
        Some(rest) => rest.strip_prefix('.').is_some_and(|rest| has_path(child, rest)),
        None => false,
    })
}

/// The template, and the data of the Secret. `public` has the dotted paths of what stays in the template.
pub fn split(values: &Value, public: &[String]) -> Result<(String, Map<String, Value>)> {
    let mut splitter = Splitter { public, data: Map::new(), actions: Vec::new() };
    let mut values = values.clone();
    splitter.visit(&mut values, "", false);
    // Values often hold templates for the chart to expand.
    let mut template = rondo_inspect::text::yaml(&values)?.replace("{{", r#"{{"{{"}}"#);
    for (placeholder, action) in &splitter.actions {
        template = template.replace(placeholder, action);
    }
    Ok((template, splitter.data))
}

impl Splitter<'_> {
    fn visit(&mut self, value: &mut Value, path: &str, mut is_public: bool) {
        is_public |= self.public.iter().any(|public| path.strip_prefix('.') == Some(public));
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.visit(field, &format!("{path}.{key}"), is_public);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &format!("{path}.{index}"), is_public);
                }
            }
            _ if is_public => {}
            // The chart may be meant to expand such a string, or to paste it as YAML.
            Value::String(text) if text.contains('\n') || text.contains("{{") || text.starts_with(['[', '{']) => {
                *value = self.hide(path, text, "b64dec | raw | toJson");
            }
            Value::String(text) if !text.is_empty() => *value = self.hide(path, text, "b64dec | toJson"),
            Value::Number(number) if number.to_string().len() >= SHORTEST_SECRET_NUMBER => {
                *value = self.hide(path, &number.to_string(), "b64dec | fromJson | toJson");
            }
            _ => {}
        }
    }

    /// Moves a value into the Secret, and returns its placeholder. `reading` is the pipeline that reads the value back.
    fn hide(&mut self, path: &str, secret: &str, reading: &str) -> Value {
        let plain = |c: char| if c.is_ascii_alphanumeric() || ".-_".contains(c) { c } else { '_' };
        let mut key: String = path.trim_start_matches('.').chars().map(plain).take(200).collect();
        if self.data.contains_key(&key) {
            key = format!("{key}-{}", self.data.len());
        }
        let placeholder = format!("x{}", uuid::Uuid::new_v4().simple());
        self.actions.push((placeholder.clone(), format!("{{{{ index .Inputs.{INPUT}.data {key:?} | {reading} }}}}")));
        self.data.insert(key, BASE64_STANDARD.encode(secret).into());
        placeholder.into()
    }
}
