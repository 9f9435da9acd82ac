//! Asks for a Composition's health, again and again, for as long as a rollout depends on it.

use std::time::Duration;

use rondo_api::Composition;
use rondo_objects::identity::{Key, current_uuid};

use super::drift::BlindSpot;
use super::monitoring;
use crate::clock::Moment;
use crate::rollout::Rollout;
use crate::watcher::context::Context;
use crate::watcher::effect::Reason;
use crate::watcher::queue::Item;

/// The least time between checks of objects that keep changing.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// The same for objects that may be flapping. It is longer than monitoring's pause, whose reconciles answer the check
/// too, so that the two do not add up.
const PAUSE_AFTER_RELAPSE: Duration = monitoring::PAUSE.saturating_add(Duration::from_secs(2));

/// The last check that was asked for.
struct LastCheck {
    name: String,
    synthesis: String,
    asked_at: Moment,
    /// Whether an object has changed since.
    is_outdated: bool,
}

#[derive(Default)]
pub struct HealthCheck {
    /// `None` while no rollout wants the Composition's health.
    last: Option<LastCheck>,
}

impl HealthCheck {
    /// Takes note that a reconcile is asked for, and returns the name of the check that it is to answer, if any.
    pub fn ask(&mut self, now: Moment) -> &str {
        let Some(last) = &mut self.last else { return "" };
        last.asked_at = now;
        last.is_outdated = false;
        &last.name
    }

    pub fn objects_changed(&mut self) {
        if let Some(last) = &mut self.last {
            last.is_outdated = true;
        }
    }

    /// Says whether a check is due now. If one is due later, it sets the timer.
    pub fn look(
        &mut self,
        cx: &mut Context,
        key: &Key,
        composition: &Composition,
        blind_spot: BlindSpot,
    ) -> Option<Reason> {
        let Some(name) = wanted_check(cx, composition) else {
            self.last = None;
            return None;
        };
        let synthesis = current_uuid(composition);

        if let Some(last) = &self.last
            && last.name == name
            && last.synthesis == synthesis
        {
            let due = last.asked_at + last.repeat_after(cx, composition, blind_spot)?;
            if due > cx.now.moment {
                cx.queue.add_at(due, Item::Composition(key.clone()));
                return None;
            }
        }

        self.last = Some(LastCheck { name, synthesis: synthesis.into(), asked_at: cx.now.moment, is_outdated: false });
        Some(Reason::HealthCheck)
    }
}

impl LastCheck {
    /// How long after this check the next is due; `None` if its answer holds until a watch shows a change.
    fn repeat_after(&self, cx: &Context, composition: &Composition, blind_spot: BlindSpot) -> Option<Duration> {
        if self.is_outdated {
            let has_relapsed = composition.status.health.iter().any(|health| health.relapsed.is_some());
            return Some(if has_relapsed { PAUSE_AFTER_RELAPSE } else { SHORTEST_PAUSE });
        }
        let mut answers = composition.status.health.iter();
        let is_answered = answers.any(|answer| answer.check == self.name && answer.part == cx.settings.part);
        (!is_answered || blind_spot != BlindSpot::None).then_some(cx.settings.poll_interval)
    }
}

fn wanted_check(cx: &Context, composition: &Composition) -> Option<String> {
    let synthesizer = cx.cache.synthesizer_of(composition)?;
    let history = cx.cache.history(synthesizer.metadata.name.as_deref()?);
    Rollout::of(synthesizer, history)?.check(composition)
}
