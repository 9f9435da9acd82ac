//! The CRD of an API.

use rondo_api::{Api, Column, Composition, GROUP, KindRef, RONDO_GROUP};
use rondo_manifest::policy::{self, PruneLimit};
use rondo_objects::{builtin, identity, names};
use serde_json::{Value, json};

use super::validate::{Flaw, Validator, schema_of};
use super::{defaults, outline, simple};

fn version(api: &Api) -> &str {
    if api.version.is_empty() { "v1" } else { &api.version }
}

/// The kind of its instances.
pub fn kind(api: &Api) -> KindRef {
    identity::kind(&format!("{}/{}", api.group, version(api)), &api.kind)
}

fn plural(api: &Api) -> String {
    let word = api.kind.to_lowercase();
    match word.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        _ if !api.plural.is_empty() => api.plural.clone(),
        Some(stem) => format!("{stem}ies"),
        None if ["s", "x", "z", "ch", "sh"].iter().any(|end| word.ends_with(end)) => word + "es",
        None => word + "s",
    }
}

/// The name of its CRD.
pub fn name(api: &Api) -> String {
    format!("{}.{}", plural(api), api.group)
}

fn spec_schema(api: &Api, thorough: bool) -> Result<Value, Flaw> {
    const AT: &str = "/spec/api/openAPIV3Schema";
    match &api.open_api_v3_schema {
        full if full.is_empty() => simple::schema(api, thorough),
        _ if !api.schema.is_empty() || !api.types.is_empty() => {
            Err(Flaw::at(AT, "cannot be set beside schema or types"))
        }
        full if thorough && full.get("type") != Some(&"object".into()) => {
            Err(Flaw::at(AT, "describes spec, so it needs type: object"))
        }
        full => {
            let mut schema = Value::from(full.clone());
            let has_defaults = schema["properties"]
                .as_object()
                .is_some_and(|all| all.values().any(|one| one.get("default").is_some()));
            if has_defaults && schema.get("required").is_none() && schema.get("default").is_none() && thorough {
                schema["default"] = json!({});
            }
            Ok(schema)
        }
    }
}

/// An API with only what can change an output or make a template fail, as a revision has it.
pub fn for_revision(api: &Api) -> Api {
    Api {
        group: api.group.clone(),
        kind: api.kind.clone(),
        open_api_v3_schema: outline::of_spec(&spec_schema(api, false).unwrap_or_default()),
        composition: api.composition.clone(),
        copy_labels: api.copy_labels.clone(),
        ..Api::default()
    }
}

/// Gives the `spec` of an instance the defaults of an API, whether or not its CRD has them yet.
pub fn fill(spec: &mut Value, api: &Api) {
    defaults::fill(spec, &spec_schema(api, false).unwrap_or_default());
}

/// The CRD, or the first mistake in the API.
pub fn crd(api: &Api) -> Result<Value, Flaw> {
    check_names(api)?;
    check_composition(api)?;
    let text = json!({"type": "string"});
    let (time, count) =
        (json!({"type": "string", "format": "date-time"}), json!({"type": "integer", "format": "int64"}));
    let condition = json!({"type": "object", "required": ["type", "status"], "properties": {
        "type": text, "status": text, "reason": text, "message": text, "observedGeneration": count, "lastTransitionTime": time,
    }});
    // Flux takes an object with no status at all to be ready.
    let unseen = json!({"observedGeneration": 0});
    let status = json!({"type": "object", "description": "What Rondo has observed.", "x-kubernetes-map-type": "atomic", "default": unseen, "properties": {
        "observedGeneration": count,
        "conditions": {"type": "array", "description": "Ready, Reconciling and Stalled.", "items": condition},
        "outputs": {"type": "object", "description": "What the instance reports.", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let mut spec = spec_schema(api, true)?;
    outline::remove_raw(&mut spec);
    let properties =
        json!({"apiVersion": text, "kind": text, "metadata": {"type": "object"}, "spec": spec, "status": status});
    let version = json!({
        "name": version(api), "served": true, "storage": true, "subresources": {"status": {}},
        "additionalPrinterColumns": columns(api)?,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
    });
    let names = json!({
        "kind": api.kind, "listKind": format!("{}List", api.kind), "singular": api.kind.to_lowercase(),
        "plural": plural(api), "shortNames": api.short_names,
    });
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name(api)},
        "spec": {"group": api.group, "scope": "Namespaced", "names": names, "versions": [version]},
    });
    Validator::new(schema_of(&crd))
        .map_err(|why| Flaw::at("/spec/api/openAPIV3Schema", format_args!("is invalid: {why}")))?;
    Ok(crd)
}

fn columns(api: &Api) -> Result<Vec<Value>, Flaw> {
    let column = |name: &str, path: String| json!({"name": name, "type": "string", "jsonPath": path});
    let of_condition = |name: &str, field: &str| format!(".status.conditions[?(@.type==\"{name}\")].{field}");
    let mut all = vec![column("Status", of_condition("Ready", "reason"))];
    for (index, Column { name, output, json_path }) in api.columns.iter().enumerate() {
        all.push(match (output.is_empty(), json_path.starts_with('.')) {
            (false, _) if json_path.is_empty() => column(name, format!(".status.outputs.{output}")),
            (true, true) => column(name, json_path.clone()),
            _ => {
                return Err(Flaw::at(
                    &format!("/spec/api/columns/{index}"),
                    "needs either an output, or a jsonPath such as .spec.size",
                ));
            }
        });
    }
    all.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    all.push(column("Error", of_condition("Stalled", "message")));
    Ok(all)
}

fn check_names(api: &Api) -> Result<(), Flaw> {
    let is_word = |word: &str| {
        word.len() <= 63
            && !word.ends_with('-')
            && word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !word.is_empty()
    };
    let is_name = |name: &str| is_word(name) && name.starts_with(|c: char| c.is_ascii_lowercase());
    let is_reserved = builtin::has_group(&api.group) || [GROUP, RONDO_GROUP].contains(&&*api.group);
    let is_kind =
        api.kind.starts_with(|c: char| c.is_ascii_uppercase()) && api.kind.bytes().all(|c| c.is_ascii_alphanumeric());
    let rules = [
        (
            "group",
            api.group.contains('.') && api.group.split('.').all(is_word) && !is_reserved,
            "a domain of your own, such as platform.example.com",
        ),
        ("version", is_name(version(api)), "a word such as v1 or v1alpha1"),
        ("kind", is_kind && api.kind.len() < 60, "a capital and then letters and digits, such as WebApp"),
        ("plural", is_name(&plural(api)), "a word in lower case"),
        ("shortNames", api.short_names.iter().all(|name| is_name(name)), "words in lower case"),
    ];
    let broken = rules.into_iter().find(|(_, holds, _)| !holds);
    broken.map_or(Ok(()), |(field, _, wanted)| {
        Err(Flaw::at(&format!("/spec/api/{field}"), format_args!("is to be {wanted}")))
    })
}

/// A mistake here would show only in each instance.
fn check_composition(api: &Api) -> Result<(), Flaw> {
    let (metadata, at) = (json!(api.composition.metadata), "/spec/api/composition/metadata");
    let mut manifest = json!({"apiVersion": rondo_api::API_VERSION, "kind": "Composition", "metadata": metadata});
    manifest["metadata"]["name"] = "a".into();
    names::check(&manifest, &[]).map_err(|(_, problem)| Flaw::at(at, format_args!("is invalid: {problem}")))?;
    let composition: Composition = serde_json::from_value(manifest).unwrap_or_default();
    policy::of_composition(&composition, PruneLimit::None)
        .map(drop)
        .map_err(|why| Flaw::at(at, format_args!("is invalid: {why}")))
}

#[cfg(test)]
mod tests;
