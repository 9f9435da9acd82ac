//! The names that a template may use, as the outline of a schema.
//!
//! An outline has `properties`, `additionalProperties` and `items` as the schema has them, and of all else only the
//! defaults and the marker `raw`. Where it has `properties` and no `additionalProperties`, there are no other fields.

use rondo_api::{Api, SynthesizerSpec};
use serde_json::{Map, Value, json};

use super::{defaults, definition};

const TAKES_ANY_FIELD: &str = "x-kubernetes-preserve-unknown-fields";

/// The marker `raw=true` in a schema. It is Rondo's own, so a CRD does not get it.
pub(super) const RAW: &str = "x-rondo-raw";

/// Whether a chart may take the strings in a field for YAML or for templates.
pub fn is_raw(schema: &Value) -> bool {
    schema[RAW] == true
}

/// The schema of one field of an object or map.
pub fn of_field<'a>(schema: &'a Value, key: &str) -> &'a Value {
    schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
}

/// Takes the marker `raw` out of a schema.
pub(super) fn remove_raw(schema: &mut Value) {
    let Some(rules) = schema.as_object_mut() else { return };
    rules.remove(RAW);
    for (name, rule) in rules {
        match (name.as_str(), rule) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(remove_raw),
            ("items" | "additionalProperties", nested) => remove_raw(nested),
            _ => {}
        }
    }
}

/// The outline of the schema of an API's `spec`. Its `type` tells it from what release 0.2.0 kept in a revision.
pub(super) fn of_spec(schema: &Value) -> Map<String, Value> {
    let mut outline = of(schema);
    outline.extend(schema.get("type").map(|name| ("type".into(), name.clone())));
    outline
}

fn of(schema: &Value) -> Map<String, Value> {
    let mut outline = Map::new();
    if let Some(default) = schema.get("default") {
        outline.insert("default".into(), default.clone());
    }
    if is_raw(schema) {
        outline.insert(RAW.into(), true.into());
    }
    if let Some(items) = schema.get("items") {
        outline.insert("items".into(), of(items).into());
    }
    if let Some(fields) = schema["properties"].as_object() {
        let fields = fields.iter().map(|(name, field)| (name.clone(), Value::from(of(field))));
        outline.insert("properties".into(), fields.collect());
    }
    let is_open = schema[TAKES_ANY_FIELD] == true || schema["x-kubernetes-embedded-resource"] == true;
    match &schema["additionalProperties"] {
        Value::Null | Value::Bool(false) if !is_open => {}
        values => _ = outline.insert("additionalProperties".into(), of(values).into()),
    }
    outline
}

/// Opens an API as a revision has stored it. Release 0.2.0 kept only the defaults, so its revisions allow any name.
pub fn open_stored(api: &mut Api) {
    if !has_names(api) {
        api.open_api_v3_schema.insert(TAKES_ANY_FIELD.into(), true.into());
    }
}

/// Whether the API of a revision records the names of its fields.
pub fn has_names(api: &Api) -> bool {
    api.open_api_v3_schema.contains_key("type")
}

/// Leaves the API of a revision with its defaults alone, so that it can be compared with one that has no more.
pub fn forget_names(api: &mut Api) {
    api.open_api_v3_schema = defaults::only(&std::mem::take(&mut api.open_api_v3_schema).into());
}

/// The outline of what a Synthesizer's templates see as `.`.
pub fn of_template_data(spec: &SynthesizerSpec) -> Value {
    fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
        json!({"properties": Value::from_iter(names.into_iter().map(|name| (name, json!({}))))})
    }
    let mut data = named(["Composition", "Env", "Instance"]);
    data["properties"]["Inputs"] = named(spec.refs.iter().map(|reference| reference.key.as_str()));
    data["properties"]["Generated"] = named(spec.generate.iter().map(|value| value.key.as_str()));
    if let Some(api) = &spec.api {
        let mut instance = named(["apiVersion", "kind", "spec"]);
        instance["properties"]["metadata"] = named(["name", "namespace", "uid", "labels", "annotations"]);
        let api = definition::for_revision(api);
        if has_names(&api) {
            instance["properties"]["spec"] = api.open_api_v3_schema.into();
        }
        data["properties"]["Instance"] = instance;
    }
    data
}
