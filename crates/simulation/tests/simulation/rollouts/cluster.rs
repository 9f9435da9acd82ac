//! What the cluster holds, and what the synthesizer, slicer and applier do to it.

use std::collections::{BTreeMap, BTreeSet};

use rondo_api::messages::{ApplyWork, Receipt, SynthesizeWork};
use rondo_api::{Composition, InputRevision, Preflight, Progress, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::Update;
use rondo_objects::{identity, meta};
use rondo_schedule::rollout::{History, Rollout, preflight};
use rondo_schedule::watcher::{Event, Moment, Work};
use rondo_slices::synthesized::Run;
use rondo_status::health::{Finding, record_health};
use rondo_status::outcome::Tally;
use rondo_status::summary::summarize;
use rondo_status::{inputs, lifecycle};
use serde_json::{Value, json};

use super::shards::Shard;

/// Each with its ring. The shards take turns at them.
pub const MEMBERS: [(&str, &str); 5] =
    [("a", "canary"), ("b", "canary"), ("c", "production"), ("d", "production"), ("e", "other")];
pub const INPUTS: [&str; 2] = ["plain", "deferred"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quality {
    Good,
    Unhealthy,
    /// For the last member.
    Unrenderable,
}

#[derive(Default)]
pub struct Cluster {
    pub moment: Moment,
    pub version: u64,
    pub synthesizer: Synthesizer,
    pub revisions: BTreeMap<i64, SynthesizerRevision>,
    pub compositions: BTreeMap<String, Composition>,
    /// Their versions.
    pub inputs: [u64; 2],
    pub shards: Vec<Shard>,
    /// Each with its shard.
    pub bus: Vec<(usize, Work)>,
    /// The revisions that a person has approved, and those that each member has had.
    pub approved: BTreeSet<i64>,
    had: BTreeSet<(String, i64)>,
}

impl Cluster {
    pub fn new(rolls_back: bool) -> Self {
        let ring = |name: &str| json!({"matchLabels": {"ring": name}});
        let steps = json!([{"name": "canary", "selector": ring("canary"), "soak": "5s"}, {"name": "production", "selector": ring("production"), "approval": true}]);
        let refs = INPUTS.map(|key| json!({"key": key, "defer": key == "deferred", "resource": {"version": "v1", "kind": "ConfigMap", "name": key}}));
        let rollout = json!({"steps": steps, "onFailure": if rolls_back { "Rollback" } else { "Pause" }});
        let mut cluster = Self { inputs: [1, 1], version: 1, ..Self::default() };
        cluster.patch(&json!({"metadata": {"name": "s", "uid": "s"}, "spec": {"refs": refs, "rollout": rollout}}));
        cluster.publish(Quality::Good);
        for (index, (name, ring)) in MEMBERS.into_iter().enumerate() {
            let labels = json!({"ring": ring, "shard": (index % 2).to_string()});
            let metadata = json!({"name": name, "namespace": "home", "uid": name, "generation": 1, "labels": labels, "finalizers": [keys::FINALIZER]});
            cluster.store(
                serde_json::from_value(json!({"metadata": metadata, "spec": {"synthesizer": {"name": "s"}}})).unwrap(),
            );
        }
        cluster.shards = vec![cluster.start_watcher(0), cluster.start_watcher(1)];
        cluster.come_to_rest();
        cluster
    }

    pub fn next_version(&mut self) -> Option<String> {
        self.version += 1;
        Some(self.version.to_string())
    }

    pub fn patch(&mut self, patch: &Value) {
        let mut next = json!(self.synthesizer);
        json_patch::merge(&mut next, patch);
        self.synthesizer = serde_json::from_value(next).unwrap();
        self.synthesizer.metadata.resource_version = self.next_version();
        self.shards.iter_mut().for_each(|shard| {
            shard.streams[1].push_back(Event::Synthesizers(Update::Applied(self.synthesizer.clone().into())))
        });
    }

    pub fn publish(&mut self, quality: Quality) {
        let generation = meta::generation(&self.synthesizer.metadata) + 1;
        self.patch(
            &json!({"metadata": {"generation": generation}, "spec": {"template": format!("{quality:?} {generation}")}}),
        );
    }

    pub fn quality(&self, revision: i64) -> Quality {
        let template = self.revisions[&revision].spec.source.template.as_ref().unwrap();
        [Quality::Good, Quality::Unhealthy, Quality::Unrenderable]
            .into_iter()
            .find(|one| template.starts_with(&format!("{one:?}")))
            .unwrap()
    }

    pub fn store(&mut self, mut next: Composition) -> Composition {
        next.metadata.resource_version = self.next_version();
        self.compositions.insert(next.metadata.name.clone().unwrap(), next.clone());
        self.shards.iter_mut().for_each(|shard| {
            shard.streams[0].push_back(Event::Compositions(Update::Applied(next.clone().into()), self.version))
        });
        next
    }

    /// Changes a Composition as it now is, unless `change` declines.
    pub fn update(&mut self, name: &str, change: impl FnOnce(&mut Composition) -> bool) -> Composition {
        let mut next = self.compositions[name].clone();
        if change(&mut next) {
            summarize(&mut next, self.now().time);
        }
        if next == self.compositions[name] { next } else { self.store(next) }
    }

    fn read_inputs(&self) -> Vec<InputRevision> {
        Vec::from_iter((0..2).map(|index| inputs::revision_of(INPUTS[index], &self.input(index))))
    }

    pub fn input(&self, index: usize) -> Value {
        json!({"metadata": {"name": INPUTS[index], "namespace": "home", "resourceVersion": self.inputs[index].to_string()}})
    }

    pub fn handle(&mut self, shard: usize, work: Work) {
        match work {
            Work::Synthesize(work) if work.preflight > 0 => self.preflight(shard, work),
            Work::Synthesize(work) => self.synthesize(shard, &work),
            Work::Apply(work, _) => self.pass(shard, work),
        }
    }

    fn preflight(&mut self, shard: usize, work: SynthesizeWork) {
        let mut history = History::default();
        self.revisions.values().for_each(|revision| _ = history.insert(revision));
        let rollout = Rollout::of(&self.synthesizer, &history).unwrap();
        let own =
            || self.compositions.values().filter(|one| meta::label(&one.metadata, "shard") == Some(&shard.to_string()));
        if rollout.state.number != work.preflight {
            return;
        }
        if own().any(|one| one.status.input_revisions[1] != self.read_inputs()[1]) {
            self.moment += std::time::Duration::from_millis(100);
            return self.bus.push((shard, Work::Synthesize(work)));
        }
        let breaks = |one: &&Composition| {
            meta::uid(&one.metadata) == "e" && self.quality(rollout.state.revision) == Quality::Unrenderable
        };
        let report = Preflight {
            number: work.preflight,
            selector: format!("shard={shard}"),
            version: own().map(|one| identity::version_number(meta::version(&one.metadata))).max().unwrap().to_string(),
            failed: own().filter(|one| preflight::includes(&rollout, one)).filter(breaks).count() as i64,
            ..Default::default()
        };
        self.patch(&json!({"status": {"preflights": {shard.to_string(): null}}}));
        self.patch(&json!({"status": {"preflights": {shard.to_string(): report}}}));
    }

    fn synthesize(&mut self, shard: usize, SynthesizeWork { job, .. }: &SynthesizeWork) {
        let found = Some(&self.compositions[&job.name]).filter(|one| lifecycle::in_flight(one, job));
        let Some(revision) = found.and_then(lifecycle::running).map(|running| running.revision) else { return };
        self.check_turn(&job.name, revision);
        let (run, now) = (Run { inputs: Some(self.read_inputs()), ..Run::default() }, self.now().time);
        self.update(&job.name, |next| lifecycle::commit(next, job, &run, (&[], &[]), &BTreeSet::new(), now));
        self.bus.push((
            shard,
            Work::Apply(
                ApplyWork { job: job.clone(), ..Default::default() },
                rondo_schedule::watcher::Reason::NewSynthesis,
            ),
        ));
    }

    fn pass(&mut self, shard: usize, ApplyWork { job, token, hints }: ApplyWork) {
        let (now, current) = (self.now().time, self.compositions[&job.name].status.current_synthesis.clone().unwrap());
        let is_ill = self.quality(current.revision) == Quality::Unhealthy;
        let found = Finding {
            trouble: if is_ill { "ill" } else { "" }.into(),
            generations: current.revision.to_string(),
            ..Finding::default()
        };
        let after = self.update(&job.name, |next| {
            let progress = Progress { context: meta::context(next), ..Default::default() };
            Tally::of(&[], now).record(next.status.current_synthesis.as_mut().unwrap(), progress, now);
            if !hints.check.is_empty() {
                record_health(next, &hints.check, "", &found, now);
            }
            true
        });
        let (job, composition_version) = (identity::job(&after, &current.uuid), meta::version(&after.metadata).into());
        self.shards[shard].streams[3].push_back(Event::Receipt(Receipt {
            job,
            token,
            composition_version,
            ..Default::default()
        }));
    }

    fn check_turn(&mut self, name: &str, revision: i64) {
        let (ring, quality) = (MEMBERS.iter().find(|member| member.0 == name).unwrap().1, self.quality(revision));
        assert_ne!(quality, Quality::Unrenderable, "the preflight has let revision {revision} through");
        if revision > 1 && ring != "canary" {
            assert_eq!(quality, Quality::Good, "{name} gets the bad revision {revision}");
            assert!(self.approved.contains(&revision), "{name} gets revision {revision} without approval");
            for (earlier, _) in MEMBERS.iter().take_while(|member| member.1 != ring) {
                assert!(
                    self.had.contains(&(earlier.to_string(), revision)),
                    "{name} gets revision {revision} before {earlier}"
                );
            }
        }
        self.had.insert((name.into(), revision));
    }

    pub fn check_all_have(&self, revision: i64) {
        for (name, Composition { status, .. }) in &self.compositions {
            let current = status.current_synthesis.as_ref().unwrap();
            assert_eq!(
                (current.revision, &current.input_revisions),
                (revision, &self.read_inputs()),
                "{name}, with {}",
                json!(self.synthesizer.status)
            );
        }
    }
}
