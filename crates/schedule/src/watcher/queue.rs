//! What the watcher has to look at, now or later, and the writes that come of it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use rondo_objects::identity::Key;
use rondo_pacing::backoff;

use super::Moment;
use crate::owed::Trigger;

/// The most items that are being written for at once.
const WRITERS: usize = 16;
/// Timers further off than this are brought forward; whoever set them sets them again.
const HORIZON: Duration = Duration::from_secs(86_400);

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
    /// The rollout of a Synthesizer.
    Rollout(String),
    /// The messages that are owed.
    Sweep,
}

/// The order in which writes go out when there are too many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A new Composition's finalizer counts as its initial synthesis.
    Dispatch(Trigger),
    Status,
    Cleanup,
}

#[derive(Default)]
pub struct WorkQueue {
    pub now: Moment,
    /// Compositions with news of their own, which do not wait for a round over a whole fleet. Only events add to them.
    prompt: BTreeSet<Key>,
    /// Items are looked at in rounds, so that those that keep coming up cannot starve the rest.
    round: BTreeSet<Item>,
    due: BTreeSet<Item>,
    timers: BTreeSet<(Moment, Item)>,
    timer_of: HashMap<Item, Moment>,
    /// The items that are being written for, and whether each has to be looked at again afterwards.
    writing: HashMap<Item, bool>,
    /// Items that want to write and found no room, by priority and then by arrival.
    backlog: BTreeSet<(Priority, u64, Item)>,
    backlogged: HashMap<Item, (Priority, u64)>,
    arrivals: u64,
    /// The item that has just left the backlog.
    called: Option<Item>,
    failures: HashMap<Item, u32>,
}

impl WorkQueue {
    pub fn add(&mut self, item: Item) {
        self.due.insert(item);
    }

    pub fn add_promptly(&mut self, composition: Key) {
        self.prompt.insert(composition);
    }

    pub fn compositions(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.due.extend(keys.into_iter().map(Item::Composition));
    }

    /// An item has one timer, the earliest. Looking at it sets those that are still needed again.
    pub fn at(&mut self, time: Moment, item: Item) {
        match self.timer_of.get(&item) {
            Some(earlier) if *earlier <= time => return,
            Some(later) => drop(self.timers.remove(&(*later, item.clone()))),
            None => {}
        }
        self.timer_of.insert(item.clone(), time);
        self.timers.insert((time, item));
    }

    pub fn after(&mut self, delay: Duration, item: Item) {
        self.at(self.now + delay.min(HORIZON), item);
    }

    pub fn next_moment(&self) -> Option<Moment> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// The next item to look at.
    pub fn pop(&mut self) -> Option<Item> {
        self.called = None;
        while self.next_moment().is_some_and(|time| time <= self.now) {
            let (_, item) = self.timers.pop_first()?;
            self.timer_of.remove(&item);
            self.due.insert(item);
        }
        if let Some(item) = self.prompt.pop_first().map(Item::Composition) {
            self.round.remove(&item);
            self.due.remove(&item);
            return Some(item);
        }
        if self.round.is_empty()
            && self.writing.len() < WRITERS
            && let Some((_, _, item)) = self.backlog.pop_first()
        {
            self.backlogged.remove(&item);
            self.called = Some(item.clone());
            return Some(item);
        }
        if self.round.is_empty() {
            self.round = std::mem::take(&mut self.due);
        }
        self.round.pop_first().inspect(|item| _ = self.due.remove(item))
    }

    /// Whether it is an item's turn to write. If not, it comes up again when it is.
    pub fn may_write(&mut self, item: &Item, priority: Priority) -> bool {
        if let Some(again) = self.writing.get_mut(item) {
            *again = true;
        } else if self.called.as_ref() == Some(item) || self.backlog.is_empty() && self.writing.len() < WRITERS {
            self.writing.insert(item.clone(), false);
            return true;
        } else {
            self.arrivals += 1;
            let mut arrival = self.arrivals;
            if let Some((old_priority, old_arrival)) = self.backlogged.get(item) {
                self.backlog.remove(&(*old_priority, *old_arrival, item.clone()));
                arrival = *old_arrival;
            }
            self.backlogged.insert(item.clone(), (priority, arrival));
            self.backlog.insert((priority, arrival, item.clone()));
        }
        false
    }

    pub fn succeeded(&mut self, item: Item) {
        self.failures.remove(&item);
        match (self.writing.remove(&item), item) {
            (Some(true), Item::Composition(key)) => self.add_promptly(key),
            (Some(true), item) => self.add(item),
            _ => {}
        }
    }

    /// Has a failed write decided anew after a backoff. Returns what is to be logged.
    pub fn failed(&mut self, item: Item, conflict: bool, message: &str) -> Option<String> {
        let again = self.writing.remove(&item) == Some(true);
        let failures = *self.failures.entry(item.clone()).and_modify(|failures| *failures += 1).or_insert(1);
        let (name, routine) = (format!("{item:?}"), conflict && failures < 5);
        self.due.extend((routine && again).then(|| item.clone()));
        self.after(backoff::PASSING.delay(failures, &name), item);
        (!routine).then(|| format!("will try again for {name}: {message}"))
    }

    /// Forgets the failures of something that no longer exists.
    pub fn forget(&mut self, item: &Item) {
        self.failures.remove(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_that_keeps_coming_up_starves_no_other() {
        let (mut queue, busy) = (WorkQueue::default(), Item::Composition(Key::new("a", "a")));
        queue.add(Item::Sweep);
        let next = |_| {
            queue.add(busy.clone());
            queue.pop()
        };
        assert_eq!([0; 3].map(next), [busy.clone(), Item::Sweep, busy.clone()].map(Some));
    }

    #[test]
    fn a_composition_with_news_overtakes_a_round_and_is_looked_at_once() {
        let (mut queue, [a, b, c]) = (WorkQueue::default(), ["a", "b", "c"].map(|name| Key::new("", name)));
        queue.compositions([&a, &b, &c].map(Key::clone));
        assert_eq!(queue.pop(), Some(Item::Composition(a)));
        queue.add_promptly(c.clone());
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| queue.pop())), [c, b].map(Item::Composition));
    }
}
