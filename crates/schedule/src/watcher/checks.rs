//! Asks for a Composition's health, again and again, for as long as a rollout depends on it.

use std::time::Duration;

use rondo_api::Composition;
use rondo_objects::identity::{Key, current_uuid};

use super::drift::Blind;
use super::observe::Observed;
use super::{Item, Moment, Reason, Watcher};
use crate::rollout::Rollout;

/// The least time between checks of objects that keep changing.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Check {
    /// The name under which the health is wanted; empty if it is not.
    pub name: String,
    synthesis: String,
    asked: Moment,
    /// Whether an object has changed since.
    pub stirred: bool,
}

impl Watcher {
    /// Whether a pass is needed for it. Sets the timer for the next.
    pub(super) fn check(
        &mut self,
        key: &Key,
        composition: &Composition,
        Observed { check, tracker, .. }: &mut Observed,
    ) -> Option<Reason> {
        let rollout = self
            .cache
            .rolling_out(composition)
            .and_then(|one| Rollout::of(one, self.cache.history(one.metadata.name.as_deref()?)));
        let Some(name) = rollout.and_then(|rollout| rollout.check(composition)) else {
            *check = Check::default();
            return None;
        };
        let answered = composition.status.health.iter().any(|one| one.check == name && one.part == self.settings.part);
        let (now, synthesis) = (self.now.moment, current_uuid(composition));
        let polled = (!answered || tracker.blind != Blind::Nothing).then_some(self.settings.poll_interval);
        let due = match check.stirred.then_some(PAUSE).or(polled) {
            _ if check.name != name || check.synthesis != synthesis => now,
            pause => check.asked + pause?,
        };
        if due > now {
            self.queue.at(due, Item::Composition(key.clone()));
            return None;
        }
        *check = Check { name, synthesis: synthesis.into(), asked: now, stirred: false };
        Some(Reason::HealthCheck)
    }
}
