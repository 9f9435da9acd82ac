//! Eno's Patch pseudo-kind.

use rondo_objects::identity::text;
use serde_json::Value;

/// What a Patch does to its target.
#[derive(Clone, Debug, PartialEq)]
pub enum Patch {
    /// Applies these RFC 6902 operations; there may be none.
    Edit(Vec<Value>),
    /// Deletes it.
    Delete,
}

impl Patch {
    /// Reads a Patch manifest.
    pub fn parse(manifest: &Value) -> Result<Self, String> {
        let operations = match &manifest["patch"]["ops"] {
            Value::Null => return Ok(Self::Edit(Vec::new())),
            Value::Array(operations) => operations,
            _ => return Err("patch.ops is not a list".into()),
        };
        if operations.iter().any(|op| op["path"] == "/metadata/deletionTimestamp" && !text(op, "/value").is_empty()) {
            return Ok(Self::Delete);
        }
        let malformed = |op: &Value| serde_json::from_value::<json_patch::PatchOperation>(op.clone()).is_err();
        match operations.iter().position(malformed) {
            Some(index) => Err(format!("patch.ops[{index}] is not a JSON Patch operation")),
            None => Ok(Self::Edit(operations.clone())),
        }
    }

    /// Changes when the operations do. `key` is the hash key of a sealed manifest.
    pub fn digest(&self, key: Option<&[u8; 32]>) -> String {
        match self {
            Self::Edit(operations) => {
                crate::marks::content_hash(Value::from(operations.as_slice()).to_string().as_bytes(), key)
            }
            Self::Delete => "delete".into(),
        }
    }
}
