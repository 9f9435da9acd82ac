//! The life of a synthesis in a Composition's status.
//!
//! ```text
//!          dispatch                       commit                      the next commit
//! (owed) ───────────► inFlightSynthesis ─────────► currentSynthesis ─────────────────► previousSynthesis
//!                       │           │
//!                       │ fail      └─ withdraw: it is dropped, and its requests go to the next one
//!                       ▼
//!                     it stays there, canceled, until a retry replaces it
//! ```
//!
//! The watcher dispatches a synthesis by recording it with a fresh UUID. The synthesizer or the slicer may [`fail`] it,
//! and only the slicer can [`commit`] it. Both first check [`is_in_flight`], and write by compare-and-swap. That is the
//! fence: a worker that is late, or that handles a message twice, finds another UUID there and changes nothing.
//!
//! Most dispatches are [`unwritten`]: they travel with the work, and count while the Composition stays as it was.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rondo_api::messages::Job;
use rondo_api::{Composition, KindRef, Release, Severity, SliceRef, Synthesis};
use rondo_objects::identity::digest;
use rondo_objects::identity::group;
use rondo_objects::meta::{self, stamp};
use rondo_slices::history;
use rondo_slices::synthesized::Run;
use rondo_slices::unwritten::{self, UnwrittenStatus};

/// How many request ids a Composition remembers.
const REMEMBERED_REQUESTS: usize = 32;

/// Records a request for a synthesis, unless it is a repeat.
pub fn request(composition: &mut Composition, id: &str) {
    let requests = &mut composition.status.requests;
    if requests.seen.iter().any(|seen| seen == id) {
        return;
    }
    for ids in [&mut requests.seen, &mut requests.pending] {
        ids.push(id.into());
        keep_latest(ids);
    }
}

fn keep_latest(ids: &mut Vec<String>) {
    ids.drain(..ids.len().saturating_sub(REMEMBERED_REQUESTS));
}

/// Drops an in-flight synthesis that can no longer commit. Its requests go to the next one.
pub fn withdraw(composition: &mut Composition) {
    let status = &mut composition.status;
    if let Some(withdrawn) = status.in_flight_synthesis.take() {
        status.requests.pending.splice(..0, withdrawn.request_ids);
        keep_latest(&mut status.requests.pending);
    }
}

/// Whether the synthesis of `job` may still commit.
pub fn is_in_flight(composition: &Composition, job: &Job) -> bool {
    meta::uid(&composition.metadata) == job.uid
        && running(composition).is_some_and(|synthesis| synthesis.uuid == job.synthesis)
}

/// Like [`is_in_flight`], for a synthesis whose dispatch may be unwritten.
pub fn may_commit(stored: &Composition, job: &Job, dispatch: Option<&UnwrittenStatus>) -> bool {
    is_in_flight(&unwritten::counting(dispatch, stored), job)
}

/// The last twelve digits of the UUID of any synthesis that is dispatched for this version of a Composition. They tell
/// whoever has not heard of an unwritten dispatch that its synthesis may still commit.
pub fn uuid_suffix(composition: &Composition) -> String {
    digest(&[meta::uid(&composition.metadata), meta::version(&composition.metadata)], 12)
}

/// Takes the synthesis of `job` out of flight, if it is still there, and records what its run has read.
fn end_run(composition: &mut Composition, job: &Job, run: &Run, now: Timestamp) -> Option<Synthesis> {
    if let Some(dispatch) = &run.unwritten {
        dispatch.apply_to(composition);
    }
    if !is_in_flight(composition, job) {
        return None;
    }
    let mut synthesis = composition.status.in_flight_synthesis.take()?;
    synthesis.synthesized = Some(stamp(now));
    synthesis.results = run.results.clone();
    synthesis.pod_creation = run.pod_creation.clone();
    if let Some(inputs) = &run.inputs {
        synthesis.input_revisions = inputs.clone();
    }

    // If the Synthesizer changed between dispatch and run, the number of the revision that ran is not known.
    let ran_as_dispatched = run.synthesizer_uid == synthesis.synthesizer_uid
        && run.synthesizer_generation == synthesis.observed_synthesizer_generation;
    if !run.synthesizer_uid.is_empty() && !ran_as_dispatched {
        synthesis.revision = 0;
        synthesis.synthesizer_uid = run.synthesizer_uid.clone();
        synthesis.observed_synthesizer_generation = run.synthesizer_generation;
    }

    composition.status.lookups = run.lookups.clone();
    composition.status.generated.extend(run.generated.clone());
    Some(synthesis)
}

/// Records that a synthesis has failed with the error in `run`. Returns false if it is no longer in flight.
pub fn fail(composition: &mut Composition, job: &Job, run: &Run, now: Timestamp) -> bool {
    let Some(synthesis) = end_run(composition, job, run, now) else { return false };
    composition.status.in_flight_synthesis =
        Some(Synthesis { canceled: Some(stamp(now)), blocked: run.blocked.clone(), ..synthesis });
    true
}

/// Where the output of a synthesis has been stored.
#[derive(Clone, Copy, Debug)]
pub struct StoredOutput<'a> {
    /// The names of the slices that hold the output and its tombstones, in order.
    pub slices: &'a [String],
    /// The names of the new slices whose states are to be kept in the Composition's status.
    pub small_slices: &'a [String],
    /// The names of the earlier slices that hold the last applied manifests of objects whose update waits.
    pub retained_slices: &'a [String],
    /// The kinds of the objects in `slices`.
    pub kinds: &'a BTreeSet<KindRef>,
}

impl StoredOutput<'_> {
    /// An output without any object.
    pub const EMPTY: StoredOutput<'static> =
        StoredOutput { slices: &[], small_slices: &[], retained_slices: &[], kinds: &BTreeSet::new() };
}

/// Makes the synthesis of `job` the current one. Returns false if it is no longer in flight.
pub fn commit(composition: &mut Composition, job: &Job, run: &Run, output: StoredOutput, now: Timestamp) -> bool {
    let Some(mut synthesis) = end_run(composition, job, run, now) else { return false };
    let status = &mut composition.status;

    synthesis.resource_slices = slice_refs(output.slices);
    synthesis.retained_slices = slice_refs(output.retained_slices);
    synthesis.release = run.release.clone().map(|release| carry_release(release, status.current_synthesis.as_ref()));
    synthesis.reach = run.reach.clone();
    status.previous_synthesis = status.current_synthesis.replace(synthesis);

    // The ids of held deletions are valid only for the synthesis that held them.
    status.held_deletions.clear();
    status.outputs = run.outputs.clone();
    for kind in output.kinds {
        remember_kind(&mut status.target.kinds, kind);
    }
    composition.status.slice_states = slice_states(composition, output.small_slices);
    true
}

/// The states of the slices that a Composition still lists, and an empty value for each `new` one.
fn slice_states(composition: &Composition, new: &[String]) -> BTreeMap<String, String> {
    let status = &composition.status;
    let current = status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
    let listed = current.chain(history::earlier_slices(composition));
    let kept = listed.filter_map(|slice| Some((slice.name.clone(), status.slice_states.get(&slice.name)?.clone())));
    new.iter().map(|name| (name.clone(), String::new())).chain(kept).collect()
}

fn slice_refs(names: &[String]) -> Vec<SliceRef> {
    names.iter().map(|name| SliceRef { name: name.clone() }).collect()
}

/// A chart's install may have finished under the `current` synthesis while the function ran. It must not run again.
fn carry_release(mut release: Release, current: Option<&Synthesis>) -> Release {
    let is_installed = current.and_then(|current| current.release.as_ref()).is_some_and(|earlier| earlier.done);
    if release.install && is_installed {
        release.done = true;
    }
    release
}

/// Adds a kind to those that the Composition has ever had, in place of another version of the same kind.
fn remember_kind(kinds: &mut Vec<KindRef>, kind: &KindRef) {
    match kinds.iter_mut().find(|known| known.kind == kind.kind && group(known) == group(kind)) {
        Some(known) => *known = kind.clone(),
        None => kinds.push(kind.clone()),
    }
}

/// The in-flight synthesis, if it may still commit: it has not failed, and the Composition has not changed since.
pub fn running(composition: &Composition) -> Option<&Synthesis> {
    composition.status.in_flight_synthesis.as_ref().filter(|synthesis| {
        synthesis.canceled.is_none()
            && synthesis.observed_composition_generation == meta::generation(&composition.metadata)
            && !meta::deleting(&composition.metadata)
    })
}

/// The synthesis that changes are measured against: the one in flight, or else the current one.
pub fn newest(composition: &Composition) -> Option<&Synthesis> {
    composition.status.in_flight_synthesis.as_ref().or(composition.status.current_synthesis.as_ref())
}

/// Whether the last synthesis that ended has failed. One that only awaits a value has not.
pub fn is_failing(composition: &Composition) -> bool {
    let Some(synthesis) = &composition.status.in_flight_synthesis else { return false };
    if synthesis.blocked.as_ref().is_some_and(|cause| cause.severity == Severity::Waiting) {
        return false;
    }
    let is_a_retry = synthesis.attempts > 1;
    synthesis.canceled.is_some() || is_a_retry
}

#[cfg(test)]
mod tests {
    use rondo_objects::identity::job;
    use rondo_slices::fixtures::{composition, from};
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// A Composition whose synthesis `old` is current and whose synthesis `new` is in flight.
    fn dispatched() -> Composition {
        let status = from(json!({
            "currentSynthesis": {"uuid": "old"},
            "inFlightSynthesis": {"uuid": "new", "observedCompositionGeneration": 1, "requestIDs": ["first"]},
        }));
        Composition { status, ..composition() }
    }

    fn try_commit(composition: &mut Composition) -> bool {
        commit(composition, &job(&dispatched(), "new"), &Run::default(), StoredOutput::EMPTY, NOW)
    }

    #[test]
    fn a_synthesis_commits_once() {
        let mut composition = dispatched();
        assert!(try_commit(&mut composition));
        assert!(!try_commit(&mut composition));
        assert_eq!(composition.status.current_synthesis.unwrap().uuid, "new");
        assert_eq!(composition.status.previous_synthesis.unwrap().uuid, "old");
    }

    #[test]
    fn a_synthesis_that_has_been_overtaken_changes_nothing() {
        let overtakings: [fn(&mut Composition); 5] = [
            |composition| composition.metadata.uid = Some("made again".into()),
            |composition| composition.metadata.generation = Some(2),
            |composition| composition.metadata.deletion_timestamp = Some(stamp(NOW)),
            |composition| composition.status.in_flight_synthesis.as_mut().unwrap().uuid = "newer".into(),
            |composition| assert!(fail(composition, &job(&dispatched(), "new"), &Run::default(), NOW)),
        ];
        for overtake in overtakings {
            let mut composition = dispatched();
            overtake(&mut composition);
            let before = composition.clone();
            assert!(!try_commit(&mut composition));
            assert_eq!(composition, before);
        }
    }

    #[test]
    fn a_request_counts_once_and_outlives_a_withdrawn_synthesis() {
        let mut composition = dispatched();
        request(&mut composition, "second");
        request(&mut composition, "second");
        withdraw(&mut composition);
        assert_eq!(composition.status.requests.pending, ["first", "second"]);
    }
}
