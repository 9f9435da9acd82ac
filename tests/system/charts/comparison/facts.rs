//! What is compared: every field that the chart decides, and whether objects and random values are kept.

use std::collections::{BTreeMap, BTreeSet};

use rondo_manifest::desired::fold_string_data;
use rondo_objects::identity::{is_secret, text};

use crate::support::*;

/// What each tool writes to know its own.
const MARKS: [&str; 5] =
    ["rondo.dev/", "eno.azure.io/", "meta.helm.sh/", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/"];
/// What a server hands out.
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

fn name(object: &Value, default: &str) -> String {
    let namespace = Some(text(object, "/metadata/namespace")).filter(|own| !own.is_empty()).unwrap_or(default);
    format!("{} {namespace}/{}", text(object, "/kind"), object.name())
}

fn fields(mut object: Value) -> Fields {
    fn gather(path: String, value: &Value, fields: &mut Fields) {
        let theirs = |key: &str| {
            MARKS.iter().any(|mark| key.starts_with(mark)) && path.starts_with(".metadata")
                || ALLOTTED.iter().any(|name| key.ends_with(name))
        };
        match value {
            Value::Object(map) => map
                .iter()
                .filter(|(key, _)| !theirs(key))
                .for_each(|(key, one)| gather(format!("{path}.{key}"), one, fields)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, one)| gather(format!("{path}[{at}]"), one, fields))
            }
            leaf => _ = fields.insert(path, leaf.clone()),
        }
    }
    if is_secret(&object) {
        fold_string_data(&mut object);
    }
    let served = json!({"resourceVersion": null, "generation": null, "creationTimestamp": null, "managedFields": null});
    let mut fields = Fields::new();
    gather(String::new(), &object.with(json!({"metadata": served, "status": null})), &mut fields);
    fields
}

/// The fields at which two renderings of a chart differ, by object.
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

    /// Of such a field, and of a UID, leaves only whether it is as in the step before.
    pub fn hide(&self, steps: &mut [Step]) {
        let mut last = BTreeMap::new();
        for (object, fields) in steps.iter_mut().flat_map(|step| &mut step.objects) {
            for (path, value) in fields {
                let place = (object.clone(), path.clone());
                if path == UID || self.0.contains(&place) {
                    *value =
                        if last.insert(place, value.clone()).as_ref() == Some(value) { "kept" } else { "new" }.into();
                }
            }
        }
    }
}

pub fn differences(helm: &Step, rondo: &Step) -> Vec<String> {
    let mut lines = Vec::from_iter((helm.hooks != rondo.hooks).then(|| format!("Helm ran the hooks {:?}", helm.hooks)));
    for name in BTreeSet::from_iter(helm.objects.keys().chain(rondo.objects.keys())) {
        let (Some(theirs), Some(ours)) = (helm.objects.get(name), rondo.objects.get(name)) else {
            lines.push(format!("{name}: only with {}", if helm.objects.contains_key(name) { "Helm" } else { "Rondo" }));
            continue;
        };
        for path in BTreeSet::from_iter(theirs.keys().chain(ours.keys())) {
            let [theirs, ours] = [theirs, ours].map(|fields| json!(fields.get(path)).to_string());
            lines.extend(
                (theirs != ours).then(|| format!("{name} {path}: {theirs:.80} with Helm, {ours:.80} with Rondo")),
            );
        }
    }
    lines
}
