//! When a Composition is owed a pass by the applier.
//!
//! One pass is owed at a time. Reasons that come up meanwhile wait for its receipt, and then for the caches to show
//! what it wrote, so that the applier's own writes are never taken for drift.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::messages::{ApplyWork, Hints, Receipt};
use rondo_api::{Composition, Severity, Synthesis};
use rondo_objects::identity::{self, Key, version_number};
use rondo_objects::meta;
use rondo_pacing::backoff;
use rondo_status::{dependencies, outcome};

use super::outbox::Kind;
use super::tracking::Interest;
use super::{Duty, Item, Moment, Reason, Track, Watcher, Work};

/// How long the caches get to catch up with a receipt.
const CATCH_UP: Duration = Duration::from_secs(5);
/// The most objects that one message names.
const HINTS: usize = 1000;

/// Where a Composition stands with the applier.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    /// Nothing is owed, unless the watches or a timer say so.
    #[default]
    AtRest,
    /// A pass is to be asked for, whatever the watches show.
    Owed(Reason),
    /// A pass is in the queue or under way, and another may be owed after it.
    Queued { next: Option<Reason> },
    /// The caches have yet to show the versions of the Composition and its slices that the last pass left.
    CatchingUp { versions: (u64, u64), until: Moment, then: Box<State> },
    /// The last pass failed, and is repeated when this time comes or anything else calls for a pass.
    BackingOff { until: Moment },
}

impl State {
    /// The state itself, or the one that follows catching up.
    fn eventual(&mut self) -> &mut Self {
        match self {
            Self::CatchingUp { then, .. } => then,
            other => other,
        }
    }

    fn owe(&mut self, reason: Reason) {
        match self.eventual() {
            Self::Queued { next } => _ = next.get_or_insert(reason),
            Self::Owed(_) => {}
            other => *other = Self::Owed(reason),
        }
    }

    /// The state after a message has been answered, or can no longer be.
    fn unqueued(&self) -> Self {
        match self {
            Self::Queued { next } => next.map_or(Self::AtRest, Self::Owed),
            other => other.clone(),
        }
    }
}

#[derive(Default)]
pub struct Wake {
    state: State,
    /// The current synthesis as last seen.
    synthesis: String,
    /// The synthesis of the last receipt, which may come before the commit is seen.
    passed: String,
    /// How many passes have failed in a row.
    failures: u32,
    /// Hints that no pass has seen through yet.
    carried: Hints,
}

impl Wake {
    /// For a Composition that may have a history with another watcher.
    pub fn first_sight(composition: &Composition) -> Self {
        let current = composition.status.current_synthesis.as_ref();
        let unfinished =
            current.is_some_and(|current| current.ready.is_none()) || meta::deleting(&composition.metadata);
        Self {
            state: if unfinished { State::Owed(Reason::Unfinished) } else { State::AtRest },
            synthesis: current.map(|current| current.uuid.clone()).unwrap_or_default(),
            ..Self::default()
        }
    }

    fn back_off(&mut self, severity: Severity, uid: &str, now: Moment) -> State {
        let backoff = if severity == Severity::Stalled { backoff::STALLED } else { backoff::PASSING };
        self.failures += 1;
        State::BackingOff { until: now + backoff.delay(self.failures, uid) }
    }

    /// A watch that works again may mend what the last pass failed on. When one fails, a pass finds out whether the
    /// target is down, and says so in the status.
    pub fn watch_changed(&mut self, working: bool, remote: bool) {
        let backing_off = matches!(self.state.eventual(), State::BackingOff { .. });
        if if working { backing_off } else { remote && !backing_off } {
            self.state.owe(Reason::TargetChanged);
        }
    }
}

impl Watcher {
    pub(super) fn received(&mut self, receipt: Receipt) {
        let (key, now) = (Key::from(&receipt.job), self.now.moment);
        let Some(Track { wake, .. }) =
            self.tracks.get_mut(&key).map(Box::as_mut).filter(|track| track.uid == receipt.job.uid)
        else {
            return;
        };
        // The slicer's message has no token, and any pass over its synthesis does for it.
        let answered = self.outbox.pass(&key).filter(|work| match work.token.as_str() {
            "" => work.job.synthesis == receipt.job.synthesis,
            token => token == receipt.token,
        });
        wake.passed = receipt.job.synthesis;
        if let Some(work) = answered {
            if receipt.retry.is_some() {
                wake.carried = merge(work.hints.clone(), std::mem::take(&mut wake.carried));
            }
            wake.state = wake.state.unqueued();
            self.outbox.settle(&key, Kind::Pass);
        }
        let then = match (wake.state.eventual().clone(), receipt.retry) {
            (State::Queued { .. }, _) => return,
            // A receipt that comes late or twice says nothing of a failure since, and must not call off its retry.
            (standing @ State::BackingOff { .. }, _) => standing,
            (state, Some(severity)) => {
                let backing_off = wake.back_off(severity, &receipt.job.uid, now);
                if state == State::AtRest { backing_off } else { state }
            }
            (state, None) => {
                wake.failures = 0;
                state
            }
        };
        let versions = (version_number(&receipt.composition_version), version_number(&receipt.slice_version));
        wake.state = State::CatchingUp { versions, until: now + CATCH_UP, then: Box::new(then) };
        self.queue.add(Item::Composition(key));
    }

    /// Moves a Composition on as far as it can go now.
    pub(super) fn wake(&mut self, key: &Key, composition: &Composition, track: &mut Track) {
        let (current, now) = (composition.status.current_synthesis.as_ref(), self.now.moment);
        let Some(current) = current.filter(|_| dependencies::applicable(composition)) else {
            // Whatever happens while it is suspended or held is looked at when it goes on.
            track.wake.state = current.map_or(State::AtRest, |_| State::Owed(Reason::Resumed));
            track.observed.forget_hints();
            return self.outbox.settle(key, Kind::Pass);
        };
        let work = ApplyWork { job: identity::job(composition, &current.uuid), ..Default::default() };
        self.notice_synthesis(key, current, &work, &mut track.wake);

        let wake = &mut track.wake;
        if let State::CatchingUp { versions: (own, slices), until, then } = &wake.state {
            let behind = version_number(meta::version(&composition.metadata)) < *own || self.cache.versions.1 < *slices;
            if behind && now < *until {
                return self.queue.at(*until, Item::Composition(key.clone()));
            }
            wake.state = State::clone(then);
        }
        // The receipt of a pass that nobody waited for can be lost, and then only the status tells of its failure.
        let cause = current.progress.as_ref().and_then(|progress| match self.settings.part.as_str() {
            "" => progress.cause.as_ref(),
            part => progress.parts.get(part),
        });
        if let Some(cause) = cause.filter(|cause| wake.state == State::AtRest && outcome::is_retried(cause)) {
            wake.state = wake.back_off(cause.severity, &track.uid, now);
        }
        let owed = match wake.state {
            State::Queued { .. } | State::CatchingUp { .. } => return,
            State::Owed(reason) if self.outbox.inherited(key, Kind::Pass) => {
                wake.state = State::Queued { next: current.progress.is_some().then_some(reason) };
                return self.expect(Work::Apply(work, reason));
            }
            State::Owed(reason) => Some(reason),
            State::BackingOff { until } if until <= now => Some(Reason::Retry),
            State::BackingOff { until } => {
                self.queue.at(until, Item::Composition(key.clone()));
                None
            }
            State::AtRest => None,
        };
        let (observed, mut hints) = self.observe(key, composition, current, &mut track.observed);
        let Some(reason) = owed.or(observed) else { return };
        if reason == Reason::Unfinished {
            let objects = self.cache.slices_of(key, current).flat_map(|slice| &slice.objects);
            hints.changed.extend(objects.filter(|one| one.interest == Interest::Follow).map(|one| one.object.clone()));
        }
        let hints = merge(self.with_standing_hints(hints, &track.observed), std::mem::take(&mut track.wake.carried));
        let token = self.new_id().replace('-', "");
        track.wake.state = State::Queued { next: None };
        self.send(Work::Apply(ApplyWork { token, hints, ..work }, reason));
    }

    fn notice_synthesis(&mut self, key: &Key, current: &Synthesis, work: &ApplyWork, wake: &mut Wake) {
        if std::mem::replace(&mut wake.synthesis, current.uuid.clone()) == current.uuid {
            return;
        }
        // No receipt will name a synthesis that has been replaced.
        if self.outbox.pass(key).is_some_and(|owed| owed.token.is_empty()) {
            self.outbox.settle(key, Kind::Pass);
            wake.state = wake.state.unqueued();
        }
        // The slicer asks for the first pass itself, but knows nothing of parts.
        let asked_by_slicer = self.settings.duty == Duty::All;
        if wake.passed == current.uuid || asked_by_slicer && current.ready.is_some() {
            return;
        }
        wake.failures = 0;
        if !asked_by_slicer || current.progress.is_some() || matches!(wake.state, State::Queued { .. }) {
            // With the outcome already in view and no receipt heard, only a pass can say whether to retry.
            return wake.state.owe(Reason::NewSynthesis);
        }
        let next = match wake.state.eventual() {
            State::Owed(reason) => Some(*reason),
            // The slicer's message lacks the hints of the pass that failed.
            _ => (wake.carried != Hints::default()).then_some(Reason::Retry),
        };
        wake.state = State::Queued { next };
        self.expect(Work::Apply(work.clone(), Reason::NewSynthesis));
    }
}

/// New hints with those of a failed pass, within the size of a message.
fn merge(new: Hints, carried: Hints) -> Hints {
    let changed: BTreeSet<_> = new.changed.into_iter().chain(carried.changed).collect();
    let due: BTreeSet<_> = new.due.into_iter().chain(carried.due).collect();
    let all = new.all || carried.all || changed.len() > HINTS;
    Hints {
        changed: changed.into_iter().filter(|_| !all).collect(),
        delayed: new.delayed.into_iter().take(HINTS).collect(),
        strays: new.strays.into_iter().take(HINTS).collect(),
        all,
        due: due.into_iter().collect(),
        check: new.check,
    }
}
