//! Which synthesis a Composition is owed, and when.

mod dispatch;
mod trigger;

use jiff::Timestamp;
use rondo_api::{Cause, Composition, Severity, Synthesis, reasons};
use rondo_objects::words::{cause, first_few};
use rondo_pacing::backoff;
use rondo_status::inputs;
use rondo_status::lifecycle::running;

pub use self::dispatch::dispatch;
pub use self::trigger::{Surroundings, Trigger, trigger};
use crate::rollout::{Source, is_recovering};

/// When a synthesis is to be dispatched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owed {
    /// Not as things stand.
    Nothing,
    /// At once.
    Now(Trigger),
    /// When the rollout reaches the Composition.
    InTurn(Trigger),
    /// When the backoff ends.
    RetryAt(Timestamp),
}

/// What is owed to a Composition that is not being deleted, and the hold that its status is to show.
pub fn decide(composition: &Composition, around: Surroundings, now: Timestamp) -> (Owed, Option<Cause>) {
    if let Some(no_revision) = &around.source.missing {
        // The missing revision is worth showing only if a synthesis needs it. The inputs in view are those of another
        // revision, so an input that is absent counts as a need too.
        let is_needed = !around.missing.is_empty() || trigger(composition, &around).is_some();
        return (Owed::Nothing, is_needed.then(|| no_revision.clone()));
    }
    if !around.missing.is_empty() {
        return (Owed::Nothing, Some(cause(reasons::MISSING_INPUTS, Severity::Waiting, first_few(around.missing))));
    }
    if let Some(why) = inputs::out_of_lockstep(around.inputs, &around.source.synthesizer, composition) {
        return (Owed::Nothing, Some(cause(reasons::MISMATCHED_INPUTS, Severity::Waiting, why)));
    }
    if composition.spec.suspend {
        return (Owed::Nothing, None);
    }

    let Some(trigger) = trigger(composition, &around) else { return (Owed::Nothing, None) };
    if around.blocked.is_some() {
        return (Owed::Nothing, around.blocked);
    }

    let owed = match (trigger, &composition.status.in_flight_synthesis) {
        (Trigger::Retry, Some(failed)) if retry_time(failed) > now => Owed::RetryAt(retry_time(failed)),
        _ if trigger.is_deferred() => schedule_deferred(composition, around.source, trigger),
        _ => Owed::Now(trigger),
    };
    (owed, None)
}

/// When a Composition gets a change that goes through a rollout.
fn schedule_deferred(composition: &Composition, source: &Source, trigger: Trigger) -> Owed {
    match &composition.status.in_flight_synthesis {
        // A revision or an input that is being rolled back must not be applied first.
        Some(in_flight) if source.pinned && in_flight.revision > source.revision => Owed::Now(trigger),
        Some(_) if source.has_other_snapshots => Owed::Now(trigger),
        Some(in_flight) if in_flight.canceled.is_none() => Owed::Nothing,
        // A Composition that is failing, or that a rollout broke, has nothing to lose by trying the change first.
        Some(_) => Owed::Now(trigger),
        None if is_recovering(composition) => Owed::Now(trigger),
        None => Owed::InTurn(trigger),
    }
}

fn retry_time(failed: &Synthesis) -> Timestamp {
    let attempts = u32::try_from(failed.attempts).unwrap_or(u32::MAX);
    let delay = backoff::SYNTHESIS.delay(attempts, &failed.uuid);
    failed.canceled.as_ref().and_then(|canceled| canceled.0.checked_add(delay).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
}

/// How many times in a row the synthesis has failed; 0 while one runs.
pub(crate) fn failures(composition: &Composition) -> i64 {
    match &composition.status.in_flight_synthesis {
        Some(synthesis) if synthesis.canceled.is_some() => synthesis.attempts,
        _ => 0,
    }
}

/// Whether a synthesis is running, or has yet to be reconciled for the first time.
pub(crate) fn in_progress(composition: &Composition) -> bool {
    let is_unreconciled = |current: &Synthesis| current.progress.is_none() && current.reconciled.is_none();
    running(composition).is_some() || composition.status.current_synthesis.as_ref().is_some_and(is_unreconciled)
}

#[cfg(test)]
mod tests;
