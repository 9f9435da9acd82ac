//! What a metadata watch shows of an object.

use rondo_api::messages::ObjectRef;
use rondo_api::{InputRevision, keys};
use rondo_manifest::marks;
use rondo_objects::{fields, meta};
use rondo_status::inputs;
use serde_json::Value;

/// The observed metadata of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedMetadata {
    /// The object's revision as an input, without the key.
    pub revision: InputRevision,
    /// The version that stands for the object in a list, if that is not its resource version.
    pub listed_as: Option<Box<str>>,
    /// Whether the object's deletion has begun.
    pub terminating: bool,
    /// The object's marks, if Rondo itself put them there.
    pub marks: Option<Box<ObservedMarks>>,
}

/// The marks that Rondo has put on an object.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedMarks {
    /// The set that owns the object.
    pub set: String,
    /// The hash of what was applied.
    pub mark: String,
    /// A digest of the fields that Rondo manages.
    pub fields: String,
}

impl ObservedMetadata {
    /// Reduces the metadata of `object`. `manager` is Rondo's field manager.
    pub fn of(live: &Value, object: &ObjectRef, manager: &str) -> Self {
        let is_marked = !marks::set_label(live).is_empty() && marks::genuine(live, object, manager);
        let marks = is_marked.then(|| ObservedMarks {
            set: marks::set_label(live).into(),
            mark: marks::annotation(live, keys::HASH).into(),
            fields: fields::fingerprint(marks::managed_fields(live), manager),
        });
        Self {
            revision: inputs::revision_of("", live),
            listed_as: inputs::outputs_version(live).map(Into::into),
            terminating: meta::terminating(live),
            marks: marks.map(Box::new),
        }
    }

    /// The set whose marks the object carries.
    pub(crate) fn set(&self) -> Option<&String> {
        self.marks.as_ref().map(|marks| &marks.set)
    }

    pub(crate) fn version_in_list(&self) -> &str {
        self.listed_as.as_deref().unwrap_or(&self.revision.resource_version)
    }
}
