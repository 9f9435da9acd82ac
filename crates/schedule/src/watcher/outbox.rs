//! Remembers the work that has been published, and publishes it again if the bus loses it.
//!
//! Work stays *owed* until its controller settles it. While any is owed, a *sweep* lists what the bus holds, and work
//! that has been missing from the bus for a while is published again. A sweep also tidies up after crashes.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use rondo_api::messages::ApplyWork;
use rondo_objects::identity::Key;
use rondo_pacing::{Pacing, Streak, backoff};

use super::effect::{Effect, Work, WorkKind};
use super::event::Queued;
use super::queue::{Item, WorkQueue};
use super::settings::Duty;
use crate::clock::Moment;

/// The least time between sweeps.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// After so long, work that seems to be on the bus is published once more. A crash can leave NATS 2.9 with a message
/// that it never delivers, and that looks just like a message that is being handled.
const STUCK_AFTER: Duration = Duration::from_secs(300);
const TIDY_RETRIES: Pacing = Pacing::backing_off(backoff::WATCH);

impl Queued {
    fn of_kind(&self, kind: WorkKind) -> &HashSet<Key> {
        match kind {
            WorkKind::Synthesis => &self.syntheses,
            WorkKind::Reconcile => &self.reconciles,
        }
    }
}

struct OwedWork {
    work: Work,
    /// When the work was last known to be on the bus; `None` while it is being published.
    seen: Option<Moment>,
    times_lost: u32,
    /// When the work counts as stuck; `None` once it has been published again for that reason.
    stuck_at: Option<Moment>,
}

impl OwedWork {
    /// Compares the work with a list of the bus that began at `listed_at`, and returns whether it has been lost.
    fn check_lost(&mut self, key: &Key, queued: &Queued, listed_at: Moment, now: Moment) -> bool {
        let Some(seen) = self.seen else { return false };
        if queued.of_kind(self.work.kind()).contains(key) {
            self.seen = Some(now);
            return self.stuck_at.take_if(|time| *time <= now).is_some();
        }

        // Work leaves the bus a moment before its result is seen, so it has to stay missing for a while.
        let patience = SWEEP_INTERVAL + backoff::PASSING.delay(self.times_lost + 3, &key.name);
        listed_at.saturating_sub(seen) > patience
    }
}

pub struct Outbox {
    owed: BTreeMap<(Key, WorkKind), OwedWork>,
    /// What the bus held when this term began. An entry lasts until a look has decided what its Composition needs.
    inherited: Queued,
    /// When the [`Effect::ListQueued`] that has yet to be answered was asked for.
    listing_since: Option<Moment>,
    /// Whether an [`Effect::Tidy`] has yet to be answered.
    is_tidying: bool,
    /// The tidyings in a row that may have left something behind.
    unfinished_tidyings: Streak,
}

impl Outbox {
    pub fn new(inherited: Queued) -> Self {
        Self {
            owed: BTreeMap::new(),
            inherited,
            listing_since: None,
            is_tidying: false,
            unfinished_tidyings: Streak::default(),
        }
    }

    /// Whether an earlier watcher's message was on the bus when this term began.
    pub fn is_inherited(&self, key: &Key, kind: WorkKind) -> bool {
        self.inherited.of_kind(kind).contains(key)
    }

    pub fn forget_inherited(&mut self, key: &Key, kind: WorkKind) {
        match kind {
            WorkKind::Synthesis => self.inherited.syntheses.remove(key),
            WorkKind::Reconcile => self.inherited.reconciles.remove(key),
        };
    }

    /// Adds work that is on its way to the bus.
    pub fn add_publishing(&mut self, work: Work, queue: &mut WorkQueue) {
        self.add(work, None, queue);
    }

    /// Adds work that is on the bus already.
    pub fn add_published(&mut self, work: Work, queue: &mut WorkQueue) {
        self.add(work, Some(queue.now), queue);
    }

    fn add(&mut self, work: Work, seen: Option<Moment>, queue: &mut WorkQueue) {
        if self.owed.is_empty() {
            queue.add_after(SWEEP_INTERVAL, Item::Sweep);
        }
        let id = (work.job().into(), work.kind());
        self.owed.insert(id, OwedWork { work, seen, times_lost: 0, stuck_at: Some(queue.now + STUCK_AFTER) });
    }

    /// Takes note that an attempt to publish has ended. If it failed, a sweep finds the work missing.
    pub fn published(&mut self, work: &Work, now: Moment) {
        if let Some(owed) = self.owed.get_mut(&(work.job().into(), work.kind()))
            && owed.work.job() == work.job()
        {
            owed.seen = Some(now);
        }
    }

    /// The reconcile that is owed to a Composition.
    pub fn owed_reconcile(&self, key: &Key) -> Option<&ApplyWork> {
        match &self.owed.get(&(key.clone(), WorkKind::Reconcile))?.work {
            Work::Apply(work, _) => Some(work),
            Work::Synthesize(_) => None,
        }
    }

    /// Takes note that work is done or no longer wanted.
    pub fn settle(&mut self, key: &Key, kind: WorkKind) {
        self.owed.remove(&(key.clone(), kind));
    }

    pub fn sweep(&mut self, duty: Duty, queue: &mut WorkQueue, effects: &mut Vec<Effect>) {
        let is_idle = self.owed.is_empty();
        if !self.is_tidying {
            self.is_tidying = true;
            // The watcher of a part does not know which syntheses are owed, so it leaves their outputs alone.
            effects.push(Effect::Tidy { outputs: is_idle && duty.includes_syntheses() });
        } else if is_idle {
            queue.add_after(SWEEP_INTERVAL, Item::Sweep);
        }

        if !is_idle && self.listing_since.is_none() {
            self.listing_since = Some(queue.now);
            effects.push(Effect::ListQueued);
        }
    }

    /// Sweeps again if the tidying may have left something, since with nothing owed no other sweep would come. A
    /// stranded message cannot be found while an earlier one awaits its answer.
    pub fn tidied(&mut self, is_done: bool, queue: &mut WorkQueue) {
        self.is_tidying = false;
        if is_done || !self.owed.is_empty() {
            self.unfinished_tidyings.reset();
            return;
        }
        self.unfinished_tidyings.record(TIDY_RETRIES, queue.now);
        queue.add_at(self.unfinished_tidyings.next_allowed(TIDY_RETRIES, "tidy") + SWEEP_INTERVAL, Item::Sweep);
    }

    /// Takes the list of what the bus holds, if the bus could be asked, and returns the work to publish again.
    pub fn find_lost(&mut self, queued: Option<Queued>, queue: &mut WorkQueue) -> Vec<Work> {
        let now = queue.now;
        let listed_at = self.listing_since.take().unwrap_or(now);

        let mut lost = Vec::new();
        if let Some(queued) = &queued {
            for ((key, _), owed) in &mut self.owed {
                if owed.check_lost(key, queued, listed_at, now) {
                    owed.seen = None;
                    owed.times_lost += 1;
                    lost.push(owed.work.clone());
                }
            }
        }

        // A long queue takes long to list, so it is listed less often.
        let took = now.saturating_sub(listed_at);
        queue.add_after((took * 10).clamp(SWEEP_INTERVAL, SWEEP_INTERVAL * 10), Item::Sweep);
        lost
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::messages::SynthesizeWork;

    use super::*;

    #[test]
    fn work_is_published_again_only_when_it_has_been_missing_for_a_while_and_is_still_owed() {
        let mut queue = WorkQueue::default();
        let mut outbox = Outbox::new(Queued::default());
        outbox.add_published(Work::Synthesize(SynthesizeWork::default()), &mut queue);
        let mut republishes_at = |outbox: &mut Outbox, second| {
            queue.now = Duration::from_secs(second);
            !outbox.find_lost(Some(Queued::default()), &mut queue).is_empty()
        };
        assert!(!republishes_at(&mut outbox, 1));
        assert!(republishes_at(&mut outbox, 2));

        outbox.published(&Work::Synthesize(SynthesizeWork::default()), Duration::from_secs(2));
        outbox.settle(&Key::default(), WorkKind::Synthesis);
        assert!(!republishes_at(&mut outbox, 60));
    }
}
