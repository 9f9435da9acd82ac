//! Decides when the applier is asked to reconcile a Composition.
//!
//! One reconcile is owed at a time. Reasons that come up meanwhile wait for its receipt, and then for the caches to
//! show what it wrote, so that the applier's own writes are never taken for drift. `state` has these phases.
//!
//! A Composition that has no reconcile under way is compared with what was last seen of it, in four ways:
//!
//! - `own_objects`: the Composition and its slices.
//! - `live_objects`: the objects that it has applied, which is where `drift` and outages (`monitoring`) are found.
//! - `timers`: reconcile intervals, and polls of what cannot be watched.
//! - `health_check`: the checks that a rollout wants.

mod drift;
mod health_check;
mod hints;
mod live_objects;
mod monitoring;
mod own_objects;
mod state;
#[cfg(test)]
mod tests;
mod timers;

use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_api::messages::{ApplyWork, Hints, Receipt};
use rondo_api::{Cause, Composition, Severity, Synthesis};
use rondo_objects::identity::{self, Key, version_number};
use rondo_objects::meta;
use rondo_objects::target::Target;
use rondo_pacing::{Pacing, Streak, backoff};
use rondo_status::{dependencies, outcome};

use self::health_check::HealthCheck;
use self::live_objects::LiveObjects;
use self::own_objects::OwnObjects;
use self::state::{CatchUp, ReconcileState};
use self::timers::Timers;
use super::context::Context;
use super::effect::{Reason, Work, WorkKind};
use super::queue::Item;
use super::settings::Duty;
use super::tracking::Interest;
use super::watch_id::WatchId;
use crate::clock::Moment;

/// How long the caches get to catch up with a receipt.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);

/// The reconciles of one Composition.
#[derive(Default)]
pub struct Reconciles {
    state: ReconcileState,
    /// Set after a receipt. Until the caches have caught up with it, `state` is not acted on.
    catch_up: Option<CatchUp>,
    /// The UUID of the current synthesis, as last seen.
    seen_synthesis: String,
    /// The UUID of the synthesis in the last receipt, which may come before the commit is seen.
    reconciled_synthesis: String,
    failures: Streak,
    /// The hints of failed reconciles, which the next one gets again.
    unheeded: Hints,

    own_objects: OwnObjects,
    live_objects: LiveObjects,
    timers: Timers,
    health_check: HealthCheck,
}

impl Reconciles {
    /// For a Composition that an earlier watcher may have left unfinished.
    pub fn new(composition: &Composition) -> Self {
        let mut reconciles = Self::default();
        let current = composition.status.current_synthesis.as_ref();
        if let Some(current) = current {
            reconciles.seen_synthesis.clone_from(&current.uuid);
        }
        if current.is_some_and(|current| current.ready.is_none()) || meta::deleting(&composition.metadata) {
            reconciles.state = ReconcileState::Owed(Reason::Unfinished);
        }
        reconciles
    }

    /// Takes note that one object of a watch has changed.
    pub fn object_changed(&mut self, watch: &WatchId, object: &Key) {
        if watch.shows_outputs() {
            self.live_objects.drift.object_changed(watch, object);
            self.health_check.objects_changed();
        }
    }

    /// Takes note that a watch has listed, or has been told why it cannot. What the last reconcile failed on may be
    /// fixed now, so a backoff is cut short.
    pub fn watch_answered(&mut self, watch: &WatchId) {
        if !watch.shows_outputs() {
            return;
        }
        self.anything_may_have_changed();
        if self.state.is_backing_off() {
            self.state.owe(Reason::TargetChanged);
        }
    }

    /// Takes note that a watch has lost its cluster. If that is a remote one, a reconcile finds out whether it is
    /// down, and says so in the status.
    pub fn watch_broke(&mut self, watch: &WatchId) {
        if !watch.shows_outputs() {
            return;
        }
        self.anything_may_have_changed();
        if *watch.target() != Target::Home && !self.state.is_backing_off() {
            self.state.owe(Reason::TargetChanged);
        }
    }

    fn anything_may_have_changed(&mut self) {
        self.live_objects.drift.invalidate();
        self.health_check.objects_changed();
    }

    /// Takes the receipt of a reconcile, which need not be the one that is owed.
    pub fn receive(&mut self, cx: &mut Context, key: Key, receipt: Receipt) {
        self.reconciled_synthesis.clone_from(&receipt.job.synthesis);
        if let Some(work) = cx.outbox.owed_reconcile(&key)
            && answers(&receipt, work)
        {
            self.live_objects.monitoring.answered(&work.hints, &receipt.unsettled, cx.now.moment);
            if receipt.retry.is_some() {
                let mut hints = work.hints.clone();
                // A reconcile that has come as far as the slices has also looked at the objects' health.
                if !receipt.slice_version.is_empty() {
                    hints.health.clear();
                }
                self.unheeded = hints::merge(hints, std::mem::take(&mut self.unheeded));
            }
            self.state.end_queued();
            cx.outbox.settle(&key, WorkKind::Reconcile);
        }

        match (self.state, receipt.retry) {
            (ReconcileState::Queued { .. }, _) => return,
            // A receipt that comes late or twice says nothing of a failure since, and must not call off its retry.
            (ReconcileState::BackingOff { .. }, _) => {}
            (_, Some(severity)) => self.record_failure(severity, &receipt.job.uid, cx.now.moment),
            (_, None) => self.failures.reset(),
        }

        self.catch_up = Some(CatchUp {
            composition_version: version_number(&receipt.composition_version),
            slice_version: version_number(&receipt.slice_version),
            until: cx.now.moment + CATCH_UP_LIMIT,
        });
        cx.queue.add(Item::Composition(key));
    }

    /// Counts a failed reconcile, and backs off unless another is owed anyway.
    fn record_failure(&mut self, severity: Severity, uid: &str, now: Moment) {
        let backoff = if severity == Severity::Stalled { backoff::STALLED } else { backoff::PASSING };
        let retries = Pacing::backing_off(backoff);
        self.failures.record(retries, now);
        if self.state == ReconcileState::AtRest {
            self.state = ReconcileState::BackingOff { until: self.failures.next_allowed(retries, uid) };
        }
    }

    /// Asks for a reconcile if one is due.
    pub fn look(&mut self, cx: &mut Context, key: &Key, composition: &Composition) {
        let current = match &composition.status.current_synthesis {
            Some(current) if dependencies::applicable(composition) => current,
            // Whatever happens while the Composition is suspended or held is looked at when it goes on.
            Some(_) => return self.stand_by(cx, key, ReconcileState::Owed(Reason::Resumed)),
            None => return self.stand_by(cx, key, ReconcileState::AtRest),
        };
        let work = ApplyWork { job: identity::job(composition, &current.uuid), ..Default::default() };
        if self.seen_synthesis != current.uuid {
            self.notice_new_synthesis(cx, key, current, &work);
        }

        if let Some(catch_up) = &self.catch_up
            && !catch_up.has_ended(composition, cx.cache.slices_version, cx.now.moment)
        {
            cx.queue.add_at(catch_up.until, Item::Composition(key.clone()));
            return;
        }
        self.catch_up = None;

        // The receipt of a reconcile that nobody waited for can be lost, and then only the status tells of its failure.
        if self.state == ReconcileState::AtRest
            && let Some(cause) = recorded_cause(current, &cx.settings.part)
            && outcome::is_retried(cause)
        {
            self.record_failure(cause.severity, meta::uid(&composition.metadata), cx.now.moment);
        }

        let owed = match self.state {
            ReconcileState::Queued { .. } => return,
            ReconcileState::Owed(reason) if cx.outbox.is_inherited(key, WorkKind::Reconcile) => {
                // An earlier watcher's message serves, unless it may already have been handled.
                self.state = ReconcileState::Queued { next: current.progress.is_some().then_some(reason) };
                cx.expect(Work::Apply(work, reason));
                return;
            }
            ReconcileState::Owed(reason) => Some(reason),
            ReconcileState::BackingOff { until } if until <= cx.now.moment => Some(Reason::Retry),
            ReconcileState::BackingOff { until } => {
                cx.queue.add_at(until, Item::Composition(key.clone()));
                None
            }
            ReconcileState::AtRest => None,
        };

        let mut hints = Hints::default();
        let observed = self.observe(cx, key, composition, current, &mut hints);
        let Some(reason) = owed.or(observed) else { return };
        if reason == Reason::Unfinished {
            // No earlier watcher's hints are known, so everything that is waited for counts as changed.
            let objects = cx.cache.slices_of(key, current).flat_map(|slice| &slice.objects);
            let awaited = objects.filter(|tracked| tracked.interest == Interest::Follow);
            hints.changed.extend(awaited.map(|tracked| ObjectRef::clone(&tracked.object)));
        }
        self.publish(cx, ApplyWork { hints, ..work }, reason);
    }

    /// Stops asking for reconciles, while the Composition can have none.
    fn stand_by(&mut self, cx: &mut Context, key: &Key, state: ReconcileState) {
        self.state = state;
        self.catch_up = None;
        self.live_objects.drift.forget_hints();
        cx.outbox.settle(key, WorkKind::Reconcile);
    }

    /// Sees to it that a new synthesis gets its first reconcile, which the slicer usually asks for itself.
    fn notice_new_synthesis(&mut self, cx: &mut Context, key: &Key, current: &Synthesis, work: &ApplyWork) {
        self.seen_synthesis.clone_from(&current.uuid);
        self.own_objects.forget_lost_slices();
        // No receipt will answer the slicer's message for a synthesis that has been replaced.
        if cx.outbox.owed_reconcile(key).is_some_and(ApplyWork::is_from_slicer) {
            cx.outbox.settle(key, WorkKind::Reconcile);
            self.state.end_queued();
        }

        // The slicer knows nothing of the parts of a `--resource-filter`.
        let slicer_has_asked = cx.settings.duty == Duty::All;
        if self.reconciled_synthesis == current.uuid || (slicer_has_asked && current.ready.is_some()) {
            return;
        }
        self.failures.reset();

        // If the outcome is already in view and no receipt was heard, only a reconcile can say whether to retry.
        let has_missed_receipt = current.progress.is_some();
        if !slicer_has_asked || has_missed_receipt || matches!(self.state, ReconcileState::Queued { .. }) {
            self.state.owe(Reason::NewSynthesis);
            return;
        }

        let next = match self.state {
            ReconcileState::Owed(reason) => Some(reason),
            // The slicer's message lacks the hints of the reconcile that failed.
            _ if self.unheeded != Hints::default() => Some(Reason::Retry),
            _ => None,
        };
        self.state = ReconcileState::Queued { next };
        self.catch_up = None;
        cx.expect(Work::Apply(work.clone(), Reason::NewSynthesis));
    }

    /// The first reason for a reconcile that the caches, the watches and the timers show. All four comparisons run,
    /// and whatever they find counts as passed on to the applier.
    fn observe(
        &mut self,
        cx: &mut Context,
        key: &Key,
        composition: &Composition,
        current: &Synthesis,
        hints: &mut Hints,
    ) -> Option<Reason> {
        let own = self.own_objects.look(cx, key, composition, current);
        let live = self.live_objects.look(cx, key, composition, current, hints);
        let blind_spot = self.live_objects.blind_spot;
        let timed = self.timers.look(cx, composition, current, blind_spot, hints);
        if hints.all {
            self.live_objects.monitoring.add_unwatched(cx.now.moment);
        }
        let health = self.health_check.look(cx, key, composition, blind_spot);
        own.or(live).or(timed).or(health)
    }

    fn publish(&mut self, cx: &mut Context, mut work: ApplyWork, reason: Reason) {
        // No slice remembers these three, so every reconcile is told of them.
        work.hints.delayed = self.live_objects.drift.delayed_repairs(cx.now.moment);
        work.hints.orphans = self.live_objects.drift.orphans(&cx.watches);
        work.hints.check = self.health_check.ask(cx.now.moment).into();

        work.hints = hints::merge(work.hints, std::mem::take(&mut self.unheeded));
        work.token = cx.ids.new_uuid().replace('-', "");
        self.state = ReconcileState::Queued { next: None };
        cx.publish(Work::Apply(work, reason));
    }
}

fn answers(receipt: &Receipt, work: &ApplyWork) -> bool {
    if work.is_from_slicer() { receipt.job.synthesis == work.job.synthesis } else { receipt.token == work.token }
}

/// What the status says is wrong with a part, or with the whole Composition if `part` is empty.
fn recorded_cause<'a>(current: &'a Synthesis, part: &str) -> Option<&'a Cause> {
    let progress = current.progress.as_ref()?;
    if part.is_empty() { progress.cause.as_ref() } else { progress.parts.get(part) }
}
