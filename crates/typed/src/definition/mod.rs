//! Makes the CRD of an API, and finds the mistakes in `spec.api` on the way.

use kube_core::Version;
use rondo_api::{API_VERSION, Api, Column, Composition, GROUP, KindRef, RONDO_GROUP};
use rondo_manifest::policy::{self, PruneLimit};
use rondo_objects::{builtin, identity, names};
use serde_json::{Value, json};

use crate::schema::{self, PRESERVE_UNKNOWN_FIELDS};
use crate::spec_schema::{self, OPEN_API_POINTER};
use crate::validate::{Flaw, Validator, schema_of};
use crate::{defaults, outline};

fn version(api: &Api) -> &str {
    if api.version.is_empty() { "v1" } else { &api.version }
}

/// The kind of an API's instances.
pub fn kind(api: &Api) -> KindRef {
    identity::kind(&format!("{}/{}", api.group, version(api)), &api.kind)
}

/// Whether a kind is an API's in its present version, or in an earlier one. Those stay served, with the same schema.
pub fn may_serve(api: &Api, asked: &KindRef) -> bool {
    let version = |kind: &KindRef| Version::parse(kind.api_version.rsplit('/').next().unwrap_or_default());
    let present = kind(api);
    let is_earlier = !matches!(version(asked), Version::Nonconformant(_))
        && version(asked).generation() < version(&present).generation();
    identity::is_kind(asked, &api.group, &api.kind) && (*asked == present || is_earlier)
}

fn plural(api: &Api) -> String {
    if !api.plural.is_empty() {
        return api.plural.clone();
    }
    let singular = api.kind.to_lowercase();
    if let Some(stem) = singular.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o', 'u'])
    {
        format!("{stem}ies")
    } else if ["s", "x", "z", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) {
        singular + "es"
    } else {
        singular + "s"
    }
}

/// The name of an API's CRD.
pub fn name(api: &Api) -> String {
    format!("{}.{}", plural(api), api.group)
}

/// An API as a revision stores it, with only what can change an output or make a template fail.
pub fn for_revision(api: &Api) -> Api {
    Api {
        group: api.group.clone(),
        kind: api.kind.clone(),
        open_api_v3_schema: outline::of_spec(api),
        composition: api.composition.clone(),
        copy_labels: api.copy_labels.clone(),
        ..Api::default()
    }
}

/// Gives the `spec` of an instance the defaults of an API, whether or not the live CRD has them yet.
pub fn fill(spec: &mut Value, api: &Api) {
    defaults::fill(spec, &spec_schema::unchecked(api));
}

/// The CRD of an API, or the first mistake in the API.
pub fn crd(api: &Api) -> Result<Value, Flaw> {
    check_names(api)?;
    check_composition_metadata(api)?;
    let mut spec = spec_schema::checked(api)?;
    schema::remove_raw(&mut spec);

    let properties = json!({
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": spec,
        "status": status_schema(),
    });
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name(api)},
        "spec": {
            "group": api.group,
            "scope": "Namespaced",
            "names": {
                "kind": api.kind,
                "listKind": format!("{}List", api.kind),
                "singular": api.kind.to_lowercase(),
                "plural": plural(api),
                "shortNames": api.short_names,
            },
            "versions": [{
                "name": version(api),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns(api)?,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }],
        },
    });

    match Validator::new(schema_of(&crd)) {
        Ok(_) => Ok(crd),
        Err(why) => Err(Flaw::at(OPEN_API_POINTER, format_args!("is invalid: {why}"))),
    }
}

/// The schema of an instance's [`Status`](crate::instance::Status).
fn status_schema() -> Value {
    let text = json!({"type": "string"});
    let generation = json!({"type": "integer", "format": "int64"});
    let condition = json!({
        "type": "object",
        "required": ["type", "status"],
        "properties": {
            "type": text,
            "status": text,
            "reason": text,
            "message": text,
            "observedGeneration": generation,
            "lastTransitionTime": {"type": "string", "format": "date-time"},
        },
    });
    json!({
        "type": "object",
        "description": "What Rondo has observed.",
        "x-kubernetes-map-type": "atomic",
        // Flux takes an object with no status at all to be ready.
        "default": {"observedGeneration": 0},
        "properties": {
            "observedGeneration": generation,
            "conditions": {"type": "array", "description": "Ready, Reconciling and Stalled.", "items": condition},
            "outputs": {"type": "object", "description": "What the instance reports.", PRESERVE_UNKNOWN_FIELDS: true},
        },
    })
}

/// The columns of `kubectl get`: the API's own, between those that every instance has.
fn columns(api: &Api) -> Result<Vec<Value>, Flaw> {
    let text_column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});

    let mut columns = vec![text_column("Status", r#".status.conditions[?(@.type=="Ready")].reason"#)];
    for (index, column) in api.columns.iter().enumerate() {
        let Some(path) = column_path(column) else {
            let pointer = format!("/spec/api/columns/{index}");
            return Err(Flaw::at(&pointer, "needs either an output, or a jsonPath such as .spec.size"));
        };
        columns.push(text_column(&column.name, &path));
    }
    columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    columns.push(text_column("Error", r#".status.conditions[?(@.type=="Stalled")].message"#));
    Ok(columns)
}

fn column_path(Column { output, json_path, .. }: &Column) -> Option<String> {
    if !output.is_empty() && json_path.is_empty() {
        Some(format!(".status.outputs.{output}"))
    } else if output.is_empty() && json_path.starts_with('.') {
        Some(json_path.clone())
    } else {
        None
    }
}

fn check_names(api: &Api) -> Result<(), Flaw> {
    let refuse = |field: &str, wanted: &str| Err(Flaw::at(&format!("/spec/api/{field}"), format!("is to be {wanted}")));
    if !is_own_domain(&api.group) {
        return refuse("group", "a domain of your own, such as platform.example.com");
    }
    if !is_lower_case_name(version(api)) {
        return refuse("version", "a word such as v1 or v1alpha1");
    }
    if !is_kind_name(&api.kind) {
        return refuse("kind", "a capital and then letters and digits, such as WebApp");
    }
    if !is_lower_case_name(&plural(api)) {
        return refuse("plural", "a word in lower case");
    }
    if !api.short_names.iter().all(|name| is_lower_case_name(name)) {
        return refuse("shortNames", "words in lower case");
    }
    Ok(())
}

fn is_own_domain(group: &str) -> bool {
    let is_reserved = builtin::has_group(group) || group == GROUP || group == RONDO_GROUP;
    !is_reserved && group.contains('.') && group.split('.').all(is_domain_label)
}

fn is_domain_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && !text.ends_with('-')
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_lower_case_name(text: &str) -> bool {
    is_domain_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// The list kind adds `List` to the name, and has to fit 63 characters too.
fn is_kind_name(text: &str) -> bool {
    text.len() < 60
        && text.starts_with(|c: char| c.is_ascii_uppercase())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Checks the labels and annotations for the Compositions. A mistake in them would otherwise show in each instance.
fn check_composition_metadata(api: &Api) -> Result<(), Flaw> {
    const AT: &str = "/spec/api/composition/metadata";
    let mut sample = json!({"apiVersion": API_VERSION, "kind": "Composition", "metadata": api.composition.metadata});
    sample["metadata"]["name"] = "a".into();
    names::validate(&sample, &[]).map_err(|problem| Flaw::at(AT, format_args!("is invalid: {problem}")))?;

    let composition: Composition = serde_json::from_value(sample).unwrap_or_default();
    match policy::of_composition(&composition, PruneLimit::None) {
        Ok(_) => Ok(()),
        Err(why) => Err(Flaw::at(AT, format_args!("is invalid: {why}"))),
    }
}

#[cfg(test)]
mod tests;
