//! The deferred inputs of a rollout: their snapshots, how two of those differ, and changes that Rondo has yet to see.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rondo_api::{Composition, InputRevision, InputSource, Ref, Synthesizer, Time};
use rondo_cluster::Cluster;
use rondo_functions::snapshots;
use rondo_objects::identity::Key;
use rondo_schedule::rollout::{History, InputChange, InputHistory, Rollout, Snapshot, deferred_refs};
use rondo_slices::snapshot::{decode, is_sealed, substance};
use rondo_status::{inputs, lifecycle};
use rondo_store::sealing;
use serde::Serialize;
use serde_json::Value;

use crate::text;

/// So many changed inputs of a rollout are shown in full.
const MAX_SHOWN: usize = 3;

/// One snapshot in a Synthesizer's history.
#[derive(Serialize)]
pub struct SnapshotLine {
    /// The snapshot's number.
    pub snapshot: i64,
    /// When the snapshot was taken.
    pub created: Option<Time>,
    /// How many Compositions have read the snapshot.
    pub compositions: usize,
    /// A label such as `stable` for what the snapshot is to the rollout. It may be empty.
    pub state: &'static str,
    /// The key and the object of the input.
    pub input: String,
}

/// A Synthesizer's snapshots, by input and then the oldest first.
pub fn snapshot_lines(synthesizer: &Synthesizer, history: &History, members: &[Composition]) -> Vec<SnapshotLine> {
    let mut readers = BTreeMap::<i64, usize>::new();
    for current in members.iter().filter_map(|member| member.status.current_synthesis.as_ref()) {
        for number in current.snapshots.values() {
            *readers.entry(*number).or_default() += 1;
        }
    }

    let rollout = synthesizer.status.rollout.clone().unwrap_or_default();
    let mut lines = Vec::new();
    for input in history.snapshots.inputs() {
        for snapshot in input.all() {
            let state = match Some(snapshot) {
                this if this == input.under(&rollout.stable_snapshots) => "stable",
                this if this == input.under(&rollout.snapshots) => "rolling out",
                _ if rollout.rejected_snapshots.contains(snapshot.number) => "rolled back",
                this if this == input.latest() => "waiting",
                _ => "",
            };
            lines.push(SnapshotLine {
                snapshot: snapshot.number,
                created: snapshot.metadata.creation_timestamp.clone(),
                compositions: readers.get(&snapshot.number).copied().unwrap_or(0),
                state,
                input: snapshot.describe(),
            });
        }
    }
    lines
}

/// An input's change as people are shown it.
#[derive(Serialize)]
pub struct InputDifference {
    /// The key and the object of the input.
    pub input: String,
    /// The diff of the content. It is `None` if the content is sealed or has been lost.
    pub diff: Option<String>,
}

/// The first few changes of inputs that are being rolled out or, if there are none, that have been rolled back.
pub async fn differences(
    cluster: &Cluster,
    synthesizer: &Synthesizer,
    history: &History,
) -> Result<Vec<InputDifference>> {
    let Some(rollout) = Rollout::of(synthesizer, history) else { return Ok(Vec::new()) };
    let stable = &rollout.state.stable_snapshots;
    let mut changes = history.snapshots.changes(stable, &rollout.state.snapshots);
    if changes.is_empty() {
        let stable_one = |rejected: &Snapshot| history.snapshots.of_input(&rejected.input)?.under(stable);
        changes.extend(rollout.rejected_inputs().map(|to| InputChange { from: stable_one(to), to }));
    }

    let name = Key::of(&synthesizer.metadata).name;
    let mut differences = Vec::new();
    for change in changes.iter().take(MAX_SHOWN) {
        differences.push(difference(cluster, &name, change).await?);
    }
    Ok(differences)
}

/// How the snapshot with a number differs from the one before it.
pub async fn difference_of(cluster: &Cluster, name: &str, history: &History, number: i64) -> Result<InputDifference> {
    let to = history.snapshots.get(number).with_context(|| format!("Synthesizer {name} has no snapshot {number}"))?;
    let mut earlier = history.snapshots.of_input(&to.input).into_iter().flat_map(InputHistory::all);
    let from = earlier.rfind(|other| other.number < number);
    let from = from.with_context(|| format!("snapshot {number} is the oldest of input {}", to.describe()))?;
    difference(cluster, name, &InputChange { from: Some(from), to }).await
}

async fn difference(cluster: &Cluster, synthesizer: &str, change: &InputChange<'_>) -> Result<InputDifference> {
    let mut diff = None;
    if let Some(from) = change.from
        && !is_sealed(&from.input)
        && let Some(before) = content(cluster, synthesizer, from).await?
        && let Some(after) = content(cluster, synthesizer, change.to).await?
    {
        diff = Some(text::diff(&before, &after));
    }
    Ok(InputDifference { input: change.to.describe(), diff })
}

/// The content of a snapshot that is not sealed, as YAML.
async fn content(cluster: &Cluster, synthesizer: &str, snapshot: &Snapshot) -> Result<Option<String>> {
    let Some(stored) = snapshots::get(cluster, synthesizer, snapshot.number).await? else { return Ok(None) };
    Ok(Some(match substance(decode(&stored.spec, &sealing::stand_in()?)?) {
        Value::Null => String::new(),
        input => text::yaml(&input)?,
    }))
}

/// The key of a deferred input whose change has yet to begin its rollout, if there is one.
///
/// An edit of an input leaves the Synthesizer as it is, so its status alone cannot tell that a rollout is due.
pub async fn unseen_change(
    cluster: &Cluster,
    synthesizer: &Synthesizer,
    history: &History,
    members: &[Composition],
) -> Result<Option<String>> {
    let rollout = Rollout::of(synthesizer, history);
    if let Some(waiting) = rollout.and_then(|rollout| rollout.waiting_snapshots().next()) {
        return Ok(Some(waiting.key.clone()));
    }

    let mut live_versions: BTreeMap<InputSource, Option<InputRevision>> = BTreeMap::new();
    for member in members.iter().filter(|member| !member.spec.suspend && member.status.hold.is_none()) {
        for reference in deferred_refs(synthesizer) {
            let Some(bound) = inputs::bound(reference, member) else { continue };
            let input = inputs::source(reference, bound);
            if !live_versions.contains_key(&input) {
                let live = snapshots::read_live(cluster, &input).await?;
                live_versions.insert(input.clone(), (!live.is_null()).then(|| inputs::revision_of("", &live)));
            }
            if is_unseen(rollout, member, reference, live_versions[&input].as_ref()) {
                return Ok(Some(reference.key.clone()));
            }
        }
    }
    Ok(None)
}

fn is_unseen(rollout: Option<Rollout>, member: &Composition, reference: &Ref, live: Option<&InputRevision>) -> bool {
    // A required input that is missing holds its readers, and begins no rollout.
    if live.is_none() && !reference.optional {
        return false;
    }
    if let Some(rollout) = rollout {
        let latest = rollout.history.snapshots.of_ref(reference, member).and_then(InputHistory::latest);
        return latest.is_some_and(|latest| latest.seen_version() != live.map_or("", |live| &live.resource_version));
    }
    let Some(last) = lifecycle::newest(member) else { return false };
    let read = last.input_revisions.iter().find(|input| input.key == reference.key);
    inputs::heeded(member, live.or(read)) && inputs::advanced(read, live)
}
