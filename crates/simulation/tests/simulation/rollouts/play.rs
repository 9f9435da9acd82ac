//! Acts the history of a rollout out.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::{keys, phases};
use rondo_objects::json::text;
use rondo_simulation::Turbulence;
use serde_json::{Value, json};

use super::fleet::{Fleet, Input, Last, OnFailure, Quality};
use super::judge::{Feature, Judge, Version};
use crate::trials::{Violation, require};

#[derive(Clone, Debug)]
pub enum Action {
    Publish(Quality),
    /// An edit of the Synthesizer that has an API, and so is refused whole: the simulation serves none.
    PublishRefused,
    EditPlainInput,
    EditDeferredInput(Quality),
    /// The value that all objects await goes, or comes back.
    SetAbsent(bool),
    EditSpec(usize),
    Approve,
    Pause,
    Resume,
    Undo,
    UndoToFirstRevision,
    RemakeSynthesizer,
    Restore(Last),
    RestartWatcher(usize),
    EraseBus,
    /// Timers run until none is left.
    Wait,
}

pub struct Play {
    fleet: Fleet,
    judge: Judge,
    /// What all members ran when the rollout of this number had ended, as last seen.
    settled: Option<(Value, Version)>,
}

impl Play {
    /// Returns what the history has reached.
    pub fn live_through(
        on_failure: OnFailure,
        steps: Vec<(Action, Option<Turbulence>)>,
    ) -> Result<BTreeSet<Feature>, Violation> {
        let mut play = Self { fleet: Fleet::new(on_failure), judge: Judge::default(), settled: None };
        match play.run(steps) {
            Ok(()) => Ok(play.judge.reached),
            Err(violation) => Err(violation.with_journal(&play.fleet.simulation, play.judge.judged)),
        }
    }

    fn run(&mut self, steps: Vec<(Action, Option<Turbulence>)>) -> Result<(), Violation> {
        self.come_to_rest()?;
        for (action, turbulence) in steps {
            self.act(action)?;
            match turbulence {
                Some(turbulence) => self.fleet.simulation.run_turbulently(turbulence),
                None => self.fleet.simulation.run_until_idle(),
            }
            self.catch_up()?;
        }

        self.come_to_rest()?;
        self.check_that_undo_returns()?;
        self.check_that_a_good_version_reaches_all()
    }

    fn act(&mut self, action: Action) -> Result<(), Violation> {
        let rollout = self.fleet.rollout();
        let id = text(&rollout, "/id");
        let revision = rollout["revision"].as_i64().unwrap_or(0);
        match action {
            Action::Publish(quality) => self.fleet.publish(quality, Value::Null),
            Action::PublishRefused => {
                let api = json!({"group": "example.com", "kind": "Thing", "schema": {"size": "string"}});
                self.fleet.publish(Quality::Unhealthy, api);
            }
            Action::EditPlainInput => self.fleet.edit_input(Input::Plain, "good"),
            Action::EditDeferredInput(Quality::Good) => self.fleet.edit_input(Input::Deferred, "good"),
            Action::EditDeferredInput(_) => self.fleet.edit_input(Input::Deferred, "bad"),
            Action::SetAbsent(is_absent) => self.fleet.set_absence(if is_absent { "an address" } else { "" }),
            Action::EditSpec(member) => self.fleet.edit_spec(member),
            Action::Approve => {
                self.judge.approve(revision);
                self.fleet.annotate(json!({keys::APPROVE: format!("{id}/production")}));
            }
            Action::Pause => self.fleet.annotate(json!({keys::PAUSE: "true"})),
            Action::Resume => {
                if rollout["position"]["unproven"] == true {
                    self.judge.waive_proof(revision);
                }
                self.fleet.annotate(json!({keys::PAUSE: null, keys::RESUME: id}));
            }
            Action::Undo => self.fleet.annotate(json!({keys::UNDO: id})),
            Action::UndoToFirstRevision => self.fleet.annotate(json!({keys::UNDO: format!("{id}/1/confirmed")})),
            Action::RemakeSynthesizer => {
                self.judge.reached.insert(Feature::Remade);
                self.fleet.remake_synthesizer();
            }
            Action::Restore(last) => {
                self.judge.reached.insert(Feature::Restored);
                self.fleet.restore(last);
            }
            Action::RestartWatcher(shard) => self.fleet.simulation.restart_watcher(shard),
            Action::EraseBus => self.fleet.simulation.erase_bus(),
            Action::Wait => self.come_to_rest()?,
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<(), Violation> {
        self.judge.catch_up(self.fleet.simulation.clusters.journal())
    }

    fn is_under_way(&self) -> bool {
        let rollout = self.fleet.rollout();
        rollout["number"] != rollout["ended"]
    }

    fn come_to_rest(&mut self) -> Result<(), Violation> {
        let is_at_rest = self.fleet.simulation.run_to_rest(Duration::from_secs(2 * 3600));
        self.catch_up()?;
        let rollout = self.fleet.rollout();
        require!(is_at_rest, "the rollout does not come to rest: {rollout}");

        if rollout.is_object() && !self.is_under_way() {
            let version = self.judge.common_version();
            require!(version.is_some(), "the members differ although no rollout is under way: {rollout}");
            require!(version.is_some_and(|all| self.judge.may_be_stable(all)), "the bad {version:?} is stable");
            self.settled = version.map(|version| (rollout["ended"].clone(), version));
        }
        Ok(())
    }

    /// Whatever a rollout that is under way has come to, an undo ends it, and all run what they ran before it.
    fn check_that_undo_returns(&mut self) -> Result<(), Violation> {
        if !self.is_under_way() {
            return Ok(());
        }
        let ended = self.fleet.rollout()["ended"].clone();
        let before = self.settled.take().filter(|(number, _)| *number == ended);
        self.act(Action::Undo)?;
        self.come_to_rest()?;

        // An edit of the input that had to wait gets its own rollout next.
        if self.is_under_way() {
            require!(self.fleet.rollout()["ended"] != ended, "the undo does nothing: {}", self.fleet.rollout());
        } else if let Some((_, before)) = before {
            let now = self.judge.common_version();
            require!(now == Some(before), "the undo leads to {now:?}, and not back to {before:?}");
            self.judge.reached.insert(Feature::Undo);
        }
        Ok(())
    }

    fn check_that_a_good_version_reaches_all(&mut self) -> Result<(), Violation> {
        self.fleet.annotate(json!({keys::PAUSE: null}));
        self.act(Action::SetAbsent(false))?;
        self.come_to_rest()?;
        self.act(Action::EditDeferredInput(Quality::Good))?;
        self.act(Action::Publish(Quality::Good))?;
        self.come_to_rest()?;
        for _ in 0..3 {
            if self.fleet.rollout()["phase"] == phases::AWAITING_APPROVAL {
                self.act(Action::Approve)?;
                self.come_to_rest()?;
            }
        }

        let rollout = self.fleet.rollout();
        require!(rollout["phase"] == phases::COMPLETE, "a good version does not complete: {rollout}");
        require!(self.judge.common_version() == Some(self.judge.newest()), "not all have the newest: {rollout}");
        let behind = self.fleet.behind_on(Input::Plain);
        require!(behind.is_empty(), "{behind:?} lack the last edit of the plain input");
        Ok(())
    }
}
