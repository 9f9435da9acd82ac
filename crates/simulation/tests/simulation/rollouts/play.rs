//! Acts the history of a rollout out.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rondo_api::{keys, phases};
use rondo_objects::json::text;
use rondo_objects::selector::Shard;
use rondo_simulation::objects::{self, Manifest};
use rondo_simulation::{Function, Options, Simulation, Site, Turbulence};
use serde_json::{Value, json};

use super::judge::{Feature, Judge};
use crate::trials::{Violation, require};

/// The Compositions, each with its ring. The two shards take turns at them.
pub const MEMBERS: [(&str, &str); 5] =
    [("a", "canary"), ("b", "canary"), ("c", "production"), ("d", "production"), ("e", "other")];
const SYNTHESIZER: &str = "fleet";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quality {
    Good,
    /// Its object has no readiness check, and a status that a check of its health finds fault with.
    Unhealthy,
    /// The function fails for the last member.
    Unrenderable,
}

impl Quality {
    pub const ALL: [Self; 3] = [Self::Good, Self::Unhealthy, Self::Unrenderable];
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Plain,
    Deferred,
}

#[derive(Clone, Copy, Debug)]
pub enum OnFailure {
    Pause,
    Rollback,
}

#[derive(Clone, Debug)]
pub enum Action {
    Publish(Quality),
    EditInput(Input),
    EditSpec(usize),
    Approve,
    Pause,
    Resume,
    Undo,
    RestartWatcher(usize),
    EraseBus,
    /// Timers run until none is left.
    Wait,
}

pub struct Play {
    simulation: Simulation,
    judge: Judge,
    /// Makes each edit differ from all before it.
    edits: u32,
}

impl Input {
    fn key(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Deferred => "deferred",
        }
    }
}

fn synthesizer() -> Value {
    objects::object(rondo_api::API_VERSION, "Synthesizer", SYNTHESIZER)
}

impl Play {
    /// Returns what the history has reached.
    pub fn live_through(
        on_failure: OnFailure,
        steps: Vec<(Action, Option<Turbulence>)>,
    ) -> Result<BTreeSet<Feature>, Violation> {
        let of_shard = |index: usize| Options {
            shard: Shard { namespace: None, labels: format!("shard={index}").parse().unwrap() },
            prefix: index.to_string(),
            ..Options::default()
        };
        let mut play = Self { simulation: Simulation::new([0, 1].map(of_shard)), judge: Judge::default(), edits: 0 };

        match play.run(on_failure, steps) {
            Ok(()) => Ok(play.judge.reached),
            Err(violation) => Err(violation.with_journal(&play.simulation, play.judge.judged)),
        }
    }

    fn run(&mut self, on_failure: OnFailure, steps: Vec<(Action, Option<Turbulence>)>) -> Result<(), Violation> {
        self.set_up(on_failure);
        self.come_to_rest()?;

        for (action, turbulence) in steps {
            self.act(action)?;
            match turbulence {
                Some(turbulence) => self.simulation.run_turbulently(turbulence),
                None => self.simulation.run_until_idle(),
            }
            self.judge.catch_up(self.simulation.clusters.journal())?;
        }

        self.annotate(json!({keys::PAUSE: null}));
        if self.finish()? == phases::ROLLED_BACK {
            let stable = self.rollout()["stableRevision"].as_i64().unwrap();
            require!(self.judge.quality(stable) == Quality::Good, "the bad revision {stable} is the stable one");
            self.check_all_have(stable)?;
        }

        self.publish(Quality::Good);
        let phase = self.finish()?;
        require!(phase == phases::COMPLETE, "a good revision ends as {phase}: {}", self.rollout());
        self.check_all_have(self.judge.newest_revision())
    }

    fn set_up(&mut self, on_failure: OnFailure) {
        self.edit_input(Input::Plain);
        self.edit_input(Input::Deferred);

        let ring = |name: &str| json!({"matchLabels": {"ring": name}});
        let steps = json!([
            {"name": "canary", "selector": ring("canary"), "soak": "5s"},
            {"name": "production", "selector": ring("production"), "approval": true},
        ]);
        let refs = [Input::Plain, Input::Deferred].map(|input| {
            let resource = json!({"version": "v1", "kind": "ConfigMap", "name": input.key()});
            json!({"key": input.key(), "defer": matches!(input, Input::Deferred), "resource": resource})
        });
        let rollout = json!({"steps": steps, "progressDeadline": "2m", "onFailure": format!("{on_failure:?}")});

        let clusters = &mut self.simulation.clusters;
        clusters.create(Site::Home, &synthesizer().with(json!({"spec": {"refs": refs, "rollout": rollout}}))).unwrap();
        for (index, (name, ring)) in MEMBERS.into_iter().enumerate() {
            let metadata = json!({"labels": {"ring": ring, "shard": (index % 2).to_string()}});
            let member = objects::composition(name, SYNTHESIZER).with(json!({"metadata": metadata}));
            clusters.create(Site::Home, &member).unwrap();
        }
        self.publish(Quality::Good);
    }

    fn act(&mut self, action: Action) -> Result<(), Violation> {
        let rollout = self.rollout();
        let id = text(&rollout, "/id");
        match action {
            Action::Publish(quality) => self.publish(quality),
            Action::EditInput(input) => self.edit_input(input),
            Action::EditSpec(member) => {
                self.edits += 1;
                let patch = json!({"spec": {"synthesisEnv": [{"name": "EDIT", "value": self.edits.to_string()}]}});
                let member = objects::composition(MEMBERS[member].0, SYNTHESIZER);
                self.simulation.clusters.edit(Site::Home, &member, patch).unwrap();
            }
            Action::Approve => {
                self.judge.catch_up(self.simulation.clusters.journal())?;
                self.judge.approved.insert(rollout["revision"].as_i64().unwrap());
                self.annotate(json!({keys::APPROVE: format!("{id}/production")}));
            }
            Action::Pause => self.annotate(json!({keys::PAUSE: "true"})),
            Action::Resume => self.annotate(json!({keys::PAUSE: null, keys::RESUME: id})),
            Action::Undo => self.annotate(json!({keys::UNDO: format!("{id}/1")})),
            Action::RestartWatcher(shard) => self.simulation.restart_watcher(shard),
            Action::EraseBus => self.simulation.erase_bus(),
            Action::Wait => self.come_to_rest()?,
        }
        Ok(())
    }

    /// A good revision has no objects. A Deployment that no controller looks after never gets healthy.
    fn publish(&mut self, quality: Quality) {
        let function = match quality {
            Quality::Good => Function::Emit(Vec::new()),
            Quality::Unhealthy => Function::Emit(vec![objects::deployment("$NAME", "ill")]),
            Quality::Unrenderable => Function::FailFor(MEMBERS[4].0.into(), Vec::new()),
        };
        // The spaces make it a new revision.
        self.edits += 1;
        let template = function.to_template() + &" ".repeat(self.edits as usize);
        self.simulation.clusters.edit(Site::Home, &synthesizer(), json!({"spec": {"template": template}})).unwrap();
    }

    fn edit_input(&mut self, input: Input) {
        self.edits += 1;
        self.simulation.clusters.apply(Site::Home, &objects::kv(input.key(), &self.edits.to_string())).unwrap();
    }

    fn annotate(&mut self, annotations: Value) {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.simulation.clusters.edit(Site::Home, &synthesizer(), patch).unwrap();
    }

    fn live(&self, object: &Value) -> Arc<Value> {
        self.simulation.clusters.get(Site::Home, object).unwrap()
    }

    fn rollout(&self) -> Value {
        self.live(&synthesizer())["status"]["rollout"].clone()
    }

    fn phase(&self) -> String {
        text(&self.live(&synthesizer()), "/status/phase").into()
    }

    fn come_to_rest(&mut self) -> Result<(), Violation> {
        let is_at_rest = self.simulation.run_to_rest(Duration::from_secs(3600));
        self.judge.catch_up(self.simulation.clusters.journal())?;
        require!(is_at_rest, "the rollout does not come to rest: {}", self.rollout());
        Ok(())
    }

    /// Lets the rollout end, with every approval that it asks for. Returns its phase.
    fn finish(&mut self) -> Result<String, Violation> {
        self.come_to_rest()?;
        for _ in 0..3 {
            if self.phase() == phases::AWAITING_APPROVAL {
                self.act(Action::Approve)?;
                self.come_to_rest()?;
            }
        }
        Ok(self.phase())
    }

    /// Every member has this revision, with the present inputs.
    fn check_all_have(&self, revision: i64) -> Result<(), Violation> {
        for (name, _) in MEMBERS {
            let member = self.live(&objects::composition(name, SYNTHESIZER));
            let current = &member["status"]["currentSynthesis"];
            require!(current["revision"] == revision, "{name} lacks revision {revision}: {}", self.rollout());

            for (index, input) in [Input::Plain, Input::Deferred].into_iter().enumerate() {
                let version = self.live(&objects::kv(input.key(), "")).version().to_string();
                let has_it = current["inputRevisions"][index]["resourceVersion"] == version;
                require!(has_it, "{name} lacks the last edit of the {input:?} input: {}", self.rollout());
            }
        }
        Ok(())
    }
}
