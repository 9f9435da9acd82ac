//! Bounds how many syntheses of one Synthesizer are in flight.
//!
//! The bus has no priorities. Keeping most of a fleet's work off it is what lets an urgent synthesis overtake.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::Composition;
use rondo_objects::identity::Key;
use rondo_pacing::{Pacing, Streak};
use rondo_status::lifecycle;

use crate::clock::Moment;
use crate::owed::{self, Trigger};
use crate::watcher::queue::{Item, WorkQueue};

/// The most syntheses in flight, beyond which only urgent ones are dispatched.
const WINDOW: usize = 256;
/// The limit for work that keeps coming. A fleet that keeps failing, or whose input keeps changing, would otherwise
/// always have a whole window ahead of everybody else.
const NARROW_WINDOW: usize = 16;
/// Each retry that fails again delays the Synthesizer's next retries by this much.
const RETRY_COST: Duration = Duration::from_millis(100);
/// How often the Compositions that wait for room are queued, in case no synthesis ends.
const RECALL_INTERVAL: Duration = Duration::from_secs(1);
const RECALLS: Pacing = Pacing::every(RECALL_INTERVAL);

/// What a Composition has under way. The default is that of a Composition which has left its Synthesizer.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    /// A synthesis or a refresh is running.
    pub is_running: bool,
    /// A synthesis is running, or has yet to be reconciled for the first time.
    pub is_in_progress: bool,
    pub is_suspended: bool,
    /// The last synthesis was a retry, and failed too.
    pub retry_failed: bool,
    /// A changed input or a request has yet to be dispatched.
    pub owes_flooding_change: bool,
}

impl Activity {
    /// What the Composition itself shows.
    pub fn of(composition: &Composition) -> Self {
        Self {
            is_running: lifecycle::running(composition).is_some(),
            is_in_progress: owed::in_progress(composition),
            is_suspended: composition.spec.suspend,
            retry_failed: owed::failures(composition) > 1,
            owes_flooding_change: false,
        }
    }
}

/// A Composition that wants a place. The most urgent trigger sorts first, and then the fewest failures.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Applicant {
    pub trigger: Trigger,
    pub failures: i64,
    pub key: Key,
}

#[derive(Default)]
pub struct Window {
    running: BTreeSet<Key>,
    /// The Compositions whose synthesis is running, or has yet to be reconciled for the first time.
    in_progress: BTreeSet<Key>,
    waiting: BTreeSet<Applicant>,
    next_retry: Moment,
    recalls: Streak,
}

impl Window {
    /// Records what a Composition has under way. Each place that it frees queues the next Composition that waits.
    pub fn record(&mut self, queue: &mut WorkQueue, key: &Key, activity: Activity) {
        if activity.is_in_progress && !activity.is_suspended {
            self.in_progress.insert(key.clone());
        } else if self.in_progress.remove(key) {
            self.call_waiting(queue, 1);
        }

        if activity.is_running {
            self.running.insert(key.clone());
        } else if self.running.remove(key) {
            if activity.retry_failed {
                self.next_retry = self.next_retry.max(queue.now) + RETRY_COST;
            }
            self.call_waiting(queue, 1);
        }
    }

    /// Whether there is room for a dispatch. If not, the Composition is queued when there may be.
    /// `in_rounds` is the number of Compositions whose changes keep coming.
    pub fn has_room(
        &mut self,
        queue: &mut WorkQueue,
        synthesizer: &str,
        applicant: Applicant,
        in_rounds: usize,
    ) -> bool {
        let has_free_place = match applicant.trigger {
            Trigger::Retry => queue.now >= self.next_retry && self.running.len() < NARROW_WINDOW,
            Trigger::InputModified if in_rounds >= NARROW_WINDOW => self.in_progress.len() < NARROW_WINDOW,
            _ => self.running.len() < WINDOW,
        };
        let replaces_its_own = self.running.contains(&applicant.key);
        if has_free_place || replaces_its_own || applicant.trigger.is_urgent() {
            return true;
        }

        self.waiting.insert(applicant);
        queue.add_after(RECALL_INTERVAL, Item::Rollout(synthesizer.into()));
        false
    }

    /// Queues more of the Compositions that wait, since some that were called may no longer have needed their place.
    pub fn recall(&mut self, queue: &mut WorkQueue, synthesizer: &str) {
        if self.waiting.is_empty() {
            return;
        }
        // Each look at a waiting Composition leads here again, so without a pause the watcher would never rest.
        if self.recalls.paused_until(RECALLS, synthesizer, queue.now).is_none() {
            self.recalls.record(RECALLS, queue.now);
            self.call_waiting(queue, (WINDOW / 2).saturating_sub(self.running.len()));
        }
        queue.add_at(self.recalls.next_allowed(RECALLS, synthesizer), Item::Rollout(synthesizer.into()));
    }

    fn call_waiting(&mut self, queue: &mut WorkQueue, count: usize) {
        queue.add_compositions((0..count).map_while(|_| self.waiting.pop_first()).map(|applicant| applicant.key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_window_lets_only_urgent_work_in_and_calls_the_next_when_a_synthesis_ends() {
        let mut queue = WorkQueue::default();
        let mut window = Window::default();
        let key = |number: usize| Key::new("a", &number.to_string());
        for number in 0..WINDOW {
            window.record(&mut queue, &key(number), Activity { is_running: true, ..Activity::default() });
        }

        let mut has_room =
            |number, trigger| window.has_room(&mut queue, "s", Applicant { trigger, failures: 0, key: key(number) }, 0);
        assert!(has_room(1000, Trigger::CompositionModified));
        assert!(has_room(0, Trigger::InputModified));
        assert!(!has_room(1001, Trigger::SynthesizerModified));
        assert!(!has_room(1002, Trigger::InputModified));

        window.record(&mut queue, &key(0), Activity::default());
        assert_eq!([queue.pop(), queue.pop()], [Some(Item::Composition(key(1002))), None]);
    }
}
