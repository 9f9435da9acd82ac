//! Compositions whose input lists the objects that they want, so that the right state is known without asking Rondo.
//!
//! The tenant `NAME` has the input `NAME.in`, and its objects are named `NAME.PART`.

use std::collections::{BTreeMap, BTreeSet};

use rondo_api::{API_VERSION, keys};
use rondo_plan::identity::text;

use crate::support::*;

/// `edition` changes the Synthesizer without changing its output.
pub fn synthesizer(name: &str, edition: usize) -> Value {
    object(API_VERSION, "Synthesizer", name).with(json!({"spec": {
        "refs": [{"key": "in", "resource": {"version": "v1", "kind": "ConfigMap"}}],
        "template": format!("{{{{/* {edition} */}}}}{{{{ .Inputs.in.data.objects }}}}"),
    }}))
}

pub fn composition(name: &str, synthesizer: &str) -> Value {
    object(API_VERSION, "Composition", name).with(json!({"spec": {
        "synthesizer": {"name": synthesizer},
        "bindings": [{"key": "in", "resource": {"name": format!("{name}.in")}}],
    }}))
}

/// `NAME.main`, which holds the value, and more for each letter of `parts`.
pub fn objects(name: &str, value: usize, parts: &str) -> Vec<Value> {
    let (named, value) = (|part: &str| format!("{name}.{part}"), value.to_string());
    let more = |part: char| match part {
        'a' => vec![kv(&named("a"), "constant")],
        'b' => vec![kv(&named("b"), &value).group(1)],
        's' => vec![object("v1", "Secret", &named("s")).with(json!({"data": {"k": base64(&value)}}))],
        // The gate never opens, so the slices name an object of somebody else's that Rondo has no right to.
        'g' => vec![kv(&named("gate"), "shut").gated().group(5), kv(&named("theirs"), "ours").group(6)],
        other => panic!("there is no part {other}"),
    };
    [kv(&named("main"), &value)].into_iter().chain(parts.chars().flat_map(more)).collect()
}

pub fn input(name: &str, objects: &[Value]) -> Value {
    map(&format!("{name}.in"), json!({"objects": resource_list(&objects.iter().collect::<Vec<_>>())}))
}

/// The objects that an input asks for.
pub fn wanted(input: &Value) -> Vec<Value> {
    let mut list: Value = serde_json::from_str(text(input, "/data/objects")).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

/// Whether an object is the test's own.
pub fn foreign(name: &str) -> bool {
    [".in", ".theirs", ".copy"].iter().any(|end| name.ends_with(end))
}

/// All that a namespace holds.
pub struct State {
    compositions: Vec<Value>,
    objects: BTreeMap<String, Value>,
    slices: BTreeMap<String, Value>,
}

impl State {
    /// The state, if it is what the inputs ask for and no more. If not, the first thing that is wrong.
    pub fn settled(kube: &Kube) -> Result<Self, String> {
        let by_name = |all: Vec<Value>| all.into_iter().map(|one| (one.name().to_string(), one)).collect();
        let compositions = kube.list(API_VERSION, "Composition");
        let busy = |one: &&Value| one.terminating() || one["status"].get("inFlightSynthesis").is_some();
        if let Some(busy) = compositions.iter().find(busy) {
            return Err(format!("{} is still busy: {busy}", busy.name()));
        }
        let state = Self {
            compositions,
            objects: by_name([kube.list("v1", "ConfigMap"), kube.list("v1", "Secret")].concat()),
            slices: by_name(kube.list(API_VERSION, "ResourceSlice")),
        };
        let synthesizers: BTreeMap<_, _> = by_name(kube.list(API_VERSION, "Synthesizer"));
        let mut accounted = BTreeSet::new();
        for composition in &state.compositions {
            accounted.extend(state.check(composition, &synthesizers[text(composition, "/spec/synthesizer/name")])?);
        }
        let mut all = state.objects.iter().chain(&state.slices);
        match all.find(|(name, _)| !foreign(name) && !accounted.contains(*name)) {
            Some((name, leak)) => Err(format!("{name} has leaked: {}", leak["metadata"])),
            None => Ok(state),
        }
    }

    /// Checks one Composition, and returns the names of its objects and slices.
    fn check(&self, composition: &Value, synthesizer: &Value) -> Result<Vec<String>, String> {
        let (name, status) = (composition.name(), &composition["status"]);
        let (input, current) = (&self.objects[&format!("{name}.in")], &status["currentSynthesis"]);
        let wanted = wanted(input);
        let gated = wanted.iter().any(|object| foreign(object.name()));
        let done = current["inputRevisions"][0]["resourceVersion"] == input["metadata"]["resourceVersion"]
            && current["observedCompositionGeneration"] == composition["metadata"]["generation"]
            && current["observedSynthesizerGeneration"] == synthesizer["metadata"]["generation"]
            && current.get("progress").is_some()
            && status["requests"].get("pending").is_none()
            && status["simplified"] == json!({"status": if gated { "Reconciling" } else { "Ready" }});
        if !done {
            return Err(format!("{name} is not done with input {}: {status}", input.version()));
        }
        for object in wanted.iter().filter(|object| !foreign(object.name())) {
            let live = self.objects.get(object.name()).ok_or(format!("{} is missing", object.name()))?;
            let owner = rondo_plan::marks::annotation(live, keys::OWNER).rsplit('/').next();
            if live["data"] != object["data"] || !self.compositions.iter().any(|one| Some(one.name()) == owner) {
                return Err(format!("{} should have {} and an owner, and is {live}", object.name(), object["data"]));
            }
        }
        if let Some(lost) = slices(current).find(|slice| !self.slices.contains_key(*slice)) {
            return Err(format!("slice {lost} is missing"));
        }
        // A create that came so late that no tombstone is left has no known group, so its prune waits for the gate.
        let recorded: String = slices(current).map(|slice| self.slices[slice]["spec"].to_string()).collect();
        let waits = |object: &&str| gated && object.starts_with(&format!("{name}.")) && !recorded.contains(object);
        let waiting = self.objects.keys().map(String::as_str).filter(waits);
        let slices = slices(current).chain(slices(&status["previousSynthesis"]));
        Ok(wanted.iter().map(Manifest::name).chain(slices).chain(waiting).map(String::from).collect())
    }

    /// What two runs of one story must have in common: all but names of slices, times, UIDs and hashes.
    pub fn outline(&self) -> Value {
        let each = |list: &Value, view: fn(&Value) -> Value| -> Vec<_> {
            list.as_array().into_iter().flatten().map(view).collect()
        };
        let names =
            |map: &Value| -> Vec<_> { map.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect() };
        let objects = self.objects.iter().map(|(name, live)| {
            let metadata = &live["metadata"];
            let fields = each(&metadata["managedFields"], |entry| json!([entry["manager"], entry["fieldsV1"]]));
            json!([name, live["data"], names(&metadata["labels"]), names(&metadata["annotations"]), fields])
        });
        let compositions = self.compositions.iter().map(|composition| {
            let status = &composition["status"];
            let conditions = each(&status["conditions"], |one| json!([one["type"], one["status"], one["reason"]]));
            let states = slices(&status["currentSynthesis"]).flat_map(|slice| {
                each(&self.slices[slice]["status"]["resources"], |state| {
                    json!([
                        state["deleted"],
                        state["reconciled"],
                        state.get("ready").is_some(),
                        state["reconciliationError"]
                    ])
                })
            });
            // A finished tombstone may or may not have been dropped yet.
            let states: Vec<_> = states.filter(|state| state[0] != true).collect();
            json!([composition.name(), composition["metadata"]["finalizers"], conditions, states])
        });
        objects.chain(compositions).collect()
    }
}

fn slices(synthesis: &Value) -> impl Iterator<Item = &str> {
    synthesis["resourceSlices"].as_array().into_iter().flatten().map(|slice| text(slice, "/name"))
}
