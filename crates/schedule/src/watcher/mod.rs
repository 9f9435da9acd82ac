//! The watcher as a state machine: events and the time go in, and effects come out as data.
//!
//! An event only updates a cache and queues the items that it concerns. Each item is then looked at as it stands, so a
//! missed or repeated event changes nothing, and all of this can be rebuilt from the cluster.

mod apis;
mod cache;
mod checks;
mod cleanup;
mod dispatch;
mod drift;
mod event;
mod following;
mod index;
mod inputs;
mod instances;
mod observe;
mod outbox;
mod queue;
mod repeats;
mod revisions;
mod rollouts;
pub mod tracking;
mod wake;
mod watch_id;
mod watches;
mod window;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub use cleanup::needs;
pub use event::{Effect, Event, Holding, InstanceWatch, News, Queued, Reason, Work, Write, WriteError, Written};
use jiff::Timestamp;
pub use queue::Item;
use rondo_api::Composition;
use rondo_manifest::policy::{Intervals, PruneLimit};
use rondo_objects::identity::{Key, digest};
use rondo_objects::meta;
use rondo_objects::selector::Shard;
pub use tracking::Namespace;
pub use watch_id::{Scope, WatchId};

use self::cache::Cache;
use self::queue::{Priority, WorkQueue};
use crate::batches::Pace;
use crate::symphony;

/// A reading of a clock that never goes back.
pub type Moment = Duration;

/// The present, by both clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For timers.
    pub moment: Moment,
    /// For statuses.
    pub time: Timestamp,
}

impl Now {
    fn until(self, time: Timestamp) -> Duration {
        time.duration_since(self.time).try_into().unwrap_or_default()
    }
}

/// What a watcher is responsible for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Syntheses and passes.
    All,
    /// All but passes, because the parts of a `--resource-filter` ask for their own.
    Syntheses,
    /// The passes of one part.
    Passes,
}

/// What a watcher is told at its start.
#[derive(Clone)]
pub struct Settings {
    /// What it is responsible for.
    pub duty: Duty,
    /// The id of the part whose passes it asks for; empty for the whole.
    pub part: String,
    /// The Compositions to look after.
    pub shard: Shard,
    /// The subject prefix, under which a Synthesizer's status has this shard's rollout.
    pub prefix: String,
    /// Whether there is a default remote cluster.
    pub has_remote: bool,
    /// Whether bindings must stay in the Composition's namespace.
    pub confine_bindings: bool,
    /// How fast rollouts go.
    pub pace: Pace,
    /// The prune limit of Compositions that name none.
    pub prune_limit: PruneLimit,
    /// The bounds on reconcile intervals.
    pub intervals: Intervals,
    /// How often an object is looked at while it is waited for and cannot be watched.
    pub poll_interval: Duration,
    /// How long a namespace must be gone before what remains in it is cleared; `None` never to do so.
    pub namespace_cleanup: Option<Duration>,
}

/// What is remembered about one Composition of the shard.
#[derive(Default)]
struct Track {
    uid: String,
    /// The Synthesizer in whose rollouts it takes part.
    synthesizer: Option<String>,
    /// The in-flight synthesis that has been queued.
    queued: String,
    following: following::Following,
    wake: wake::Wake,
    observed: observe::Observed,
}

/// One term as the active watcher.
pub struct Watcher {
    settings: Settings,
    now: Now,
    /// When it had first seen all of Rondo's own objects.
    began: Option<Moment>,
    /// Counts the events, which puts them in order without any server's versions.
    events: u64,
    /// Random text, and how many ids have been made from it.
    ids: (String, u64),
    queue: WorkQueue,
    cache: Cache,
    tracks: HashMap<Key, Box<Track>>,
    rollouts: BTreeMap<String, rollouts::Rollout>,
    watches: watches::Watches,
    apis: apis::Apis,
    outbox: outbox::Outbox,
    namespaces: cleanup::Namespaces,
    effects: Vec<Effect>,
}

impl Watcher {
    /// `seed` must be random, and `queued` is what the bus holds from earlier terms.
    pub fn new(settings: Settings, seed: String, queued: Queued) -> Self {
        Self {
            settings,
            now: Now::default(),
            began: None,
            events: 0,
            ids: (seed, 0),
            queue: WorkQueue::default(),
            cache: Cache::default(),
            tracks: HashMap::new(),
            rollouts: BTreeMap::new(),
            watches: Default::default(),
            apis: Default::default(),
            outbox: outbox::Outbox::new(queued),
            namespaces: Default::default(),
            effects: Vec::new(),
        }
    }

    /// Takes note of an event.
    pub fn take(&mut self, event: Event, now: Now) {
        (self.now, self.queue.now, self.events) = (now, now.moment, self.events + 1);
        self.cache.events = self.events;
        match event {
            Event::Compositions(update, version) => self.cache.compositions_changed(update, version, &mut self.queue),
            Event::Synthesizers(update) => self.cache.synthesizers_changed(update, &mut self.queue),
            Event::Revisions(update) => self.cache.revisions_changed(update, &mut self.queue),
            Event::Symphonies(update) => self.cache.symphonies_changed(update, &mut self.queue),
            Event::Slices(update, version) => self.cache.slices_changed(update, version, &mut self.queue),
            Event::Namespaces(update) => self.namespaces_changed(update),
            Event::Definitions(update) => self.definitions_changed(update),
            Event::Instances(watch, update) => self.instances_changed(&watch, update),
            Event::Objects(id, news) => self.objects_changed(&id, news),
            Event::Receipt(receipt) if self.refreshed(&receipt) || self.settings.duty == Duty::Syntheses => {}
            Event::Receipt(receipt) => self.received(receipt),
            Event::Published(work) => self.outbox.published(&work, now.moment),
            Event::Queued(queued) => self.swept(queued),
            Event::Tidied(is_done) => self.tidied(is_done),
            Event::Written(item, Ok(mut written)) => {
                self.revision_written(&item, None);
                self.api_written(&item, Ok(&mut written));
                self.queue.succeeded(item);
                self.cache.written(written, &mut self.queue);
            }
            Event::Written(item, Err(error)) => {
                self.revision_written(&item, Some(&error));
                self.api_written(&item, Err(&error));
                self.effects.extend(self.queue.failed(item, error.conflict, &error.message).map(Effect::Warn))
            }
        }
        self.began = self.began.or(self.has_listed().then_some(now.moment));
    }

    /// Looks at the next item that is due. False if there is none.
    pub fn step(&mut self, now: Now) -> bool {
        (self.now, self.queue.now) = (now, now.moment);
        let Some(item) = self.cache.can_schedule().then(|| self.queue.pop()).flatten() else { return false };
        match &item {
            Item::Composition(key) => self.composition(key),
            Item::Sweep => self.sweep(),
            _ if self.settings.duty == Duty::Passes => {}
            Item::Symphony(key) => self.symphony(key),
            Item::Api(name) => self.api(name),
            Item::Instance(crd, key) => self.instance(crd, key),
            Item::Slice(key) => self.slice(key),
            Item::Namespace(name) => self.namespace(name),
            Item::Rollout(name) => self.synthesizer(name),
        }
        true
    }

    /// What is to be done since the last call.
    pub fn effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// When `step` has something to do, if no event comes first.
    pub fn next_moment(&self) -> Option<Moment> {
        self.queue.next_moment().filter(|_| self.cache.can_schedule())
    }

    /// Whether it has seen all of Rondo's own objects. Before that it asks for no pass.
    pub fn has_listed(&self) -> bool {
        self.cache.complete()
    }

    /// The Compositions of the shard.
    pub fn compositions(&self) -> impl Iterator<Item = &Composition> {
        self.cache
            .compositions
            .values()
            .map(AsRef::as_ref)
            .filter(|one: &&Composition| self.settings.shard.holds(&one.metadata))
    }

    /// The Synthesizers that have Compositions in the shard.
    pub fn synthesizers(&self) -> impl Iterator<Item = &rondo_api::Synthesizer> {
        let used = self.rollouts.iter().filter(|(_, rollout)| rollout.has_members());
        used.filter_map(|(name, _)| self.cache.synthesizers.get(name).map(AsRef::as_ref))
    }

    /// The Compositions of a Synthesizer, if that exists.
    pub fn members(&self, synthesizer: &str) -> Option<Vec<Key>> {
        let members = self.rollouts.get(synthesizer).map(rollouts::Rollout::members).unwrap_or_default();
        self.cache.synthesizers.contains_key(synthesizer).then_some(members)
    }

    fn composition(&mut self, key: &Key) {
        let found =
            self.cache.compositions.get(key).filter(|found| self.settings.shard.holds(&found.metadata)).cloned();
        self.wake_instance(key);
        let uid = found.as_ref().map(|found| meta::uid(&found.metadata));
        let mut track = self.tracks.remove(key);
        if let Some(old) = track.take_if(|track| Some(track.uid.as_str()) != uid) {
            self.stand(key, old.synthesizer, None);
            self.watches.forget(key, &mut self.effects);
            self.outbox.forget(key);
        }
        let Some(composition) = &found else { return };
        self.notice_namespace(&key.namespace);
        let mut track = track.unwrap_or_else(|| {
            Box::new(Track {
                uid: uid.unwrap_or_default().into(),
                wake: wake::Wake::first_sight(composition),
                ..Default::default()
            })
        });
        if self.settings.duty != Duty::Passes {
            self.schedule(key, composition, &mut track);
        }
        self.outbox.disinherit(key, outbox::Kind::Synthesis);
        if self.has_listed() {
            if self.settings.duty != Duty::Syntheses {
                self.wake(key, composition, &mut track);
            }
            self.outbox.disinherit(key, outbox::Kind::Pass);
        }
        self.tracks.insert(key.clone(), track);
    }

    fn symphony(&mut self, key: &Key) {
        let Some(symphony) = self.cache.symphonies.get(key).cloned() else { return };
        self.notice_namespace(&key.namespace);
        let ours = |member: &&Composition| {
            meta::controller(&member.metadata, "Symphony")
                .is_some_and(|owner| owner.uid == meta::uid(&symphony.metadata))
        };
        let members = self.cache.members.get(key).filter_map(|member| self.cache.composition(&member)).filter(ours);
        let actions = symphony::plan(&symphony, &Vec::from_iter(members));
        if !actions.is_empty() {
            self.write(Item::Symphony(key.clone()), Priority::Status, Write::Symphony(symphony, actions));
        }
    }

    /// Has a write made for an item if it is its turn. If not, the item is looked at again when it is, and decides anew.
    fn write(&mut self, item: Item, priority: Priority, write: Write) {
        self.try_write(item, priority, write);
    }

    /// The same, and says whether it was.
    fn try_write(&mut self, item: Item, priority: Priority, write: Write) -> bool {
        let may = self.queue.may_write(&item, priority);
        self.effects.extend(may.then_some(Effect::Write(item, write)));
        may
    }

    /// A random UUID.
    fn new_id(&mut self) -> String {
        self.ids.1 += 1;
        let hex = digest(&[&self.ids.0, &self.ids.1.to_string()], 30);
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..])
    }
}
