//! Turns what Helm would do with a chart's ordinary objects into Rondo's annotations.

use std::collections::HashMap;

use rondo_api::keys;
use rondo_manifest::desired::fold_string_data;
use rondo_manifest::marks::annotation;
use rondo_manifest::policy::CHART_CRDS;
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::{is_crd, is_hooks, is_secret, subject};
use serde_json::Value;

/// An object of a chart's output.
#[derive(Clone, Debug)]
pub struct ChartObject {
    /// The object itself.
    pub manifest: Value,
    /// The file of the chart that it came from.
    pub file: String,
}

/// Whether a file lies in a `crds/` folder. A path is `CHART/templates/…` or `CHART/crds/…`, with `charts/SUBCHART/`
/// between the two parts any number of times.
pub(super) fn is_in_crds_folder(file: &str) -> bool {
    let mut folders = file.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts").is_some_and(|folder| folder != "templates")
}

/// Whether an object is neither a hook nor a list of hooks.
pub(super) fn is_ordinary(manifest: &Value) -> bool {
    annotation(manifest, HELM_HOOK).is_empty() && !is_hooks(&subject(manifest, "").kind)
}

/// An object in the form in which two of them can be compared: a Secret has `data` in place of `stringData`.
pub(super) fn comparable(mut manifest: Value) -> Value {
    if is_secret(&manifest) {
        fold_string_data(&mut manifest);
    }
    manifest
}

/// The objects with Rondo's annotations, and with one copy of each CRD. An annotation that the chart sets itself is
/// kept. `files` has the file of each manifest.
pub fn prepare(manifests: Vec<Value>, files: Vec<String>) -> Vec<ChartObject> {
    let mut prepared: Vec<ChartObject> = Vec::new();
    let mut crd_positions: HashMap<String, usize> = HashMap::new();
    for (manifest, file) in manifests.into_iter().zip(files) {
        let mut object = ChartObject { manifest, file };
        annotate(&mut object);

        let named = subject(&object.manifest, "");
        if is_crd(&named.kind) && annotation(&object.manifest, HELM_HOOK).is_empty() {
            if let Some(&position) = crd_positions.get(&named.name) {
                merge_duplicate_crd(&mut prepared[position], object);
                continue;
            }
            crd_positions.insert(named.name, prepared.len());
        }
        prepared.push(object);
    }
    prepared
}

fn annotate(ChartObject { manifest, file }: &mut ChartObject) {
    if is_in_crds_folder(file) {
        // Helm applies these files first, never deletes their objects, and never takes them for hooks.
        if let Some(Value::Object(annotations)) = manifest.pointer_mut("/metadata/annotations") {
            annotations.remove(HELM_HOOK);
        }
        set_default(manifest, keys::PRUNE, "false");
        set_default(manifest, keys::READINESS_GROUP, &CHART_CRDS.to_string());
    } else if annotation(manifest, "helm.sh/resource-policy").trim().eq_ignore_ascii_case("keep") {
        set_default(manifest, keys::PRUNE, "false");
    }
}

/// Helm skips a file of `crds/` whose CRD exists, and applies a template over an existing CRD.
fn merge_duplicate_crd(first: &mut ChartObject, mut later: ChartObject) {
    if is_in_crds_folder(&later.file) {
        return;
    }
    if is_in_crds_folder(&first.file) {
        set_default(&mut later.manifest, keys::PRUNE, "false");
    }
    *first = later;
}

/// Sets an annotation unless it is set. Metadata of the wrong shape is left as it is, for validation to report.
pub(super) fn set_default(object: &mut Value, key: &str, value: &str) {
    let mut place = object;
    for field in ["metadata", "annotations", key] {
        if !place.is_object() && !place.is_null() {
            return;
        }
        place = &mut place[field];
    }
    if place.is_null() {
        *place = value.into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_templated_crd_replaces_the_one_from_the_crds_folder_and_stays_protected() {
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "a"},
        });
        let files = ["web/crds/a.yaml", "web/templates/a.yaml", "web/charts/sub/crds/a.yaml"].map(String::from);

        let prepared = prepare(vec![crd; 3], files.into());

        assert_eq!(prepared.len(), 1);
        assert_eq!(prepared[0].file, "web/templates/a.yaml");
        assert_eq!(annotation(&prepared[0].manifest, keys::PRUNE), "false");
    }
}
