//! Times a Composition's reconcile intervals, and the polls of objects that cannot be watched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rondo_api::messages::Hints;
use rondo_api::{Composition, Synthesis};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_pacing::backoff;

use super::drift::BlindSpot;
use crate::clock::{Moment, keep_earliest};
use crate::watcher::context::Context;
use crate::watcher::effect::Reason;
use crate::watcher::queue::Item;

/// Longer intervals are as good as none, and would overflow a clock.
const LONGEST_PERIOD: Duration = Duration::from_secs(10 * 365 * 86_400);

#[derive(Default)]
pub struct Timers {
    /// When each reconcile interval comes round next, by its length in milliseconds.
    intervals: BTreeMap<i64, Moment>,
    next_poll: Option<Moment>,
}

impl Timers {
    /// Notes in `hints` what has come round, and sets the timer for the next.
    pub fn look(
        &mut self,
        cx: &mut Context,
        composition: &Composition,
        current: &Synthesis,
        blind_spot: BlindSpot,
        hints: &mut Hints,
    ) -> Option<Reason> {
        let key = Key::of(&composition.metadata);
        let now = cx.now.moment;
        let uid = meta::uid(&composition.metadata);

        let mut intervals = BTreeSet::new();
        for slice in cx.cache.slices_of(&key, current) {
            intervals.extend(slice.intervals(|| meta::cel_view(composition), cx.settings.intervals));
        }
        hints.due = self.take_due_intervals(&intervals, uid, now);

        hints.all = self.next_poll.take_if(|time| *time <= now).is_some();
        match blind_spot {
            BlindSpot::None => self.next_poll = None,
            BlindSpot::SettledObjects => self.poll_within(cx.settings.intervals.default, uid, now),
            BlindSpot::AwaitedObjects => self.poll_within(cx.settings.poll_interval, uid, now),
        }

        if let Some(time) = self.intervals.values().chain(&self.next_poll).min() {
            cx.queue.add_at(*time, Item::Composition(key));
        }
        (hints.all || !hints.due.is_empty()).then_some(Reason::Interval)
    }

    /// Keeps a timer for just these intervals, and returns and restarts those that have come round.
    fn take_due_intervals(&mut self, intervals: &BTreeSet<i64>, uid: &str, now: Moment) -> Vec<i64> {
        self.intervals.retain(|millis, _| intervals.contains(millis));
        let mut due = Vec::new();
        for &millis in intervals {
            let next = now + spread(Duration::from_millis(millis.unsigned_abs()), uid);
            let time = self.intervals.entry(millis).or_insert(next);
            if *time <= now {
                *time = next;
                due.push(millis);
            }
        }
        due
    }

    fn poll_within(&mut self, period: Duration, uid: &str, now: Moment) {
        keep_earliest(&mut self.next_poll, now + spread(period, uid));
    }
}

/// Lengthens a period by up to a tenth, so that the Compositions of a fleet do not all come round together.
fn spread(period: Duration, uid: &str) -> Duration {
    period.min(LONGEST_PERIOD).mul_f64(1.0 + backoff::fraction(uid, 0) / 10.0)
}
