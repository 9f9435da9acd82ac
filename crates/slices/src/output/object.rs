//! The checks of one object of an output.

use rondo_manifest::patch::Patch;
use rondo_manifest::policy::{self, Malformed, Rules};
use rondo_objects::identity::{self, describe, is_patch, is_secret, subject};
use rondo_objects::json::text;
use serde_json::Value;

/// The longest field of an identity that is stored. Kubernetes allows none as long.
const MAX_IDENTITY_FIELD: usize = 1024;

/// What is wrong with a manifest's apiVersion, kind, name or namespace. It reads as the end of a sentence.
#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    /// The field with this name is absent or empty.
    #[error("has no {0}")]
    Missing(String),
    /// The field with this name has another type.
    #[error("has a {0} that is not a string; quote it")]
    NotAString(String),
    /// A field is too long, or cannot be a part of a URL.
    #[error("has the {field} {value:?}, which Kubernetes does not allow")]
    NotAllowed {
        /// The name of the field.
        field: String,
        /// The value that is refused.
        value: String,
    },
}

/// What is wrong with the rest of a manifest.
#[derive(Debug, thiserror::Error)]
pub(super) enum ContentError {
    #[error("{0} is not a map")]
    NotAMap(String),
    #[error("{field}.{key} is not a string; quote it")]
    SecretValueNotAString { field: &'static str, key: String },
    #[error(transparent)]
    Annotation(#[from] Malformed),
    #[error(transparent)]
    Patch(Box<dyn std::error::Error>),
    #[error("one {0}")]
    HookIdentity(#[source] IdentityError),
    #[error("{hook}: {source}")]
    HookContent { hook: String, source: Box<ContentError> },
}

/// How a message names a manifest.
pub(super) fn name(item: &Value) -> String {
    let object = describe(&subject(item, ""));
    if is_patch(item) { format!("the Patch of {object}") } else { object }
}

/// Checks that a manifest names an object, in a way that is safe to make a URL of.
pub fn check_identity(item: &Value) -> Result<(), IdentityError> {
    for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
        check_identity_field(item, pointer)?;
    }
    if is_patch(item) {
        check_identity_field(item, "/patch/apiVersion")?;
        check_identity_field(item, "/patch/kind")?;
    }
    Ok(())
}

fn check_identity_field(item: &Value, pointer: &str) -> Result<(), IdentityError> {
    let field = || pointer[1..].replace('/', ".");
    let value = match item.pointer(pointer) {
        Some(Value::String(value)) => value.as_str(),
        None | Some(Value::Null) => "",
        Some(_) => return Err(IdentityError::NotAString(field())),
    };
    if value.is_empty() {
        let is_optional = pointer == "/metadata/namespace";
        return if is_optional { Ok(()) } else { Err(IdentityError::Missing(field())) };
    }

    // An apiVersion becomes up to two segments of a URL, and any other field becomes one.
    let segments = if pointer.ends_with("apiVersion") { 2 } else { 1 };
    if value.len() > MAX_IDENTITY_FIELD || !value.splitn(segments, '/').all(is_url_segment) {
        return Err(IdentityError::NotAllowed { field: field(), value: value.into() });
    }
    Ok(())
}

fn is_url_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

/// Checks all of a manifest that Rondo itself interprets, and returns its parsed annotations.
pub(super) fn check_content(kind: &str, item: &Value) -> Result<Rules, ContentError> {
    for field in ["labels", "annotations"] {
        if !matches!(item["metadata"][field], Value::Null | Value::Object(_)) {
            return Err(ContentError::NotAMap(format!("metadata.{field}")));
        }
    }

    let rules = Rules::parse(kind, item);
    if let Some(malformed) = rules.malformed.first() {
        return Err(malformed.clone().into());
    }
    policy::check_annotations(item)?;

    // A Patch that awaits a value is incomplete, and is checked once it has the value.
    if is_patch(item) && rules.awaits.is_none() {
        Patch::parse(item).map_err(|error| ContentError::Patch(error.into()))?;
    }
    if let Some(hooks) = item["objects"].as_array()
        && identity::is_hooks(&subject(item, "").kind)
    {
        for hook in hooks {
            check_hook(hook)?;
        }
    }
    if is_secret(item) {
        check_secret_values(item)?;
    }
    Ok(rules)
}

fn check_hook(hook: &Value) -> Result<(), ContentError> {
    check_identity(hook).map_err(ContentError::HookIdentity)?;
    match check_content(text(hook, "/kind"), hook) {
        Ok(_) => Ok(()),
        Err(error) => Err(ContentError::HookContent { hook: name(hook), source: Box::new(error) }),
    }
}

/// The API server would refuse these mistakes too, but its complaint would quote the Secret.
fn check_secret_values(secret: &Value) -> Result<(), ContentError> {
    for field in ["data", "stringData"] {
        let values = match &secret[field] {
            Value::Null => continue,
            Value::Object(values) => values,
            _ => return Err(ContentError::NotAMap(field.into())),
        };
        if let Some((key, _)) = values.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
            return Err(ContentError::SecretValueNotAString { field, key: key.clone() });
        }
    }
    Ok(())
}
