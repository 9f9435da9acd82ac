//! A *refresh* runs the function again because something that it looked up has changed.
//!
//! Most such changes make no difference to the output, so a refresh runs before anything is recorded, and [`assess`]
//! compares its result with the last one. Only a different result becomes a synthesis. That synthesis has the revision
//! and the inputs of the one before, so that a refresh never takes a Composition past a rollout.
//!
//! A function that looks up its own output can keep changing it for ever. Such a loop is counted and then stopped.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::messages::Job;
use rondo_api::{Cause, Composition, InputRevision, LookedUp, Lookups, Severity, Synthesis, keys, reasons};
use rondo_objects::identity::digest;
use rondo_objects::lookups::asked;
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few};
use rondo_slices::codec::Content;
use rondo_slices::synthesized::Run;

use crate::{inputs, lifecycle};

/// An output may react to its own last change so many times in a row.
const MAX_LOOPS: i64 = 10;
/// Syntheses that are further apart than this are not in a row.
const IN_A_ROW: Duration = Duration::from_secs(60);

/// What the result of a refresh calls for.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Nothing has changed, so nothing is written.
    Same,
    /// The objects are the same, but the outputs or the lookups to follow are not. See [`record_lookups`].
    Note,
    /// The objects differ, so the result becomes a synthesis. See [`dispatch`].
    Changed,
    /// The objects differ, but applying them would only cause the next change.
    Loop(Cause),
}

/// The synthesis whose lookups are followed, if the Composition may be refreshed at present.
pub fn followed(composition: &Composition) -> Option<&Synthesis> {
    let Composition { metadata, spec, status } = composition;
    if status.lookups.objects.is_empty() || lifecycle::running(composition).is_some() {
        return None;
    }
    if spec.suspend || meta::deleting(metadata) || status.hold.is_some() || status.dependency_status.is_some() {
        return None;
    }

    let newest = lifecycle::newest(composition)?;
    if newest.observed_composition_generation != meta::generation(metadata) {
        return None;
    }
    // Even a Composition that ignores side effects has to get the values that it awaits before it can be ready.
    if newest.ready.is_some() && meta::annotation(metadata, keys::IGNORE_SIDE_EFFECTS) == Some("true") {
        return None;
    }
    Some(newest)
}

/// Whether a refresh has `read` an input that has changed since the synthesis `before`.
///
/// Such a refresh is dropped. The changed input causes a synthesis of its own, which may have to wait for its turn.
pub fn is_overtaken(composition: &Composition, before: &Synthesis, read: &[InputRevision]) -> bool {
    read.iter().chain(&before.input_revisions).any(|InputRevision { key, .. }| {
        let old = before.input_revisions.iter().find(|input| input.key == *key);
        let new = read.iter().find(|input| input.key == *key);
        inputs::heeded(composition, new.or(old)) && inputs::advanced(old, new)
    })
}

/// A keyed digest of an output, which ignores the order of its objects and the UUID of its synthesis.
pub fn digest_of_output(output: &[Content], job: &Job, key: &[u8; 32]) -> String {
    digest_of_texts(output.iter().map(|content| content.text.as_str()), job, key)
}

/// A keyed digest of the message with which a run has failed.
pub fn digest_of_failure(message: &str, job: &Job, key: &[u8; 32]) -> String {
    digest_of_texts(std::iter::once(message), job, key)
}

fn digest_of_texts<'a>(texts: impl Iterator<Item = &'a str>, job: &Job, key: &[u8; 32]) -> String {
    let hash = |text: &str| blake3::keyed_hash(key, text.replace(&job.synthesis, "").as_bytes()).to_string();
    let mut hashes: Vec<String> = texts.map(hash).collect();
    hashes.sort();
    digest(&Vec::from_iter(hashes.iter().map(String::as_str)), 32)
}

/// Compares the `run` of a refresh with the last one, and updates the count of loops in `run`.
pub fn assess(composition: &Composition, run: &mut Run, now: Timestamp) -> Verdict {
    if run.lookups.digest == composition.status.lookups.digest {
        assess_same_objects(composition, run)
    } else {
        assess_changed_objects(composition, run, now)
    }
}

fn assess_same_objects(composition: &Composition, run: &mut Run) -> Verdict {
    let status = &composition.status;
    let before = &status.lookups;
    // With a synthesis still in flight, the last run gave no output, and this one has ended in the same way.
    let gave_no_output = status.in_flight_synthesis.is_some();
    // An output that comes to rest was in no loop.
    run.lookups.loops = if gave_no_output { before.loops } else { 0 };

    let asked_now = run.lookups.objects.iter().map(|lookup| &lookup.object);
    let asked_before = before.objects.iter().map(|lookup| &lookup.object);
    let has_same_outputs =
        gave_no_output || (run.outputs == status.outputs && run.lookups.awaited_outputs == before.awaited_outputs);
    if asked_now.eq(asked_before) && has_same_outputs && run.lookups.loops == before.loops {
        Verdict::Same
    } else {
        Verdict::Note
    }
}

fn assess_changed_objects(composition: &Composition, run: &mut Run, now: Timestamp) -> Verdict {
    let before = &composition.status.lookups;
    let changed: Vec<&LookedUp> = run.lookups.objects.iter().filter(|lookup| has_changed(lookup, before)).collect();
    let reacts_to_itself = !changed.is_empty()
        && changed.iter().all(|lookup| was_changed_by_own_output(lookup, before))
        && follows_closely(composition, now);

    run.lookups.loops = if reacts_to_itself { before.loops + 1 } else { 0 };
    if run.lookups.loops <= MAX_LOOPS {
        return Verdict::Changed;
    }
    let names = first_few(changed.iter().map(|lookup| asked(&lookup.object)).collect());
    let message = format!(
        "the output keeps changing itself: it looks up {names} and then changes that, and has done so {MAX_LOOPS} \
         times in a row"
    );
    Verdict::Loop(cause(reasons::LOOKUP_LOOP, Severity::Stalled, message))
}

fn earlier<'a>(lookup: &LookedUp, before: &'a Lookups) -> Option<&'a LookedUp> {
    before.objects.iter().find(|old| old.object == lookup.object)
}

fn has_changed(lookup: &LookedUp, before: &Lookups) -> bool {
    earlier(lookup, before).is_none_or(|old| old.version != lookup.version)
}

/// Whether Rondo has written a new manifest to what was looked up, and nobody else's object in it has changed.
fn was_changed_by_own_output(lookup: &LookedUp, before: &Lookups) -> bool {
    earlier(lookup, before).is_some_and(|old| old.mark != lookup.mark && old.others == lookup.others)
}

/// Whether a synthesis at this moment would be in a row with the newest one.
fn follows_closely(composition: &Composition, now: Timestamp) -> bool {
    let last = lifecycle::newest(composition).and_then(|newest| newest.synthesized.as_ref());
    last.is_some_and(|last| last.0.checked_add(IN_A_ROW).is_ok_and(|end| now < end))
}

/// Records a refresh of the synthesis `before` that has left the objects as they are.
///
/// Returns false if that synthesis is no longer followed. The caller must then discard the changed status.
pub fn record_lookups(composition: &mut Composition, before: &str, run: &Run) -> bool {
    let is_still_followed = followed(composition).is_some_and(|newest| newest.uuid == before);
    let status = &mut composition.status;
    status.lookups = run.lookups.clone();
    if status.in_flight_synthesis.is_none() {
        status.outputs = run.outputs.clone();
    }
    is_still_followed
}

/// Puts a refresh of the synthesis `before` in flight. Returns false if that synthesis is no longer followed.
pub fn dispatch(composition: &mut Composition, before: &str, job: &Job, now: Timestamp) -> bool {
    let Some(before) = followed(composition).filter(|newest| newest.uuid == before).cloned() else { return false };
    let attempts = if lifecycle::is_failing(composition) { before.attempts.saturating_add(1) } else { 1 };
    // A rollout that waits for the earlier synthesis has to wait for this one instead.
    let is_unfinished = before.ready.is_none();

    lifecycle::withdraw(composition);
    composition.status.in_flight_synthesis = Some(Synthesis {
        uuid: job.synthesis.clone(),
        refresh: true,
        initialized: Some(meta::stamp(now)),
        attempts,
        request_ids: std::mem::take(&mut composition.status.requests.pending),
        deferred: before.deferred && is_unfinished,
        was_ready: before.was_ready && is_unfinished,
        observed_composition_generation: before.observed_composition_generation,
        observed_synthesizer_generation: before.observed_synthesizer_generation,
        synthesizer_uid: before.synthesizer_uid,
        revision: before.revision,
        pinned: before.pinned,
        turn: before.turn,
        rotate: before.rotate,
        input_revisions: before.input_revisions,
        snapshots: before.snapshots,
        ..Default::default()
    });
    true
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures;
    use serde_json::json;

    use super::*;

    /// What a run saw of the Composition's own object and of another, and what it gave. Each number is a version.
    #[derive(Default)]
    struct Seen {
        own_version: u32,
        own_mark: u32,
        other_version: u32,
        output: u32,
    }

    fn run(seen: Seen) -> Run {
        let map = |name: &str, version: u32, mark: String| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "version": version.to_string(), "mark": mark});
        let other = map("other", seen.other_version, String::new());
        let own = map("own", seen.own_version, seen.own_mark.to_string());
        Run {
            lookups: fixtures::from(json!({"objects": [other, own], "digest": seen.output.to_string()})),
            ..Run::default()
        }
    }

    /// Assesses many refreshes in a row.
    fn verdicts(seen_at: impl Fn(u32) -> Seen) -> Vec<Verdict> {
        let now = Timestamp::UNIX_EPOCH;
        let mut composition = fixtures::composition();
        composition.status.current_synthesis =
            Some(Synthesis { synthesized: Some(meta::stamp(now)), ..Default::default() });
        composition.status.lookups = run(seen_at(0)).lookups;

        let mut verdicts = Vec::new();
        for step in 1..20 {
            let mut run = run(seen_at(step));
            verdicts.push(assess(&composition, &mut run, now));
            composition.status.lookups = run.lookups;
        }
        verdicts
    }

    fn all_are(verdicts: &[Verdict], expected: Verdict) -> bool {
        verdicts.iter().all(|verdict| *verdict == expected)
    }

    #[test]
    fn only_an_output_that_answers_nothing_but_itself_is_a_loop() {
        let looping = verdicts(|n| Seen { own_version: n, own_mark: n, output: n, ..Seen::default() });
        assert!(all_are(&looping[..10], Verdict::Changed));
        assert!(matches!(&looping[10], Verdict::Loop(cause) if cause.message.contains("ConfigMap own")));

        let follows_another = verdicts(|n| Seen { own_version: n, own_mark: n, other_version: n, output: n });
        assert!(all_are(&follows_another, Verdict::Changed));

        let follows_own_status = verdicts(|n| Seen { own_version: n, output: n, ..Seen::default() });
        assert!(all_are(&follows_own_status, Verdict::Changed));

        let stays_the_same = verdicts(|n| Seen { own_version: n, own_mark: n, other_version: n, output: 0 });
        assert!(all_are(&stays_the_same, Verdict::Same));
    }
}
