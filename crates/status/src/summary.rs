//! Derives `simplified` and the conditions from the rest of a status, so that every writer agrees on them.

use jiff::Timestamp;
use rondo_api::{Cause, Composition, Condition, Severity, Simplified, reasons};
use rondo_objects::meta;
use rondo_objects::meta::stamp;
use rondo_objects::words::cause;

use crate::dependencies;
use crate::lifecycle::first_error;

/// Brings `simplified`, `conditions` and `observedGeneration` in line with the rest.
pub fn summarize(composition: &mut Composition, now: Timestamp) {
    let (word, cause) = state(composition);
    let generation = meta::generation(&composition.metadata);
    let status = &mut composition.status;
    // An ordinary wait for readiness is no error; the conditions explain it.
    let routine = cause.severity == Severity::Waiting
        && [
            reasons::READY,
            reasons::NOT_READY,
            reasons::RECONCILING,
            reasons::SYNTHESIZING,
            reasons::PENDING_SYNTHESIS,
            reasons::SUSPENDED,
        ]
        .contains(&word.as_str())
        || cause.reason == reasons::DELETING;
    status.simplified =
        Simplified { error: if routine { String::new() } else { cause.message.clone() }, status: word.clone() };
    status.observed_generation = generation;

    let (ready, stalled) = (word == reasons::READY, cause.severity == Severity::Stalled);
    let reconciling = !ready && !stalled && word != reasons::SUSPENDED;
    set_conditions(&mut status.conditions, [ready, reconciling, stalled], &cause, generation, now);
}

/// Sets `Ready`, `Reconciling` and `Stalled`, which are what kstatus reads.
pub fn set_conditions(
    conditions: &mut Vec<Condition>,
    values: [bool; 3],
    cause: &Cause,
    generation: i64,
    now: Timestamp,
) {
    for (name, holds) in ["Ready", "Reconciling", "Stalled"].into_iter().zip(values) {
        let value = if holds { "True" } else { "False" };
        let old = conditions.iter().position(|condition| condition.r#type == name);
        let unchanged = old.map(|index| &conditions[index]).filter(|old| old.status == value);
        let condition = Condition {
            r#type: name.into(),
            status: value.into(),
            reason: cause.reason.clone(),
            message: if holds || name == "Ready" { cause.message.clone() } else { String::new() },
            observed_generation: generation,
            last_transition_time: unchanged.and_then(|old| old.last_transition_time.clone()).or(Some(stamp(now))),
        };
        match old {
            Some(index) => conditions[index] = condition,
            None => conditions.push(condition),
        }
    }
}

/// Whether a Composition has applied all of its objects, or cannot get further by itself.
pub fn has_come_to_rest(composition: &Composition) -> bool {
    let status = &composition.status;
    status.current_synthesis.as_ref().is_some_and(|current| current.reconciled.is_some())
        || status.hold.is_some()
        || composition.spec.suspend
        || state(composition).1.severity == Severity::Stalled
}

/// Whether the status is one that Eno left ready. It is not rewritten merely to add Rondo's fields.
pub fn left_ready_by_eno(composition: &Composition) -> bool {
    let status = &composition.status;
    status.conditions.is_empty() && status.simplified.status == reasons::READY && state(composition).0 == reasons::READY
}

/// The word for `simplified.status`, and the cause behind it.
fn state(composition: &Composition) -> (String, Cause) {
    let status = &composition.status;
    let plain = |word: &str, severity, message: &str| (word.to_string(), cause(word, severity, message));
    let current = status.current_synthesis.as_ref();
    let in_the_way = current.and_then(|current| current.progress.as_ref()?.cause.clone());
    let deleting = meta::deleting(&composition.metadata);

    if composition.spec.suspend {
        let message = if deleting { "deletion waits until spec.suspend is unset" } else { "spec.suspend is set" };
        return plain(reasons::SUSPENDED, if deleting { Severity::Stalled } else { Severity::Waiting }, message);
    }
    if deleting {
        let blocked =
            status.dependency_status.as_ref().filter(|status| status.reason == reasons::WAITING_ON_DEPENDENTS);
        let this_deletion = current
            .and_then(|current| current.progress.as_ref())
            .is_some_and(|p| p.context == meta::context(composition));
        return match (blocked, in_the_way.filter(|_| this_deletion)) {
            (Some(blocked), _) => {
                plain(reasons::WAITING_ON_DEPENDENTS, Severity::Waiting, &dependencies::explain(blocked, None))
            }
            (None, Some(cause)) => (reasons::DELETING.into(), cause),
            (None, None) => plain(reasons::DELETING, Severity::Waiting, "the objects are being deleted"),
        };
    }
    let in_flight = status.in_flight_synthesis.as_ref();
    let running = in_flight.is_some_and(|synthesis| synthesis.canceled.is_none());
    if let Some(hold) = status.hold.as_ref().filter(|hold| !running || hold.reason == reasons::MISSING_SYNTHESIZER) {
        return (hold.reason.clone(), hold.clone());
    }
    if let Some(blocked) = in_flight.and_then(|synthesis| synthesis.blocked.as_ref()) {
        return (blocked.reason.clone(), blocked.clone());
    }
    if let Some(synthesis) = in_flight {
        let word = if running { reasons::SYNTHESIZING } else { reasons::SYNTHESIS_BACKOFF };
        return match first_error(&synthesis.results) {
            Some(error) => plain(word, Severity::Stalled, error),
            None if running => plain(word, Severity::Waiting, "the synthesizer is queued or running"),
            None => plain(word, Severity::Retrying, "Timeout"),
        };
    }
    let generation = meta::generation(&composition.metadata);
    let Some(current) = current
        .filter(|current| current.observed_composition_generation == generation && status.requests.pending.is_empty())
    else {
        return plain(reasons::PENDING_SYNTHESIS, Severity::Waiting, "a synthesis is owed");
    };
    if let Some(held) = in_the_way.clone().filter(|cause| cause.reason == reasons::DELETION_HELD) {
        return (reasons::DELETION_HELD.into(), held);
    }
    let word = match (&current.ready, &current.reconciled) {
        (Some(_), _) => return plain(reasons::READY, Severity::Waiting, "all objects are ready"),
        (None, Some(_)) => reasons::NOT_READY,
        (None, None) => reasons::RECONCILING,
    };
    match in_the_way {
        Some(cause) => (word.into(), cause),
        None => plain(word, Severity::Waiting, "the applier is queued or running"),
    }
}
