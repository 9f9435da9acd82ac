//! Bounds the syntheses of one Synthesizer that are in flight, so that a fleet leaves the stages to others too.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::Composition;
use rondo_objects::identity::Key;
use rondo_status::lifecycle;

use super::queue::Item;
use super::rollouts::Rollout;
use super::{Moment, Watcher};
use crate::owed::{self, Trigger};

/// How often those that wait for room are called, should no synthesis end.
const RECALL: Duration = Duration::from_secs(1);

/// The most syntheses of one Synthesizer that are in flight before only urgent ones are dispatched. The queue knows
/// no priorities, so this is what lets those overtake a change to a whole fleet.
const WINDOW: usize = 256;
/// The same for work that keeps coming. A fleet that keeps failing, or whose input keeps changing, would otherwise keep a
/// whole window ahead of everybody else.
const NARROW_WINDOW: usize = 16;
/// What each retry that fails again adds to the wait of the Synthesizer's next retries. One that succeeds adds nothing.
const RETRY_COST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Window {
    running: BTreeSet<Key>,
    /// Those, and the members whose first pass has yet to end.
    in_progress: BTreeSet<Key>,
    /// Members that wait for room, the most urgent first and then by their failures.
    throttled: BTreeSet<(Trigger, i64, Key)>,
    next_retry: Moment,
    next_recall: Moment,
}

impl Watcher {
    /// Records whether a Composition's synthesis is in flight. One that ends makes room for the next.
    pub(super) fn runs(
        &mut self,
        key: &Key,
        synthesizer: Option<&String>,
        composition: Option<&Composition>,
        refreshing: bool,
    ) {
        let Some(Rollout { window, .. }) = synthesizer.and_then(|name| self.rollouts.get_mut(name)) else { return };
        if composition.is_some_and(|one| owed::in_progress(one) && !one.spec.suspend) {
            window.in_progress.insert(key.clone());
        } else if window.in_progress.remove(key) {
            self.queue.compositions(window.throttled.pop_first().map(|(.., next)| next));
        }
        if refreshing || composition.and_then(lifecycle::running).is_some() {
            window.running.insert(key.clone());
        } else if window.running.remove(key) {
            if composition.is_some_and(|composition| owed::failures(composition) > 1) {
                window.next_retry = window.next_retry.max(self.now.moment) + RETRY_COST;
            }
            self.queue.compositions(window.throttled.pop_first().map(|(.., next)| next));
        }
    }

    /// Whether there is room for a dispatch. If not, the Composition is looked at again when there is.
    pub(super) fn has_room(&mut self, key: &Key, synthesizer: &str, trigger: Trigger, failures: i64) -> bool {
        let Some(Rollout { window, repeats, .. }) = self.rollouts.get_mut(synthesizer) else { return true };
        let (inside, size) = match trigger {
            Trigger::Retry if self.now.moment < window.next_retry => (&window.running, 0),
            Trigger::Retry => (&window.running, NARROW_WINDOW),
            Trigger::InputModified if repeats.overtaken() >= NARROW_WINDOW => (&window.in_progress, NARROW_WINDOW),
            _ => (&window.running, WINDOW),
        };
        let room = trigger.urgent() || inside.len() < size || window.running.contains(key);
        if !room {
            window.throttled.insert((trigger, failures, key.clone()));
            self.queue.after(RECALL, Item::Rollout(synthesizer.into()));
        }
        room
    }

    /// Calls more of those that wait. Some of those that were called may not have needed their place any more.
    pub(super) fn refill(&mut self, synthesizer: &str) {
        let Some(Rollout { window, .. }) =
            self.rollouts.get_mut(synthesizer).filter(|one| !one.window.throttled.is_empty())
        else {
            return;
        };
        // Each look at one of them brings this up again, so without the pause the watcher would never rest.
        if self.now.moment >= window.next_recall {
            window.next_recall = self.now.moment + RECALL;
            let room = (WINDOW / 2).saturating_sub(window.running.len());
            self.queue.compositions((0..room).map_while(|_| window.throttled.pop_first()).map(|(.., key)| key));
        }
        self.queue.at(window.next_recall, Item::Rollout(synthesizer.into()));
    }
}
