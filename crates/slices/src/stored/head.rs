//! The head of a manifest: its identity, and the annotations that Rondo reads.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rondo_api::keys::{ENO_PREFIX, RONDO_PREFIX};
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::subject;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::codec::{GUARDED, Unreadable, damaged};

/// A head as it is kept in memory.
#[derive(Clone, Debug)]
pub enum Head {
    /// Most heads are kept as JSON text, since as a `Value` they would take more memory than most manifests do.
    Text(Box<str>),
    /// The head of a CRD is kept parsed, since it is consulted for every other object.
    Parsed(Value),
}

impl Head {
    /// The head as a value. This usually parses it.
    pub fn get(&self) -> Cow<'_, Value> {
        match self {
            Self::Text(text) => Cow::Owned(serde_json::from_str(text).unwrap_or_default()),
            Self::Parsed(head) => Cow::Borrowed(head),
        }
    }
}

impl From<Value> for Head {
    fn from(head: Value) -> Self {
        let is_of_a_crd = head.get("spec").is_some();
        if is_of_a_crd { Self::Parsed(head) } else { Self::Text(head.to_string().into()) }
    }
}

/// Parses the head of a manifest without building the rest. The head of a CRD also says which kind it defines.
pub fn head(text: &str) -> Result<Value, Unreadable> {
    let not_an_object = |_| damaged("it is not a JSON object");
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(not_an_object)?;
    let is_crd = fields.get("kind").is_some_and(|kind| kind.get() == "\"CustomResourceDefinition\"");

    let mut head = Map::new();
    for (name, raw) in fields {
        let is_kept = match name.as_str() {
            "apiVersion" | "kind" | "metadata" | "patch" | GUARDED => true,
            "spec" => is_crd,
            _ => false,
        };
        if is_kept {
            head.insert(name, serde_json::from_str(raw.get()).map_err(not_an_object)?);
        }
    }
    if let Some(Value::Object(spec)) = head.get_mut("spec") {
        spec.remove("versions");
    }
    if let Some(Value::Object(metadata)) = head.get_mut("metadata") {
        trim_metadata(metadata);
    }

    let head = Value::from(head);
    let object = subject(&head, "");
    if object.name.is_empty() || object.kind.kind.is_empty() || object.kind.api_version.is_empty() {
        return Err(damaged("it names no object"));
    }
    Ok(head)
}

fn trim_metadata(metadata: &mut Map<String, Value>) {
    metadata.retain(|name, _| matches!(name.as_str(), "name" | "namespace" | "annotations"));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| key.starts_with(ENO_PREFIX) || key.starts_with(RONDO_PREFIX) || key == HELM_HOOK);
    }
}
