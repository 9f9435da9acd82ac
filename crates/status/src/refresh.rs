//! A refresh: the function runs again because something that it looked up has changed. Only a result that differs
//! becomes a synthesis, and that has the revision and the inputs of the one before, so that it passes no rollout.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::messages::Job;
use rondo_api::{Cause, Composition, InputRevision, LookedUp, Severity, Synthesis, keys, reasons};
use rondo_objects::identity::digest;
use rondo_objects::lookups::asked;
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few};
use rondo_slices::codec::Content;
use rondo_slices::synthesized::Run;

use super::{inputs, lifecycle};

/// An output may answer its own last change so many times in a row.
const MAX_LOOPS: i64 = 10;
/// Syntheses that are further apart than this are not in a row.
const IN_A_ROW: Duration = Duration::from_secs(60);

/// What is done with the result of a refresh.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Nothing.
    Same,
    /// The objects are the same, and the outputs or what has to be followed are not.
    Note,
    /// It becomes a synthesis.
    Changed,
    /// It would only bring about the next change.
    Loop(Cause),
}

/// The synthesis whose lookups are followed, if any are as things stand.
pub fn followed(composition: &Composition) -> Option<&Synthesis> {
    let Composition { metadata, spec, status } = composition;
    let newest = lifecycle::newest(composition).filter(|_| !status.lookups.objects.is_empty())?;
    // Even one that ignores side effects has to get the values that it awaits.
    let heeds = meta::annotation(metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true") || newest.ready.is_none();
    let is_free =
        !spec.suspend && !meta::deleting(metadata) && status.hold.is_none() && status.dependency_status.is_none();
    let is_current = newest.observed_composition_generation == meta::generation(metadata);
    (heeds && is_free && is_current && lifecycle::running(composition).is_none()).then_some(newest)
}

/// Whether an input has changed since a synthesis. That has a trigger of its own, and may have to wait its turn.
pub fn is_overtaken(composition: &Composition, before: &Synthesis, read: &[InputRevision]) -> bool {
    let find = |all: &'_ [InputRevision], key: &str| all.iter().find(|one| one.key == key).cloned();
    read.iter().chain(&before.input_revisions).any(|one| {
        let (was, is) = (find(&before.input_revisions, &one.key), find(read, &one.key));
        inputs::heeded(composition, is.as_ref().or(was.as_ref())) && inputs::advanced(was.as_ref(), is.as_ref())
    })
}

/// A digest of a result, whatever the order of its objects and the UUID of its synthesis.
pub fn digest_of(result: Result<&[Content], &str>, job: &Job, key: &[u8; 32]) -> String {
    let one = |text: &str| blake3::keyed_hash(key, text.replace(&job.synthesis, "").as_bytes()).to_string();
    let mut parts =
        result.map_or_else(|why| vec![one(why)], |all| all.iter().map(|content| one(&content.text)).collect());
    parts.sort();
    digest(&Vec::from_iter(parts.iter().map(String::as_str)), 32)
}

/// Judges the `run` of a refresh, and counts in it how often the output has answered itself.
pub fn judge(composition: &Composition, run: &mut Run, now: Timestamp) -> Verdict {
    let (status, before) = (&composition.status, &composition.status.lookups);
    if run.lookups.digest == before.digest {
        // An output that comes to rest was in no loop.
        run.lookups.loops = if status.in_flight_synthesis.is_some() { before.loops } else { 0 };
        let same_objects =
            run.lookups.objects.iter().map(|one| &one.object).eq(before.objects.iter().map(|one| &one.object));
        let same_outputs = status.in_flight_synthesis.is_some()
            || (&run.outputs, &run.lookups.awaited_outputs) == (&status.outputs, &before.awaited_outputs);
        return if same_objects && same_outputs && run.lookups.loops == before.loops {
            Verdict::Same
        } else {
            Verdict::Note
        };
    }
    let was = |one: &LookedUp| before.objects.iter().find(|was| was.object == one.object);
    let changed =
        Vec::from_iter(run.lookups.objects.iter().filter(|one| was(one).is_none_or(|was| was.version != one.version)));
    let is_own_work = |one: &&LookedUp| was(one).is_some_and(|was| was.mark != one.mark && was.others == one.others);
    let last = lifecycle::newest(composition).and_then(|newest| newest.synthesized.as_ref());
    let in_a_row = last.is_some_and(|last| last.0.checked_add(IN_A_ROW).is_ok_and(|end| now < end));
    let answers_itself = in_a_row && !changed.is_empty() && changed.iter().all(is_own_work);
    let names = first_few(changed.iter().map(|one| asked(&one.object)).collect());
    run.lookups.loops = if answers_itself { before.loops + 1 } else { 0 };
    if run.lookups.loops <= MAX_LOOPS {
        return Verdict::Changed;
    }
    let why = format!(
        "the output keeps changing itself: it looks up {names} and then changes that, and has done so {MAX_LOOPS} times in a row"
    );
    Verdict::Loop(cause(reasons::LOOKUP_LOOP, Severity::Stalled, why))
}

/// Records a refresh of the synthesis `before` that has left the objects as they are. False if it comes too late.
pub fn note(composition: &mut Composition, before: &str, run: &Run) -> bool {
    let applies = followed(composition).is_some_and(|newest| newest.uuid == before);
    let status = &mut composition.status;
    status.lookups = run.lookups.clone();
    if status.in_flight_synthesis.is_none() {
        status.outputs = run.outputs.clone();
    }
    applies
}

/// Puts the refresh of the synthesis `before` in flight. False if it comes too late.
pub fn dispatch(composition: &mut Composition, before: &str, job: &Job, now: Timestamp) -> bool {
    let Some(before) = followed(composition).filter(|newest| newest.uuid == before).cloned() else { return false };
    let failing = lifecycle::is_failing(composition);
    lifecycle::withdraw(composition);
    composition.status.in_flight_synthesis = Some(Synthesis {
        uuid: job.synthesis.clone(),
        refresh: true,
        initialized: Some(meta::stamp(now)),
        attempts: if failing { before.attempts.saturating_add(1) } else { 1 },
        request_ids: std::mem::take(&mut composition.status.requests.pending),
        deferred: before.deferred && before.ready.is_none(),
        was_ready: before.was_ready && before.ready.is_none(),
        observed_composition_generation: before.observed_composition_generation,
        observed_synthesizer_generation: before.observed_synthesizer_generation,
        synthesizer_uid: before.synthesizer_uid,
        revision: before.revision,
        pinned: before.pinned,
        turn: before.turn,
        rotate: before.rotate,
        input_revisions: before.input_revisions,
        ..Default::default()
    });
    true
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures;
    use serde_json::json;

    use super::*;

    /// A run that saw its own object and another in these versions, and gave this digest.
    fn run(own: (u32, u32), other: u32, digest: u32) -> Run {
        let map = |name: &str, version: u32, mark: String| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "version": version.to_string(), "mark": mark});
        let objects = [map("other", other, String::new()), map("own", own.0, own.1.to_string())];
        let lookups = serde_json::from_value(json!({"objects": objects, "digest": digest.to_string()})).unwrap();
        Run { lookups, ..Run::default() }
    }

    fn verdicts(runs: impl Fn(u32) -> Run) -> Vec<Verdict> {
        let (mut composition, now) = (fixtures::composition(), Timestamp::UNIX_EPOCH);
        let synthesized = Some(rondo_objects::meta::stamp(now));
        composition.status.current_synthesis = Some(Synthesis { synthesized, ..Default::default() });
        composition.status.lookups = runs(0).lookups;
        let step = |step| {
            let mut run = runs(step);
            let verdict = judge(&composition, &mut run, now);
            composition.status.lookups = run.lookups;
            verdict
        };
        (1..20).map(step).collect()
    }

    #[test]
    fn only_an_output_that_answers_nothing_but_itself_is_a_loop() {
        let looping = verdicts(|step| run((step, step), 0, step));
        assert!(looping[..10].iter().all(|verdict| *verdict == Verdict::Changed));
        assert!(matches!(&looping[10], Verdict::Loop(cause) if cause.message.contains("ConfigMap own")));
        let all = |verdicts: Vec<Verdict>, expected: Verdict| verdicts.iter().all(|verdict| *verdict == expected);
        assert!(all(verdicts(|step| run((step, step), step, step)), Verdict::Changed), "it follows another object");
        assert!(all(verdicts(|step| run((step, 0), 0, step)), Verdict::Changed), "it follows its object's status");
        assert!(all(verdicts(|step| run((step, step), step, 0)), Verdict::Same));
    }
}
