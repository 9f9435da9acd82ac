//! The steps of a synthesis through a Composition's status. Each is written by one stage.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rondo_api::messages::Job;
use rondo_api::{Composition, FunctionResult, KindRef, Release, Severity, SliceRef, Synthesis};
use rondo_objects::identity::group;
use rondo_objects::meta;
use rondo_objects::meta::stamp;
use rondo_objects::words::shorten;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;

use crate::lifecycle;

/// How many request ids a Composition remembers.
const REMEMBERED_REQUESTS: usize = 32;
const MAX_RESULTS: usize = 32;
const MAX_MESSAGE: usize = 4096;

fn keep_latest(ids: &mut Vec<String>) {
    ids.drain(..ids.len().saturating_sub(REMEMBERED_REQUESTS));
}

/// Records a request for a synthesis, unless it is a repeat.
pub fn request(composition: &mut Composition, id: &str) {
    let requests = &mut composition.status.requests;
    if !requests.seen.iter().any(|seen| seen == id) {
        for ids in [&mut requests.seen, &mut requests.pending] {
            ids.push(id.into());
            keep_latest(ids);
        }
    }
}

/// Drops an in-flight synthesis that can no longer commit. Its requests go to the next one.
pub fn withdraw(composition: &mut Composition) {
    let status = &mut composition.status;
    if let Some(withdrawn) = status.in_flight_synthesis.take() {
        status.requests.pending.splice(..0, withdrawn.request_ids);
        keep_latest(&mut status.requests.pending);
    }
}

/// Whether the synthesis of `job` may still commit. This is the fence.
pub fn in_flight(composition: &Composition, job: &Job) -> bool {
    meta::uid(&composition.metadata) == job.uid
        && lifecycle::running(composition).is_some_and(|running| running.uuid == job.synthesis)
}

/// Takes the synthesis of `job` out of flight with what its run read, if it is still there.
fn land(composition: &mut Composition, job: &Job, run: &Run, now: Timestamp) -> Option<Synthesis> {
    if !in_flight(composition, job) {
        return None;
    }
    let mut synthesis = composition.status.in_flight_synthesis.take()?;
    synthesis.synthesized = Some(stamp(now));
    synthesis.results = run.results.clone();
    synthesis.pod_creation = run.pod_creation.clone();
    let dispatched = (&synthesis.synthesizer_uid, synthesis.observed_synthesizer_generation);
    if !run.synthesizer_uid.is_empty() && (&run.synthesizer_uid, run.synthesizer_generation) != dispatched {
        synthesis.revision = 0;
        synthesis.synthesizer_uid = run.synthesizer_uid.clone();
        synthesis.observed_synthesizer_generation = run.synthesizer_generation;
    }
    if let Some(inputs) = &run.inputs {
        synthesis.input_revisions = inputs.clone();
    }
    composition.status.lookups = run.lookups.clone();
    composition.status.generated.extend(run.generated.clone());
    Some(synthesis)
}

/// Records that a synthesis failed; `run` has the error. False if it is no longer in flight.
pub fn fail(composition: &mut Composition, job: &Job, run: &Run, now: Timestamp) -> bool {
    let Some(synthesis) = land(composition, job, run, now) else { return false };
    composition.status.in_flight_synthesis =
        Some(Synthesis { canceled: Some(stamp(now)), blocked: run.blocked.clone(), ..synthesis });
    true
}

/// Makes a synthesis the current one, with its own slices and the earlier ones that it retains. False if it is no longer in flight.
pub fn commit(
    composition: &mut Composition,
    job: &Job,
    run: &Run,
    (slices, retained): (&[String], &[String]),
    kinds: &BTreeSet<KindRef>,
    now: Timestamp,
) -> bool {
    let Some(mut synthesis) = land(composition, job, run, now) else { return false };
    [synthesis.resource_slices, synthesis.retained_slices] =
        [slices, retained].map(|names| names.iter().map(|name| SliceRef { name: name.clone() }).collect());
    let status = &mut composition.status;
    // The one before may have become ready while the function ran.
    let before = status.current_synthesis.as_ref().and_then(|current| current.release.as_ref());
    let installed = before.is_some_and(|before| before.done);
    synthesis.release =
        run.release.clone().map(|release| Release { done: release.done || release.install && installed, ..release });
    synthesis.reach = run.reach.clone();
    // Their ids are of the synthesis before.
    status.held_deletions.clear();
    status.outputs = run.outputs.clone();
    status.previous_synthesis = status.current_synthesis.replace(synthesis);
    for kind in kinds {
        match status.target.kinds.iter_mut().find(|known| known.kind == kind.kind && group(known) == group(kind)) {
            Some(known) => *known = kind.clone(),
            None => status.target.kinds.push(kind.clone()),
        }
    }
    true
}

/// An error as a function would report it.
pub fn error_result(message: impl ToString) -> FunctionResult {
    FunctionResult { message: message.to_string(), severity: "error".into(), ..Default::default() }
}

/// The first error among results.
pub fn first_error(results: &[FunctionResult]) -> Option<&str> {
    results.iter().find(|result| result.severity == "error").map(|result| result.message.as_str())
}

/// Results fit for the status: masked and bounded, with errors first so that they are never the ones cut.
pub fn presentable(mut results: Vec<FunctionResult>, mask: &Mask) -> Vec<FunctionResult> {
    results.sort_by_key(|result| result.severity != "error");
    let show = |text: &str, limit| shorten(&mask.hide(text), limit);
    let present = |result: &FunctionResult| FunctionResult {
        message: show(&result.message, MAX_MESSAGE),
        severity: match result.severity.as_str() {
            known @ ("error" | "warning" | "info") => known.into(),
            other => show(other, 32),
        },
        tags: result.tags.iter().take(8).map(|(key, value)| (show(key, 64), show(value, 256))).collect(),
    };
    results.iter().take(MAX_RESULTS).map(present).collect()
}

/// The in-flight synthesis, if it may still commit.
pub fn running(composition: &Composition) -> Option<&Synthesis> {
    composition.status.in_flight_synthesis.as_ref().filter(|synthesis| {
        synthesis.canceled.is_none()
            && synthesis.observed_composition_generation == meta::generation(&composition.metadata)
            && !meta::deleting(&composition.metadata)
    })
}

/// The synthesis that changes are measured against.
pub fn newest(composition: &Composition) -> Option<&Synthesis> {
    composition.status.in_flight_synthesis.as_ref().or(composition.status.current_synthesis.as_ref())
}

/// Whether the last synthesis that ended has failed.
pub fn is_failing(composition: &Composition) -> bool {
    let awaits = |one: &&Synthesis| one.blocked.as_ref().is_some_and(|cause| cause.severity == Severity::Waiting);
    let in_flight = composition.status.in_flight_synthesis.as_ref().filter(|one| !awaits(one));
    in_flight.is_some_and(|one| one.canceled.is_some() || one.attempts > 1)
}
