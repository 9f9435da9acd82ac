//! Acts a history out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rondo_api::{Decision, keys};
use rondo_model::{Call, Snapshot};
use rondo_reconcile::plan::Part;
use rondo_schedule::watcher::Duty;
use rondo_simulation::objects::{self, Manifest};
use rondo_simulation::{Options, Simulation, Site, Stage};
use serde_json::{Value, json};

use super::cast::{self, FAREWELL, MANAGED_BY, MIGRATION, Migration, Output, Patch, Slot, Spec, Who};
use super::judge::{Feature, Judge, items};
use super::script::{Action, History, Sequel, SomeSlot};
use crate::trials::{Violation, require};

/// How Rondo is installed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// The objects go where the Compositions are, so Compositions can be nested.
    OneCluster,
    /// The objects go to another cluster, which can be restored by itself.
    RemoteTarget,
    /// Two processes with `--resource-filter` each apply half of the objects, to another cluster.
    TwoParts,
}

/// The filters read a field that a tombstone has only if it keeps its manifest.
static PARTS: LazyLock<[Part; 2]> =
    LazyLock::new(|| ["self.spec.odd", "!self.spec.odd"].map(|filter| Part::parse(filter).unwrap()));

impl Layout {
    pub fn compositions(self) -> &'static [Who] {
        match self {
            Self::OneCluster => &Who::ALL,
            Self::RemoteTarget => &[Who::App, Who::Peer],
            Self::TwoParts => &[Who::App],
        }
    }

    pub fn processes(self) -> Vec<Options> {
        let remote = Options { target: Site::Remote, ..Options::default() };
        let of_part = |duty, part: &Part| {
            let mut options = Options { duty, ..remote.clone() };
            options.apply.part = Some(part.clone());
            options
        };
        match self {
            Self::OneCluster => vec![Options::default()],
            Self::RemoteTarget => vec![remote],
            Self::TwoParts => {
                vec![
                    of_part(Duty::Syntheses, &PARTS[0]),
                    of_part(Duty::Reconciles, &PARTS[0]),
                    of_part(Duty::Reconciles, &PARTS[1]),
                ]
            }
        }
    }
}

/// A history in progress. What a person tries may be refused, as when the object does not exist, and that is ignored.
pub struct Play {
    pub simulation: Simulation,
    pub judge: Judge,
    pub layout: Layout,
    /// Where the objects go.
    pub target: Site,
    pub inputs: BTreeMap<Who, Output>,
    has_prune_limit: bool,
    /// Of the target, one before each action.
    snapshots: Vec<Snapshot>,
    /// Makes each edit and each migration differ from all before it.
    edits: u32,
}

impl Play {
    /// Returns what the history has reached.
    pub fn live_through(layout: Layout, history: History) -> Result<BTreeSet<Feature>, Violation> {
        let simulation = Simulation::new(layout.processes());
        let mut play = Self {
            judge: Judge::default(),
            layout,
            target: simulation.options(0).target,
            inputs: BTreeMap::new(),
            has_prune_limit: history.has_prune_limit,
            snapshots: Vec::new(),
            edits: 0,
            simulation,
        };
        match play.run(history) {
            Ok(()) => Ok(play.judge.reached),
            Err(violation) => Err(violation.with_journal(&play.simulation, play.judge.facts.now)),
        }
    }

    fn run(&mut self, history: History) -> Result<(), Violation> {
        let clusters = &mut self.simulation.clusters;
        clusters.create(Site::Home, &cast::synthesizer()).unwrap();
        for object in [cast::widget_definition()].into_iter().chain(Patch::ALL.map(Patch::target)) {
            clusters.create(self.target, &object).unwrap();
        }
        let (of_app, of_child, sequel) = history.first;
        self.edit_input(Who::Child, Output { objects: of_child, ..Output::default() });
        self.edit_input(Who::App, of_app);
        self.go_on(sequel)?;

        for (action, sequel) in history.steps {
            self.snapshots.push(self.simulation.clusters.server(self.target).snapshot());
            self.forget_snapshots_during_deletion();
            self.act(action)?;
            self.forget_snapshots_during_deletion();
            self.go_on(sequel)?;
        }
        self.end()
    }

    fn go_on(&mut self, sequel: Sequel) -> Result<(), Violation> {
        if self.simulation.frozen.is_some() {
            self.simulation.run_until_idle();
            self.simulation.frozen = None;
        }

        match sequel {
            Sequel::Settle => self.settle(),
            Sequel::Idle => self.simulation.run_until_idle(),
            Sequel::Freeze { earlier_writes } => {
                let is_write = |call: &Call| call.is_write() && Slot::has_name(&call.name);
                self.simulation.run_until_request(Duration::ZERO, is_write);
                for _ in 0..earlier_writes {
                    self.simulation.step();
                    self.simulation.run_until_request(Duration::ZERO, is_write);
                }
                self.simulation.frozen = Some(Stage::Applier);
            }
            Sequel::Turbulence(turbulence) => self.simulation.run_turbulently(turbulence),
        }
        self.check_journal()
    }

    fn settle(&mut self) {
        const MAX_TURNS: usize = 10;
        for _ in 0..MAX_TURNS {
            self.simulation.run_until_idle();
            let before = self.changes();
            self.run_controllers();
            if self.changes() == before {
                return;
            }
        }
    }

    /// How many changes there have been in both clusters.
    pub fn changes(&self) -> usize {
        [Site::Home, Site::Remote].iter().map(|site| self.simulation.clusters.server(*site).log().len()).sum()
    }

    pub fn check_journal(&mut self) -> Result<(), Violation> {
        self.judge.catch_up(self.simulation.clusters.journal())
    }

    fn act(&mut self, action: Action) -> Result<(), Violation> {
        match action {
            Action::EditInput(who, output) => self.edit_input(who, output),
            Action::CopyAppsObjects(who) => {
                self.edit_input(who, Output { objects: self.inputs[&Who::App].objects.clone(), ..Output::default() });
            }
            Action::DropAndPutOwnInPlace(slot) => {
                let slot = self.pick(slot);
                self.change_input(Who::App, |output| output.objects.retain(|spec| spec.slot != slot));
                self.put_in_place(&slot.foreign());
            }
            Action::EditSpec => self.edit_spec(),
            Action::KeepEditingInput => self.keep_editing_input()?,
            Action::DeleteComposition(who) => _ = self.simulation.clusters.delete(Site::Home, &who.composition()),
            Action::Decide(decision) => _ = self.decide(decision),
            Action::DropAllAndDecide(decision) => {
                self.change_input(Who::App, |output| *output = Output::default());
                self.simulation.run_until_idle();
                self.decide(decision);
            }
            Action::RunControllers => self.run_controllers(),
            Action::BecomeReady(slot) => self.make_ready(self.pick(slot)),
            Action::Finalize(slot) => self.finalize(self.pick(slot)),
            Action::FailMigration => self.finish_job(MIGRATION, objects::job_failure()),
            Action::RetryFailedMigration => self.retry_failed_migration(),
            Action::AdoptDataAndDropIt => self.adopt_data_and_drop_it(),
            Action::Tamper(slot) => {
                let object = self.pick(slot).object();
                _ = self.simulation.clusters.edit(self.target, &object, json!({"spec": {"value": "tampered"}}));
            }
            Action::Delete(slot) => {
                let object = self.pick(slot).object();
                _ = self.simulation.clusters.delete(self.target, &object);
            }
            Action::PutOwnInPlace(slot) => self.put_in_place(&self.pick(slot).foreign()),
            Action::PutManagedInPlace(slot) => {
                let labelled = self.pick(slot).foreign().with(json!({"metadata": {"labels": {MANAGED_BY: "Helm"}}}));
                self.put_in_place(&labelled.note("meta.helm.sh/release-name", "other"));
            }
            Action::DeleteSynthesizer => _ = self.simulation.clusters.delete(Site::Home, &cast::synthesizer()),
            Action::RemakeSynthesizer => {
                _ = self.simulation.clusters.delete(Site::Home, &cast::synthesizer());
                self.simulation.clusters.create(Site::Home, &cast::synthesizer()).unwrap();
            }
            Action::RestoreTarget(snapshot) => self.restore_target(snapshot),
            Action::RestoreApp => self.restore_app(),
            Action::RestartWatchers => {
                (0..self.simulation.process_count()).for_each(|one| self.simulation.restart_watcher(one))
            }
            Action::RestartProcesses => self.restart_processes(),
            Action::EraseBus => self.simulation.erase_bus(),
            Action::Wait => _ = self.simulation.run_to_rest(Duration::from_secs(10)),
        }
        Ok(())
    }

    /// Objects that come back after their Composition has gone are nobody's to delete.
    fn forget_snapshots_during_deletion(&mut self) {
        if Who::ALL.iter().filter_map(|who| self.composition(*who)).any(|live| live.terminating()) {
            self.snapshots.clear();
        }
    }

    pub fn composition(&self, who: Who) -> Option<Arc<Value>> {
        self.simulation.clusters.get(Site::Home, &who.composition())
    }

    pub fn live(&self, object: &Value) -> Option<Arc<Value>> {
        self.simulation.clusters.get(self.target, object)
    }

    fn pick(&self, SomeSlot(index): SomeSlot) -> Slot {
        let existing: Vec<Slot> = Slot::ALL.into_iter().filter(|slot| self.live(&slot.object()).is_some()).collect();
        let candidates = if existing.is_empty() { &Slot::ALL[..] } else { &existing };
        candidates[index % candidates.len()]
    }

    fn is_app_staying(&self) -> bool {
        self.composition(Who::App).is_some_and(|app| !app.terminating())
    }

    fn edit_input(&mut self, who: Who, mut output: Output) {
        let earlier = self.inputs.get(&who).and_then(|earlier| earlier.migration);
        output.migration = match (output.migration, earlier) {
            (Some(Migration { run: 0, .. }), Some(earlier)) => Some(earlier),
            (Some(new), _) => Some(Migration { run: self.edits + 1, ..new }),
            (None, _) => None,
        };
        self.change_input(who, |input| *input = output);

        if who != Who::Child && self.composition(who).is_none() {
            self.create_composition(who);
        }
    }

    /// Writes an input anew, even if `change` changes nothing.
    pub fn change_input(&mut self, who: Who, change: impl FnOnce(&mut Output)) {
        let output = self.inputs.entry(who).or_default();
        change(output);
        self.edits += 1;

        let data = json!({"objects": Value::from(output.manifests()).to_string(), "edit": self.edits.to_string()});
        self.simulation.clusters.apply(Site::Home, &who.input().with(json!({"data": data}))).unwrap();
    }

    fn create_composition(&mut self, who: Who) {
        let mut composition = who.composition();
        if who == Who::App && self.has_prune_limit {
            composition = composition.note(keys::PRUNE_LIMIT, "1");
        }
        self.simulation.clusters.create(Site::Home, &composition).unwrap();
    }

    pub fn edit_spec(&mut self) {
        self.edits += 1;
        let patch = json!({"spec": {"synthesisEnv": [{"name": "EDIT", "value": self.edits.to_string()}]}});
        _ = self.simulation.clusters.edit(Site::Home, &Who::App.composition(), patch);
    }

    fn retry_failed_migration(&mut self) {
        let migration = Migration { run: self.edits + 1, is_deleted_after_success: false };
        self.change_input(Who::App, |output| output.migration = Some(migration));
        self.simulation.run_until_idle();
        self.finish_job(MIGRATION, objects::job_failure());
        self.simulation.run_until_idle();
        self.edit_spec();
    }

    fn adopt_data_and_drop_it(&mut self) {
        self.put_in_place(&Slot::Disk.foreign());
        self.change_input(Who::App, |output| {
            *output = Output { objects: vec![Spec::plain(Slot::Disk)], ..Output::default() }
        });
        self.simulation.run_until_idle();
        self.change_input(Who::App, |output| output.objects.clear());
    }

    fn keep_editing_input(&mut self) -> Result<(), Violation> {
        const MAX_EDITS: usize = 100;
        let has_synthesizer = self.simulation.clusters.get(Site::Home, &cast::synthesizer()).is_some();
        if !self.is_app_staying() || !has_synthesizer {
            return Ok(());
        }

        // A busy input is meant to wait for the first reconcile of each synthesis, so the appliers have to move.
        self.simulation.frozen = None;
        self.simulation.run_time = Duration::from_secs(3);
        let commits_before = self.judge.facts.commits(Who::App.name());
        let mut edits = 0;
        while self.judge.facts.commits(Who::App.name()) < commits_before + 2 {
            require!(edits < MAX_EDITS, "a busy input starves the Composition");
            edits += 1;
            self.change_input(Who::App, |_| {});
            self.simulation.run_until_idle();
            self.simulation.pass(Duration::from_secs(2));
            self.check_journal()?;
        }
        self.simulation.run_time = Duration::ZERO;
        Ok(())
    }

    /// Does what `rondo approve` would, for every Composition. False if nothing is held.
    pub fn decide(&mut self, decision: Decision) -> bool {
        let mut has_decided = false;
        for composition in Who::ALL.map(|who| self.composition(who)).into_iter().flatten() {
            let held = items(&composition["status"]["heldDeletions"]);
            let ids: Vec<&str> = held.iter().filter_map(|held| held["id"].as_str()).collect();
            if !ids.is_empty() {
                let patch = json!({"metadata": {"annotations": {decision.annotation(): ids.join(",")}}});
                self.simulation.clusters.edit(Site::Home, &composition, patch).unwrap();
                has_decided = true;
            }
        }
        has_decided
    }

    pub fn run_controllers(&mut self) {
        for slot in Slot::ALL {
            self.finalize(slot);
            self.make_ready(slot);
        }
        for hook in [MIGRATION, FAREWELL] {
            self.finish_job(hook, objects::job_success());
        }
    }

    fn make_ready(&mut self, slot: Slot) {
        if let Some(live) = self.live(&slot.object()) {
            self.simulation.clusters.set_status(self.target, &live, json!({"seen": live["spec"]["value"]})).unwrap();
        }
    }

    pub fn finalize(&mut self, slot: Slot) {
        if let Some(live) = self.live(&slot.object()).filter(|live| live.terminating()) {
            self.simulation.clusters.edit(self.target, &live, json!({"metadata": {"finalizers": null}})).unwrap();
        }
    }

    fn finish_job(&mut self, name: &str, status: Value) {
        if let Some(running) = self.live(&objects::job(name, "")).filter(|job| job["status"].is_null()) {
            self.simulation.clusters.set_status(self.target, &running, status).unwrap();
        }
    }

    fn put_in_place(&mut self, object: &Value) {
        self.simulation.clusters.erase(self.target, object);
        self.simulation.clusters.create(self.target, object).unwrap();
    }

    /// A restore takes long enough for the watchers to see what was recorded before it.
    fn restore_target(&mut self, snapshot: usize) {
        if self.is_app_staying() && !self.snapshots.is_empty() {
            self.simulation.catch_up_on_records();
            let snapshot = self.snapshots[snapshot % self.snapshots.len()].clone();
            self.simulation.clusters.restore(self.target, snapshot);
        }
    }

    fn restore_app(&mut self) {
        let Some(app) = self.composition(Who::App).filter(|app| !app.terminating()) else { return };
        let all = self.simulation.clusters.server(Site::Home).objects().values();
        let is_its_slice = |object: &&Arc<Value>| object["metadata"]["ownerReferences"][0]["uid"] == app.uid();
        let slices: Vec<Arc<Value>> = all.filter(is_its_slice).cloned().collect();

        for lost in slices.iter().chain([&app]) {
            self.simulation.clusters.erase(Site::Home, lost);
        }
        self.create_composition(Who::App);
        self.restart_processes();
    }

    pub fn restart_processes(&mut self) {
        for process in 0..self.simulation.process_count() {
            self.simulation.restart(process, self.simulation.options(process).clone());
        }
    }
}
