//! Paces the questions about the health of a Composition's monitored objects.
//!
//! The applier changes what is recorded of an object's health only when it is asked, so this pace also bounds the
//! status writes that a flapping object causes.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::messages::{Hints, ObjectRef, Receipt};

use crate::clock::Moment;

/// The time from an answer to the next question.
pub const PAUSE: Duration = Duration::from_secs(5);
/// The time from a change to the question about it. A controller needs a moment to replace a pod that has gone.
const DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Monitoring {
    /// The monitored objects that no watch shows, which are asked about whenever such objects are polled.
    pub unwatched: Vec<ObjectRef>,
    /// The objects to ask about.
    waiting: BTreeSet<ObjectRef>,
    /// The earliest time for the next question.
    not_before: Option<Moment>,
}

impl Monitoring {
    /// Takes note of monitored objects that have changed.
    pub fn add(&mut self, changed: Vec<ObjectRef>, now: Moment) {
        if self.waiting.is_empty() && !changed.is_empty() {
            self.not_before = self.not_before.max(Some(now + DELAY));
        }
        self.waiting.extend(changed);
    }

    /// Takes note that the objects that no watch shows may have changed.
    pub fn add_unwatched(&mut self, now: Moment) {
        self.add(self.unwatched.clone(), now);
    }

    /// When to ask next, if there is anything to ask.
    pub fn due(&self) -> Option<Moment> {
        self.not_before.filter(|_| !self.waiting.is_empty())
    }

    /// The objects to ask about now.
    pub fn take_due(&mut self, now: Moment) -> Vec<ObjectRef> {
        if self.due().is_none_or(|due| due > now) {
            return Vec::new();
        }
        std::iter::from_fn(|| self.waiting.pop_first()).take(super::hints::MAX_OBJECTS).collect()
    }

    /// Takes the receipt of a reconcile that had these hints.
    pub fn answered(&mut self, hints: &Hints, receipt: &Receipt, now: Moment) {
        if hints.health.is_empty() {
            return;
        }
        self.not_before = Some(now + PAUSE);
        // A reconcile that has failed may not have come to the objects.
        let again = if receipt.retry.is_some() { &hints.health } else { &receipt.unsettled };
        self.waiting.extend(again.iter().cloned());
    }
}
