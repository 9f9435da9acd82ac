//! The checker that compares a namespace with what the inputs ask for.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rondo_api::{API_VERSION, keys};
use rondo_objects::json::text;

use super::audit::Audit;
use super::tenants::{has_gate, is_behind_gate, is_foreign, is_pruned_before_gate, wanted};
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
        let is_busy = |one: &&Value| one.terminating() || one["status"].get("inFlightSynthesis").is_some();
        if let Some(busy) = compositions.iter().find(is_busy) {
            return Err(format!("{} is still busy: {busy}", busy.name()));
        }
        let kinds = [("v1", "ConfigMap"), ("v1", "Secret"), ("v1", "PersistentVolumeClaim"), ("batch/v1", "Job")];
        let mut state = Self {
            compositions,
            objects: by_name(kinds.map(|(api_version, kind)| kube.list(api_version, kind)).concat()),
            slices: by_name(kube.list(API_VERSION, "ResourceSlice")),
        };
        state.attach_states();
        let synthesizers: BTreeMap<_, _> = by_name(kube.list(API_VERSION, "Synthesizer"));

        let mut accounted_for = BTreeSet::new();
        for composition in &state.compositions {
            let synthesizer = &synthesizers[text(composition, "/spec/synthesizer/name")];
            accounted_for.extend(state.check(composition, synthesizer)?);
        }

        let audit = LazyCell::new(|| Audit::read(kube.audit_log.as_ref().unwrap()));
        let mut waiting = Vec::new();
        for (name, extra) in state.objects.iter().chain(&state.slices) {
            if is_foreign(name) || accounted_for.contains(name) {
                continue;
            }
            if !state.waits_for_gate(name, || audit.created_late(extra)) || extra.terminating() {
                return Err(format!("{name} has leaked: {}", extra["metadata"]));
            }
            waiting.push(name.clone());
        }
        state.objects.retain(|name, _| !waiting.contains(name));
        Ok(state)
    }

    /// Gives each slice of a small output the states that its Composition has for it.
    fn attach_states(&mut self) {
        let all = self.compositions.iter().filter_map(|composition| composition["status"]["sliceStates"].as_object());
        for (name, encoded) in all.flatten() {
            if let Some(slice) = self.slices.get_mut(name) {
                slice["status"] = json!({"resources": rondo_slices::states::decode(encoded.as_str().unwrap())});
            }
        }
    }

    /// Whether an object that nobody wants is rightly still there, because its Composition's gate is shut.
    fn waits_for_gate(&self, name: &str, created_late: impl Fn() -> bool) -> bool {
        let owner = self.compositions.iter().find(|composition| name.starts_with(&format!("{}.", composition.name())));
        let Some(owner) = owner else { return false };
        if !has_gate(&wanted(self.input_of(owner))) {
            return false;
        }
        match self.entry(owner, name) {
            Some((_, entry_state)) if entry_state["deleted"] != true => !is_pruned_before_gate(name),
            // Rondo cannot tell an object that a late request created from a part of the version that is running.
            _ => created_late(),
        }
    }

    fn input_of(&self, composition: &Value) -> &Value {
        &self.objects[&format!("{}.in", composition.name())]
    }

    /// The entries of a Composition's current slices, each with its state.
    fn entries<'a>(&'a self, composition: &'a Value) -> impl Iterator<Item = (&'a Value, &'a Value)> {
        slices(&composition["status"]["currentSynthesis"]).filter_map(|name| self.slices.get(name)).flat_map(|slice| {
            let entries = slice["spec"]["resources"].as_array().into_iter().flatten().enumerate();
            entries.map(move |(index, entry)| (entry, &slice["status"]["resources"][index]))
        })
    }

    /// The entry for an object in a Composition's current slices, with its state.
    fn entry<'a>(&'a self, composition: &'a Value, name: &str) -> Option<(&'a Value, &'a Value)> {
        let quoted = format!("\"{name}\"");
        let names_it =
            |entry: &Value| ["/manifest", "/encoded/header"].iter().any(|at| text(entry, at).contains(&quoted));
        self.entries(composition).find(|(entry, _)| names_it(entry))
    }

    /// An object behind a shut gate is as it was last applied, if it ever was. The audit log shows which value that is.
    fn check_held(&self, composition: &Value, name: &str) -> Result<(), String> {
        let applied = self.entry(composition, name).is_some_and(|(entry, _)| entry.get("prior").is_some());
        let live = self.objects.get(name);
        // Inputs ask only for numbers, so any other value has been tampered with.
        let is_intact = live.is_some_and(|live| text(live, "/data/k").parse::<usize>().is_ok());
        if applied && !is_intact {
            return Err(format!("{name} is held back, and is not repaired: {live:?}"));
        }
        Ok(())
    }

    /// An object that is not held back exists, has the data that is wanted, and belongs to a Composition that exists.
    fn check_applied(&self, wanted: &Value) -> Result<(), String> {
        let name = wanted.name();
        let Some(live) = self.objects.get(name).filter(|live| !live.terminating()) else {
            return Err(format!("{name} is missing"));
        };
        let owner = rondo_manifest::marks::annotation(live, keys::OWNER).rsplit('/').next();
        let has_owner = self.compositions.iter().any(|composition| Some(composition.name()) == owner);
        if live["data"] != wanted["data"] || !has_owner {
            return Err(format!("{name} should have {} and an owner, and is {live}", wanted["data"]));
        }
        Ok(())
    }

    /// Checks one Composition, and returns the names of its objects and slices.
    fn check(&self, composition: &Value, synthesizer: &Value) -> Result<Vec<String>, String> {
        let status = &composition["status"];
        let current = &status["currentSynthesis"];
        let input = self.input_of(composition);
        let wanted = wanted(input);
        let gated = has_gate(&wanted);

        let is_up_to_date = current["inputRevisions"][0]["resourceVersion"] == input["metadata"]["resourceVersion"]
            && current["observedCompositionGeneration"] == composition["metadata"]["generation"]
            && current["observedSynthesizerGeneration"] == synthesizer["metadata"]["generation"];
        let is_at_rest = current.get("progress").is_some()
            && status["requests"].get("pending").is_none()
            && status["simplified"] == json!({"status": if gated { "Reconciling" } else { "Ready" }});
        if !is_up_to_date || !is_at_rest {
            return Err(format!("{} is not done with input {}: {status}", composition.name(), input.version()));
        }

        for object in wanted.iter().filter(|object| !is_foreign(object.name())) {
            if gated && is_behind_gate(object.name()) {
                self.check_held(composition, object.name())?;
            } else {
                self.check_applied(object)?;
            }
        }
        if let Some(lost) = slices(current).find(|slice| !self.slices.contains_key(*slice)) {
            return Err(format!("slice {lost} is missing"));
        }

        let mut names: Vec<_> = wanted.iter().map(Manifest::name).collect();
        names.extend(slices(current));
        names.extend(slices(&status["previousSynthesis"]));
        if gated {
            // Older slices may be kept only for what the gate holds back.
            let retained = current["retainedSlices"].as_array().into_iter().flatten();
            names.extend(retained.map(|slice| text(slice, "/name")));
        }
        Ok(names.into_iter().map(String::from).collect())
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

/// The names of a synthesis's slices.
fn slices(synthesis: &Value) -> impl Iterator<Item = &str> {
    synthesis["resourceSlices"].as_array().into_iter().flatten().map(|slice| text(slice, "/name"))
}
