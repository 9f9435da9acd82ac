//! What all controllers share: the caches that they read, and the queue and the effects that they add to.

use std::cell::Cell;

use rondo_api::Composition;
use rondo_objects::identity::{Key, digest};
use rondo_objects::words::count;

use super::cache::WatcherCache;
use super::effect::{Effect, Work, Write};
use super::event::{Queued, WriteError};
use super::interim::InterimWrites;
use super::outbox::Outbox;
use super::queue::{Item, Priority, WorkQueue};
use super::refusals::{Refusals, WriteKind};
use super::settings::Settings;
use super::unwritten::UnwrittenStatuses;
use super::watches::{Interests, Purpose, Watches};
use crate::clock::{Moment, Now};

/// So many conflicts in a row are more than the usual race with a watch, and are logged.
const CONFLICTS_WORTH_A_WARNING: u32 = 5;

pub struct Context {
    pub settings: Settings,
    pub now: Now,
    /// When the watcher had first seen all of Rondo's own objects.
    pub listed_at: Option<Moment>,
    /// Rondo's own objects.
    pub cache: WatcherCache,
    /// The metadata of all other objects that matter: inputs, lookups and applied objects.
    pub watches: Watches,
    pub queue: WorkQueue,
    pub outbox: Outbox,
    pub refusals: Refusals,
    pub interim: InterimWrites,
    pub unwritten: UnwrittenStatuses,
    pub effects: Vec<Effect>,
    pub ids: Ids,
}

impl Context {
    pub fn new(settings: Settings, seed: String, queued: Queued) -> Self {
        Self {
            cache: WatcherCache::new(&settings),
            settings,
            now: Now::default(),
            listed_at: None,
            watches: Watches::default(),
            queue: WorkQueue::default(),
            outbox: Outbox::new(queued),
            refusals: Refusals::default(),
            interim: InterimWrites::default(),
            unwritten: UnwrittenStatuses::default(),
            effects: Vec::new(),
            ids: Ids { seed, made: Cell::new(0) },
        }
    }

    pub fn set_time(&mut self, now: Now) {
        self.now = now;
        self.queue.now = now.moment;
    }

    pub fn is_in_shard(&self, composition: &Composition) -> bool {
        self.settings.shard.holds(&composition.metadata)
    }

    /// Asks for a write if it is the item's turn, and returns whether it was. If not, the write is dropped: the item
    /// is looked at again when its turn comes, and its controller decides anew. A write that the server has just
    /// refused has no turn, which leaves room for the write that tells of the refusal.
    pub fn write(&mut self, item: Item, priority: Priority, write: Write) -> bool {
        let kind = WriteKind::of(&write);
        if let Some(refusal) = kind.and_then(|kind| self.refusals.get(&item, kind))
            && self.now.moment < refusal.retry_at
        {
            self.queue.add_at(refusal.retry_at, item);
            return false;
        }
        if !self.queue.begin_write(&item, priority) {
            return false;
        }

        if let Some(kind) = kind {
            self.refusals.write_began(&item, kind);
        }
        self.effects.push(Effect::Write(item, write));
        true
    }

    /// Has an item whose write failed looked at again after a backoff.
    pub fn write_failed(&mut self, item: Item, error: &WriteError) {
        let failed = self.queue.write_failed(&item);
        if !error.conflict || failed.in_a_row >= CONFLICTS_WORTH_A_WARNING {
            self.effects.push(Effect::Warn(format!("will try again for {item:?}: {}", error.message)));
        } else if failed.wants_another_write {
            self.queue.add(item);
        }
    }

    /// Publishes work, and again if it gets lost, until it is settled in the outbox.
    pub fn publish(&mut self, work: Work) {
        self.send(work.clone());
        self.outbox.add_publishing(work, &mut self.queue);
    }

    /// Takes the list of what the bus holds, if the bus could be asked, and publishes again what it has lost.
    pub fn publish_lost(&mut self, queued: Option<Queued>) {
        let lost = self.outbox.find_lost(queued, &mut self.queue);
        if !lost.is_empty() {
            let messages = count(lost.len(), "message");
            self.effects.push(Effect::Note(format!("publishing again {messages} that NATS may have lost")));
        }
        for work in lost {
            self.send(work);
        }
    }

    fn send(&mut self, work: Work) {
        let unwritten = self.unwritten.get(&work.job().into()).cloned().map(Box::new);
        self.effects.push(Effect::Publish(work, unwritten));
    }

    /// Takes note of work that somebody else has published, so that it is published again if it gets lost.
    pub fn expect(&mut self, work: Work) {
        self.outbox.add_published(work, &mut self.queue);
    }

    /// Publishes work, unless an earlier watcher's message for it is still on the bus.
    pub fn publish_unless_inherited(&mut self, work: Work) {
        if self.outbox.is_inherited(&work.job().into(), work.kind()) {
            self.expect(work);
        } else {
            self.publish(work);
        }
    }

    /// Replaces a Composition's interests for one purpose, and starts and stops watches as needed.
    pub fn subscribe(&mut self, composition: &Key, purpose: Purpose, interests: Interests) {
        self.watches.subscribe(composition, purpose, interests, &mut self.effects);
    }
}

/// Makes UUIDs from a random seed, so that the watcher itself needs no source of randomness.
pub struct Ids {
    seed: String,
    made: Cell<u64>,
}

impl Ids {
    pub fn new_uuid(&self) -> String {
        self.new_uuid_ending_in(&self.new_digits(12))
    }

    /// A new UUID whose last twelve digits are given.
    pub fn new_uuid_ending_in(&self, suffix: &str) -> String {
        let hex = self.new_digits(18);
        format!("{}-{}-4{}-8{}-{suffix}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..])
    }

    fn new_digits(&self, length: usize) -> String {
        self.made.set(self.made.get() + 1);
        digest(&[&self.seed, &self.made.get().to_string()], length)
    }
}
