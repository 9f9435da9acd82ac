//! How a Synthesizer's rollout stands, and its revisions.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use rondo_api::{Composition, Severity, Synthesizer, Time, keys, phases};
use rondo_objects::compare::changed_paths;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::History;
use serde::Serialize;
use serde_json::{Value, json};

use crate::text;

/// A rollout in a word and a sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RolloutSummary<'a> {
    /// One of [`phases`].
    pub phase: &'a str,
    /// What the rollout waits for, or how it has ended.
    pub message: &'a str,
}

/// How a Synthesizer's rollout stands. A change that Rondo has yet to act on counts as progressing.
pub fn summary(synthesizer: &Synthesizer) -> RolloutSummary<'_> {
    let Synthesizer { metadata, status, .. } = synthesizer;
    if let Some(refusal) = refusal(synthesizer) {
        return RolloutSummary { phase: phases::STALLED, message: refusal };
    }
    let is_up_to_date = status.observed_generation == meta::generation(metadata) && !has_pending_command(synthesizer);
    match status.conditions.first() {
        Some(ready) if is_up_to_date => RolloutSummary { phase: &status.phase, message: &ready.message },
        _ => RolloutSummary { phase: phases::PROGRESSING, message: "Rondo has yet to see the last change" },
    }
}

/// Why the present `spec.api` cannot be served, or a write cannot be made, without somebody's help.
fn refusal(Synthesizer { metadata, status, .. }: &Synthesizer) -> Option<&str> {
    let api = status.api.as_ref().filter(|api| api.observed_generation == meta::generation(metadata));
    let of_api = api.and_then(|api| api.cause.as_ref()).filter(|cause| cause.severity == Severity::Stalled);
    of_api.map(|cause| &cause.message).or(status.refusals.values().next()).map(String::as_str)
}

/// Whether somebody has resumed or undone the rollout, and the status does not show that yet.
///
/// Those commands are annotations, which leave the generation as it is.
fn has_pending_command(Synthesizer { metadata, status, .. }: &Synthesizer) -> bool {
    let Some(state) = &status.rollout else { return false };
    let names_this_rollout =
        |key| meta::annotation(metadata, key).and_then(|value| value.split('/').next()) == Some(&state.id);
    let was_paused_by_hand = status.phase == phases::PAUSED && state.failure.is_empty();
    let is_pause_lifted = was_paused_by_hand && meta::annotation(metadata, keys::PAUSE).is_none();

    is_pause_lifted || names_this_rollout(keys::UNDO) || names_this_rollout(keys::RESUME)
}

/// How many of a Synthesizer's Compositions a rollout has reached.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TurnCounts {
    /// How many have had their turn.
    pub updated: i64,
    /// How many there are.
    pub total: i64,
}

/// Counts the Compositions of all shards.
pub fn turn_counts(Synthesizer { status, .. }: &Synthesizer) -> TurnCounts {
    let mut counts = TurnCounts::default();
    for shard in status.rollouts.values() {
        counts.updated += shard.total - shard.waiting;
        counts.total += shard.total;
        // Under `spec.rollout`, each shard's entry is about the Compositions of all shards.
        if status.rollout.is_some() {
            break;
        }
    }
    counts
}

/// One line of a Synthesizer's history.
#[derive(Serialize)]
pub struct Revision {
    /// The revision's number.
    pub revision: i64,
    /// When the revision was made.
    pub created: Option<Time>,
    /// How many Compositions have the revision.
    pub compositions: usize,
    /// A label such as `stable` for what the revision is to the rollout. It may be empty.
    pub state: &'static str,
    /// The fields in which the revision differs from the one before.
    pub changes: BTreeSet<String>,
}

/// The revision that a Composition has, or `None` if it has none of this Synthesizer.
pub fn revision_of(member: &Composition, synthesizer: &Synthesizer, history: &History) -> Option<i64> {
    history.of(member.status.current_synthesis.as_ref()?, synthesizer)
}

/// A Synthesizer's revisions, the oldest first. `users` counts the Compositions that have a revision.
pub fn revisions(synthesizer: &Synthesizer, history: &History, users: impl Fn(i64) -> usize) -> Vec<Revision> {
    let rollout = synthesizer.status.rollout.clone().unwrap_or_default();
    let mut revisions = Vec::new();
    let mut previous_spec = None;
    for (number, revision) in history.all() {
        let state = match number {
            _ if number == rollout.stable_revision => "stable",
            _ if number == rollout.revision => "rolling out",
            _ if number == rollout.rejected_revision => "rolled back",
            _ if rollout.failed_revisions.contains(&number) => "failed",
            _ if number == synthesizer.status.revision => "newest",
            _ if revision.mark().is_some() => "was stable",
            _ => "",
        };
        let spec = json!(revision.synthesizer.spec);
        revisions.push(Revision {
            revision: number,
            created: revision.metadata.creation_timestamp.clone(),
            compositions: users(number),
            state,
            changes: previous_spec.map(|previous| changed_fields(&previous, &spec)).unwrap_or_default(),
        });
        previous_spec = Some(spec);
    }
    revisions
}

/// The paths that differ, with a change within a list counted as a change of the list.
fn changed_fields(before: &Value, after: &Value) -> BTreeSet<String> {
    changed_paths(before, after).iter().filter_map(|path| path.split('[').next()).map(String::from).collect()
}

/// The diff between the specs of two revisions. It is empty if they do not differ.
pub fn difference(synthesizer: &Synthesizer, history: &History, from: i64, to: i64) -> Result<String> {
    let yaml = |number: i64| match history.get(number) {
        Some(revision) => text::yaml(&json!({"spec": revision.synthesizer.spec})),
        None => bail!("revision {number} of Synthesizer {} does not exist", Key::of(&synthesizer.metadata)),
    };
    Ok(text::diff(&yaml(from)?, &yaml(to)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_rondo_has_yet_to_act_on_counts_as_progressing() {
        let cases = [
            (json!({}), phases::COMPLETE, phases::COMPLETE),
            (json!({"generation": 1}), phases::COMPLETE, phases::PROGRESSING),
            (json!({"annotations": {keys::UNDO: "r/1"}}), phases::COMPLETE, phases::PROGRESSING),
            (json!({"annotations": {keys::UNDO: "older/1"}}), phases::COMPLETE, phases::COMPLETE),
            (json!({"annotations": {keys::PAUSE: "true"}}), phases::PAUSED, phases::PAUSED),
            (json!({}), phases::PAUSED, phases::PROGRESSING),
        ];
        for (metadata, recorded, shown) in cases {
            let conditions = json!([{"type": "Ready", "status": "False"}]);
            let status = json!({"phase": recorded, "rollout": {"id": "r"}, "conditions": conditions});
            let synthesizer = serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap();
            assert_eq!(summary(&synthesizer).phase, shown, "{metadata} in {recorded}");
        }
    }
}
