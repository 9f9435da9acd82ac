//! The manual's page of kinds and fields, from the CRDs.

use rondo_objects::json::text;
use serde_json::Value;

use super::table_row;

const INTRODUCTION: &str = "# Kinds and fields

This page is generated from the CRDs, and `kubectl explain` shows the same. Only Rondo writes a status. Kubernetes has a
ResourceSlice of its own, so tell kubectl the whole name, `resourceslices.eno.azure.io`.
";

const KIND_ORDER: [&str; 6] =
    ["Synthesizer", "Composition", "Symphony", "SynthesizerRevision", "InputSnapshot", "ResourceSlice"];

/// A set of fields that the page has listed, and that a later object with equal fields can refer to.
struct ListedFields {
    properties: Value,
    /// Where they are listed, as words for a sentence.
    place: String,
}

pub fn page() -> String {
    let mut crds = rondo_api::crds();
    crds.sort_by_key(|crd| KIND_ORDER.iter().position(|kind| crd["spec"]["names"]["kind"] == *kind));

    let mut page = String::from(INTRODUCTION);
    let mut listed = Vec::new();
    for crd in &crds {
        page += &kind_section(crd, &mut listed);
    }
    page
}

fn kind_section(crd: &Value, listed: &mut Vec<ListedFields>) -> String {
    let kind = text(crd, "/spec/names/kind");
    let group = text(crd, "/spec/group");
    let scope = if crd["spec"]["scope"] == "Cluster" { "cluster-scoped" } else { "namespaced" };
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let description = text(schema, "/description");

    let mut section = format!("\n## {kind}\n\n{description} It is in `{group}/v1`, and is {scope}.\n");
    for part in ["spec", "status"] {
        let schema = &schema["properties"][part];
        listed.push(ListedFields { properties: schema["properties"].clone(), place: format!("a {kind}'s `{part}`") });
        let rows = field_rows("", schema, listed);
        if !rows.is_empty() {
            section += &format!("\n| Field of `{part}` | Type | Meaning |\n|---|---|---|\n{rows}");
        }
    }
    section
}

/// The rows for the fields of an object, at any depth. Fields that are `listed` already are referred to instead.
fn field_rows(parent: &str, schema: &Value, listed: &mut Vec<ListedFields>) -> String {
    let mut rows = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        // The fields of Kubernetes' own types have no descriptions here.
        if !field["description"].is_string() {
            continue;
        }
        let (path, value_schema) = match field.get("items") {
            Some(item) => (format!("{parent}{name}[]"), item),
            None => (format!("{parent}{name}"), field),
        };

        let mut sentences = vec![text(field, "/description").to_owned()];
        if schema["required"].as_array().is_some_and(|required| required.iter().any(|entry| entry == name)) {
            sentences.push("Required.".into());
        }
        sentences.extend(constraints(field));

        let properties = &value_schema["properties"];
        let mut nested_rows = String::new();
        if properties.is_object()
            && let Some(earlier) = listed.iter().find(|earlier| earlier.properties == *properties)
        {
            sentences.push(format!("Its fields are as in {}.", earlier.place));
        } else {
            listed.push(ListedFields { properties: properties.clone(), place: format!("`{path}`") });
            nested_rows = field_rows(&format!("{path}."), value_schema, listed);
        }

        let value_type = value_schema["type"].as_str().unwrap_or("integer or string");
        rows += &table_row(&[&format!("`{path}`"), value_type, &sentences.join(" ")]);
        rows += &nested_rows;
    }
    rows
}

/// A sentence for the default of a field, and for each limit on its value.
fn constraints(field: &Value) -> impl Iterator<Item = String> {
    [
        ("enum", "One of `{}`."),
        ("default", "The default is `{}`."),
        ("minimum", "At least {}."),
        ("maximum", "At most {}."),
        ("maxLength", "At most {} characters."),
        ("maxItems", "At most {} items."),
    ]
    .into_iter()
    .filter_map(|(key, sentence)| Some(sentence.replace("{}", field.get(key)?.to_string().trim_end_matches(".0"))))
}
