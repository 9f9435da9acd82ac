//! Keeps the Compositions of one Synthesizer from taking all of the stages.
//!
//! A synthesis that is owed has to pass two limits. [`Rounds`] say *when* a change that keeps coming may go again, and
//! the [`Window`] says *how many* syntheses may be in flight.

use std::collections::HashMap;

use rondo_api::Composition;
use rondo_objects::identity::Key;
use rondo_status::lifecycle;

use super::rounds::Rounds;
use super::window::{Activity, Applicant, Window};
use crate::owed::{self, Trigger};
use crate::watcher::queue::{Item, WorkQueue};

#[derive(Default)]
struct Throttle {
    rounds: Rounds,
    window: Window,
}

impl Throttle {
    fn has_room(&mut self, queue: &mut WorkQueue, synthesizer: &str, applicant: Applicant) -> bool {
        self.window.has_room(queue, synthesizer, applicant, self.rounds.size())
    }
}

/// The throttle of each Synthesizer that has had a Composition in this shard.
#[derive(Default)]
pub struct Throttles(HashMap<String, Throttle>);

impl Throttles {
    pub fn add_synthesizer(&mut self, name: &str) {
        self.0.entry(name.into()).or_default();
    }

    pub fn forget_synthesizer(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Whether a synthesis may be dispatched now. If not, the Composition is queued when it may.
    pub fn admits(
        &mut self,
        queue: &mut WorkQueue,
        synthesizer: &str,
        key: &Key,
        composition: &Composition,
        trigger: Trigger,
    ) -> bool {
        let Some(throttle) = self.0.get_mut(synthesizer) else { return true };
        if trigger.can_flood() {
            let newest = lifecycle::newest(composition).map_or("", |newest| &newest.uuid);
            if owed::in_progress(composition) {
                throttle.rounds.join(key, newest);
            }
            if !throttle.rounds.admits(key, newest) {
                return false;
            }
        }
        let applicant = Applicant { trigger, failures: owed::failures(composition), key: key.clone() };
        throttle.has_room(queue, synthesizer, applicant)
    }

    /// Whether a refresh may be published now. It takes a place in the window as a changed input does.
    pub fn admits_refresh(&mut self, queue: &mut WorkQueue, synthesizer: &str, key: &Key) -> bool {
        let Some(throttle) = self.0.get_mut(synthesizer) else { return true };
        let applicant = Applicant { trigger: Trigger::InputModified, failures: 0, key: key.clone() };
        throttle.has_room(queue, synthesizer, applicant)
    }

    /// Records what a Composition has under way after a look.
    pub fn record(&mut self, queue: &mut WorkQueue, synthesizer: &str, key: &Key, activity: Activity) {
        let Some(throttle) = self.0.get_mut(synthesizer) else { return };
        throttle.window.record(queue, key, activity);
        if throttle.rounds.has_member(key) {
            throttle.rounds.record(key, activity);
            queue.add(Item::Rollout(synthesizer.into()));
        }
    }

    /// Queues the Compositions whose round has begun, or for which there may be room.
    pub fn admit_waiting(&mut self, queue: &mut WorkQueue, synthesizer: &str) {
        let Some(throttle) = self.0.get_mut(synthesizer) else { return };
        let admitted = throttle.rounds.advance(queue.now);
        queue.add_compositions(admitted);
        if let Some(time) = throttle.rounds.deadline() {
            queue.add_at(time, Item::Rollout(synthesizer.into()));
        }
        throttle.window.recall(queue, synthesizer);
    }
}
