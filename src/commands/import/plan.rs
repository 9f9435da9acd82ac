//! What an import is going to print.

use anyhow::Result;
use rondo_api::{API_VERSION, Helm, Lookup, keys};
use rondo_objects::identity::Key;
use serde_json::{Value, json};

use super::values;

/// A release as Rondo is to render it.
#[derive(Clone)]
pub struct Plan {
    /// The release's namespace and name, which the Composition gets.
    pub release: Key,
    /// `.Release.Revision`.
    pub revision: i64,
    /// The chart, without its values.
    pub helm: Helm,
    pub values: Value,
    /// What the chart has to be allowed to look up.
    pub lookups: Vec<Lookup>,
}

/// The objects that take a release over.
pub struct Manifests {
    /// The secret values, if there are any.
    pub secret: Option<Value>,
    pub synthesizer: Value,
    pub composition: Value,
}

impl Manifests {
    /// The objects in the order in which they are applied.
    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        self.secret.iter().chain([&self.synthesizer, &self.composition])
    }
}

impl Plan {
    /// `public` has the paths of the values that stay in the Synthesizer.
    pub fn manifests(&self, public: &[String]) -> Result<Manifests> {
        let Key { namespace, name } = &self.release;
        let (template, secrets) = values::split(&self.values, public)?;

        let synthesizer_name = format!("{namespace}-{name}");
        let mut synthesizer = json!({
            "apiVersion": API_VERSION,
            "kind": "Synthesizer",
            "metadata": {"name": synthesizer_name},
            "spec": {"helm": Helm { values: template, ..self.helm.clone() }},
        });
        if !self.lookups.is_empty() {
            synthesizer["spec"]["lookups"] = json!(self.lookups);
        }
        let annotations = json!({keys::ADOPT: "true", keys::IMPORTED_REVISION: self.revision.to_string()});
        let mut composition = json!({
            "apiVersion": API_VERSION,
            "kind": "Composition",
            "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
            "spec": {"synthesizer": {"name": synthesizer_name}},
        });
        if secrets.is_empty() {
            return Ok(Manifests { secret: None, synthesizer, composition });
        }

        let metadata = json!({"name": format!("{name}-values"), "namespace": namespace});
        synthesizer["spec"]["refs"] = json!([{"key": values::INPUT, "resource": {"version": "v1", "kind": "Secret"}}]);
        composition["spec"]["bindings"] = json!([{"key": values::INPUT, "resource": {"name": metadata["name"]}}]);
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": secrets});
        Ok(Manifests { secret: Some(secret), synthesizer, composition })
    }
}
