//! A request in the terms of the Kubernetes API, and how one is read from HTTP.

use std::collections::BTreeMap;

use http::Method;
use percent_encoding::percent_decode_str;
use rondo_cluster::transport::Request;
use serde_json::Value;

use crate::kinds::Kind;
use crate::object::{Id, text};
use crate::selector::Selection;

/// What a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Reads which kinds there are.
    Discover,
    /// Reads one object.
    Get,
    /// Reads a collection.
    List,
    /// Follows a collection.
    Watch,
    /// Creates an object.
    Create,
    /// Writes an object whole.
    Replace,
    /// A forced server-side apply.
    Apply,
    /// A JSON merge patch.
    Merge,
    /// A JSON patch.
    JsonPatch,
    /// Deletes an object.
    Delete,
}

/// One request.
#[derive(Clone, Debug)]
pub struct Call {
    /// What it does.
    pub verb: Verb,
    /// The API version. For discovery, this is the whole path.
    pub api_version: String,
    /// The kind's name in paths, such as `configmaps`.
    pub plural: String,
    /// Empty for all namespaces, or for a kind without any.
    pub namespace: String,
    /// Empty for a list or a watch.
    pub name: String,
    /// Empty, or `status`.
    pub subresource: String,
    /// The query parameters.
    pub query: BTreeMap<String, String>,
    /// The object, the patch or the options of a delete.
    pub body: Value,
    /// Whether the answer is to have only metadata.
    pub wants_metadata_only: bool,
}

impl Call {
    /// Whether it reads one object, and the server's cache may answer.
    pub fn allows_cache(&self) -> bool {
        self.verb == Verb::Get && self.parameter("resourceVersion") == "0"
    }

    /// A call about one object, by a field manager.
    pub fn new(verb: Verb, kind: &Kind, id: &Id, manager: &str, body: Value) -> Self {
        Self {
            verb,
            api_version: kind.api_version.clone(),
            plural: kind.plural.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            subresource: String::new(),
            query: BTreeMap::from([("fieldManager".into(), manager.into())]),
            body,
            wants_metadata_only: false,
        }
    }

    pub(crate) fn from_http(request: &Request) -> Self {
        let (path, query) = request.path.split_once('?').unwrap_or((request.path, ""));
        let (content_type, bytes) = request.body.clone().unwrap_or_default();
        let mut call = Self {
            verb: Verb::Discover,
            api_version: path.into(),
            plural: String::new(),
            namespace: String::new(),
            name: String::new(),
            subresource: String::new(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            body: serde_json::from_slice(&bytes).unwrap_or_default(),
            wants_metadata_only: request.accept.contains("as=PartialObjectMetadata"),
        };

        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let (api_version, rest) = match &segments[..] {
            ["api", version, rest @ ..] if !rest.is_empty() => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] if !rest.is_empty() => (format!("{group}/{version}"), rest),
            _ => return call,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() && rest != ["status"] => (*namespace, rest),
            _ => ("", rest),
        };
        let segment = |index: usize| percent_decode_str(rest.get(index).unwrap_or(&"")).decode_utf8_lossy().into();

        call.api_version = api_version;
        call.namespace = namespace.into();
        call.plural = segment(0);
        call.name = segment(1);
        call.subresource = segment(2);
        call.verb = call.verb_of(&request.method, content_type);
        if call.verb == Verb::Create {
            call.name = text(&call.body["metadata"]["name"]).into();
        }
        call
    }

    fn verb_of(&self, method: &Method, content_type: &str) -> Verb {
        match *method {
            Method::POST => Verb::Create,
            Method::PUT => Verb::Replace,
            Method::DELETE => Verb::Delete,
            Method::PATCH if content_type.contains("apply-patch") => Verb::Apply,
            Method::PATCH if content_type.contains("merge-patch") => Verb::Merge,
            Method::PATCH => Verb::JsonPatch,
            _ if self.query.contains_key("watch") => Verb::Watch,
            _ if self.name.is_empty() => Verb::List,
            _ => Verb::Get,
        }
    }

    /// A query parameter, or an empty string.
    pub(crate) fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// The field manager.
    pub fn manager(&self) -> &str {
        self.query.get("fieldManager").map_or("unknown", String::as_str)
    }

    /// Whether the server is to answer without storing anything.
    pub fn is_dry_run(&self) -> bool {
        self.query.contains_key("dryRun")
    }

    /// Whether it asks for a change, which a dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb, Verb::Discover | Verb::Get | Verb::List | Verb::Watch) && !self.is_dry_run()
    }

    /// What a list or a watch covers. The only field selector that the model knows is that of the name.
    pub(crate) fn selection(&self, kind: &Kind) -> Selection {
        let name = self.parameter("fieldSelector").trim_start_matches("metadata.name=");
        Selection::new(kind.id(&self.namespace, name), self.parameter("labelSelector"))
    }
}
