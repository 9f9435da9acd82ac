//! Tells what has come of a request for a synthesis, for a command that waits for it.

use rondo_api::{Composition, Severity, Synthesis, reasons};
use rondo_objects::meta;

use crate::results::first_error;

/// How a request for a synthesis stands.
#[derive(Debug, PartialEq)]
pub enum RequestState {
    /// Rondo is still working on the request, or has yet to see it.
    InProgress,
    /// The synthesis that answers the request is ready.
    Ready,
    /// The request will not be fulfilled without help, for this reason.
    Stuck(String),
}

/// How the request with this id stands.
pub fn state(composition: &Composition, id: &str) -> RequestState {
    let status = &composition.status;
    let lists_it = |ids: &[String]| ids.iter().any(|listed| listed == id);

    let mut committed = status.current_synthesis.iter().chain(&status.previous_synthesis);
    if committed.any(|synthesis| lists_it(&synthesis.request_ids) && is_done(synthesis)) {
        return RequestState::Ready;
    }
    if meta::deleting(&composition.metadata) {
        return RequestState::Stuck("it is being deleted".into());
    }
    if !lists_it(&status.requests.seen) {
        return RequestState::InProgress;
    }
    if composition.spec.suspend {
        return RequestState::Stuck("spec.suspend is set; the request waits until it is unset".into());
    }
    if lists_it(&status.requests.pending) {
        return state_before_dispatch(composition);
    }
    if let Some(in_flight) = &status.in_flight_synthesis
        && lists_it(&in_flight.request_ids)
    {
        return state_in_flight(in_flight);
    }
    // The current synthesis answers the request, or has replaced the one that did before that was ready.
    status.current_synthesis.as_ref().map_or(RequestState::InProgress, state_after_commit)
}

/// A synthesis that holds a deletion is ready but not done, since it still needs a person.
fn is_done(synthesis: &Synthesis) -> bool {
    synthesis.ready.is_some() && synthesis.progress.as_ref().is_none_or(|progress| progress.cause.is_none())
}

fn state_before_dispatch(composition: &Composition) -> RequestState {
    match &composition.status.hold {
        Some(hold) if hold.reason != reasons::WAITING_ON_DEPENDENCIES => {
            RequestState::Stuck(format!("{}; the request waits until that is mended", hold.message))
        }
        _ => RequestState::InProgress,
    }
}

fn state_in_flight(synthesis: &Synthesis) -> RequestState {
    if synthesis.canceled.is_none() {
        return RequestState::InProgress;
    }
    let why = match &synthesis.blocked {
        Some(cause) => &cause.message,
        None => first_error(&synthesis.results).unwrap_or("the synthesis timed out"),
    };
    RequestState::Stuck(why.into())
}

fn state_after_commit(current: &Synthesis) -> RequestState {
    match current.progress.as_ref().and_then(|progress| progress.cause.as_ref()) {
        Some(cause) if cause.severity == Severity::Stalled => RequestState::Stuck(cause.message.clone()),
        _ if current.ready.is_some() => RequestState::Ready,
        _ => RequestState::InProgress,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::RequestState::{InProgress, Ready, Stuck};
    use super::*;

    #[test]
    fn only_the_synthesis_that_answers_a_request_decides_it() {
        let time = "2026-01-01T00:00:00Z";
        let ready = json!({"ready": time});
        let results = json!([{"severity": "error", "message": "old"}]);
        let retry = json!({"requestIDs": ["r"], "results": results});
        let failed = json!({"requestIDs": ["r"], "results": results, "canceled": time});
        let unrelated_failure = json!({"canceled": time, "results": results});

        let cases = [
            (json!({"currentSynthesis": ready, "requests": {"pending": ["r"]}}), InProgress),
            (json!({"currentSynthesis": ready, "inFlightSynthesis": retry}), InProgress),
            (json!({"currentSynthesis": ready, "inFlightSynthesis": failed}), Stuck("old".into())),
            (json!({"currentSynthesis": {"requestIDs": ["r"]}, "inFlightSynthesis": unrelated_failure}), InProgress),
            (json!({"currentSynthesis": ready, "previousSynthesis": {"requestIDs": ["r"]}}), Ready),
        ];
        for (mut status, expected) in cases {
            status["requests"]["seen"] = json!(["r"]);
            let composition = serde_json::from_value(json!({"status": status})).unwrap();
            assert_eq!(state(&composition, "r"), expected, "{status}");
        }
    }
}
