//! What people ask of a rollout, by annotations on its Synthesizer. Most name the rollout's id, and so act only once.

use rondo_api::{RolloutState, Synthesizer, keys};
use rondo_objects::meta;

use crate::rollout::history::History;

/// Why a rollout cannot be undone.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UndoError {
    /// The annotation holds something other than a number.
    #[error("{0:?} is not a revision")]
    NotANumber(String),
    /// No revision was asked for, and none comes before the stable one.
    #[error("there is no earlier revision to go back to")]
    NoEarlierRevision,
    /// The revision does not exist.
    #[error("revision {0} does not exist")]
    Missing(i64),
    /// The revision is the newest.
    #[error("revision {0} is the newest, which only a rollout brings")]
    Newest(i64),
    /// Going to the revision would skip its rollout.
    #[error("revision {0} has never been the stable one, and is newer than that")]
    NeverStable(i64),
}

/// The argument of an annotation `ID` or `ID/ARGUMENT`, if `ID` is that of this rollout.
fn argument<'a>(synthesizer: &'a Synthesizer, key: &str, state: &RolloutState) -> Option<&'a str> {
    let value = meta::annotation(&synthesizer.metadata, key)?;
    let (id, argument) = value.split_once('/').unwrap_or((value, ""));
    (id == state.id).then_some(argument)
}

/// Whether somebody has paused the Synthesizer's rollouts.
pub fn is_paused(synthesizer: &Synthesizer) -> bool {
    meta::annotation(&synthesizer.metadata, keys::PAUSE).and_then(meta::go_bool) == Some(true)
}

/// Whether a pause, an undo or an edit forbids new turns, even before the status reflects it.
pub fn interrupts(synthesizer: &Synthesizer, state: &RolloutState) -> bool {
    is_paused(synthesizer)
        || argument(synthesizer, keys::UNDO, state).is_some()
        || synthesizer.status.observed_generation != meta::generation(&synthesizer.metadata)
}

pub fn resumes(synthesizer: &Synthesizer, state: &RolloutState) -> bool {
    argument(synthesizer, keys::RESUME, state).is_some()
}

/// The names of the steps that somebody approves.
pub fn approvals<'a>(synthesizer: &'a Synthesizer, state: &RolloutState) -> impl Iterator<Item = &'a str> + use<'a> {
    argument(synthesizer, keys::APPROVE, state).into_iter().flat_map(|steps| steps.split(','))
}

/// The revision that somebody wants to go back to; `None` if nobody asks for an undo.
pub fn undo(synthesizer: &Synthesizer, state: &RolloutState, history: &History) -> Option<Result<i64, UndoError>> {
    let asked = argument(synthesizer, keys::UNDO, state)?;
    Some(match asked.parse() {
        Ok(number) => undo_target(state, history, Some(number)),
        Err(_) if asked.is_empty() => undo_target(state, history, None),
        Err(_) => Err(UndoError::NotANumber(asked.into())),
    })
}

/// Where an undo goes: to the revision that is asked for, or by default to the last one that was stable.
pub fn undo_target(state: &RolloutState, history: &History, asked: Option<i64>) -> Result<i64, UndoError> {
    let target = asked.or_else(|| last_stable(state, history));
    let number = target.filter(|number| *number > 0).ok_or(UndoError::NoEarlierRevision)?;
    let revision = history.get(number).ok_or(UndoError::Missing(number))?;
    if history.all().all(|(other, _)| other <= number) {
        return Err(UndoError::Newest(number));
    }
    if number > state.stable_revision && revision.mark().is_none() {
        return Err(UndoError::NeverStable(number));
    }
    Ok(number)
}

/// The stable revision while another is being rolled out. Otherwise an earlier one, preferably one that was stable.
fn last_stable(state: &RolloutState, history: &History) -> Option<i64> {
    if state.revision != state.stable_revision {
        return Some(state.stable_revision);
    }
    let earlier = history.all().filter(|(number, _)| *number < state.stable_revision);
    earlier.max_by_key(|(number, revision)| (revision.mark().is_some(), *number)).map(|(number, _)| number)
}
