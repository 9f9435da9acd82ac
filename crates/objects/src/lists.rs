//! Lists of objects, as a function is given them.

use rondo_api::KindRef;
use serde_json::{Value, json};

use super::identity::{Key, digest};

/// The most objects that a list may have.
pub const MAX_ITEMS: usize = 10_000;

/// A list of objects of one kind, sorted by namespace and name.
pub fn new(kind: &KindRef, mut items: Vec<Value>) -> Value {
    items.sort_by_cached_key(Key::of_live);
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        // The server leaves these out of a list's items.
        item.entry("apiVersion").or_insert_with(|| kind.api_version.clone().into());
        item.entry("kind").or_insert_with(|| kind.kind.clone().into());
        if let Some(Value::Object(metadata)) = item.get_mut("metadata") {
            metadata.remove("managedFields");
        }
    }
    let mut list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}});
    list["items"] = items.into();
    list
}

/// The items of a `v1` `List`. Gives `None` for any other value.
pub fn items(list: &Value) -> Option<&[Value]> {
    if list["kind"] != "List" || list["apiVersion"] != "v1" {
        return None;
    }
    list["items"].as_array().map(Vec::as_slice)
}

/// The items of a list, or else the object itself.
pub fn each(found: &Value) -> &[Value] {
    items(found).unwrap_or(std::slice::from_ref(found))
}

/// One version for all objects in a list. It is the XOR of a hash for each, so a watch can keep it up to date one
/// object at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version(u64);

impl Version {
    /// Adds an object in this version, or takes it out again.
    pub fn toggle(&mut self, object: &Key, version: &str) {
        self.0 ^= u64::from_str_radix(&digest(&[&object.namespace, &object.name, version], 16), 16).unwrap_or(0);
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "list-{:016x}", self.0)
    }
}

/// The version of a list, given that of each item.
pub fn version<'a>(items: impl IntoIterator<Item = &'a Value>, version_of: impl Fn(&Value) -> String) -> String {
    let mut version = Version::default();
    for item in items {
        version.toggle(&Key::of_live(item), &version_of(item));
    }
    version.to_string()
}
