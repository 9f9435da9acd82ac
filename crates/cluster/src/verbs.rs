//! Reads, writes and deletes single objects.

use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::request::{JSON, METADATA};
use crate::{Cluster, DeleteOptions, Error, Path};

/// A way of changing an object. Deleting is not one, since that takes [`DeleteOptions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// POST to a collection.
    Create,
    /// PUT.
    Replace,
    /// A forced server-side apply.
    Apply,
    /// A JSON merge patch.
    Merge,
    /// A JSON patch.
    JsonPatch,
}

impl Cluster {
    /// Reads an object, or finds that it does not exist.
    pub async fn get<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, Error> {
        self.get_as(path, JSON).await
    }

    /// Reads an object's metadata, or finds that it does not exist.
    pub async fn get_metadata(&self, path: &Path) -> Result<Option<Value>, Error> {
        self.get_as(path, METADATA).await
    }

    /// Changes an object, and returns the server's answer.
    pub async fn write<T: DeserializeOwned>(&self, verb: Verb, path: &Path, body: &impl Serialize) -> Result<T, Error> {
        self.write_as(verb, path, body, JSON).await
    }

    /// Changes an object, and has the server answer with its metadata alone.
    pub async fn write_briefly(&self, verb: Verb, path: &Path, body: &impl Serialize) -> Result<Value, Error> {
        self.write_as(verb, path, body, METADATA).await
    }

    /// Deletes what a permit allows, and returns the server's answer.
    pub async fn delete(&self, path: &Path, permit: impl DeleteOptions) -> Result<Value, Error> {
        self.call(Method::DELETE, path, JSON, Some((JSON, permit.options().to_string()))).await
    }

    /// Finds out what [`Self::delete`] would answer, and deletes nothing.
    pub async fn try_delete(&self, path: &Path, permit: impl DeleteOptions) -> Result<Value, Error> {
        // The server goes by the body, and an audit log by the URL.
        let mut options = permit.options();
        options["dryRun"] = json!(["All"]);
        let path = path.clone().with("dryRun", "All");
        self.call(Method::DELETE, &path, JSON, Some((JSON, options.to_string()))).await
    }

    async fn get_as<T: DeserializeOwned>(&self, path: &Path, accept: &str) -> Result<Option<T>, Error> {
        match self.fetch(path, accept).await {
            Err(error) if error.absent(path) => Ok(None),
            other => other.map(Some),
        }
    }

    async fn write_as<T: DeserializeOwned>(
        &self,
        verb: Verb,
        path: &Path,
        body: &impl Serialize,
        accept: &str,
    ) -> Result<T, Error> {
        let (method, content_type) = match verb {
            Verb::Create => (Method::POST, JSON),
            Verb::Replace => (Method::PUT, JSON),
            Verb::Apply => (Method::PATCH, "application/apply-patch+yaml"),
            Verb::Merge => (Method::PATCH, "application/merge-patch+json"),
            Verb::JsonPatch => (Method::PATCH, "application/json-patch+json"),
        };
        let mut text = serde_json::to_string(body).map_err(|error| Error::Garbled(error.to_string()))?;
        let mut path = path.clone();
        if verb == Verb::Apply {
            path = path.with("force", "true");
            text = escape_for_yaml(text);
        }
        self.call(method, &path, accept, Some((content_type, text))).await
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves unescaped.
fn escape_for_yaml(json: String) -> String {
    let is_special =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_special) {
        return json;
    }

    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_special(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_yaml_would_change_is_escaped() {
        assert_eq!(escape_for_yaml("\"é\u{85}\u{2028}\"".into()), r#""é\u0085\u2028""#);
    }
}
