//! The objects of a rollout's history, and what people do to them.

use std::sync::Arc;

use rondo_api::keys;
use rondo_objects::json::{items, text};
use rondo_objects::selector::Shard;
use rondo_simulation::objects::{self, Manifest};
use rondo_simulation::{Function, Options, Simulation, Site};
use serde_json::{Value, json};

/// The Compositions, each with its ring. The two shards take turns at them.
pub const MEMBERS: [(&str, &str); 5] =
    [("a", "canary"), ("b", "canary"), ("c", "production"), ("d", "production"), ("e", "other")];
const SYNTHESIZER: &str = "fleet";
const SHARDS: [usize; 2] = [0, 1];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quality {
    Good,
    /// A revision has an object with no readiness check, and a status that a check of its health finds fault with. An
    /// input fails a readiness check.
    Unhealthy,
    /// The function fails for the last member.
    Unrenderable,
}

impl Quality {
    pub const ALL: [Self; 3] = [Self::Good, Self::Unhealthy, Self::Unrenderable];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Plain,
    Deferred,
    /// Unless it is empty, all objects await a value.
    Absence,
}

impl Input {
    const ALL: [Self; 3] = [Self::Plain, Self::Deferred, Self::Absence];

    pub fn key(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Deferred => "deferred",
            Self::Absence => "absence",
        }
    }

    /// The resourceVersion of this input that a synthesis has read.
    pub fn version_read_by(self, synthesis: &Value) -> u64 {
        let read = items(&synthesis["inputRevisions"]).iter().find(|input| input["key"] == self.key());
        text(read.unwrap(), "/resourceVersion").parse().unwrap()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum OnFailure {
    Pause,
    Rollback,
}

/// What a restore brings last.
#[derive(Clone, Copy, Debug)]
pub enum Last {
    History,
    Synthesizer,
    Compositions,
}

pub struct Fleet {
    pub simulation: Simulation,
    /// Makes each edit differ from all before it.
    edits: usize,
}

fn synthesizer() -> Value {
    objects::object(rondo_api::API_VERSION, "Synthesizer", SYNTHESIZER)
}

/// An object as a backup gives it back.
fn without_identity(object: &Value) -> Value {
    let metadata = json!({"uid": null, "resourceVersion": null, "generation": null, "managedFields": null});
    object.clone().with(json!({"metadata": metadata, "status": null}))
}

impl Fleet {
    pub fn new(on_failure: OnFailure) -> Self {
        let of_shard = |index: usize| Options {
            shard: Shard { namespace: None, labels: format!("shard={index}").parse().unwrap() },
            prefix: index.to_string(),
            ..Options::default()
        };
        let mut fleet = Self { simulation: Simulation::new(SHARDS.map(of_shard)), edits: 0 };
        fleet.edit_input(Input::Plain, "good");
        fleet.edit_input(Input::Deferred, "good");
        fleet.set_absence("");

        let ring = |name: &str| json!({"matchLabels": {"ring": name}});
        let steps = json!([
            {"name": "canary", "selector": ring("canary"), "soak": "5s"},
            {"name": "production", "selector": ring("production"), "approval": true},
        ]);
        let refs = Input::ALL.map(|input| {
            let resource = json!({"version": "v1", "kind": "ConfigMap", "name": input.key()});
            json!({"key": input.key(), "defer": input == Input::Deferred, "resource": resource})
        });
        let rollout = json!({"steps": steps, "progressDeadline": "2m", "onFailure": format!("{on_failure:?}")});

        let clusters = &mut fleet.simulation.clusters;
        clusters.create(Site::Home, &synthesizer().with(json!({"spec": {"refs": refs, "rollout": rollout}}))).unwrap();
        for (index, (name, ring)) in MEMBERS.into_iter().enumerate() {
            let metadata = json!({"labels": {"ring": ring, "shard": (index % 2).to_string()}});
            let member = objects::composition(name, SYNTHESIZER).with(json!({"metadata": metadata}));
            clusters.create(Site::Home, &member).unwrap();
        }
        fleet.publish(Quality::Good, Value::Null);
        fleet
    }

    /// Edits the Synthesizer's function, and sets its `api`. A Deployment that no controller looks after never gets
    /// healthy.
    pub fn publish(&mut self, quality: Quality, api: Value) {
        let awaiting = |object: Value| object.note(keys::AWAIT, "$INPUT(absence)");
        let settings = objects::kv("$NAME", "$INPUT(deferred)").note(keys::READINESS, "!self.data.k.startsWith('bad')");
        let settings = awaiting(settings);
        let function = match quality {
            Quality::Good => Function::Emit(vec![settings]),
            Quality::Unhealthy => Function::Emit(vec![settings, awaiting(objects::deployment("$NAME", "ill"))]),
            Quality::Unrenderable => Function::FailFor(MEMBERS[4].0.into(), vec![settings]),
        };
        // The spaces make it a new revision.
        self.edits += 1;
        let template = function.to_template() + &" ".repeat(self.edits);
        let mut spec = json!({"template": template});
        spec["api"] = api;
        self.simulation.clusters.edit(Site::Home, &synthesizer(), json!({"spec": spec})).unwrap();
    }

    pub fn edit_input(&mut self, input: Input, prefix: &str) {
        self.edits += 1;
        let edited = objects::kv(input.key(), &format!("{prefix} {}", self.edits));
        self.simulation.clusters.apply(Site::Home, &edited).unwrap();
    }

    /// Has all objects await a value for this reason, or for none.
    pub fn set_absence(&mut self, why: &str) {
        self.simulation.clusters.apply(Site::Home, &objects::kv(Input::Absence.key(), why)).unwrap();
    }

    pub fn edit_spec(&mut self, member: usize) {
        self.edits += 1;
        let patch = json!({"spec": {"synthesisEnv": [{"name": "EDIT", "value": self.edits.to_string()}]}});
        let member = objects::composition(MEMBERS[member].0, SYNTHESIZER);
        self.simulation.clusters.edit(Site::Home, &member, patch).unwrap();
    }

    pub fn annotate(&mut self, annotations: Value) {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.simulation.clusters.edit(Site::Home, &synthesizer(), patch).unwrap();
    }

    /// Deletes the Synthesizer, and creates it again from nothing but its spec, as a GitOps tool does.
    pub fn remake_synthesizer(&mut self) {
        let spec = self.live(&synthesizer())["spec"].clone();
        self.simulation.clusters.erase(Site::Home, &synthesizer());
        self.simulation.run_until_idle();
        self.simulation.clusters.create(Site::Home, &synthesizer().with(json!({"spec": spec}))).unwrap();
    }

    /// Loses all of Rondo's records and its bus, and restores a backup of this moment while Rondo runs.
    pub fn restore(&mut self, last: Last) {
        let history = self.records(&["SynthesizerRevision", "InputSnapshot"]);
        let synthesizers = self.records(&["Synthesizer"]);
        let compositions = self.records(&["Composition"]);
        for lost in [&history, &synthesizers, &compositions, &self.records(&["ResourceSlice"])].into_iter().flatten() {
            self.simulation.clusters.erase(Site::Home, lost);
        }
        self.simulation.erase_bus();
        for shard in SHARDS {
            let options = self.simulation.options(shard).clone();
            self.simulation.restart(shard, options);
        }

        let files = match last {
            Last::History => [synthesizers, compositions, history],
            Last::Synthesizer => [history, compositions, synthesizers],
            Last::Compositions => [history, synthesizers, compositions],
        };
        for file in files {
            for saved in file {
                // Rondo may have made a revision or a snapshot again by now.
                if self.simulation.clusters.get(Site::Home, &saved).is_none() {
                    self.simulation.clusters.create(Site::Home, &without_identity(&saved)).unwrap();
                }
            }
            self.simulation.run_until_idle();
        }
    }

    fn records(&self, kinds: &[&str]) -> Vec<Arc<Value>> {
        let objects = self.simulation.clusters.server(Site::Home).objects().iter();
        objects.filter(|(id, _)| kinds.contains(&id.kind.as_str())).map(|(_, object)| object.clone()).collect()
    }

    fn live(&self, object: &Value) -> Arc<Value> {
        self.simulation.clusters.get(Site::Home, object).unwrap()
    }

    /// The Synthesizer's `status.rollout`; null if it has none yet.
    pub fn rollout(&self) -> Value {
        self.live(&synthesizer())["status"]["rollout"].clone()
    }

    /// The members that lack the last edit of an input.
    pub fn behind_on(&self, input: Input) -> Vec<&'static str> {
        let version = self.live(&objects::kv(input.key(), "")).version();
        let current = |name| self.live(&objects::composition(name, SYNTHESIZER))["status"]["currentSynthesis"].clone();
        let names = MEMBERS.into_iter().map(|(name, _)| name);
        names.filter(|name| input.version_read_by(&current(name)) != version).collect()
    }
}
