//! The state of a rollout when `spec.rollout` is new, or when the status has been lost.

use std::collections::BTreeMap;

use rondo_api::{RolloutState, SnapshotSet, phases};

use super::facts::Facts;
use crate::rollout::record::RolloutRecord;
use crate::rollout::steps::member::Rollout;

/// A state that goes on from the record if there is one. Otherwise it describes the Compositions as they are, and so
/// moves none of them.
pub fn first_state(facts: &Facts) -> RolloutState {
    let mut state = match RolloutRecord::last_state(facts.synthesizer, facts.history) {
        // Whether the last rollout had ended by a rollback or not, this phase leads to the right end.
        Some(recorded) if recorded.number == recorded.ended => {
            RolloutState { phase: phases::ROLLING_BACK.into(), ..recorded }
        }
        Some(recorded) => RolloutState { phase: phases::PROGRESSING.into(), ..recorded },
        None => from_compositions(facts),
    };
    state.id = facts.id.into();
    state
}

/// Whether no Composition has a synthesis to go by, as after a restore.
pub fn has_no_users(facts: &Facts) -> bool {
    users_by_revision(facts).is_empty()
}

fn from_compositions(facts: &Facts) -> RolloutState {
    let users = users_by_revision(facts);
    let stable = stable_revision(facts, &users);
    let turns = facts.members.iter().filter_map(|member| member.status.turn.as_ref());
    let number = turns.map(|turn| turn.number).max().unwrap_or(0);
    let snapshots: SnapshotSet = (1..=facts.history.snapshots.highest()).collect();

    RolloutState {
        phase: phases::COMPLETE.into(),
        message: format!("revision {stable} is in use"),
        revision: stable,
        stable_revision: stable,
        stable_snapshots: snapshots.clone(),
        snapshots,
        uneven: users.keys().any(|revision| *revision != stable),
        number,
        ended: number,
        completed: number,
        ..Default::default()
    }
}

/// How many of the Compositions that follow rollouts have each revision.
fn users_by_revision(facts: &Facts) -> BTreeMap<i64, usize> {
    let mut users = BTreeMap::new();
    for member in facts.members {
        if Rollout::follows(member)
            && !member.spec.suspend
            && let Some(current) = &member.status.current_synthesis
            && let Some(revision) = facts.history.of(current, facts.synthesizer)
        {
            *users.entry(revision).or_default() += 1;
        }
    }
    users
}

/// The revision that is marked as stable, unless the Compositions have all left it. Otherwise the commonest.
fn stable_revision(facts: &Facts, users: &BTreeMap<i64, usize>) -> i64 {
    if let Some(marked) = facts.history.marked()
        && (users.is_empty() || users.contains_key(&marked))
    {
        return marked;
    }
    let existing = users.iter().filter(|(revision, _)| facts.history.get(**revision).is_some());
    let commonest = existing.max_by_key(|(revision, users)| (**users, -**revision));
    commonest.map_or(facts.newest, |(revision, _)| *revision)
}
