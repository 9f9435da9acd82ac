//! The state of a rollout when `spec.rollout` is new, or when the status has been lost.

use std::collections::BTreeMap;

use rondo_api::{RolloutState, phases};

use super::facts::Facts;
use crate::rollout::steps::member::Rollout;

/// A state that describes the Compositions as they are, and so moves none of them.
pub fn first_state(facts: &Facts) -> RolloutState {
    let users = users_by_revision(facts);
    let stable = stable_revision(facts, &users);
    let turns = facts.members.iter().filter_map(|member| member.status.turn.as_ref());
    let number = turns.map(|turn| turn.number).max().unwrap_or(0);

    let mut state = RolloutState {
        phase: phases::COMPLETE.into(),
        message: format!("revision {stable} is in use"),
        id: facts.id.into(),
        revision: stable,
        stable_revision: stable,
        uneven: users.keys().any(|revision| *revision != stable),
        number,
        ended: number,
        completed: number,
        ..Default::default()
    };

    // After a restore no Composition has a synthesis to go by, and the newest revision may have been rolled back.
    if users.is_empty() && stable != facts.newest {
        state.phase = phases::ROLLING_BACK.into();
        state.rejected_revision = facts.newest;
        state.rejection = "a restore has lost the record of its rollout".into();
    }
    state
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
