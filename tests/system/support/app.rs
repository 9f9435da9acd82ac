//! A Composition and its Synthesizer.

use rondo_api::API_VERSION;
use rondo_objects::json::text;
use rondo_objects::words::shorten;
use serde_json::{Value, json};

use super::{Manifest, World, object, until};

/// A Composition and its Synthesizer. Actions return at once, and expectations wait.
pub struct App<'a> {
    world: &'a World,
    /// The Composition as it is to be created.
    pub composition: Value,
    /// The Synthesizer as it is to be applied, without its function.
    pub synthesizer: Value,
}

impl<'a> App<'a> {
    pub fn new(world: &'a World, name: &str) -> Self {
        let synthesizer = object(API_VERSION, "Synthesizer", &world.unique(name)).with(json!({"spec": {}}));
        let spec = json!({"synthesizer": {"name": synthesizer.name()}});
        Self { world, composition: object(API_VERSION, "Composition", name).with(json!({"spec": spec})), synthesizer }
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

    /// Takes a ConfigMap of the key's name as an input. `more` goes into the ref.
    pub fn input(self, key: &str, more: Value) -> Self {
        self.reference(json!({"key": key, "resource": {"version": "v1", "kind": "ConfigMap"}}).with(more))
            .bind(key, key)
    }

    /// With a ref in the Synthesizer.
    pub fn reference(mut self, reference: Value) -> Self {
        push(&mut self.synthesizer["spec"]["refs"], reference);
        self
    }

    /// With a binding in the Composition.
    pub fn bind(mut self, key: &str, name: &str) -> Self {
        push(&mut self.composition["spec"]["bindings"], json!({"key": key, "resource": {"name": name}}));
        self
    }

    /// Sets the Synthesizer's function, and creates the Composition if it does not exist.
    pub fn function(&self, spec: Value) -> &Self {
        self.world.apply(&self.synthesizer.clone().with(json!({"spec": spec})));
        self.create()
    }

    /// Creates the Composition if it does not exist.
    pub fn create(&self) -> &Self {
        if !self.world.exists(&self.composition) {
            self.world.apply(&self.composition);
        }
        self
    }

    /// As [`Self::function`], with a template.
    pub fn template(&self, template: &str) -> &Self {
        self.function(json!({"template": template}))
    }

    /// As [`Self::function`], with a shell script.
    pub fn script(&self, script: &str) -> &Self {
        self.function(json!({"image": "none", "command": ["sh", "-c", script]}))
    }

    /// Has the Synthesizer output these objects.
    pub fn emit(&self, objects: &[&Value]) -> &Self {
        self.template(&super::resource_list(objects))
    }

    /// The live Composition.
    pub fn get(&self) -> Value {
        self.world.live(&self.composition)
    }

    /// `status.currentSynthesis`.
    pub fn current(&self) -> Value {
        self.get()["status"]["currentSynthesis"].take()
    }

    /// Its `Ready` condition; null while that is about an earlier Synthesizer.
    pub fn readiness(&self) -> Value {
        let generation = self.world.live(&self.synthesizer)["metadata"]["generation"].take();
        let status = &self.get()["status"];
        let is_fresh = status["currentSynthesis"]["observedSynthesizerGeneration"] == generation;
        if is_fresh { status["conditions"][0].clone() } else { Value::Null }
    }

    /// The UUID of the current synthesis.
    pub fn uuid(&self) -> String {
        text(&self.current(), "/uuid").into()
    }

    /// Waits until the status is about the present Composition and Synthesizer, and passes a test.
    #[track_caller]
    pub fn until(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let synthesizer = self.world.get(&self.synthesizer);
        let last_status = LastStatus::default();

        until(&format!("{} to be {what}", self.composition.name()), || {
            let live = self.get();
            let status = &live["status"];
            last_status.0.replace(status.clone());

            let is_fresh = status["observedGeneration"] == live["metadata"]["generation"]
                && synthesizer.as_ref().is_none_or(|synthesizer| has_caught_up(&live, synthesizer));
            (is_fresh && test(status)).then(|| status.clone())
        })
    }

    /// Waits for a word of `simplified.status`, with this part in the `Ready` condition's message.
    #[track_caller]
    pub fn is(&self, word: &str, part: &str) -> Value {
        let test = |status: &Value| {
            status["simplified"]["status"] == word && text(status, "/conditions/0/message").contains(part)
        };
        self.until(&format!("{word}: {part}"), test)
    }

    #[track_caller]
    pub fn ready(&self) -> Value {
        self.is("Ready", "")
    }

    /// Waits until `simplified.error` has this part, and returns it whole.
    #[track_caller]
    pub fn fails(&self, part: &str) -> String {
        let has_part = |status: &Value| text(status, "/simplified/error").contains(part);
        let status = self.until(&format!("failing with {part:?}"), has_part);
        text(&status, "/simplified/error").into()
    }

    /// Waits until the `Stalled` condition holds, with this part in the error.
    #[track_caller]
    pub fn stalls(&self, part: &str) -> Value {
        let stalled = |status: &Value| status["conditions"][2]["status"] == "True";
        self.until(&format!("stalled with {part:?}"), |status| {
            stalled(status) && text(status, "/simplified/error").contains(part)
        })
    }

    /// Waits until another synthesis than `uuid` is ready, and returns its UUID.
    #[track_caller]
    pub fn ready_after(&self, uuid: &str) -> String {
        let test =
            |status: &Value| status["simplified"]["status"] == "Ready" && status["currentSynthesis"]["uuid"] != uuid;
        text(&self.until("ready again", test), "/currentSynthesis/uuid").into()
    }

    /// Sets an annotation on the live Composition.
    pub fn annotate(&self, key: &str, value: &str) -> &Self {
        self.world.edit(&self.composition, json!({"metadata": {"annotations": {key: value}}}));
        self
    }

    /// Forces a synthesis, and waits until it is ready.
    #[track_caller]
    pub fn resynthesize(&self) {
        let uuid = self.uuid();
        self.annotate(rondo_api::keys::FORCE_RESYNTHESIS, &uuid).ready_after(&uuid);
    }

    /// Changes an annotation that means nothing, and waits until the applier has reconciled the Composition for it.
    #[track_caller]
    pub fn nudge(&self) {
        self.annotate("example.com/nudge", &uuid::Uuid::new_v4().to_string());
        self.world.until(&self.composition, |found| {
            let context = rondo_objects::meta::context(&serde_json::from_value(found.clone()).unwrap());
            found["status"]["currentSynthesis"]["progress"]["context"] == context
        });
    }

    /// Waits until the watcher has recorded an input as it now is, which it does with any dispatch that it causes.
    #[track_caller]
    pub fn has_seen(&self, input: &Value) -> Value {
        let version = self.world.live(input)["metadata"]["resourceVersion"].take();
        let seen = |status: &Value| {
            status["inputRevisions"]
                .as_array()
                .is_some_and(|all| all.iter().any(|one| one["resourceVersion"] == version))
        };
        self.until("aware of its input", seen)
    }

    /// The slices of the current synthesis.
    pub fn slices(&self) -> Vec<Value> {
        let names = self.current()["resourceSlices"].as_array().cloned().unwrap_or_default();
        names.iter().map(|slice| self.world.live(&object(API_VERSION, "ResourceSlice", text(slice, "/name")))).collect()
    }

    /// The states of the objects of a small output.
    pub fn states(&self) -> Value {
        let encoded = self.get()["status"]["sliceStates"][self.slices()[0].name()].take();
        json!(rondo_slices::states::decode(encoded.as_str().unwrap_or_default()))
    }

    pub fn delete(&self) -> &Self {
        self.world.delete(&self.composition);
        self
    }

    #[track_caller]
    pub fn gone(&self) {
        self.world.until_gone(&self.composition);
    }
}

/// Whether a Composition has a synthesis of this generation of its Synthesizer, or is not going to get one for now.
fn has_caught_up(composition: &Value, synthesizer: &Value) -> bool {
    let status = &composition["status"];
    if status.get("hold").is_some() || composition.terminating() || composition["spec"]["suspend"] == true {
        return true;
    }
    match status.get("inFlightSynthesis").or(status.get("currentSynthesis")) {
        Some(newest) => newest["observedSynthesizerGeneration"] == synthesizer["metadata"]["generation"],
        None => true,
    }
}

fn push(list: &mut Value, item: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
}

/// The last status seen, printed if the wait fails.
#[derive(Default)]
struct LastStatus(std::cell::RefCell<Value>);

impl Drop for LastStatus {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the last status: {}", shorten(&self.0.borrow().to_string(), 3000));
        }
    }
}
