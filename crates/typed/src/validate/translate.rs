//! Translates the schema of a CRD into JSON Schema, for the validator and for editors.

use serde_json::{Map, Value, json};

use crate::schema::{EMBEDDED_RESOURCE, LIST_TYPE, PRESERVE_UNKNOWN_FIELDS, has_default, storage_version};

/// The schema of a CRD's objects as people write them.
///
/// It differs from the CRD's own in two fields: the server knows the fields of metadata by itself, and ignores a status.
pub fn schema_of(crd: &Value) -> Value {
    let mut schema = storage_version(crd)["schema"]["openAPIV3Schema"].clone();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.insert("metadata".into(), metadata_schema());
        properties.insert("status".into(), json!({}));
    }
    schema
}

fn metadata_schema() -> Value {
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    json!({"type": "object", "properties": {
        "name": {}, "namespace": {}, "labels": texts, "annotations": texts, "finalizers": {}, "ownerReferences": {},
        "generateName": {}, "uid": {}, "resourceVersion": {}, "generation": {}, "creationTimestamp": {},
        "deletionTimestamp": {}, "deletionGracePeriodSeconds": {}, "managedFields": {}, "selfLink": {},
    }})
}

/// A schema in a CRD's notation as JSON Schema. It refuses unknown fields, and requires no field that has a default.
pub fn json_schema(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };

    let preserves_unknown_fields = take_flag(keywords, PRESERVE_UNKNOWN_FIELDS);
    let is_embedded_resource = take_flag(keywords, EMBEDDED_RESOURCE);
    let is_nullable = take_flag(keywords, "nullable");
    keywords.remove("$ref");
    keywords.remove("$schema");

    // OpenAPI has a flag beside the bound, where JSON Schema has the bound under another name.
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if take_flag(keywords, exclusive)
            && let Some(bound) = keywords.remove(inclusive)
        {
            keywords.insert(exclusive.into(), bound);
        }
    }
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut() {
                    *property = json_schema(property.take());
                }
            }
            ("items" | "additionalProperties", element) => *element = json_schema(element.take()),
            ("type", name) if is_nullable => *name = json!([name, "null"]),
            _ => {}
        }
    }

    let is_object = schema["properties"].is_object() || schema["type"] == "object";
    let takes_any_name =
        preserves_unknown_fields || is_embedded_resource || schema.get("additionalProperties").is_some();
    if is_object && !takes_any_name {
        schema["additionalProperties"] = false.into();
    }
    if schema[LIST_TYPE] == "set" {
        schema["uniqueItems"] = true.into();
    }
    if let Some(required) = schema["required"].as_array() {
        let lacks_a_default = |name: &&Value| !has_default(&schema["properties"][name.as_str().unwrap_or_default()]);
        schema["required"] = required.iter().filter(lacks_a_default).cloned().collect();
    }
    schema
}

/// Removes a keyword, and returns whether it was true.
fn take_flag(keywords: &mut Map<String, Value>, keyword: &str) -> bool {
    keywords.remove(keyword).is_some_and(|value| value == true)
}
