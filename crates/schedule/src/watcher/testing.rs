//! A watcher with a clock that tests move, and a server that accepts its writes.

use std::time::Duration;

use rondo_api::{Composition, ObjectMeta, ResourceSlice, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::Update;
use rondo_manifest::policy::{Intervals, PruneLimit};
use rondo_objects::identity::Key;
use rondo_objects::selector::Shard;
use rondo_slices::fixtures::from;
use serde_json::{Value, json};

use super::tracking::SliceSummary;
use super::{
    CrdPlanning, Duty, Effect, Event, FinalizerChange, InstanceWatch, Now, Queued, Settings, WatchId, Watcher, Work,
    Write, WriteError, Written,
};
use crate::rollout::{Pace, Upkeep};

pub const SECOND: Duration = Duration::from_secs(1);
pub const COOLDOWN: Duration = Duration::from_secs(60);
pub const NAMESPACE_GRACE: Duration = Duration::from_secs(10);

/// A new Composition of the Synthesizer `s`, in the namespace `home`.
pub fn composition(name: &str) -> Composition {
    let metadata =
        json!({"name": name, "namespace": "home", "uid": name, "generation": 1, "finalizers": [keys::FINALIZER]});
    from(json!({"metadata": metadata, "spec": {"synthesizer": {"name": "s"}}}))
}

/// A ready Composition whose synthesis `first` rendered the first revision of `s` into the slice with its own name.
pub fn ready_composition(name: &str) -> Composition {
    let current = json!({
        "uuid": "first",
        "observedCompositionGeneration": 1,
        "observedSynthesizerGeneration": 1,
        "revision": 1,
        "reconciled": "1970-01-01T00:00:00Z",
        "ready": "1970-01-01T00:00:00Z",
        "resourceSlices": [{"name": name}],
    });
    Composition { status: from(json!({"currentSynthesis": current})), ..composition(name) }
}

/// The Synthesizer `s`.
pub fn synthesizer(generation: i64, spec: Value) -> Synthesizer {
    from(json!({"metadata": {"name": "s", "uid": "s", "generation": generation}, "spec": spec}))
}

/// An empty slice in the namespace `home`.
pub fn slice(name: &str, owner: &str) -> ResourceSlice {
    let owner = json!({"apiVersion": rondo_api::API_VERSION, "kind": "Composition", "name": owner, "uid": owner, "controller": true});
    from(json!({"metadata": {"name": name, "namespace": "home", "ownerReferences": [owner]}, "spec": {"format": 1}}))
}

/// What the watcher has asked for in answer to one event or one stretch of time.
#[derive(Default)]
pub struct Seen {
    pub writes: Vec<Write>,
    pub published: Vec<Work>,
}

pub struct Harness {
    watcher: Watcher,
    now: Now,
    /// The last resource version that was handed out.
    version: u64,
    /// The server refuses these writes for good.
    pub refuses: fn(&Write) -> bool,
    /// While this is set, the plans of CRDs are kept here instead of being worked out.
    pub held_plannings: Option<Vec<CrdPlanning>>,
    /// The watches that are running.
    pub watches: Vec<WatchId>,
    pub instance_watches: Vec<InstanceWatch>,
}

impl Harness {
    /// A watcher that does everything, and has listed an empty cluster.
    pub fn new() -> Self {
        Self::with(Duty::All, Queued::default())
    }

    pub fn with(duty: Duty, queued: Queued) -> Self {
        Self::of_shard(Shard::default(), duty, queued)
    }

    pub fn of_shard(shard: Shard, duty: Duty, queued: Queued) -> Self {
        let settings = Settings {
            duty,
            part: String::new(),
            shard,
            prefix: "rondo".into(),
            has_remote: false,
            confine_bindings: false,
            postpones_writes: false,
            pace: Pace { cooldown: COOLDOWN, max_batch: 8 },
            prune_limit: PruneLimit::None,
            intervals: Intervals { default: SECOND * 600, minimum: SECOND },
            poll_interval: SECOND * 5,
            namespace_cleanup: Some(NAMESPACE_GRACE),
        };
        let mut harness = Self {
            watcher: Watcher::new(settings, "seed".into(), queued),
            now: Now::default(),
            version: 100,
            refuses: |_| false,
            held_plannings: None,
            watches: Vec::new(),
            instance_watches: Vec::new(),
        };
        harness.send(Event::Compositions(Update::Listed(Vec::new()), 0));
        harness.send(Event::Synthesizers(Update::Listed(Vec::new())));
        harness.send(Event::Revisions(Update::Listed(Vec::new())));
        harness.send(Event::Snapshots(Update::Listed(Vec::new())));
        harness.send(Event::Symphonies(Update::Listed(Vec::new())));
        harness.send(Event::Slices(Update::Listed(Vec::new()), 0));
        harness
    }

    pub fn composition(&self, name: &str) -> Composition {
        self.watcher.cx.cache.composition(&Key::new("home", name)).unwrap().clone()
    }

    pub fn synthesizer(&self, name: &str) -> Synthesizer {
        Synthesizer::clone(&self.watcher.cx.cache.synthesizers[name])
    }

    pub fn revisions(&self) -> Vec<i64> {
        self.watcher.cx.cache.history("s").all().map(|(number, _)| number).collect()
    }

    pub fn put_composition(&mut self, mut composition: Composition) -> Seen {
        self.stamp(&mut composition.metadata);
        self.send(Event::Compositions(Update::Applied(composition.into()), self.version))
    }

    pub fn put_synthesizer(&mut self, mut synthesizer: Synthesizer) -> Seen {
        self.stamp(&mut synthesizer.metadata);
        self.send(Event::Synthesizers(Update::Applied(synthesizer.into())))
    }

    /// Gives the Synthesizer `s` a new generation with this spec.
    pub fn edit_synthesizer(&mut self, spec: Value) -> Seen {
        let mut synthesizer = self.synthesizer("s");
        synthesizer.metadata.generation = synthesizer.metadata.generation.map(|generation| generation + 1);
        synthesizer.spec = from(spec);
        self.put_synthesizer(synthesizer)
    }

    pub fn put_slice(&mut self, slice: &ResourceSlice) -> Seen {
        self.version += 1;
        self.send(Event::Slices(Update::Applied(SliceSummary::of(slice, "")), self.version))
    }

    pub fn send(&mut self, event: Event) -> Seen {
        self.watcher.take(event, self.now);
        self.work()
    }

    /// Moves both clocks on in one jump.
    pub fn wait(&mut self, duration: Duration) -> Seen {
        self.now = Now { moment: self.now.moment + duration, time: self.now.time + duration };
        self.work()
    }

    /// Lets the watcher look at all that is due, and answers each of its writes at once.
    fn work(&mut self) -> Seen {
        let mut seen = Seen::default();
        for _ in 0..1000 {
            let has_looked = self.watcher.step(self.now);
            let effects = self.watcher.effects();
            if !has_looked && effects.is_empty() {
                return seen;
            }
            for effect in effects {
                self.carry_out(effect, &mut seen);
            }
        }
        panic!("the watcher does not come to rest");
    }

    fn carry_out(&mut self, effect: Effect, seen: &mut Seen) {
        match effect {
            Effect::Write(item, write) => {
                let answer = self.answer(&write);
                self.watcher.take(Event::Written(item, answer), self.now);
                seen.writes.push(write);
            }
            Effect::Publish(work, _) => seen.published.push(work),
            Effect::PlanCrd(planning) => match &mut self.held_plannings {
                Some(held) => held.push(*planning),
                None => self.watcher.take(Event::CrdPlanned(planning.run().into()), self.now),
            },
            Effect::StartWatch(id) => self.watches.push(id),
            Effect::StopWatch(id) => self.watches.retain(|running| *running != id),
            Effect::StartInstanceWatch(watch) => self.instance_watches.push(watch),
            Effect::StopInstanceWatch(watch) => self.instance_watches.retain(|running| *running != watch),
            Effect::ReportDispatch(..)
            | Effect::ListQueued
            | Effect::Tidy { .. }
            | Effect::Warn(_)
            | Effect::Note(_) => {}
        }
    }

    /// Stores the writes that later decisions build on. The others succeed without any effect.
    fn answer(&mut self, write: &Write) -> Result<Written, WriteError> {
        if (self.refuses)(write) {
            return Err(WriteError { conflict: false, permanent: true, message: "forbidden".into() });
        }
        let mut written = Written::default();
        match write {
            Write::Status(_, next, _) => {
                let mut next = Composition::clone(next);
                self.stamp(&mut next.metadata);
                written.compositions.push(next);
            }
            Write::Rollout(metadata, patch, _) => written.synthesizer = Some(self.patch_synthesizer(metadata, patch)),
            Write::ApiFinalizer(metadata, change) => {
                let finalizers = if *change == FinalizerChange::Add { json!([keys::API_FINALIZER]) } else { json!([]) };
                let patch = json!({"metadata": {"finalizers": finalizers}});
                written.synthesizer = Some(self.patch_synthesizer(metadata, &patch));
            }
            Write::Upkeep(Upkeep::Create(revision)) => {
                let mut created = revision.clone();
                self.stamp(&mut created.metadata);
                written.revision = Some(Update::Applied(created));
            }
            Write::Upkeep(Upkeep::Annotate(metadata, patch)) => {
                let mut patched = self.patch_revision(metadata, patch);
                self.stamp(&mut patched.metadata);
                written.revision = Some(Update::Applied(patched));
            }
            Write::Upkeep(Upkeep::Delete(revision)) => written.revision = Some(Update::Removed(revision.clone())),
            Write::Define(crd) => {
                self.version += 1;
                let mut crd = crd.clone();
                crd["metadata"]["resourceVersion"] = json!(self.version.to_string());
                crd["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]});
                written.definition = Some(crd);
            }
            _ => {}
        }
        Ok(written)
    }

    fn patch_synthesizer(&mut self, metadata: &ObjectMeta, patch: &Value) -> Box<Synthesizer> {
        let mut stored = json!(self.synthesizer(&Key::of(metadata).name));
        json_patch::merge(&mut stored, patch);
        let mut synthesizer: Box<Synthesizer> = from(stored);
        self.stamp(&mut synthesizer.metadata);
        synthesizer
    }

    fn patch_revision(&self, metadata: &ObjectMeta, patch: &Value) -> Box<SynthesizerRevision> {
        let mut revisions = self.watcher.cx.cache.history("s").all();
        let (number, revision) = revisions.find(|(_, revision)| revision.metadata.name == metadata.name).unwrap();
        let Synthesizer { metadata: source, spec, .. } = &*revision.synthesizer;
        let spec = json!({
            "synthesizer": "s",
            "revision": number,
            "synthesizerUID": source.uid,
            "generation": source.generation,
            "source": spec,
        });
        let mut stored = json!({"metadata": metadata, "spec": spec});
        json_patch::merge(&mut stored, patch);
        from(stored)
    }

    fn stamp(&mut self, metadata: &mut ObjectMeta) {
        self.version += 1;
        metadata.resource_version = Some(self.version.to_string());
    }
}
