//! Derives `simplified` and the conditions from the rest of a status, so that every writer agrees on them.

use jiff::Timestamp;
use rondo_api::{Cause, Composition, Severity, Simplified, reasons};
use rondo_objects::meta;

use crate::conditions::{self, ConditionValues};
use crate::diagnosis::{Diagnosis, diagnose};

/// The words under which waiting is no error.
const ROUTINE_WORDS: [&str; 6] = [
    reasons::READY,
    reasons::NOT_READY,
    reasons::RECONCILING,
    reasons::SYNTHESIZING,
    reasons::PENDING_SYNTHESIS,
    reasons::SUSPENDED,
];

/// Brings `simplified`, `conditions` and `observedGeneration` in line with the rest of the status.
pub fn summarize(composition: &mut Composition, now: Timestamp) {
    let Diagnosis { word, cause } = diagnose(composition);
    let generation = meta::generation(&composition.metadata);
    let status = &mut composition.status;

    let ready = word == reasons::READY;
    let stalled = cause.severity == Severity::Stalled;
    let reconciling = !ready && !stalled && word != reasons::SUSPENDED;
    conditions::set(&mut status.conditions, ConditionValues { ready, reconciling, stalled }, &cause, generation, now);

    let error = if is_routine(&word, &cause) { String::new() } else { cause.message };
    status.simplified = Simplified { status: word, error };
    status.observed_generation = generation;
}

/// Whether a cause is an ordinary wait. The conditions explain such a wait, and `simplified.error` stays empty.
fn is_routine(word: &str, cause: &Cause) -> bool {
    cause.reason == reasons::DELETING || (cause.severity == Severity::Waiting && ROUTINE_WORDS.contains(&word))
}

/// Whether a Composition has applied all of its objects, or cannot get further by itself.
pub fn has_come_to_rest(composition: &Composition) -> bool {
    let status = &composition.status;
    let is_applied = status.current_synthesis.as_ref().is_some_and(|current| current.reconciled.is_some());
    let is_held = status.hold.is_some() || composition.spec.suspend;
    is_applied || is_held || diagnose(composition).cause.severity == Severity::Stalled
}
