//! What names an object, and the parts of its metadata that the server reads.

use std::fmt;

use serde_json::{Value, json};

/// Names an object, in whichever API version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    /// The API group; empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// Empty if the kind has no namespaces.
    pub namespace: String,
    /// Empty if a whole collection is meant.
    pub name: String,
}

impl Id {
    /// The identity that a manifest spells out.
    pub fn of(object: &Value) -> Self {
        Self {
            group: group_of(text(&object["apiVersion"])).into(),
            kind: text(&object["kind"]).into(),
            namespace: text(&object["metadata"]["namespace"]).into(),
            name: text(&object["metadata"]["name"]).into(),
        }
    }

    pub(crate) fn of_namespace(name: &str) -> Self {
        Self { kind: "Namespace".into(), name: name.into(), ..Self::default() }
    }

    pub(crate) fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    pub(crate) fn is_definition(&self) -> bool {
        self.kind == "CustomResourceDefinition"
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(f, "{} {}", self.kind, self.name)
        } else {
            write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
        }
    }
}

/// An object as a client sees it that has asked for metadata alone.
pub fn metadata_only(object: &Value) -> Value {
    let mut partial = json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"});
    partial["metadata"] = object["metadata"].clone();
    partial
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A string, or an empty one for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list, or none for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn finalizers(object: &Value) -> &[Value] {
    items(&object["metadata"]["finalizers"])
}

pub(crate) fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Sets a field of a map, or removes the field if the value is null.
pub(crate) fn set_field(map: &mut Value, field: &str, value: Value) {
    if !value.is_null() {
        map[field] = value;
    } else if let Some(map) = map.as_object_mut() {
        map.remove(field);
    }
}

/// Removes what a real server does not store: null fields, and empty collections in the metadata.
pub(crate) fn drop_empty_fields(object: &mut Value) {
    drop_nulls(object);

    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, value| match value {
            Value::Array(list) => !list.is_empty(),
            Value::Object(map) => !map.is_empty(),
            _ => true,
        });
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, field| !field.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(list) => list.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
