//! What is compared: every field that the chart decides, and whether objects and random values are kept.

use std::collections::{BTreeMap, BTreeSet};

use rondo_manifest::desired::fold_string_data;
use rondo_objects::identity::is_secret;
use rondo_objects::json::text;

use crate::support::*;

/// The prefixes of the labels and annotations with which each tool knows its own objects.
const MARKS: [&str; 5] =
    ["rondo.dev/", "eno.azure.io/", "meta.helm.sh/", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/"];
/// The fields whose values a server hands out, and which so differ between two clusters.
const ALLOTTED: [&str; 5] = ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "controller-uid"];
const UID: &str = ".metadata.uid";

/// An object's values by their paths.
type Fields = BTreeMap<String, Value>;

/// What an install, a change or a deletion has led to.
pub struct Step {
    /// The Jobs and Pods that ran, in order.
    pub hooks: Vec<String>,
    pub objects: BTreeMap<String, Fields>,
}

impl Step {
    pub fn new(hooks: Vec<String>, objects: impl Iterator<Item = Value>) -> Self {
        Self { hooks, objects: objects.map(|object| (name(&object, ""), fields(object))).collect() }
    }
}

/// `KIND NAMESPACE/NAME`, with `default` for an object that names no namespace.
fn name(object: &Value, default: &str) -> String {
    let namespace = match text(object, "/metadata/namespace") {
        "" => default,
        own => own,
    };
    format!("{} {namespace}/{}", text(object, "/kind"), object.name())
}

/// Adds each leaf of `value`, which lies at `path`, unless it is a tool's mark or a server's choice.
fn gather(path: String, value: &Value, fields: &mut Fields) {
    match value {
        Value::Object(map) => {
            for (key, child) in map {
                let is_mark = path.starts_with(".metadata") && MARKS.iter().any(|mark| key.starts_with(mark));
                let is_allotted = ALLOTTED.iter().any(|name| key.ends_with(name));
                if !is_mark && !is_allotted {
                    gather(format!("{path}.{key}"), child, fields);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                gather(format!("{path}[{index}]"), item, fields);
            }
        }
        leaf => {
            fields.insert(path, leaf.clone());
        }
    }
}

/// The fields of an object that are compared.
fn fields(mut object: Value) -> Fields {
    if is_secret(&object) {
        fold_string_data(&mut object);
    }
    let served = json!({"resourceVersion": null, "generation": null, "creationTimestamp": null, "managedFields": null});
    let mut fields = Fields::new();
    gather(String::new(), &object.with(json!({"metadata": served, "status": null})), &mut fields);
    fields
}

/// The fields that a chart fills at random: those at which two renderings of it differ, as object and path.
pub struct Chance(BTreeSet<(String, String)>);

impl Chance {
    pub fn between(one: &[Value], other: &[Value], namespace: &str) -> Self {
        let mut places = BTreeSet::new();
        for (one, other) in one.iter().zip(other) {
            let others = fields(other.clone());
            for (path, _) in fields(one.clone()).into_iter().filter(|(path, value)| others.get(path) != Some(value)) {
                // A manifest does not say whether its kind has namespaces.
                places.extend([namespace, ""].map(|default| (name(one, default), path.clone())));
            }
        }
        Self(places)
    }

    /// Replaces each random field, and each UID, with whether it is as in the step before.
    pub fn hide(&self, steps: &mut [Step]) {
        let mut last = BTreeMap::new();
        for (object, fields) in steps.iter_mut().flat_map(|step| &mut step.objects) {
            for (path, value) in fields {
                let place = (object.clone(), path.clone());
                if path == UID || self.0.contains(&place) {
                    let is_kept = last.insert(place, value.clone()).as_ref() == Some(value);
                    *value = json!(if is_kept { "kept" } else { "new" });
                }
            }
        }
    }
}

/// Prints how the outcomes of one step differ, and returns whether they agree.
pub fn report(heading: &str, helm: &Step, rondo: &Step) -> bool {
    let differences = differences(helm, rondo);
    println!("{heading}: {} objects, hooks {:?}, {} differences", rondo.objects.len(), rondo.hooks, differences.len());
    for line in differences.iter().take(10) {
        println!("  {line}");
    }
    differences.is_empty()
}

/// A line for each way in which the outcomes of one step differ.
fn differences(helm: &Step, rondo: &Step) -> Vec<String> {
    let mut lines = Vec::new();
    if helm.hooks != rondo.hooks {
        lines.push(format!("Helm ran the hooks {:?}", helm.hooks));
    }
    for name in BTreeSet::from_iter(helm.objects.keys().chain(rondo.objects.keys())) {
        let (Some(theirs), Some(ours)) = (helm.objects.get(name), rondo.objects.get(name)) else {
            lines.push(format!("{name}: only with {}", if helm.objects.contains_key(name) { "Helm" } else { "Rondo" }));
            continue;
        };
        for path in BTreeSet::from_iter(theirs.keys().chain(ours.keys())) {
            let [theirs, ours] = [theirs, ours].map(|fields| json!(fields.get(path)).to_string());
            if theirs != ours {
                lines.push(format!("{name} {path}: {theirs:.80} with Helm, {ours:.80} with Rondo"));
            }
        }
    }
    lines
}
