//! The checker that compares a namespace with what the inputs ask for.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rondo_api::{API_VERSION, keys};
use rondo_objects::identity::text;

use super::audit::Audit;
use super::tenants::{behind_gate, foreign, gated, pruned_before_gate, wanted};
use crate::support::*;

/// All that a namespace holds, less what waits to be pruned.
pub struct State {
    compositions: Vec<Value>,
    objects: BTreeMap<String, Value>,
    slices: BTreeMap<String, Value>,
}

impl State {
    /// The state, if it is what the inputs ask for and no more. If not, the first thing that is wrong.
    pub fn settled(kube: &World) -> Result<Self, String> {
        let by_name = |all: Vec<Value>| all.into_iter().map(|one| (one.name().to_string(), one)).collect();
        let compositions = kube.list(API_VERSION, "Composition");
        let busy = |one: &&Value| one.terminating() || one["status"].get("inFlightSynthesis").is_some();
        if let Some(busy) = compositions.iter().find(busy) {
            return Err(format!("{} is still busy: {busy}", busy.name()));
        }
        let kinds = [("v1", "ConfigMap"), ("v1", "Secret"), ("v1", "PersistentVolumeClaim"), ("batch/v1", "Job")];
        let mut state = Self {
            compositions,
            objects: by_name(kinds.map(|(api_version, kind)| kube.list(api_version, kind)).concat()),
            slices: by_name(kube.list(API_VERSION, "ResourceSlice")),
        };
        let synthesizers: BTreeMap<_, _> = by_name(kube.list(API_VERSION, "Synthesizer"));
        let mut accounted = BTreeSet::new();
        for composition in &state.compositions {
            accounted.extend(state.check(composition, &synthesizers[text(composition, "/spec/synthesizer/name")])?);
        }
        let audit = LazyCell::new(|| Audit::read(kube.audit_log.as_ref().unwrap()));
        let mut waiting = Vec::new();
        for (name, extra) in
            state.objects.iter().chain(&state.slices).filter(|(name, _)| !foreign(name) && !accounted.contains(*name))
        {
            let owner = state.compositions.iter().find(|one| name.starts_with(&format!("{}.", one.name())));
            let shut = owner.filter(|owner| gated(&wanted(&state.objects[&format!("{}.in", owner.name())])));
            let waits = shut.is_some_and(|owner| match state.entry(owner, name) {
                Some((_, tombstone)) if tombstone["deleted"] != true => !pruned_before_gate(name),
                // No record can tell such a create from a part of the running version.
                _ => audit.created_late(extra),
            });
            if !waits || extra.terminating() {
                return Err(format!("{name} has leaked: {}", extra["metadata"]));
            }
            waiting.push(name.clone());
        }
        state.objects.retain(|name, _| !waiting.contains(name));
        Ok(state)
    }

    /// The entries of a Composition's current slices, each with its state.
    fn entries<'a>(&'a self, composition: &'a Value) -> impl Iterator<Item = (&'a Value, &'a Value)> {
        slices(&composition["status"]["currentSynthesis"]).filter_map(|name| self.slices.get(name)).flat_map(|slice| {
            let entries = slice["spec"]["resources"].as_array().into_iter().flatten().enumerate();
            entries.map(move |(index, entry)| (entry, &slice["status"]["resources"][index]))
        })
    }

    fn entry<'a>(&'a self, composition: &'a Value, name: &str) -> Option<(&'a Value, &'a Value)> {
        let quoted = format!("\"{name}\"");
        let names_it =
            |entry: &Value| ["/manifest", "/encoded/header"].iter().any(|at| text(entry, at).contains(&quoted));
        self.entries(composition).find(|(entry, _)| names_it(entry))
    }

    /// An object behind a shut gate is as it was last applied, if it ever was. The audit log shows which value that is.
    fn check_held(&self, composition: &Value, name: &str) -> Result<(), String> {
        let applied = self.entry(composition, name).is_some_and(|(entry, _)| entry.get("prior").is_some());
        match self.objects.get(name) {
            live if applied && live.is_none_or(|live| text(live, "/data/k").parse::<usize>().is_err()) => {
                Err(format!("{name} is held back, and is not repaired: {live:?}"))
            }
            _ => Ok(()),
        }
    }

    /// Checks one Composition, and returns the names of its objects and slices.
    fn check(&self, composition: &Value, synthesizer: &Value) -> Result<Vec<String>, String> {
        let (name, status) = (composition.name(), &composition["status"]);
        let (input, current) = (&self.objects[&format!("{name}.in")], &status["currentSynthesis"]);
        let wanted = wanted(input);
        let gated = gated(&wanted);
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
            if gated && behind_gate(object.name()) {
                self.check_held(composition, object.name())?;
                continue;
            }
            let live = self
                .objects
                .get(object.name())
                .filter(|live| !live.terminating())
                .ok_or(format!("{} is missing", object.name()))?;
            let owner = rondo_manifest::marks::annotation(live, keys::OWNER).rsplit('/').next();
            if live["data"] != object["data"] || !self.compositions.iter().any(|one| Some(one.name()) == owner) {
                return Err(format!("{} should have {} and an owner, and is {live}", object.name(), object["data"]));
            }
        }
        if let Some(lost) = slices(current).find(|slice| !self.slices.contains_key(*slice)) {
            return Err(format!("slice {lost} is missing"));
        }
        let retained = current["retainedSlices"].as_array().into_iter().flatten().map(|slice| text(slice, "/name"));
        let slices = slices(current).chain(slices(&status["previousSynthesis"])).chain(retained.filter(|_| gated));
        Ok(wanted.iter().map(Manifest::name).chain(slices).map(String::from).collect())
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
            // Which tombstones there are depends on which steps were ever synthesized.
            let states = self.entries(composition).filter(|(entry, _)| entry["deleted"] != true).map(|(_, state)| {
                json!([
                    state["deleted"],
                    state["reconciled"],
                    state.get("ready").is_some(),
                    state["reconciliationError"]
                ])
            });
            let states: Vec<_> = states.collect();
            json!([composition.name(), composition["metadata"]["finalizers"], conditions, states])
        });
        objects.chain(compositions).collect()
    }
}

fn slices(synthesis: &Value) -> impl Iterator<Item = &str> {
    synthesis["resourceSlices"].as_array().into_iter().flatten().map(|slice| text(slice, "/name"))
}
