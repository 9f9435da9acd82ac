//! Publishes work, and publishes it again if it is still owed and no longer in the queue.

use std::collections::BTreeMap;
use std::time::Duration;

use rondo_api::messages::ApplyWork;
use rondo_objects::identity::Key;
use rondo_objects::words::count;
use rondo_pacing::backoff;

use super::{Duty, Effect, Item, Moment, Queued, Watcher, Work};

/// The least time between looks at the queue, which happen only while something is owed.
const SWEEP: Duration = Duration::from_secs(1);
/// After so long, work that seems to be queued is published once more. A crash can leave NATS 2.9 with a message that
/// it never delivers, and that cannot be told from one in hand.
const DOUBT: Duration = Duration::from_secs(300);

/// A Composition is owed at most one of each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Synthesis,
    Pass,
}

fn id(work: &Work) -> (Key, Kind) {
    (work.job().into(), if matches!(work, Work::Synthesize(_)) { Kind::Synthesis } else { Kind::Pass })
}

impl Queued {
    fn has(&self, key: &Key, kind: Kind) -> bool {
        if kind == Kind::Synthesis { &self.syntheses } else { &self.passes }.contains(key)
    }
}

struct Owed {
    work: Work,
    /// When it was last known to be in the queue; unset while it is on its way there.
    seen: Option<Moment>,
    repeats: u32,
    /// When it is published once more; unset once it has been.
    doubt: Option<Moment>,
}

pub struct Outbox {
    owed: BTreeMap<(Key, Kind), Owed>,
    /// What was in the queue when this term began, for each Composition's first look.
    inherited: Queued,
    /// When the look at the queue that is under way began.
    sweeping: Option<Moment>,
    /// Whether an [`Effect::Tidy`] has yet to be answered.
    tidying: bool,
    /// How many of those in a row may have left something.
    unfinished: u32,
}

impl Outbox {
    pub fn new(inherited: Queued) -> Self {
        Self { owed: BTreeMap::new(), inherited, sweeping: None, tidying: false, unfinished: 0 }
    }

    /// Whether an earlier watcher's message is still in the queue.
    pub fn inherited(&self, key: &Key, kind: Kind) -> bool {
        self.inherited.has(key, kind)
    }

    pub fn disinherit(&mut self, key: &Key, kind: Kind) {
        if kind == Kind::Synthesis { &mut self.inherited.syntheses } else { &mut self.inherited.passes }.remove(key);
    }

    pub fn published(&mut self, work: &Work, now: Moment) {
        if let Some(owed) = self.owed.get_mut(&id(work)).filter(|owed| owed.work.job() == work.job()) {
            owed.seen = Some(now);
        }
    }

    /// The pass that is owed to a Composition.
    pub fn pass(&self, key: &Key) -> Option<&ApplyWork> {
        match &self.owed.get(&(key.clone(), Kind::Pass))?.work {
            Work::Apply(work, _) => Some(work),
            Work::Synthesize(_) => None,
        }
    }

    pub fn settle(&mut self, key: &Key, kind: Kind) {
        self.owed.remove(&(key.clone(), kind));
    }

    pub fn forget(&mut self, key: &Key) {
        self.settle(key, Kind::Synthesis);
        self.settle(key, Kind::Pass);
    }
}

impl Watcher {
    /// Publishes work, which stays owed until it is settled.
    pub(super) fn send(&mut self, work: Work) {
        self.effects.push(Effect::Publish(work.clone()));
        self.owe(work, None);
    }

    /// Takes note of work that somebody else has published.
    pub(super) fn expect(&mut self, work: Work) {
        self.owe(work, Some(self.now.moment));
    }

    fn owe(&mut self, work: Work, seen: Option<Moment>) {
        if self.outbox.owed.is_empty() {
            self.queue.after(SWEEP, Item::Sweep);
        }
        self.outbox.owed.insert(id(&work), Owed { work, seen, repeats: 0, doubt: Some(self.now.moment + DOUBT) });
    }

    pub(super) fn sweep(&mut self) {
        let idle = self.outbox.owed.is_empty();
        if !std::mem::replace(&mut self.outbox.tidying, true) {
            // The watcher of a part knows nothing of the syntheses that are owed.
            self.effects.push(Effect::Tidy { outputs: idle && self.settings.duty != Duty::Passes });
        } else if idle {
            self.queue.after(SWEEP, Item::Sweep);
        }
        if !idle && self.outbox.sweeping.is_none() {
            self.effects.push(Effect::ListQueued);
            self.outbox.sweeping = Some(self.now.moment);
        }
    }

    /// A stranded message hides behind any that awaits its answer, and with nothing owed no other sweep would come.
    pub(super) fn tidied(&mut self, is_done: bool) {
        let again = !is_done && self.outbox.owed.is_empty();
        self.outbox.tidying = false;
        self.outbox.unfinished = if again { self.outbox.unfinished.saturating_add(1) } else { 0 };
        if again {
            self.queue.after(SWEEP + backoff::WATCH.delay(self.outbox.unfinished, "tidy"), Item::Sweep);
        }
    }

    /// Work leaves the queue a moment before its result is seen, so it has to stay missing for a while.
    pub(super) fn swept(&mut self, queued: Option<Queued>) {
        let (now, before) = (self.now.moment, self.effects.len());
        let since = self.outbox.sweeping.take().unwrap_or(now);
        for ((key, kind), owed) in &mut self.outbox.owed {
            let (Some(queued), Some(seen)) = (&queued, owed.seen) else { continue };
            let is_lost = if queued.has(key, *kind) {
                owed.seen = Some(now);
                owed.doubt.take_if(|doubt| *doubt <= now).is_some()
            } else {
                since.saturating_sub(seen) > SWEEP + backoff::PASSING.delay(owed.repeats + 3, &key.name)
            };
            if is_lost {
                (owed.seen, owed.repeats) = (None, owed.repeats + 1);
                self.effects.push(Effect::Publish(owed.work.clone()));
            }
        }
        if let lost @ 1.. = self.effects.len() - before {
            self.effects
                .push(Effect::Note(format!("publishing again {} that NATS may have lost", count(lost, "message"))));
        }
        // A long queue takes long to list, and is not urgent.
        self.queue.after((now.saturating_sub(since) * 10).clamp(SWEEP, SWEEP * 10), Item::Sweep);
    }
}
