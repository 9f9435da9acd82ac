//! The manual's page of kinds and fields, from the CRDs.

use rondo_objects::json::text;
use serde_json::Value;

use super::row;

const HEAD: &str = "# Kinds and fields

This page is generated from the CRDs, and `kubectl explain` shows the same. Only Rondo writes a status. Kubernetes has a
ResourceSlice of its own, so tell kubectl the whole name, `resourceslices.eno.azure.io`.
";

pub fn page() -> String {
    let (mut page, mut crds) = (String::from(HEAD), rondo_api::crds());
    let order = ["Synthesizer", "Composition", "Symphony", "SynthesizerRevision", "ResourceSlice"];
    crds.sort_by_key(|crd| order.iter().position(|kind| crd["spec"]["names"]["kind"] == *kind));
    let mut seen = Vec::new();
    for crd in &crds {
        let (kind, schema) = (text(crd, "/spec/names/kind"), &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        let scope = if crd["spec"]["scope"] == "Cluster" { "cluster-scoped" } else { "namespaced" };
        let (about, group) = (text(schema, "/description"), text(crd, "/spec/group"));
        page += &format!("\n## {kind}\n\n{about} It is in `{group}/v1`, and is {scope}.\n");
        for part in ["spec", "status"] {
            let schema = &schema["properties"][part];
            seen.push((schema["properties"].clone(), format!("a {kind}'s `{part}`")));
            let rows = fields("", schema, &mut seen);
            if !rows.is_empty() {
                page += &format!("\n| Field of `{part}` | Type | Meaning |\n|---|---|---|\n{rows}");
            }
        }
    }
    page
}

/// The rows for the fields of an object. One whose fields are in `seen` refers to where they were listed.
fn fields(parent: &str, schema: &Value, seen: &mut Vec<(Value, String)>) -> String {
    let mut rows = String::new();
    // Kubernetes' own types have no descriptions here.
    let described =
        schema["properties"].as_object().into_iter().flatten().filter(|one| one.1["description"].is_string());
    for (name, field) in described {
        let (path, inner) = match field.get("items") {
            Some(item) => (format!("{parent}{name}[]"), item),
            None => (format!("{parent}{name}"), field),
        };
        let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        let mut meaning = vec![text(field, "/description").to_owned()];
        meaning.extend(is_required.then(|| "Required.".into()));
        meaning.extend(bounds(field));
        let (own, mut nested) = (&inner["properties"], String::new());
        match seen.iter().find(|(fields, _)| own.is_object() && fields == own) {
            Some((_, place)) => meaning.push(format!("Its fields are as in {place}.")),
            None => {
                seen.push((own.clone(), format!("`{path}`")));
                nested = fields(&format!("{path}."), inner, seen);
            }
        }
        let kind = inner["type"].as_str().unwrap_or("integer or string");
        rows += &(row(&[&format!("`{path}`"), kind, &meaning.join(" ")]) + &nested);
    }
    rows
}

fn bounds(field: &Value) -> impl Iterator<Item = String> {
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
