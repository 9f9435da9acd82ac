//! Which lists of the built-in kinds are merged, and by which keys.
//!
//! `schema.json` is an extract of Kubernetes' OpenAPI documents, with only the fields that lead to such a list. The
//! system test `list_keys` compares it with what a real API server publishes, and can write it anew.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rondo_api::KindRef;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::identity::group;

static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| serde_json::from_str(include_str!("schema.json")).unwrap_or_default());

#[derive(Default, Deserialize)]
struct Schema {
    /// Each kind, as `GROUP/KIND`.
    kinds: BTreeMap<String, Field>,
    /// The fields of each type.
    types: BTreeMap<String, BTreeMap<String, Field>>,
}

/// An object, or a field of one.
#[derive(Deserialize)]
pub(super) struct Field {
    /// The type of the field, or of its items.
    #[serde(default, rename = "type")]
    type_name: String,
    /// For a list that is merged, the fields that tell its items apart, each with its default or null. A list of
    /// scalars has none.
    pub keys: Option<Map<String, Value>>,
}

impl Field {
    /// The root of a built-in kind.
    pub fn of_kind(kind: &KindRef) -> Option<&'static Self> {
        SCHEMA.kinds.get(&format!("{}/{}", group(kind), kind.kind))
    }

    /// A field of this one, or of its items, if that leads to a list that is merged.
    pub fn child(&self, name: &str) -> Option<&'static Self> {
        SCHEMA.types.get(&self.type_name)?.get(name)
    }
}
