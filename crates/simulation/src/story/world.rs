//! One Rondo process, and its clusters.

use std::cell::{Cell, RefCell, RefMut};
use std::time::Duration;

use rondo_api::messages::EventType;
use rondo_model::{Call, Delivery, Verb};
use rondo_objects::json::text;
use serde_json::{Value, json};

use super::App;
use crate::objects::{Manifest, kv};
use crate::{Options, Record, Request, Simulation, Site, Stage};

/// After this long, nothing happens but the retries of what is stalled, and reconcile intervals.
const PATIENCE: Duration = Duration::from_secs(600);

/// The stage of a story. Rondo's own kinds are in the home cluster, and all others in [`Options::target`].
pub struct World {
    simulation: RefCell<Simulation>,
    /// The index in the journal from which requests and events count.
    remembered_from: Cell<usize>,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    /// With the default flags.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    /// With other flags, as in `World::with(|options| options.apply.disable_ssa = true)`.
    pub fn with(change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        change(&mut options);
        Self::of_shards([options])
    }

    /// With one process for each shard. The methods that restart Rondo restart the first.
    pub fn of_shards(shards: impl IntoIterator<Item = Options>) -> Self {
        Self { simulation: RefCell::new(Simulation::new(shards)), remembered_from: Cell::new(0) }
    }

    /// The simulation underneath, for what a story seldom needs.
    pub fn simulation(&self) -> RefMut<'_, Simulation> {
        self.simulation.borrow_mut()
    }

    /// A Composition with a Synthesizer of its own. Neither exists yet.
    pub fn app(&self, name: &str) -> App<'_> {
        App::new(self, name)
    }

    /// A Composition `app` that puts out these objects, and is ready.
    #[track_caller]
    pub fn running(&self, objects: &[&Value]) -> App<'_> {
        let app = self.app("app");
        app.emit(objects).ready();
        app
    }

    /// Runs Rondo until no timer is left, or for ten simulated minutes if it keeps retrying.
    pub fn settle(&self) {
        self.run_for(PATIENCE);
    }

    /// Runs Rondo, and fires only the timers that are due within this time.
    pub fn run_for(&self, time: Duration) {
        let mut simulation = self.simulation();
        let end = simulation.elapsed() + time;
        simulation.run_to_rest(time);

        let rest = end.saturating_sub(simulation.elapsed());
        simulation.pass(rest);
    }

    /// Runs Rondo until it is about to send a request that matches. The test can then act between two requests.
    #[track_caller]
    pub fn run_until_request(&self, matches: impl Fn(&Call) -> bool) {
        let has_come = self.simulation().run_until_request(PATIENCE, matches);
        assert!(has_come, "Rondo sends no such request");
    }

    /// Stops one stage wherever it is, while the others go on. `None` lets it continue.
    pub fn freeze(&self, stage: Option<Stage>) {
        self.simulation().frozen = stage;
    }

    /// Kills Rondo wherever it is, and starts it again.
    pub fn restart(&self) {
        self.restart_with(|_| {});
    }

    /// Kills Rondo wherever it is, and starts it with other flags.
    pub fn restart_with(&self, change: impl FnOnce(&mut Options)) {
        let mut options = self.simulation().options(0).clone();
        change(&mut options);
        self.simulation().restart(0, options);
    }

    /// From now on, the requests that match are refused or lose their answers.
    pub fn intercept(&self, matches: impl Fn(&Call) -> bool + 'static, delivery: Delivery) {
        self.simulation().intercept(matches, delivery);
    }

    /// From now on, all requests are answered again.
    pub fn stop_intercepting(&self) {
        self.simulation().stop_intercepting();
    }

    fn site_of(&self, object: &Value) -> Site {
        if object["apiVersion"] == rondo_api::API_VERSION { Site::Home } else { self.simulation().options(0).target }
    }

    /// The live object that a manifest names, if it exists.
    pub fn get(&self, object: &Value) -> Option<Value> {
        let site = self.site_of(object);
        self.simulation().clusters.get(site, object).map(|live| Value::clone(&live))
    }

    /// The live object that a manifest names, which has to exist.
    #[track_caller]
    pub fn live(&self, object: &Value) -> Value {
        let Some(live) = self.get(object) else { panic!("{} {} does not exist", object["kind"], object["metadata"]) };
        live
    }

    /// Whether the object that a manifest names exists.
    pub fn exists(&self, object: &Value) -> bool {
        self.get(object).is_some()
    }

    /// Whether the object that a manifest names exists, and is not being deleted.
    pub fn alive(&self, object: &Value) -> bool {
        self.get(object).is_some_and(|live| !live.terminating())
    }

    /// `data.k` of the ConfigMap with this name, which has to exist.
    #[track_caller]
    pub fn value(&self, name: &str) -> String {
        text(&self.live(&kv(name, "")), "/data/k").into()
    }

    /// The objects of one of Rondo's own kinds.
    pub fn records_of_kind(&self, kind: &str) -> Vec<Value> {
        let simulation = self.simulation();
        let objects = simulation.clusters.server(Site::Home).objects();
        objects.iter().filter(|(id, _)| id.kind == kind).map(|(_, object)| Value::clone(object)).collect()
    }

    /// Creates an object, as a person would.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.write_as(crate::PERSON, Verb::Create, object, object.clone())
    }

    /// Creates or updates an object by server-side apply, as a person would.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.write_as(crate::PERSON, Verb::Apply, object, object.clone())
    }

    /// Changes an object by a merge patch, as a person would.
    #[track_caller]
    pub fn edit(&self, object: &Value, patch: Value) -> Value {
        self.write_as(crate::PERSON, Verb::Merge, object, patch)
    }

    /// Asks for an object to be deleted, as a person would.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.write_as(crate::PERSON, Verb::Delete, object, Value::Null);
    }

    /// Makes an object vanish in spite of its finalizers.
    pub fn destroy(&self, object: &Value) {
        let site = self.site_of(object);
        self.simulation().clusters.erase(site, object);
    }

    /// Sets `data.k` of a ConfigMap, as a person would.
    #[track_caller]
    pub fn set_value(&self, name: &str, value: &str) -> Value {
        self.edit(&kv(name, ""), json!({"data": {"k": value}}))
    }

    /// Makes the [gated](Manifest::gated) ConfigMap with this name ready.
    #[track_caller]
    pub fn open_gate(&self, name: &str) -> Value {
        self.edit(&kv(name, ""), json!({"data": {"ready": "yes"}}))
    }

    /// Removes an object's finalizers.
    #[track_caller]
    pub fn unblock(&self, object: &Value) {
        self.edit(object, json!({"metadata": {"finalizers": null}}));
    }

    /// Any write, by any field manager.
    #[track_caller]
    pub fn write_as(&self, manager: &str, verb: Verb, object: &Value, body: Value) -> Value {
        let site = self.site_of(object);
        self.simulation().clusters.send_as(manager, site, verb, object, body).unwrap()
    }

    /// Merges something into an object's status, as its controller would.
    #[track_caller]
    pub fn set_status(&self, object: &Value, status: Value) {
        let site = self.site_of(object);
        self.simulation().clusters.set_status(site, object, status).unwrap();
    }

    /// Leaves the requests and events so far out of what the methods below return.
    pub fn forget_requests(&self) {
        self.remembered_from.set(self.simulation().clusters.journal().len());
    }

    /// What Rondo has asked of the API servers, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.records(|record| if let Record::Request(request) = record { Some(request.clone()) } else { None })
    }

    /// Rondo's requests for a change, also those that failed, without dry runs.
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.call.is_write()).collect()
    }

    /// The names of the objects of a resource such as `configmaps` that Rondo has written or deleted, in order.
    pub fn written(&self, resource: &str) -> Vec<String> {
        let calls = self.writes().into_iter().map(|request| request.call);
        calls.filter(|call| call.plural == resource).map(|call| call.name).collect()
    }

    /// The names of the objects of a resource that Rondo has deleted, in order.
    pub fn deleted(&self, resource: &str) -> Vec<String> {
        let calls = self.writes().into_iter().filter(|request| request.code == 200).map(|request| request.call);
        calls.filter(|call| call.verb == Verb::Delete && call.plural == resource).map(|call| call.name).collect()
    }

    /// The messages of the applier's events of one type.
    pub fn events(&self, wanted: EventType) -> Vec<String> {
        self.records(|record| match record {
            Record::Event(kind, message) if *kind == wanted => Some(message.clone()),
            _ => None,
        })
    }

    /// Expects that the applier has sent an event of this type, with this part in its message.
    #[track_caller]
    pub fn has_event(&self, wanted: EventType, part: &str) {
        let messages = self.events(wanted);
        assert!(messages.iter().any(|message| message.contains(part)), "no event says {part:?}: {messages:#?}");
    }

    fn records<T>(&self, pick: impl Fn(&Record) -> Option<T>) -> Vec<T> {
        self.simulation().clusters.journal()[self.remembered_from.get()..].iter().filter_map(pick).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the end of the journal:\n{}", self.simulation.get_mut().end_of_journal());
        }
    }
}
