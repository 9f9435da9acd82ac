//! Which revisions are to be made, annotated and deleted, and which snapshots are to be deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{
    Composition, InputSnapshot, ObjectMeta, RevisionSpec, RolloutState, SnapshotSpec, Synthesizer, SynthesizerRevision,
    keys,
};
use rondo_objects::identity::{Key, numbered};
use rondo_objects::meta;
use serde_json::{Value, json};

use super::history::{History, Revision, last_known_number, revised_spec};
use super::record::{RolloutRecord, progress, spec_digest};
use super::snapshots::{InputHistory, Snapshot};
use super::steps::inputs::deferred_refs;
use super::steps::member::Rollout;
use crate::clock::{after, keep_earliest};

/// So many of the newest revisions are kept although nothing uses them.
const KEPT: usize = 10;
/// For this long after it was created, something that seems unused may be part of a restore that is under way.
pub const RESTORE_GRACE: Duration = Duration::from_secs(3600);
/// For this long after it was created, something that seems unused may only be ahead of a watch.
const WATCH_GRACE: Duration = Duration::from_secs(10);

/// A write that the revisions or the snapshots call for.
#[derive(Clone, Debug)]
pub enum Upkeep {
    /// Create this revision, if the Synthesizer is still at its generation.
    Create(Box<SynthesizerRevision>),
    /// Merge this patch into a revision.
    Annotate(Box<ObjectMeta>, Value),
    /// Delete this revision.
    Delete(Box<SynthesizerRevision>),
    /// Fill this snapshot from its input, and create it, unless the snapshot with this number has the same content.
    TakeSnapshot(Box<InputSnapshot>, Option<i64>),
    /// Delete this snapshot.
    DeleteSnapshot(Box<InputSnapshot>),
}

fn annotation_patch(key: &str, value: Option<String>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// The revision to make, unless it exists or the view of the Synthesizer is older than the last revision.
pub fn create_revision(history: &History, synthesizer: &Synthesizer) -> Option<Upkeep> {
    let metadata = &synthesizer.metadata;
    let last = history.all().next_back();
    let view_is_outdated = last.is_some_and(|(_, Revision { synthesizer: recorded, .. })| {
        recorded.metadata.uid == metadata.uid && recorded.metadata.generation > metadata.generation
    });
    if view_is_outdated || history.newest(synthesizer).is_some() {
        return None;
    }

    // A newest revision that was deleted by hand, or that a restore has yet to bring, gets its own number again.
    let highest = last.map_or(0, |(number, _)| number);
    let known = last_known_number(synthesizer);
    let recorded = RolloutRecord::read(metadata).and_then(|record| record.newest);
    let recorded = recorded.filter(|newest| newest.number == known && newest.digest == spec_digest(synthesizer));
    let is_unchanged = recorded.is_some() || synthesizer.status.observed_generation == meta::generation(metadata);
    let is_missing = known > highest && is_unchanged;
    let revision = if is_missing { known } else { highest.max(known).saturating_add(1) };

    let name = Key::of(metadata).name;
    let mut new = ObjectMeta { name: Some(numbered(&name, revision)), ..Default::default() };
    if is_missing && let Some(version) = recorded.and_then(|newest| newest.chart_version) {
        new.annotations = Some([(keys::CHART_VERSION.into(), version)].into());
    }
    let spec = RevisionSpec {
        synthesizer: name,
        revision,
        synthesizer_uid: meta::uid(metadata).into(),
        generation: meta::generation(metadata),
        source: revised_spec(synthesizer),
    };
    Some(Upkeep::Create(Box::new(SynthesizerRevision { metadata: new, spec, ..Default::default() })))
}

/// The write that gives the newest revision the record of `state`, unless the revisions have that record already.
pub fn record_on_revision(history: &History, state: Option<&RolloutState>) -> Option<Upkeep> {
    let record = RolloutRecord::of_state(state);
    let (_, newest) = history.all().next_back()?;
    // An older revision with the record may be deleted, so the newest needs its own.
    let is_on_newest = state.is_none() || meta::annotation(&newest.metadata, keys::ROLLOUT_RECORD).is_some();
    let stored = history.record();
    // A shard whose view of the Synthesizer is behind must not take a later decision out of the record.
    let is_behind = state.zip(stored.state.as_ref()).is_some_and(|(own, stored)| progress(own) < progress(stored));
    if is_behind || (is_on_newest && stored == record) {
        return None;
    }
    let patch = annotation_patch(keys::ROLLOUT_RECORD, Some(json!(record).to_string()));
    Some(Upkeep::Annotate(newest.metadata.clone().into(), patch))
}

/// The patch that brings a Synthesizer's own record in line with its status, if it is not.
pub fn record_on_synthesizer(history: &History, synthesizer: &Synthesizer) -> Option<Value> {
    // A Synthesizer that has just been restored has nothing but its record.
    if synthesizer.spec.rollout.is_some() && synthesizer.status.rollout.is_none() {
        return None;
    }
    let record = RolloutRecord::of_synthesizer(synthesizer, history);
    if record == RolloutRecord::read(&synthesizer.metadata) {
        return None;
    }
    Some(annotation_patch(keys::ROLLOUT_RECORD, record.map(|record| json!(record).to_string())))
}

/// The mark that the stable revision lacks. An undo may go to any revision that has one.
pub fn mark_stable(history: &History, synthesizer: &Synthesizer) -> Option<Upkeep> {
    let state = synthesizer.status.rollout.as_ref()?;
    if state.uneven || history.marked() == Some(state.stable_revision) {
        return None;
    }

    let stable = history.get(state.stable_revision)?;
    let highest = history.all().filter_map(|(_, revision)| revision.mark()).max().unwrap_or(0);
    let patch = annotation_patch(keys::STABLE, Some(highest.saturating_add(1).to_string()));
    Some(Upkeep::Annotate(stable.metadata.clone().into(), patch))
}

/// Whether a search for something unused could find anything.
pub fn may_have_surplus(history: &History) -> bool {
    history.all().count() > KEPT || history.snapshots.highest() > 0
}

/// Whether any revision or snapshot was created less than `age` ago.
pub fn is_younger_than(history: &History, age: Duration, now: Timestamp) -> bool {
    let revisions = history.all().map(|(_, revision)| &revision.metadata);
    let mut all = revisions.chain(history.snapshots.all().map(|snapshot| &snapshot.metadata));
    all.any(|metadata| metadata.creation_timestamp.as_ref().is_some_and(|created| now < after(created.0, age)))
}

/// The deletion of a snapshot or a revision, if any is left. The newest revision has the record, and goes last.
pub fn delete_any(history: &History, synthesizer: &str) -> Option<Upkeep> {
    let snapshot = history.snapshots.all().next().map(|snapshot| delete_snapshot(synthesizer, snapshot));
    snapshot.or_else(|| history.all().next().map(|(number, oldest)| delete_revision(synthesizer, number, oldest)))
}

/// The surplus revisions and the snapshots that nothing uses.
#[derive(Default)]
pub struct Unused {
    /// The deletions of those that may go now, the oldest first.
    pub deletions: Vec<Upkeep>,
    /// When the next of those that are too young to go is old enough.
    pub more_at: Option<Timestamp>,
}

pub fn find_unused(history: &History, synthesizer: &Synthesizer, members: &[&Composition], now: Timestamp) -> Unused {
    let name = Key::of(&synthesizer.metadata).name;
    let mut unused = Unused::default();

    let revisions = revisions_in_use(history, synthesizer, members);
    for (number, revision) in history.all().take(history.all().count().saturating_sub(KEPT)) {
        if !revisions.contains(&number) {
            unused.deletions.push(delete_revision(&name, number, revision));
        }
    }

    let snapshots = snapshots_in_use(history, synthesizer, members);
    for snapshot in history.snapshots.all().filter(|snapshot| !snapshots.contains(&snapshot.number)) {
        match kept_until(snapshot, synthesizer) {
            Some(time) if now < time => keep_earliest(&mut unused.more_at, time),
            _ => unused.deletions.push(delete_snapshot(&name, snapshot)),
        }
    }
    unused
}

fn delete_revision(synthesizer: &str, number: i64, revision: &Revision) -> Upkeep {
    let spec = RevisionSpec { synthesizer: synthesizer.into(), revision: number, ..Default::default() };
    Upkeep::Delete(Box::new(SynthesizerRevision { metadata: revision.metadata.clone(), spec, ..Default::default() }))
}

fn delete_snapshot(synthesizer: &str, snapshot: &Snapshot) -> Upkeep {
    let spec = SnapshotSpec { synthesizer: synthesizer.into(), number: snapshot.number, ..Default::default() };
    Upkeep::DeleteSnapshot(Box::new(InputSnapshot { metadata: snapshot.metadata.clone(), spec, ..Default::default() }))
}

/// Until when a snapshot stays although it seems unused. Its reader may not be in view yet, or not be restored yet.
fn kept_until(snapshot: &Snapshot, synthesizer: &Synthesizer) -> Option<Timestamp> {
    let may_be_restored = snapshot.synthesizer_uid != meta::uid(&synthesizer.metadata);
    let created = snapshot.metadata.creation_timestamp.as_ref()?;
    Some(after(created.0, if may_be_restored { RESTORE_GRACE } else { WATCH_GRACE }))
}

/// The revisions that the rollout, its undo, a synthesis, a pin or a turn refers to.
fn revisions_in_use(history: &History, synthesizer: &Synthesizer, members: &[&Composition]) -> BTreeSet<i64> {
    let mut in_use = BTreeSet::new();
    let state = synthesizer.status.rollout.as_ref();
    if let Some(state) = state {
        in_use.extend([state.revision, state.stable_revision]);
        in_use.extend(state.earlier.last().map(|version| version.revision));
    }

    for Composition { spec, status, .. } in members {
        for synthesis in status.current_synthesis.iter().chain(&status.in_flight_synthesis) {
            in_use.extend(history.of(synthesis, synthesizer));
        }
        in_use.extend(spec.synthesizer.revision);
        if let Some(turn) = &status.turn
            && state.is_some_and(|state| turn.number > state.ended)
        {
            in_use.insert(turn.revision);
        }
    }
    in_use
}

/// The snapshots that a synthesis reads, or that the rollout or an undo could give to a Composition.
fn snapshots_in_use(history: &History, synthesizer: &Synthesizer, members: &[&Composition]) -> BTreeSet<i64> {
    let mut in_use = BTreeSet::new();
    for Composition { status, .. } in members {
        let syntheses = status.current_synthesis.iter().chain(&status.in_flight_synthesis);
        in_use.extend(syntheses.flat_map(|synthesis| synthesis.snapshots.values()));
    }
    let Some(rollout) = Rollout::of(synthesizer, history) else { return in_use };

    // Without the highest snapshot, the watcher would take the unsettled ones to be out of view.
    if rollout.latest_unsettled_snapshot() > 0 {
        in_use.insert(history.snapshots.highest());
    }

    let state = rollout.state;
    let earlier = state.earlier.iter().map(|version| &version.snapshots);
    let sets: Vec<_> = earlier.chain([&state.stable_snapshots, &state.snapshots]).collect();
    for input in inputs_in_use(&rollout, members) {
        let wanted = sets.iter().filter_map(|set| input.under(set)).chain(input.latest());
        in_use.extend(wanted.map(|snapshot| snapshot.number));
    }
    in_use
}

/// The inputs that a Composition reads under a revision that it has or may get, or that any new one would read.
fn inputs_in_use<'a>(rollout: &Rollout<'a>, members: &[&Composition]) -> Vec<&'a InputHistory> {
    let Rollout { history, state, .. } = *rollout;
    let mut shared = BTreeSet::from([state.revision, state.stable_revision]);
    shared.extend(state.earlier.last().map(|version| version.revision));
    let refs_of = |number: i64| history.get(number).into_iter().flat_map(|one| deferred_refs(&one.synthesizer));

    // For a Composition with no namespace and no bindings, only the refs that choose their own object lead anywhere.
    let newcomer = Composition::default();
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    for member in members.iter().copied().chain([&newcomer]) {
        for reference in shared.iter().copied().chain([rollout.wanted(member)]).flat_map(refs_of) {
            if let Some(input) = history.snapshots.of_ref(reference, member)
                && seen.insert(input.latest().map(|latest| latest.number))
            {
                found.push(input);
            }
        }
    }
    found
}
