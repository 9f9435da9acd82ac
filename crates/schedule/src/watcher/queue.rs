//! What the watcher has to look at, now or later, and whose turn it is to write.
//!
//! Only a few writes are under way at once, and at most one for each item. An item that finds no room joins a backlog
//! without its write, and is looked at afresh when there is room. So no write is ever made from a stale decision.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use rondo_objects::identity::Key;
use rondo_pacing::{Pacing, Streak, backoff};

use crate::clock::Moment;
use crate::owed::Trigger;

/// The most writes that are under way at once.
const MAX_WRITES: usize = 16;
/// Delays longer than this are cut short. The controller then sets its timer again.
const LONGEST_DELAY: Duration = Duration::from_secs(86_400);
const WRITE_RETRIES: Pacing = Pacing::backing_off(backoff::PASSING);

/// Something to look at. Compositions come before rollouts, which need to know where all of them stand.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Item {
    /// A Composition.
    Composition(Key),
    /// A Symphony.
    Symphony(Key),
    /// The API of a Synthesizer.
    Api(String),
    /// An instance, with the name of its CRD.
    Instance(String, Key),
    /// A slice, which may be unused.
    Slice(Key),
    /// A namespace, which may have vanished.
    Namespace(String),
    /// The newest revision and the rollout of a Synthesizer.
    Rollout(String),
    /// The snapshots and the older revisions of a Synthesizer.
    History(String),
    /// The interim statuses that wait to be written.
    InterimWrites,
    /// The messages that are owed, which the bus may have lost.
    Sweep,
}

impl Item {
    /// The item that sorts after all others.
    pub(super) const LAST: Self = Self::Sweep;
}

/// The order in which writes go out when there are too many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Dispatch(Trigger),
    Status,
    Cleanup,
}

impl Priority {
    /// For a write that a first synthesis has to wait for, such as a finalizer or a revision.
    pub const PREREQUISITE: Self = Self::Dispatch(Trigger::Initial);
}

struct WriteUnderWay {
    /// Whether the item has wanted to write again meanwhile, and so has to be looked at afterwards.
    wants_another: bool,
}

/// What the queue knows about a write that has failed.
pub struct FailedWrite {
    pub in_a_row: u32,
    /// Whether the item wanted to write again while the write was under way.
    pub wants_another_write: bool,
}

#[derive(Default)]
pub struct WorkQueue {
    pub now: Moment,
    /// Compositions that have changed themselves, and do not wait for a round over a whole fleet. Only events add here.
    prompt: BTreeSet<Key>,
    /// Items are looked at in rounds, so that an item that keeps coming up cannot starve the rest.
    this_round: BTreeSet<Item>,
    next_round: BTreeSet<Item>,
    timers: BTreeSet<(Moment, Item)>,
    timer_of: HashMap<Item, Moment>,
    writes: HashMap<Item, WriteUnderWay>,
    backlog: Backlog,
    /// The item that is being looked at because it has just left the backlog.
    called: Option<Item>,
    failures: HashMap<Item, Streak>,
}

impl WorkQueue {
    pub fn add(&mut self, item: Item) {
        self.next_round.insert(item);
    }

    pub fn add_promptly(&mut self, composition: Key) {
        self.prompt.insert(composition);
    }

    pub fn add_compositions(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.next_round.extend(keys.into_iter().map(Item::Composition));
    }

    /// Sets a timer. An item keeps only its earliest timer, so each look has to set again those that it still needs.
    pub fn add_at(&mut self, time: Moment, item: Item) {
        match self.timer_of.get(&item) {
            Some(earlier) if *earlier <= time => return,
            Some(later) => _ = self.timers.remove(&(*later, item.clone())),
            None => {}
        }
        self.timer_of.insert(item.clone(), time);
        self.timers.insert((time, item));
    }

    pub fn add_after(&mut self, delay: Duration, item: Item) {
        self.add_at(self.now + delay.min(LONGEST_DELAY), item);
    }

    pub fn next_moment(&self) -> Option<Moment> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// The next item to look at.
    pub fn pop(&mut self) -> Option<Item> {
        self.called = None;
        self.fire_timers();

        if let Some(key) = self.prompt.pop_first() {
            let item = Item::Composition(key);
            self.this_round.remove(&item);
            self.next_round.remove(&item);
            return Some(item);
        }

        if self.this_round.is_empty() {
            if self.writes.len() < MAX_WRITES
                && let Some(item) = self.backlog.pop()
            {
                self.called = Some(item.clone());
                return Some(item);
            }
            self.this_round = std::mem::take(&mut self.next_round);
        }
        let item = self.this_round.pop_first()?;
        self.next_round.remove(&item);
        Some(item)
    }

    fn fire_timers(&mut self) {
        while self.next_moment().is_some_and(|time| time <= self.now)
            && let Some((_, item)) = self.timers.pop_first()
        {
            self.timer_of.remove(&item);
            self.add(item);
        }
    }

    pub fn is_writing(&self, item: &Item) -> bool {
        self.writes.contains_key(item)
    }

    /// Takes a place for an item's write, and returns whether there was one. If not, the item comes up when there is.
    pub fn begin_write(&mut self, item: &Item, priority: Priority) -> bool {
        if let Some(under_way) = self.writes.get_mut(item) {
            under_way.wants_another = true;
            return false;
        }

        let has_room = self.backlog.is_empty() && self.writes.len() < MAX_WRITES;
        if has_room || self.called.as_ref() == Some(item) {
            self.writes.insert(item.clone(), WriteUnderWay { wants_another: false });
            return true;
        }
        self.backlog.push(item, priority);
        false
    }

    /// Frees the place of an item's write, and returns whether the item has wanted another meanwhile.
    fn end_write(&mut self, item: &Item) -> bool {
        self.writes.remove(item).is_some_and(|write| write.wants_another)
    }

    pub fn write_succeeded(&mut self, item: Item) {
        self.failures.remove(&item);
        if self.end_write(&item) {
            match item {
                Item::Composition(key) => self.add_promptly(key),
                other => self.add(other),
            }
        }
    }

    /// Has the item looked at again after a backoff.
    pub fn write_failed(&mut self, item: &Item) -> FailedWrite {
        let failures = self.failures.entry(item.clone()).or_default();
        failures.record(WRITE_RETRIES, self.now);
        let in_a_row = failures.length();
        let retry = failures.next_allowed(WRITE_RETRIES, &format!("{item:?}"));

        self.add_at(retry, item.clone());
        FailedWrite { in_a_row, wants_another_write: self.end_write(item) }
    }

    /// Forgets the failed writes of something that no longer exists.
    pub fn forget(&mut self, item: &Item) {
        self.failures.remove(item);
    }
}

/// The items that want to write and have found no room, by priority and then by arrival.
#[derive(Default)]
struct Backlog {
    line: BTreeSet<(Priority, u64, Item)>,
    place_of: HashMap<Item, (Priority, u64)>,
    arrivals: u64,
}

impl Backlog {
    fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    /// Adds an item. An item that is waiting already gets the new priority, and keeps its time of arrival.
    fn push(&mut self, item: &Item, priority: Priority) {
        self.arrivals += 1;
        let mut arrival = self.arrivals;
        if let Some(&(old_priority, old_arrival)) = self.place_of.get(item) {
            self.line.remove(&(old_priority, old_arrival, item.clone()));
            arrival = old_arrival;
        }
        self.place_of.insert(item.clone(), (priority, arrival));
        self.line.insert((priority, arrival, item.clone()));
    }

    fn pop(&mut self) -> Option<Item> {
        let (_, _, item) = self.line.pop_first()?;
        self.place_of.remove(&item);
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_that_keeps_coming_up_starves_no_other() {
        let mut queue = WorkQueue::default();
        let busy = Item::Composition(Key::new("a", "a"));
        queue.add(Item::Sweep);
        let next = |_| {
            queue.add(busy.clone());
            queue.pop()
        };
        assert_eq!([0; 3].map(next), [busy.clone(), Item::Sweep, busy.clone()].map(Some));
    }

    #[test]
    fn a_composition_that_has_changed_overtakes_a_round_and_is_looked_at_once() {
        let mut queue = WorkQueue::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| Key::new("", name));
        queue.add_compositions([&a, &b, &c].map(Key::clone));
        assert_eq!(queue.pop(), Some(Item::Composition(a)));
        queue.add_promptly(c.clone());
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| queue.pop())), [c, b].map(Item::Composition));
    }

    #[test]
    fn the_most_urgent_of_the_backlog_gets_the_next_free_place() {
        let mut queue = WorkQueue::default();
        let item = |number: usize| Item::Api(number.to_string());
        assert!((0..MAX_WRITES).all(|number| queue.begin_write(&item(number), Priority::Status)));
        assert!(!queue.begin_write(&item(100), Priority::Cleanup));
        assert!(!queue.begin_write(&item(101), Priority::PREREQUISITE));
        assert_eq!(queue.pop(), None);

        queue.write_succeeded(item(0));
        assert_eq!(queue.pop(), Some(item(101)));
        assert!(queue.begin_write(&item(101), Priority::PREREQUISITE));
        assert_eq!(queue.pop(), None);
    }
}
