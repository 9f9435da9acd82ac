//! Paces the questions about the health of a Composition's monitored objects.
//!
//! The applier changes what is recorded of an object's health only when it is asked, so this pace also bounds the
//! status writes that a flapping object causes.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::messages::{Hints, ObjectRef};

use crate::clock::Moment;

/// The time from an answer to the next question.
pub const PAUSE: Duration = Duration::from_secs(5);
/// The time from a change to the question about it. A controller needs a moment to replace a pod that has gone.
const DELAY: Duration = Duration::from_secs(1);
/// An object that stays unsettled and does not change is asked about so often at the usual pace, and then ever more
/// slowly. An outage of a whole fleet must leave the applier time for the fix.
const QUICK_POLLS: u32 = 24;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Monitoring {
    /// The monitored objects that no watch shows, which are asked about whenever such objects are polled.
    pub unwatched: Vec<ObjectRef>,
    /// The objects that have changed since they were asked about.
    changed: BTreeSet<ObjectRef>,
    /// The earliest time for a question about those.
    not_before: Option<Moment>,
    /// The objects whose health can change although they do not.
    unsettled: BTreeSet<ObjectRef>,
    next_poll: Option<Moment>,
    /// How many questions have been answered since an object changed.
    polls: u32,
}

impl Monitoring {
    /// Takes note of monitored objects that have changed.
    pub fn add(&mut self, changed: Vec<ObjectRef>, now: Moment) {
        if self.changed.is_empty() && !changed.is_empty() {
            self.not_before = self.not_before.max(Some(now + DELAY));
            self.polls = 0;
        }
        self.changed.extend(changed);
    }

    /// Takes note that the objects that no watch shows may have changed.
    pub fn add_unwatched(&mut self, now: Moment) {
        self.add(self.unwatched.clone(), now);
    }

    /// When to ask next, if there is anything to ask.
    pub fn due(&self) -> Option<Moment> {
        if !self.changed.is_empty() {
            self.not_before
        } else if !self.unsettled.is_empty() {
            self.next_poll
        } else {
            None
        }
    }

    /// The objects to ask about now.
    pub fn take_due(&mut self, now: Moment) -> Vec<ObjectRef> {
        if self.due().is_none_or(|due| due > now) {
            return Vec::new();
        }
        self.changed.append(&mut self.unsettled);
        std::iter::from_fn(|| self.changed.pop_first()).take(super::hints::MAX_OBJECTS).collect()
    }

    /// Takes note that a reconcile has looked at the objects in these hints, and that some of them are `unsettled`.
    pub fn answered(&mut self, hints: &Hints, unsettled: &[ObjectRef], now: Moment) {
        if hints.health.is_empty() {
            return;
        }
        self.not_before = Some(now + PAUSE);
        self.unsettled.extend(unsettled.iter().cloned());

        let doublings = self.polls.saturating_sub(QUICK_POLLS);
        self.next_poll = Some(now + PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_PAUSE));
        self.polls = self.polls.saturating_add(1);
    }
}
