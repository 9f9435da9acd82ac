//! A Composition and its Synthesizer.

use rondo_api::{API_VERSION, Decision, keys};
use rondo_objects::json::text;
use serde_json::{Value, json};

use super::World;
use crate::Function;
use crate::objects::{Manifest, composition, object};

/// A Composition and its Synthesizer.
pub struct App<'a> {
    world: &'a World,
    /// The Composition as it is to be created.
    pub composition: Value,
    /// The Synthesizer as it is to be applied, without its function.
    pub synthesizer: Value,
}

impl<'a> App<'a> {
    pub(super) fn new(world: &'a World, name: &str) -> Self {
        Self { world, composition: composition(name, name), synthesizer: object(API_VERSION, "Synthesizer", name) }
    }

    /// Another Composition of the same Synthesizer.
    pub fn sibling(&self, name: &str) -> Self {
        let composition = self.composition.clone().with(json!({"metadata": {"name": name}}));
        Self { world: self.world, composition, synthesizer: self.synthesizer.clone() }
    }

    /// With more in the Composition's spec.
    pub fn spec(self, spec: Value) -> Self {
        Self { composition: self.composition.with(json!({"spec": spec})), ..self }
    }

    /// With an annotation on the Composition.
    pub fn noted(self, key: &str, value: &str) -> Self {
        Self { composition: self.composition.note(key, value), ..self }
    }

    /// With the ConfigMap of the key's name as an input. `more` goes into the ref.
    pub fn input(mut self, key: &str, more: Value) -> Self {
        let reference = json!({"key": key, "resource": {"version": "v1", "kind": "ConfigMap"}}).with(more);
        push(&mut self.synthesizer["spec"]["refs"], reference);
        push(&mut self.composition["spec"]["bindings"], json!({"key": key, "resource": {"name": key}}));
        self
    }

    /// Has the Synthesizer put out these objects, and creates the Composition if it does not exist.
    pub fn emit(&self, objects: &[&Value]) -> &Self {
        self.function(&Function::Emit(objects.iter().copied().cloned().collect()))
    }

    /// Sets the Synthesizer's function, and creates the Composition if it does not exist.
    pub fn function(&self, function: &Function) -> &Self {
        self.world.apply(&self.synthesizer.clone().with(json!({"spec": {"template": function.to_template()}})));
        self.create()
    }

    /// Creates the Composition if it does not exist.
    pub fn create(&self) -> &Self {
        if !self.world.exists(&self.composition) {
            self.world.apply(&self.composition);
        }
        self
    }

    /// Sets an annotation on the live Composition.
    pub fn annotate(&self, key: &str, value: &str) -> &Self {
        self.world.edit(&self.composition, json!({"metadata": {"annotations": {key: value}}}));
        self
    }

    /// Merges something into the spec of the live Composition.
    pub fn edit_spec(&self, spec: Value) -> &Self {
        self.world.edit(&self.composition, json!({"spec": spec}));
        self
    }

    /// Changes an annotation that means nothing, which makes Rondo reconcile the Composition once more.
    pub fn nudge(&self) -> &Self {
        self.annotate("example.com/nudge", &self.get().version().to_string())
    }

    /// Asks for another synthesis.
    pub fn resynthesize(&self) -> &Self {
        self.annotate(keys::FORCE_RESYNTHESIS, &self.uuid())
    }

    /// Decides about all held deletions, as `rondo approve` does.
    pub fn approve(&self, decision: Decision) -> &Self {
        self.annotate(decision.annotation(), &self.held("id").join(","))
    }

    /// Asks for the Composition to be deleted.
    pub fn delete(&self) -> &Self {
        self.world.delete(&self.composition);
        self
    }

    /// The live Composition.
    #[track_caller]
    pub fn get(&self) -> Value {
        self.world.live(&self.composition)
    }

    /// `status.currentSynthesis`.
    pub fn current(&self) -> Value {
        self.get()["status"]["currentSynthesis"].take()
    }

    /// The UUID of the current synthesis.
    pub fn uuid(&self) -> String {
        text(&self.current(), "/uuid").into()
    }

    /// The objects whose deletion is held, as the status describes them.
    pub fn held_deletions(&self) -> Vec<String> {
        self.held("object")
    }

    fn held(&self, field: &str) -> Vec<String> {
        items(&self.get()["status"]["heldDeletions"]).iter().map(|held| text(&held[field], "").into()).collect()
    }

    /// The slices of the current synthesis.
    pub fn slices(&self) -> Vec<Value> {
        let live = |slice: &Value| self.world.live(&object(API_VERSION, "ResourceSlice", text(slice, "/name")));
        items(&self.current()["resourceSlices"]).iter().map(live).collect()
    }

    /// The states of the objects of a small output.
    pub fn states(&self) -> Value {
        let encoded = self.get()["status"]["sliceStates"][self.slices()[0].name()].take();
        json!(rondo_slices::states::decode(encoded.as_str().unwrap_or_default()))
    }

    /// Lets Rondo come to rest, and returns the status.
    #[track_caller]
    pub fn settled(&self) -> Value {
        self.world.settle();
        self.get()["status"].take()
    }

    /// Expects that Rondo comes to rest with this word in `simplified.status`, and this part in the message of the
    /// condition `Ready`. Returns the status.
    #[track_caller]
    pub fn is(&self, word: &str, part: &str) -> Value {
        let status = self.settled();
        let is_so = status["simplified"]["status"] == word && text(&status, "/conditions/0/message").contains(part);
        assert!(is_so, "{} is not {word} with {part:?}: {status:#}", self.composition.name());
        status
    }

    /// Expects that Rondo comes to rest with the Composition ready.
    #[track_caller]
    pub fn ready(&self) -> Value {
        self.is("Ready", "")
    }

    /// Expects that Rondo comes to rest with this part in `simplified.error`, and returns the whole error.
    #[track_caller]
    pub fn fails(&self, part: &str) -> String {
        let status = self.settled();
        let error = text(&status, "/simplified/error");
        assert!(!error.is_empty() && error.contains(part), "the error lacks {part:?}: {status:#}");
        error.into()
    }

    /// Expects what [`Self::fails`] does, and that the condition `Stalled` holds. Returns the status.
    #[track_caller]
    pub fn stalls(&self, part: &str) -> Value {
        self.fails(part);
        let status = self.get()["status"].take();
        let is_stalled = |condition: &Value| condition["type"] == "Stalled" && condition["status"] == "True";
        assert!(items(&status["conditions"]).iter().any(is_stalled), "it is not stalled: {status:#}");
        status
    }

    /// Expects that Rondo comes to rest with the Composition gone.
    #[track_caller]
    pub fn gone(&self) {
        self.world.settle();
        if let Some(live) = self.world.get(&self.composition) {
            panic!("{} is still there: {:#}", live.name(), live["status"]);
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn push(list: &mut Value, item: Value) {
    *list = items(list).iter().cloned().chain([item]).collect();
}
