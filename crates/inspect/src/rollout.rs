//! How a Synthesizer's rollout stands, and its revisions.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use rondo_api::{Composition, Severity, Synthesizer, Time, keys, phases};
use rondo_objects::compare::changed_paths;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::History;
use serde::Serialize;
use serde_json::json;

use crate::text;

/// The phase of a Synthesizer's rollout and its message. What Rondo has yet to act on counts as under way.
pub fn standing(Synthesizer { metadata, status, .. }: &Synthesizer) -> (&str, &str) {
    let unheeded = status.rollout.as_ref().is_some_and(|state| {
        let names_it =
            |key| meta::annotation(metadata, key).and_then(|value| value.split('/').next()) == Some(&state.id);
        let lifted = status.phase == phases::PAUSED
            && state.failure.is_empty()
            && meta::annotation(metadata, keys::PAUSE).is_none();
        lifted || names_it(keys::UNDO) || names_it(keys::RESUME)
    });
    let refusal = status.api.as_ref().filter(|api| api.observed_generation == meta::generation(metadata));
    match status.conditions.first() {
        _ if let Some(why) =
            refusal.and_then(|api| api.cause.as_ref()).filter(|why| why.severity == Severity::Stalled) =>
        {
            (phases::PAUSED, &why.message)
        }
        Some(ready) if status.observed_generation == meta::generation(metadata) && !unheeded => {
            (&status.phase, &ready.message)
        }
        _ => (phases::PROGRESSING, "Rondo has yet to see the last change"),
    }
}

/// How many Compositions have had their turn, and how many there are.
pub fn counts(Synthesizer { status, .. }: &Synthesizer) -> (i64, i64) {
    // Under `spec.rollout`, every shard's entry is about all of them.
    let entries = status.rollouts.values().take(if status.rollout.is_some() { 1 } else { usize::MAX });
    entries.fold((0, 0), |(updated, total), one| (updated + one.total - one.waiting, total + one.total))
}

/// One revision of a Synthesizer.
#[derive(Serialize)]
pub struct Revision {
    /// Its number.
    pub revision: i64,
    /// When it was made.
    pub created: Option<Time>,
    /// How many Compositions have it.
    pub compositions: usize,
    /// What it is to the rollout, if anything.
    pub state: &'static str,
    /// The fields in which it differs from the one before.
    pub changes: BTreeSet<String>,
}

/// The revision that a Composition has; `None` if it has none of this Synthesizer.
pub fn revision_of(member: &Composition, synthesizer: &Synthesizer, history: &History) -> Option<i64> {
    history.of(member.status.current_synthesis.as_ref()?, synthesizer)
}

/// The revisions, the oldest first. `users` counts the Compositions of one.
pub fn revisions(synthesizer: &Synthesizer, history: &History, users: impl Fn(i64) -> usize) -> Vec<Revision> {
    let (rollout, mut before) = (synthesizer.status.rollout.clone().unwrap_or_default(), None);
    let entry = |(number, revision): (i64, &rondo_schedule::rollout::Revision)| {
        let state = match number {
            _ if number == rollout.stable_revision => "stable",
            _ if number == rollout.revision => "rolling out",
            _ if number == rollout.rejected_revision => "rolled back",
            _ if number == synthesizer.status.revision => "newest",
            _ if revision.mark().is_some() => "was stable",
            _ => "",
        };
        let spec = json!(revision.synthesizer.spec);
        let paths = before.replace(spec.clone()).map(|before| changed_paths(&before, &spec)).unwrap_or_default();
        let changes = paths.iter().filter_map(|path| path.split('[').next()).map(String::from).collect();
        let created = revision.metadata.creation_timestamp.clone();
        Revision { revision: number, created, compositions: users(number), state, changes }
    };
    history.all().map(entry).collect()
}

/// How two revisions differ; empty if they do not.
pub fn difference(synthesizer: &Synthesizer, history: &History, from: i64, to: i64) -> Result<String> {
    let yaml = |number: i64| {
        let missing = || anyhow!("revision {number} of Synthesizer {} does not exist", Key::of(&synthesizer.metadata));
        text::yaml(&json!({"spec": history.get(number).ok_or_else(missing)?.synthesizer.spec}))
    };
    Ok(text::diff(&yaml(from)?, &yaml(to)?))
}
