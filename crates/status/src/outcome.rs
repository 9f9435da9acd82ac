//! Rolls the states of a synthesis's objects up into its status.

use jiff::Timestamp;
use rondo_api::messages::ObjectRef;
use rondo_api::{Cause, Progress, ResourceState, Severity, Synthesis, Time, reasons};
use rondo_objects::identity::{describe, version_number};
use rondo_objects::meta::stamp;
use rondo_objects::words::{cause, first_few};

/// One object after a pass, with the fault that it met in that pass.
pub type Standing<'a> = (&'a ObjectRef, &'a ResourceState, Option<&'a Cause>);

/// How far a synthesis has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// Whether every object is applied.
    pub reconciled: bool,
    /// When the last object became ready, if all are.
    pub ready: Option<Time>,
    /// What is in the way.
    pub cause: Option<Cause>,
}

impl Tally {
    /// Nothing could be looked at.
    pub fn blocked(cause: Cause) -> Self {
        Self { cause: Some(cause), ..Self::default() }
    }

    /// Sums up the objects.
    pub fn of(objects: &[Standing], now: Timestamp) -> Self {
        let reconciled = objects.iter().all(|(_, state, _)| state.reconciled);
        let times: Option<Vec<_>> = objects.iter().map(|(_, state, _)| state.ready.clone()).collect();
        let ready = times.filter(|_| reconciled).map(|times| times.into_iter().max().unwrap_or(stamp(now)));

        let failed: Vec<_> = objects
            .iter()
            .filter(|(_, state, _)| !state.reconciled && !state.reconciliation_error.is_empty())
            .collect();
        let waiting = objects.iter().filter(|(_, state, _)| state.ready.is_none() && !state.waiting.is_empty());
        let (broken, waiting): (Vec<_>, Vec<_>) =
            waiting.partition(|(_, state, _)| state.live.as_ref().is_some_and(|live| live.failed));
        let waits = |objects: Vec<&Standing>| {
            first_few(
                objects.iter().map(|(object, state, _)| format!("{}: {}", describe(object), state.waiting)).collect(),
            )
        };
        // What needs a person comes before what may pass.
        let stalled = failed.iter().any(|(_, _, fault)| fault.is_some_and(|fault| fault.severity == Severity::Stalled));
        let cause = if !broken.is_empty() && !stalled {
            Some(cause(reasons::OBJECT_FAILED, Severity::Stalled, waits(broken)))
        } else if failed.is_empty() {
            (!waiting.is_empty()).then(|| cause(reasons::WAITING_FOR_OBJECTS, Severity::Waiting, waits(waiting)))
        } else {
            let worst = failed.iter().filter_map(|(_, _, fault)| *fault).max_by_key(|fault| fault.severity);
            let sentence = |(object, state, fault): &&Standing| {
                format!("{}: {}", describe(object), fault.map_or(&state.reconciliation_error, |fault| &fault.message))
            };
            let (reason, severity) =
                worst.map_or((reasons::APPLY_FAILED, Severity::Retrying), |worst| (&worst.reason, worst.severity));
            Some(cause(reason, severity, first_few(failed.iter().map(sentence).collect())))
        };
        Self { reconciled, ready, cause }
    }

    /// Writes it into the synthesis. Times that are set stay as they are.
    pub fn record(&self, synthesis: &mut Synthesis, progress: Progress, now: Timestamp) {
        synthesis.reconciled = synthesis.reconciled.take().or(Some(stamp(now))).filter(|_| self.reconciled);
        synthesis.retained_slices.retain(|_| !self.reconciled);
        synthesis.ready = self.ready.clone().map(|time| synthesis.ready.take().unwrap_or(time));
        synthesis.release.iter_mut().for_each(|release| release.done |= self.ready.is_some());
        // A rollout is done with it, and must not be paused by whatever befalls it later.
        synthesis.was_ready &= synthesis.ready.is_none();
        synthesis.progress = Some(Progress { cause: self.cause.clone(), ..progress });
    }
}

/// Whether a cause calls for further passes on a timer. The others end with a synthesis, or with what a watch shows.
pub fn is_retried(cause: &Cause) -> bool {
    cause.severity > Severity::Waiting
        && ![reasons::SLICES_LOST, reasons::OBJECT_FAILED, reasons::REPAIR_DELAYED].contains(&cause.reason.as_str())
}

/// Whether two states say the same. A newer resourceVersion alone is not worth a write.
pub fn same_state(a: &ResourceState, b: &ResourceState) -> bool {
    let bare = |state: &ResourceState| {
        let mut state = state.clone();
        state.live.iter_mut().for_each(|live| live.resource_version.clear());
        state
    };
    // After a restore, the recorded version could come round again with other content.
    let version = |state: &ResourceState| state.live.as_ref().map(|live| version_number(&live.resource_version));
    a == b || bare(a) == bare(b) && version(a) <= version(b)
}
