//! What people ask of a rollout, by annotations on its Synthesizer. Most name the rollout's id, and so act only once.

use rondo_api::{RolloutState, Synthesizer, keys};
use rondo_objects::meta;

use super::History;

/// What follows the id in an annotation that names it.
fn addressed<'a>(synthesizer: &'a Synthesizer, key: &str, state: &RolloutState) -> Option<&'a str> {
    let value = meta::annotation(&synthesizer.metadata, key)?;
    let (id, rest) = value.split_once('/').unwrap_or((value, ""));
    (id == state.id).then_some(rest)
}

/// Whether somebody has paused the rollouts.
pub fn is_paused(synthesizer: &Synthesizer) -> bool {
    meta::annotation(&synthesizer.metadata, keys::PAUSE).and_then(meta::go_bool) == Some(true)
}

/// Whether no turn may begin, even before the status says so.
pub fn interrupts(synthesizer: &Synthesizer, state: &RolloutState) -> bool {
    is_paused(synthesizer)
        || addressed(synthesizer, keys::UNDO, state).is_some()
        || synthesizer.status.observed_generation != meta::generation(&synthesizer.metadata)
}

pub fn resumes(synthesizer: &Synthesizer, state: &RolloutState) -> bool {
    addressed(synthesizer, keys::RESUME, state).is_some()
}

pub fn approvals<'a>(synthesizer: &'a Synthesizer, state: &RolloutState) -> impl Iterator<Item = &'a str> + use<'a> {
    addressed(synthesizer, keys::APPROVE, state).into_iter().flat_map(|steps| steps.split(','))
}

/// The revision that somebody wants to go back to, or why that cannot be done.
pub fn undo(synthesizer: &Synthesizer, state: &RolloutState, history: &History) -> Option<Result<i64, String>> {
    Some(match addressed(synthesizer, keys::UNDO, state)? {
        "" => undo_target(state, history, None),
        number => number
            .parse()
            .map_err(|_| format!("{number:?} is not a revision"))
            .and_then(|number| undo_target(state, history, Some(number))),
    })
}

/// Where an undo goes: to the revision that is asked for, else to the stable one, else to the one that was stable before.
pub fn undo_target(state: &RolloutState, history: &History, asked: Option<i64>) -> Result<i64, String> {
    let earlier = history.all().filter(|(number, _)| *number < state.stable_revision);
    let before =
        earlier.max_by_key(|(number, revision)| (revision.mark().is_some(), *number)).map(|(number, _)| number);
    let stable = (state.revision != state.stable_revision).then_some(state.stable_revision);
    match asked.or(stable).or(before).filter(|number| *number > 0) {
        None => Err("there is no earlier revision to go back to".into()),
        Some(number) if history.get(number).is_none() => Err(format!("revision {number} does not exist")),
        Some(number) if history.all().all(|(other, _)| other <= number) => {
            Err(format!("revision {number} is the newest, which only a rollout brings"))
        }
        Some(number)
            if number > state.stable_revision && history.get(number).is_some_and(|one| one.mark().is_none()) =>
        {
            Err(format!("revision {number} has never been the stable one, and is newer than that"))
        }
        Some(number) => Ok(number),
    }
}
