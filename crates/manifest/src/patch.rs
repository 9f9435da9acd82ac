//! The Patch pseudo-kind, with which an output edits or deletes an object that the Composition does not own.

use json_patch::PatchOperation;
use rondo_objects::json::text;
use serde_json::Value;

use crate::marks;

/// What a Patch does to its target.
#[derive(Clone, Debug, PartialEq)]
pub enum Patch {
    /// Applies these RFC 6902 operations. There may be none.
    Edit(Vec<Value>),
    /// Deletes the target.
    Delete,
}

/// Why a Patch manifest cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPatch {
    /// The operations are not a list.
    #[error("patch.ops is not a list")]
    NotList,
    /// The operation at this index is malformed.
    #[error("patch.ops[{0}] is not a JSON Patch operation")]
    Operation(usize),
}

impl Patch {
    /// Whether the operations of an edit can be applied to an object, and change it.
    pub fn would_change(&self, live: &Value) -> bool {
        let Self::Edit(operations) = self else { return false };
        let operations: Vec<PatchOperation> = serde_json::from_value(operations.clone().into()).unwrap_or_default();
        let mut patched = live.clone();
        json_patch::patch(&mut patched, &operations).is_ok() && patched != *live
    }

    /// Reads a Patch manifest.
    pub fn parse(manifest: &Value) -> Result<Self, InvalidPatch> {
        let operations = match &manifest["patch"]["ops"] {
            Value::Null => return Ok(Self::Edit(Vec::new())),
            Value::Array(operations) => operations,
            _ => return Err(InvalidPatch::NotList),
        };
        if operations.iter().any(asks_for_deletion) {
            return Ok(Self::Delete);
        }
        for (index, operation) in operations.iter().enumerate() {
            if serde_json::from_value::<PatchOperation>(operation.clone()).is_err() {
                return Err(InvalidPatch::Operation(index));
            }
        }
        Ok(Self::Edit(operations.clone()))
    }

    /// A digest that changes when the operations do. `key` is the hash key of a sealed manifest.
    pub fn digest(&self, key: Option<&[u8; 32]>) -> String {
        match self {
            Self::Edit(operations) => {
                marks::content_hash(Value::from(operations.as_slice()).to_string().as_bytes(), key)
            }
            Self::Delete => "delete".into(),
        }
    }
}

/// By Eno's convention, a Patch deletes its target by setting the deletion timestamp.
fn asks_for_deletion(operation: &Value) -> bool {
    operation["path"] == "/metadata/deletionTimestamp" && !text(operation, "/value").is_empty()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_edits_unless_it_sets_a_deletion_timestamp() {
        let set = |path: &str, value: &str| json!({"op": "add", "path": path, "value": value});
        let blank_timestamp = set("/metadata/deletionTimestamp", "");
        for (operations, expected) in [
            (Value::Null, Ok(Patch::Edit(Vec::new()))),
            (json!([blank_timestamp]), Ok(Patch::Edit(vec![blank_timestamp.clone()]))),
            (json!([set("/a", "1"), set("/metadata/deletionTimestamp", "now")]), Ok(Patch::Delete)),
            (json!([set("/a", "1"), {"op": "guess"}]), Err(InvalidPatch::Operation(1))),
            (json!({}), Err(InvalidPatch::NotList)),
        ] {
            assert_eq!(Patch::parse(&json!({"patch": {"ops": operations}})), expected);
        }
    }
}
