//! What has come of a request for a synthesis.

use rondo_api::{Composition, Severity, Synthesis, reasons};
use rondo_objects::meta;

use crate::lifecycle::first_error;

/// The outcome of the synthesis that a request caused: nothing yet, ready, or why it will not be without help.
pub fn outcome(composition: &Composition, id: &str) -> Option<Result<(), String>> {
    let status = &composition.status;
    let has = |ids: &[String]| ids.iter().any(|one| one == id);
    let answers = |synthesis: &&Synthesis| has(&synthesis.request_ids);
    let [in_flight, current, previous] =
        [&status.in_flight_synthesis, &status.current_synthesis, &status.previous_synthesis].map(Option::as_ref);
    // A synthesis that holds a deletion is ready, and still needs a person.
    let is_done = |synthesis: &Synthesis| {
        synthesis.ready.is_some() && synthesis.progress.iter().all(|progress| progress.cause.is_none())
    };
    if current.into_iter().chain(previous).filter(answers).any(is_done) {
        return Some(Ok(()));
    }
    if meta::deleting(&composition.metadata) {
        return Some(Err("it is being deleted".into()));
    }
    if !has(&status.requests.seen) {
        return None;
    }
    if composition.spec.suspend {
        return Some(Err("spec.suspend is set; the request waits until it is unset".into()));
    }
    if has(&status.requests.pending) {
        let hold = status.hold.as_ref().filter(|hold| hold.reason != reasons::WAITING_ON_DEPENDENCIES)?;
        return Some(Err(format!("{}; the request waits until that is mended", hold.message)));
    }
    if let Some(synthesis) = in_flight.filter(answers) {
        let blocked = synthesis.blocked.as_ref().map(|cause| cause.message.as_str());
        let error = blocked.or(first_error(&synthesis.results)).unwrap_or("the synthesis timed out");
        return synthesis.canceled.as_ref().map(|_| Err(error.into()));
    }
    // It is the current one, or that has replaced it before it was ready.
    let current = current?;
    let cause = current.progress.as_ref().and_then(|progress| progress.cause.as_ref());
    let stalled = cause.filter(|cause| cause.severity == Severity::Stalled).map(|cause| Err(cause.message.clone()));
    stalled.or(current.ready.as_ref().map(|_| Ok(())))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_the_synthesis_that_answers_a_request_decides_it() {
        let of = |mut status: Value| {
            status["requests"]["seen"] = json!(["r"]);
            outcome(&serde_json::from_value(json!({"status": status})).unwrap(), "r")
        };
        let time = "2026-01-01T00:00:00Z";
        let (ready, results) = (json!({"ready": time}), json!([{"severity": "error", "message": "old"}]));
        assert_eq!(of(json!({"currentSynthesis": ready, "requests": {"pending": ["r"]}})), None);
        let mut retry = json!({"requestIDs": ["r"], "results": results});
        assert_eq!(of(json!({"currentSynthesis": ready, "inFlightSynthesis": retry})), None);
        retry["canceled"] = time.into();
        assert_eq!(of(json!({"currentSynthesis": ready, "inFlightSynthesis": retry})), Some(Err("old".into())));
        let later = json!({"canceled": time, "results": results});
        assert_eq!(of(json!({"currentSynthesis": {"requestIDs": ["r"]}, "inFlightSynthesis": later})), None);
        assert_eq!(of(json!({"currentSynthesis": ready, "previousSynthesis": {"requestIDs": ["r"]}})), Some(Ok(())));
    }
}
