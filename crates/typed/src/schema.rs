//! The keywords of a schema in a CRD's notation, and small helpers to read one.

use serde_json::Value;

pub(crate) const PRESERVE_UNKNOWN_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";
pub(crate) const EMBEDDED_RESOURCE: &str = "x-kubernetes-embedded-resource";
pub(crate) const LIST_TYPE: &str = "x-kubernetes-list-type";
pub(crate) const LIST_MAP_KEYS: &str = "x-kubernetes-list-map-keys";
pub(crate) const VALIDATIONS: &str = "x-kubernetes-validations";
/// Stands for the marker `raw=true`. This keyword is Rondo's own, so a CRD does not get it.
pub(crate) const RAW: &str = "x-rondo-raw";

/// The keywords that hold the schema of a list's items and of a map's values.
pub(crate) const ELEMENT_KEYWORDS: [&str; 2] = ["items", "additionalProperties"];

/// Whether a chart may take the strings in a field for YAML or for templates.
pub fn is_raw(schema: &Value) -> bool {
    schema[RAW] == true
}

/// The schema of one field of an object or map.
pub fn of_field<'a>(schema: &'a Value, key: &str) -> &'a Value {
    schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
}

pub(crate) fn has_default(schema: &Value) -> bool {
    schema.get("default").is_some()
}

/// Takes the marker `raw` out of a schema, at every depth.
pub(crate) fn remove_raw(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove(RAW);
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(remove_raw);
    }
    for keyword in ELEMENT_KEYWORDS {
        if let Some(element) = keywords.get_mut(keyword) {
            remove_raw(element);
        }
    }
}

/// The entry of a CRD's `spec.versions` in which objects are stored, or null.
pub(crate) fn storage_version(crd: &Value) -> &Value {
    let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
    versions.find(|version| version["storage"] == true).unwrap_or(&Value::Null)
}
