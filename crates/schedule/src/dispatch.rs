//! Puts a synthesis in flight.

use jiff::Timestamp;
use rondo_api::{Composition, Synthesis};
use rondo_objects::meta::{self, stamp};
use rondo_status::lifecycle::withdraw;

use crate::owed::{self, Trigger};
use crate::rollout::Source;

/// Puts a new synthesis in flight.
pub fn dispatch(composition: &mut Composition, source: &Source, trigger: Trigger, uuid: &str, now: Timestamp) {
    let ready = composition.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some());
    // Under `spec.rollout` its turn stands for this, and a pinned one holds no batch up.
    let was_ready = !source.pinned && (trigger.deferred() && ready || owed::unsettled(composition));
    let retried =
        composition.status.in_flight_synthesis.clone().filter(|_| trigger == Trigger::Retry).unwrap_or_default();
    withdraw(composition);
    let status = &mut composition.status;
    status.in_flight_synthesis = Some(Synthesis {
        uuid: uuid.into(),
        observed_composition_generation: meta::generation(&composition.metadata),
        observed_synthesizer_generation: meta::generation(&source.synthesizer.metadata),
        synthesizer_uid: meta::uid(&source.synthesizer.metadata).into(),
        revision: source.revision,
        pinned: source.pinned,
        rotate: owed::rotation(&composition.metadata, &source.synthesizer).into(),
        turn: status.turn.as_ref().map_or(0, |turn| turn.number),
        initialized: Some(stamp(now)),
        attempts: retried.attempts.saturating_add(1),
        deferred: trigger.deferred() || retried.deferred,
        was_ready,
        request_ids: std::mem::take(&mut status.requests.pending),
        input_revisions: status.input_revisions.clone(),
        // The last error stays in view while the retry runs.
        results: retried.results,
        ..Default::default()
    });
}
