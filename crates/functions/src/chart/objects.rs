//! Turns what Helm would do with a chart's ordinary objects into Rondo's annotations.

use std::collections::HashMap;

use rondo_api::keys;
use rondo_manifest::marks::annotation;
use rondo_manifest::policy::CHART_CRDS;
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::{is_crd, subject};
use serde_json::Value;

/// An object, and the file of the chart that it came from.
pub type Sourced = (Value, String);

/// A file is `CHART/templates/…` or `CHART/crds/…`, with `charts/SUBCHART/` between any number of times.
pub fn is_in_crds_folder(file: &str) -> bool {
    let mut folders = file.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts").is_some_and(|folder| folder != "templates")
}

/// The objects with their annotations, and with one copy of each CRD. Those that the chart sets itself are kept.
pub fn prepare(objects: Vec<Sourced>) -> Vec<Sourced> {
    let (mut prepared, mut definitions) = (Vec::<Sourced>::new(), HashMap::<String, usize>::new());
    for (mut object, file) in objects {
        if is_in_crds_folder(&file) {
            object
                .pointer_mut("/metadata/annotations")
                .and_then(Value::as_object_mut)
                .map(|annotations| annotations.remove(HELM_HOOK));
            set_default(&mut object, keys::PRUNE, "false");
            set_default(&mut object, keys::READINESS_GROUP, &CHART_CRDS.to_string());
        } else if annotation(&object, "helm.sh/resource-policy").trim().eq_ignore_ascii_case("keep") {
            set_default(&mut object, keys::PRUNE, "false");
        }
        let named =
            Some(subject(&object, "")).filter(|named| is_crd(&named.kind) && annotation(&object, HELM_HOOK).is_empty());
        match named
            .map(|named| *definitions.entry(named.name).or_insert(prepared.len()))
            .and_then(|at| prepared.get_mut(at))
        {
            // Helm skips a file whose CRD exists, and applies a template over it.
            Some(_) if is_in_crds_folder(&file) => {}
            Some(first) => {
                if is_in_crds_folder(&first.1) {
                    set_default(&mut object, keys::PRUNE, "false");
                }
                *first = (object, file);
            }
            None => prepared.push((object, file)),
        }
    }
    prepared
}

/// Leaves metadata of the wrong shape as it is, for the check of the output to name.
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
