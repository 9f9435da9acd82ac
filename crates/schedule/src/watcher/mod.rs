//! The watcher as a state machine: events and the time go in, and effects come out as data.
//!
//! An event only updates a cache and queues the [`Item`]s that it concerns. [`Watcher::step`] then hands each item to
//! its controller, which *looks* at it: the controller decides from the item's present state, and not from the event.
//! So a missed or repeated event changes nothing, and all state can be rebuilt from the cluster.
//!
//! | Item | Controller | Decides |
//! |---|---|---|
//! | Composition | `syntheses` | when it is synthesized or refreshed, and when its deletion may begin |
//! | Composition | `reconciles` | when the applier is asked to reconcile it: drift, timers and retries |
//! | Rollout, History | `rollouts` | a Synthesizer's revisions and snapshots, its rollout and its status |
//! | Api, Instance | `apis` | the CRD of a typed API, and the Composition of each instance |
//! | Symphony | `symphonies` | its Compositions |
//! | Slice, Namespace | `cleanup` | when leftovers are deleted |
//! | InterimWrites | `interim` | when a status is written that only says that a stage is at work |
//! | Sweep | `outbox` | when lost messages are published again |
//!
//! The controllers share one `Context`, which holds the caches, the queue and the effects.

mod apis;
mod cache;
mod cleanup;
mod compositions;
mod context;
mod credentials;
mod effect;
mod event;
mod index;
mod interim;
mod outbox;
mod queue;
mod reconciles;
mod refusals;
mod rollouts;
mod settings;
mod symphonies;
mod syntheses;
#[cfg(test)]
mod testing;
pub mod tracking;
mod unwritten;
mod watch_id;
mod watches;

use rondo_api::{Composition, Synthesizer};
use rondo_objects::identity::Key;

pub use self::apis::{CrdPlanning, PlannedCrd};
use self::apis::{Definitions, ServedApis, instances};
use self::cleanup::namespaces::NamespaceCleanup;
use self::cleanup::slices;
pub use self::cleanup::slices::needs;
use self::compositions::Compositions;
use self::context::Context;
pub use self::effect::{Effect, FinalizerChange, Reason, Work, Write};
pub use self::event::{Event, News, Queued, WatchDenied, WriteError, Written};
pub use self::queue::Item;
use self::rollouts::Rollouts;
pub use self::settings::{Duty, Settings};
use self::syntheses::Syntheses;
pub use self::tracking::Namespace;
pub use self::watch_id::{InstanceWatch, Scope, WatchId};
pub use crate::clock::{Moment, Now};

/// One term as the active watcher. It routes events to the caches, and items to their controllers.
pub struct Watcher {
    cx: Context,
    compositions: Compositions,
    syntheses: Syntheses,
    rollouts: Rollouts,
    served_apis: ServedApis,
    definitions: Definitions,
    namespaces: NamespaceCleanup,
}

impl Watcher {
    /// Begins a term. `seed` must be random, and `queued` is what the bus holds from earlier terms.
    pub fn new(settings: Settings, seed: String, queued: Queued) -> Self {
        Self {
            cx: Context::new(settings, seed, queued),
            compositions: Compositions::default(),
            syntheses: Syntheses::default(),
            rollouts: Rollouts::default(),
            served_apis: ServedApis::default(),
            definitions: Definitions::default(),
            namespaces: NamespaceCleanup::default(),
        }
    }

    /// Takes note of an event.
    pub fn take(&mut self, event: Event, now: Now) {
        let cx = &mut self.cx;
        cx.set_time(now);
        cx.cache.event_number += 1;

        match event {
            Event::Compositions(update, version) => cx.cache.compositions_changed(update, version, &mut cx.queue),
            Event::Synthesizers(update) => cx.cache.synthesizers_changed(update, &mut cx.queue),
            Event::Revisions(update) => cx.cache.revisions_changed(update, &mut cx.queue),
            Event::Snapshots(update) => {
                self.rollouts.snapshots_changed(&update);
                cx.cache.snapshots_changed(update, &mut cx.queue);
            }
            Event::Symphonies(update) => cx.cache.symphonies_changed(update, &mut cx.queue),
            Event::Slices(update, version) => cx.cache.slices_changed(update, version, &mut cx.queue),
            Event::Namespaces(update) => self.namespaces.changed(cx, update),
            Event::Definitions(update) => self.served_apis.definitions_changed(cx, update),
            Event::Instances(watch, update) => self.served_apis.instances_changed(cx, &watch, update),
            Event::CrdPlanned(planned) => self.definitions.plans.receive(cx, *planned),
            Event::Objects(id, news) => self.compositions.watch_reported(cx, &id, news),
            Event::Receipt(receipt) => self.compositions.receive(cx, receipt),
            Event::Published(work) => cx.outbox.published(&work, now.moment),
            Event::Queued(queued) => cx.publish_lost(queued),
            Event::Tidied(is_done) => cx.outbox.tidied(is_done, &mut cx.queue),
            Event::Written(item, result) => {
                self.rollouts.write_ended(cx, &item, result.as_ref().err());
                match result {
                    Ok(written) => self.write_succeeded(item, written),
                    Err(error) => self.write_failed(item, &error),
                }
            }
        }

        if self.cx.listed_at.is_none() && self.has_listed() {
            self.cx.listed_at = Some(now.moment);
        }
    }

    fn write_succeeded(&mut self, item: Item, mut written: Written) {
        let cx = &mut self.cx;
        match &item {
            Item::Api(name) => {
                self.definitions.write_succeeded(cx, &mut self.served_apis, name, written.definition.take());
            }
            Item::Instance(crd, _) => {
                if let Some(instance) = written.instance.take() {
                    self.served_apis.put_instance_if_newer(cx, crd, instance);
                }
            }
            _ => {}
        }
        cx.queue.write_succeeded(item);
        cx.cache.written(written, &mut cx.queue);
    }

    fn write_failed(&mut self, item: Item, error: &WriteError) {
        let cx = &mut self.cx;
        if let Item::Api(name) = &item {
            self.definitions.write_failed(cx, name, error);
        }
        cx.write_failed(item, error);
    }

    /// Looks at the next item that is due, and returns whether there was one.
    pub fn step(&mut self, now: Now) -> bool {
        let cx = &mut self.cx;
        cx.set_time(now);
        if !cx.cache.can_schedule() {
            return false;
        }
        let Some(item) = cx.queue.pop() else { return false };

        match &item {
            Item::Composition(key) => self.look_at_composition(key),
            Item::Sweep => cx.outbox.sweep(cx.settings.duty, &mut cx.queue, &mut cx.effects),
            _ if !cx.settings.duty.includes_syntheses() => {}
            Item::InterimWrites => cx.interim.give_turn(&mut cx.queue),
            Item::Rollout(name) => self.look_at_synthesizer(name),
            Item::History(name) => self.rollouts.look_at_history(cx, name),
            Item::Api(name) => self.definitions.look(cx, &self.served_apis, name),
            Item::Instance(crd, key) => instances::look(cx, &self.served_apis, crd, key),
            Item::Namespace(name) => self.namespaces.look(cx, name),
            Item::Symphony(key) => {
                if let Some(symphony) = cx.cache.symphonies.get(key).cloned() {
                    self.namespaces.notice_object_in(cx, &key.namespace);
                    symphonies::look(cx, key, symphony);
                }
            }
            Item::Slice(key) => {
                if let Some(slice) = cx.cache.slices.get(key).cloned() {
                    self.namespaces.notice_object_in(cx, &key.namespace);
                    slices::look(cx, slice);
                }
            }
        }
        true
    }

    fn look_at_composition(&mut self, key: &Key) {
        let cx = &mut self.cx;
        self.served_apis.queue_instances_of_composition(cx, key);

        let composition = cx.cache.compositions.get(key).filter(|found| cx.is_in_shard(found)).cloned();
        if composition.is_some() {
            self.namespaces.notice_object_in(cx, &key.namespace);
        }
        self.compositions.look(cx, &mut self.syntheses, &mut self.rollouts, key, composition);
    }

    fn look_at_synthesizer(&mut self, name: &String) {
        let cx = &mut self.cx;
        if let Some(synthesizer) = cx.cache.synthesizers.get(name).cloned() {
            self.syntheses.admit_waiting(cx, name);
            self.rollouts.look(cx, name, &synthesizer);
        } else {
            self.rollouts.look_at_deleted(cx, name);
            if !self.rollouts.knows(name) {
                self.syntheses.forget_synthesizer(name);
            }
        }
    }

    /// Hands over the effects that have come up since the last call.
    pub fn effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.cx.effects)
    }

    /// When [`Watcher::step`] next has something to do, if no event comes first.
    pub fn next_moment(&self) -> Option<Moment> {
        if !self.cx.cache.can_schedule() {
            return None;
        }
        self.cx.queue.next_moment()
    }

    /// Whether the watcher has seen all of Rondo's own objects. Before that it asks for no reconcile.
    pub fn has_listed(&self) -> bool {
        self.cx.cache.is_complete()
    }

    /// The Compositions of the shard.
    pub fn compositions(&self) -> impl Iterator<Item = &Composition> {
        let all = self.cx.cache.compositions.values().map(AsRef::as_ref);
        all.filter(|composition| self.cx.is_in_shard(composition))
    }

    /// The Synthesizers that have Compositions in the shard.
    pub fn synthesizers(&self) -> impl Iterator<Item = &Synthesizer> {
        let names = self.rollouts.synthesizers_in_use();
        names.filter_map(|name| self.cx.cache.synthesizers.get(name).map(AsRef::as_ref))
    }

    /// A Synthesizer's Compositions in the shard; `None` if the Synthesizer does not exist.
    pub fn members(&self, synthesizer: &str) -> Option<Vec<Key>> {
        self.cx.cache.synthesizers.contains_key(synthesizer).then(|| self.rollouts.members(synthesizer))
    }
}
