//! Generates the CustomResourceDefinitions from the types.

use k8s_openapi::Resource;
use kube_core::schema::StructuralSchemaRewriter;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::{Composition, InputSnapshot, ResourceSlice, Symphony, Synthesizer, SynthesizerRevision};

/// A column of `kubectl get`: its heading, its type and its JSON path.
type PrinterColumn = (&'static str, &'static str, &'static str);

const AGE: PrinterColumn = ("Age", "date", ".metadata.creationTimestamp");

/// The definitions of Composition, Synthesizer, ResourceSlice, Symphony, SynthesizerRevision and InputSnapshot.
pub fn crds() -> Vec<Value> {
    vec![
        crd::<Composition>(
            "Namespaced",
            &[
                ("Synthesizer", "string", ".spec.synthesizer.name"),
                AGE,
                ("Status", "string", ".status.simplified.status"),
                ("Revision", "integer", ".status.currentSynthesis.revision"),
                ("Error", "string", ".status.simplified.error"),
            ],
        ),
        crd::<Synthesizer>(
            "Cluster",
            &[
                ("Image", "string", ".spec.image"),
                ("Revision", "integer", ".status.revision"),
                ("Phase", "string", ".status.phase"),
                AGE,
            ],
        ),
        crd::<ResourceSlice>("Namespaced", &[]),
        crd::<Symphony>("Namespaced", &[]),
        crd::<SynthesizerRevision>(
            "Cluster",
            &[("Synthesizer", "string", ".spec.synthesizer"), ("Revision", "integer", ".spec.revision"), AGE],
        ),
        crd::<InputSnapshot>(
            "Cluster",
            &[
                ("Synthesizer", "string", ".spec.synthesizer"),
                ("Kind", "string", ".spec.input.kind"),
                ("Namespace", "string", ".spec.input.namespace"),
                ("Input", "string", ".spec.input.name"),
                AGE,
            ],
        ),
    ]
}

fn crd<K: Resource + JsonSchema>(scope: &str, columns: &[PrinterColumn]) -> Value {
    let mut version = json!({
        "name": K::VERSION,
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema::<K>()},
    });
    if !columns.is_empty() {
        version["additionalPrinterColumns"] =
            columns.iter().map(|(name, kind, path)| json!({"name": name, "type": kind, "jsonPath": path})).collect();
    }
    let mut crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)},
        "spec": {
            "group": K::GROUP,
            "scope": scope,
            "names": {
                "kind": K::KIND,
                "listKind": format!("{}List", K::KIND),
                "plural": K::URL_PATH_SEGMENT,
                "singular": K::KIND.to_lowercase(),
            },
            "versions": [version],
        },
    });
    if K::KIND == Synthesizer::KIND {
        crd["metadata"]["labels"] = json!({crate::keys::API: "true"});
    }
    crd
}

fn schema<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(StructuralSchemaRewriter).into_generator();
    let mut schema = generator.into_root_schema_for::<K>().to_value();
    tidy(&mut schema, Descriptions::Keep);
    schema["properties"]["apiVersion"] = json!({"type": "string"});
    schema["properties"]["kind"] = json!({"type": "string"});
    schema["properties"]["metadata"] = json!({"type": "object"});
    // One controller writes the whole status. Tracking who owns each field would cost the server at every request.
    schema["properties"]["status"]["x-kubernetes-map-type"] = "atomic".into();
    // Flux takes an object with no status at all to be ready.
    if schema["properties"]["status"]["properties"]["conditions"].is_object() {
        schema["properties"]["status"]["default"] = json!({"observedGeneration": 0});
    }
    schema
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Descriptions {
    Keep,
    Drop,
}

/// The fields that hold Kubernetes' own types, whose long descriptions would bloat the CRDs.
const KUBERNETES_TYPED_FIELDS: [&str; 2] = ["podOverrides", "labelSelector"];

/// Drops `nullable`, so that the server prunes nulls as it does for Eno, and the descriptions inside Kubernetes' types.
fn tidy(schema: &mut Value, descriptions: Descriptions) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("nullable");
    schema.remove("title");
    if descriptions == Descriptions::Drop {
        schema.remove("description");
    }
    for key in ["items", "additionalProperties"] {
        if let Some(nested) = schema.get_mut(key) {
            tidy(nested, descriptions);
        }
    }

    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if descriptions == Descriptions::Keep && KUBERNETES_TYPED_FIELDS.contains(&name.as_str()) {
            // The description of the field itself is Rondo's, and stays.
            let own_description = property.get("description").cloned();
            tidy(property, Descriptions::Drop);
            if let Some(description) = own_description {
                property["description"] = description;
            }
        } else {
            tidy(property, descriptions);
        }
    }
}
