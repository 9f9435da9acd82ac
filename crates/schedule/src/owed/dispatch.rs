//! Puts a synthesis in flight.

use jiff::Timestamp;
use rondo_api::{Composition, Synthesis};
use rondo_objects::meta::{self, stamp};
use rondo_status::lifecycle::withdraw;

use super::trigger::{Trigger, rotation};
use crate::rollout::{Source, is_recovering};

/// Replaces the Composition's in-flight synthesis, if it has one, with a new one.
pub fn dispatch(composition: &mut Composition, source: &Source, trigger: Trigger, uuid: &str, now: Timestamp) {
    let was_ready = holds_up_batches(composition, source, trigger);
    let failed = match (trigger, &composition.status.in_flight_synthesis) {
        (Trigger::Retry, Some(failed)) => failed.clone(),
        _ => Synthesis::default(),
    };
    withdraw(composition);

    let status = &mut composition.status;
    status.in_flight_synthesis = Some(Synthesis {
        uuid: uuid.into(),
        observed_composition_generation: meta::generation(&composition.metadata),
        observed_synthesizer_generation: meta::generation(&source.synthesizer.metadata),
        synthesizer_uid: meta::uid(&source.synthesizer.metadata).into(),
        revision: source.revision,
        pinned: source.pinned,
        rotate: rotation(&composition.metadata, &source.synthesizer).into(),
        turn: status.turn.as_ref().map_or(0, |turn| turn.number),
        initialized: Some(stamp(now)),
        attempts: failed.attempts.saturating_add(1),
        deferred: trigger.is_deferred() || failed.deferred,
        was_ready,
        request_ids: std::mem::take(&mut status.requests.pending),
        input_revisions: status.input_revisions.clone(),
        snapshots: source.snapshots.numbers(),
        // The last error stays in view while the retry runs.
        results: failed.results,
        ..Default::default()
    });
}

/// Whether the next batch of a rollout has to wait until the new synthesis is ready.
fn holds_up_batches(composition: &Composition, source: &Source, trigger: Trigger) -> bool {
    // Under `spec.rollout` the Composition's turn records this instead, and a pinned Composition is in no batch.
    if source.pinned {
        return false;
    }
    let is_ready = composition.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some());
    (trigger.is_deferred() && is_ready) || is_recovering(composition)
}
