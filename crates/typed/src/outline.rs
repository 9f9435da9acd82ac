//! The *outline* of a schema: just the part that can change an output or make a template fail.
//!
//! A revision stores the outline in place of the schema, so that a new description or bound starts no rollout. An
//! outline has `properties`, `additionalProperties` and `items` as the schema has them, and of all else only the
//! defaults and the marker `raw`. Where it has `properties` and no `additionalProperties`, there are no other fields.

use rondo_api::{Api, SynthesizerSpec};
use serde_json::{Map, Value, json};

use crate::schema::{EMBEDDED_RESOURCE, PRESERVE_UNKNOWN_FIELDS, RAW};
pub use crate::schema::{is_raw, of_field};
use crate::{defaults, spec_schema};

/// Only the root of an outline has this keyword. It tells an outline from what release 0.2.0 stored in a revision,
/// which was the defaults alone.
const HAS_NAMES: &str = "type";

/// The outline of the `spec` of an API's instances.
pub(crate) fn of_spec(api: &Api) -> Map<String, Value> {
    let schema = spec_schema::unchecked(api);
    let mut outline = of(&schema);
    if let Some(value) = schema.get(HAS_NAMES) {
        outline.insert(HAS_NAMES.into(), value.clone());
    }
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
    if takes_any_name(schema) {
        outline.insert("additionalProperties".into(), of(&schema["additionalProperties"]).into());
    }
    outline
}

fn takes_any_name(schema: &Value) -> bool {
    let is_map = !matches!(schema["additionalProperties"], Value::Null | Value::Bool(false));
    is_map || schema[PRESERVE_UNKNOWN_FIELDS] == true || schema[EMBEDDED_RESOURCE] == true
}

/// Prepares the API that a revision has stored for use. If the revision records no names, any name is allowed.
pub fn open_stored(api: &mut Api) {
    if !has_names(api) {
        api.open_api_v3_schema.insert(PRESERVE_UNKNOWN_FIELDS.into(), true.into());
    }
}

/// Whether the API of a revision records the names of its fields. Those of release 0.2.0 do not.
pub fn has_names(api: &Api) -> bool {
    api.open_api_v3_schema.contains_key(HAS_NAMES)
}

/// Reduces the API of a revision to its defaults, so that it can be compared with one that records no names.
pub fn forget_names(api: &mut Api) {
    api.open_api_v3_schema = defaults::only(&std::mem::take(&mut api.open_api_v3_schema).into());
}

/// The outline of what a Synthesizer's templates see as `.`.
pub fn of_template_data(spec: &SynthesizerSpec) -> Value {
    let mut data = with_fields(["Composition", "Env", "Instance"]);
    data["properties"]["Inputs"] = with_fields(spec.refs.iter().map(|reference| reference.key.as_str()));
    data["properties"]["Generated"] = with_fields(spec.generate.iter().map(|value| value.key.as_str()));
    if let Some(api) = &spec.api {
        data["properties"]["Instance"] = of_instance(api);
    }
    data
}

fn of_instance(api: &Api) -> Value {
    let mut instance = with_fields(["apiVersion", "kind", "spec"]);
    instance["properties"]["metadata"] = with_fields(["name", "namespace", "uid", "labels", "annotations"]);
    let spec = of_spec(api);
    if spec.contains_key(HAS_NAMES) {
        instance["properties"]["spec"] = spec.into();
    }
    instance
}

/// The outline of an object that has exactly these fields, each of which may hold anything.
fn with_fields<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"properties": Value::from_iter(names.into_iter().map(|name| (name, json!({}))))})
}
