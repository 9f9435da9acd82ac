//! Postpones the statuses that only say that a stage is at work.
//!
//! Most work ends within moments, and its outcome replaces such an *interim* status. So one is written only when it
//! has held for a second. Only a few are written each second, since work that is slow because the API server is busy
//! would be slowed further by more writes.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::queue::{Item, WorkQueue};
use crate::clock::Moment;

/// How long an interim status has to hold before it is written.
const PATIENCE: Duration = Duration::from_secs(1);
/// The least time between two interim statuses becoming due.
const GAP: Duration = Duration::from_millis(100);

enum Turn {
    /// The item is in line, and has its turn no sooner than this.
    Waiting(Moment),
    Due,
}

/// The items that have an interim status to write.
#[derive(Default)]
pub struct InterimWrites {
    turns: HashMap<Item, Turn>,
    line: BTreeSet<(Moment, Item)>,
    /// The earliest time for the next turn.
    next_turn: Moment,
    /// Whether the next turn goes to the item that has waited longest.
    is_turn_of_oldest: bool,
}

impl InterimWrites {
    /// Whether an item may write its interim status now. If not, it is queued when it may.
    pub fn is_due(&mut self, queue: &mut WorkQueue, item: &Item) -> bool {
        if let Some(turn) = self.turns.get(item) {
            return matches!(turn, Turn::Due);
        }
        let earliest = queue.now + PATIENCE;
        self.turns.insert(item.clone(), Turn::Waiting(earliest));
        self.line.insert((earliest, item.clone()));
        queue.add_at(earliest, Item::InterimWrites);
        false
    }

    /// Takes note that an item has no interim status to write any more.
    pub fn forget(&mut self, item: &Item) {
        if let Some(Turn::Waiting(earliest)) = self.turns.remove(item) {
            self.line.remove(&(earliest, item.clone()));
        }
    }

    /// Queues one item, if it is time. Turns go alternately to the latest comer, so that a single edit does not wait
    /// behind a whole fleet, and to the earliest, so that none waits for ever.
    pub fn give_turn(&mut self, queue: &mut WorkQueue) {
        let mut patient = self.line.range(..=(queue.now, Item::LAST));
        let chosen = if self.is_turn_of_oldest { patient.next() } else { patient.next_back() };
        if self.next_turn <= queue.now
            && let Some(place @ (_, item)) = &chosen.cloned()
        {
            self.is_turn_of_oldest = !self.is_turn_of_oldest;
            self.line.remove(place);
            self.next_turn = queue.now + GAP;
            self.turns.insert(item.clone(), Turn::Due);
            queue.add(item.clone());
        }
        if let Some(time) = self.time_of_next_turn() {
            queue.add_at(time, Item::InterimWrites);
        }
    }

    fn time_of_next_turn(&self) -> Option<Moment> {
        self.line.first().map(|(earliest, _)| self.next_turn.max(*earliest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statuses_that_last_are_due_after_a_second_and_then_one_by_one() {
        let items = ["a", "b", "c", "d"].map(|name| Item::Api(name.into()));
        let mut queue = WorkQueue::default();
        let mut writes = InterimWrites::default();
        assert!(items.iter().all(|item| !writes.is_due(&mut queue, item)));
        writes.forget(&items[1]);

        let mut turns = Vec::new();
        while let Some(time) = queue.next_moment() {
            queue.now = time;
            while let Some(item) = queue.pop() {
                match item {
                    Item::InterimWrites => writes.give_turn(&mut queue),
                    item => turns.push((time.as_millis(), writes.is_due(&mut queue, &item), item)),
                }
            }
        }
        let [a, _, c, d] = items;
        assert_eq!(turns, [(1000, true, d), (1100, true, a), (1200, true, c)]);
    }
}
