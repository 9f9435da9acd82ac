//! Decides which one word describes a Composition, and why.
//!
//! The rules are tried in order: suspension, deletion, a hold, the in-flight synthesis, and then the current one.

use rondo_api::{Cause, Composition, Progress, Severity, Synthesis, reasons};
use rondo_objects::meta;
use rondo_objects::words::cause;

use crate::dependencies;
use crate::results::first_error;

/// How a Composition stands.
pub(crate) struct Diagnosis {
    /// The word for `simplified.status`.
    pub word: String,
    /// The cause for the conditions. Its reason may be more specific than the word.
    pub cause: Cause,
}

impl Diagnosis {
    /// A diagnosis whose word is also its reason.
    fn plain(word: &str, severity: Severity, message: &str) -> Self {
        Self { word: word.into(), cause: cause(word, severity, message) }
    }

    fn because(word: &str, cause: &Cause) -> Self {
        Self { word: word.into(), cause: cause.clone() }
    }
}

pub(crate) fn diagnose(composition: &Composition) -> Diagnosis {
    let status = &composition.status;
    let is_deleting = meta::deleting(&composition.metadata);
    if composition.spec.suspend && is_deleting {
        return Diagnosis::plain(reasons::SUSPENDED, Severity::Stalled, "deletion waits until spec.suspend is unset");
    }
    if composition.spec.suspend {
        return Diagnosis::plain(reasons::SUSPENDED, Severity::Waiting, "spec.suspend is set");
    }
    if is_deleting {
        return of_deletion(composition);
    }

    // A hold keeps only new syntheses from starting. A running one can still end, unless its Synthesizer is gone.
    let is_running = status.in_flight_synthesis.as_ref().is_some_and(|synthesis| synthesis.canceled.is_none());
    if let Some(hold) = &status.hold
        && (!is_running || hold.reason == reasons::MISSING_SYNTHESIZER)
    {
        return Diagnosis::because(&hold.reason, hold);
    }
    if let Some(in_flight) = &status.in_flight_synthesis {
        return of_in_flight(in_flight);
    }
    if let Some(current) = &status.current_synthesis
        && current.observed_composition_generation == meta::generation(&composition.metadata)
        && status.requests.pending.is_empty()
    {
        return of_current(current);
    }
    Diagnosis::plain(reasons::PENDING_SYNTHESIS, Severity::Waiting, "a synthesis is owed")
}

fn of_deletion(composition: &Composition) -> Diagnosis {
    let status = &composition.status;
    if let Some(hold) = status.hold.as_ref().filter(|hold| hold.reason == reasons::WRITE_REFUSED) {
        return Diagnosis::because(reasons::DELETING, hold);
    }
    if let Some(blocked) = &status.dependency_status
        && blocked.reason == reasons::WAITING_ON_DEPENDENTS
    {
        let message = dependencies::explain(blocked, None);
        return Diagnosis::plain(reasons::WAITING_ON_DEPENDENTS, Severity::Waiting, &message);
    }

    // A cause that was recorded in another context is from before the deletion began.
    let progress = status.current_synthesis.as_ref().and_then(|current| current.progress.as_ref());
    if let Some(Progress { cause: Some(cause), context, .. }) = progress
        && *context == meta::context(composition)
    {
        return Diagnosis::because(reasons::DELETING, cause);
    }
    Diagnosis::plain(reasons::DELETING, Severity::Waiting, "the objects are being deleted")
}

fn of_in_flight(synthesis: &Synthesis) -> Diagnosis {
    if let Some(blocked) = &synthesis.blocked {
        return Diagnosis::because(&blocked.reason, blocked);
    }
    let is_running = synthesis.canceled.is_none();
    let word = if is_running { reasons::SYNTHESIZING } else { reasons::SYNTHESIS_BACKOFF };
    match first_error(&synthesis.results) {
        Some(error) => Diagnosis::plain(word, Severity::Stalled, error),
        None if is_running => Diagnosis::plain(word, Severity::Waiting, "the synthesizer is queued or running"),
        None => Diagnosis::plain(word, Severity::Retrying, "Timeout"),
    }
}

fn of_current(current: &Synthesis) -> Diagnosis {
    let obstacle = current.progress.as_ref().and_then(|progress| progress.cause.as_ref());
    if let Some(progress) = &current.progress
        && !progress.outage.is_empty()
    {
        // Whatever else is wrong may be why, and must not go unsaid.
        let failure = obstacle.filter(|cause| cause.severity > Severity::Waiting);
        let also = failure.map(|cause| format!("; {}", cause.message)).unwrap_or_default();
        return Diagnosis::plain(reasons::UNHEALTHY, Severity::Stalled, &format!("{}{also}", progress.outage));
    }
    // A held deletion needs a person, even if all desired objects are ready.
    if let Some(cause) = obstacle
        && cause.reason == reasons::DELETION_HELD
    {
        return Diagnosis::because(reasons::DELETION_HELD, cause);
    }
    if current.ready.is_some() {
        return Diagnosis::plain(reasons::READY, Severity::Waiting, "all objects are ready");
    }

    let word = if current.reconciled.is_some() {
        reasons::NOT_READY
    } else if obstacle.is_some_and(|cause| cause.severity == Severity::Stalled) {
        reasons::STALLED
    } else {
        reasons::RECONCILING
    };
    match obstacle {
        Some(cause) => Diagnosis::because(word, cause),
        None => Diagnosis::plain(word, Severity::Waiting, "the applier is queued or running"),
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::Severity::{Retrying, Stalled, Waiting};
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    const TIME: &str = "2026-01-01T00:00:00Z";

    #[test]
    fn each_stage_of_a_synthesis_has_its_word() {
        let error = json!([{"severity": "error", "message": "no"}]);
        let hold = |reason: &str| json!({"reason": reason, "severity": "Stalled"});
        let cases = [
            (json!({}), "PendingSynthesis", Waiting),
            (json!({"hold": hold("MissingInputs")}), "MissingInputs", Stalled),
            (json!({"hold": hold("MissingInputs"), "inFlightSynthesis": {}}), "Synthesizing", Waiting),
            (json!({"hold": hold("MissingSynthesizer"), "inFlightSynthesis": {}}), "MissingSynthesizer", Stalled),
            (json!({"inFlightSynthesis": {"canceled": TIME}}), "SynthesisBackoff", Retrying),
            (json!({"inFlightSynthesis": {"canceled": TIME, "results": error}}), "SynthesisBackoff", Stalled),
            (json!({"currentSynthesis": {}}), "Reconciling", Waiting),
            (json!({"currentSynthesis": {"reconciled": TIME}}), "NotReady", Waiting),
            (json!({"currentSynthesis": {"ready": TIME}}), "Ready", Waiting),
            (json!({"currentSynthesis": {"ready": TIME}, "requests": {"pending": ["r"]}}), "PendingSynthesis", Waiting),
            (
                json!({"currentSynthesis": {"ready": TIME, "progress": {"cause": hold("DeletionHeld")}}}),
                "DeletionHeld",
                Stalled,
            ),
        ];
        for (status, word, severity) in cases {
            let found = diagnose(&from(json!({"status": status})));
            assert_eq!((found.word.as_str(), found.cause.severity), (word, severity), "{status}");
        }
    }

    #[test]
    fn suspension_comes_before_deletion_and_stalls_it() {
        let deleting = json!({"deletionTimestamp": TIME});
        let cases = [
            (json!({"spec": {"suspend": true}}), "Suspended", Waiting),
            (json!({"spec": {"suspend": true}, "metadata": deleting}), "Suspended", Stalled),
            (json!({"metadata": deleting}), "Deleting", Waiting),
        ];
        for (composition, word, severity) in cases {
            let found = diagnose(&from(composition.clone()));
            assert_eq!((found.word.as_str(), found.cause.severity), (word, severity), "{composition}");
        }
    }
}
