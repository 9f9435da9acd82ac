//! What people ask of a rollout, by annotations on its Synthesizer. Most name the rollout's id, and so act only once.

use rondo_api::{RolloutState, StableVersion, Synthesizer, keys};
use rondo_objects::meta;

use super::subject;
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
    /// The rollout brings only an input, which had changed before its first snapshot was taken.
    #[error("Rondo has no earlier content of its inputs; change the input back instead")]
    NoEarlierContent,
    /// The revision does not exist.
    #[error("revision {0} does not exist")]
    Missing(i64),
    /// The revision is the newest.
    #[error("revision {0} is the newest, which only a rollout brings")]
    Newest(i64),
    /// Going to the revision would skip its rollout.
    #[error("revision {0} has never been the stable one, and is newer than that")]
    NeverStable(i64),
    /// Nobody has confirmed that a revision which has failed is wanted.
    #[error("revision {0} has failed before, so going back to it has to be confirmed")]
    Unconfirmed(i64),
}

/// Where somebody wants an undo to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoRequest {
    /// To what ran before the last rollout.
    Back,
    /// The same, even if the last thing that happened was a rollback.
    FurtherBack,
    /// To this revision, unless it has failed.
    To(i64),
    /// To this revision, even if it has failed.
    Confirmed(i64),
}

impl UndoRequest {
    fn parse(argument: &str) -> Result<Self, UndoError> {
        let number = |text: &str| text.parse().map_err(|_| UndoError::NotANumber(argument.into()));
        match argument.strip_suffix("/confirmed") {
            _ if argument.is_empty() => Ok(Self::Back),
            Some(revision) => number(revision).map(Self::Confirmed),
            None => number(argument).map(Self::To),
        }
    }

    /// The value of the annotation that asks for this.
    pub fn annotation(self, state: &RolloutState) -> String {
        match self {
            Self::Back | Self::FurtherBack => state.id.clone(),
            Self::To(revision) => format!("{}/{revision}", state.id),
            Self::Confirmed(revision) => format!("{}/{revision}/confirmed", state.id),
        }
    }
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

/// The version that somebody wants to go back to; `None` if nobody asks for an undo.
pub fn undo(
    synthesizer: &Synthesizer,
    state: &RolloutState,
    history: &History,
) -> Option<Result<StableVersion, UndoError>> {
    let request = UndoRequest::parse(argument(synthesizer, keys::UNDO, state)?);
    Some(request.and_then(|request| undo_target(state, history, request)))
}

/// Where an undo goes. A revision that is named runs with the stable inputs.
pub fn undo_target(state: &RolloutState, history: &History, request: UndoRequest) -> Result<StableVersion, UndoError> {
    let number = match request {
        UndoRequest::Back | UndoRequest::FurtherBack => return version_before(state, history),
        UndoRequest::To(number) | UndoRequest::Confirmed(number) => number,
    };
    let revision = history.get(number).ok_or(UndoError::Missing(number))?;
    if history.all().all(|(other, _)| other <= number) {
        return Err(UndoError::Newest(number));
    }
    if number > state.stable_revision && revision.mark().is_none() {
        return Err(UndoError::NeverStable(number));
    }
    if request == UndoRequest::To(number) && number != state.stable_revision && state.failed_revisions.contains(&number)
    {
        return Err(UndoError::Unconfirmed(number));
    }
    Ok(StableVersion { revision: number, snapshots: state.stable_snapshots.clone() })
}

/// What ran before the rollout that is under way, or else before the last one.
fn version_before(state: &RolloutState, history: &History) -> Result<StableVersion, UndoError> {
    let with_stable_inputs = |revision| StableVersion { revision, snapshots: state.stable_snapshots.clone() };
    let version = if state.number > state.ended {
        if !subject::changes_anything(state) && !state.uneven {
            return Err(UndoError::NoEarlierContent);
        }
        with_stable_inputs(state.stable_revision)
    } else if let Some(earlier) = state.earlier.last() {
        earlier.clone()
    } else {
        with_stable_inputs(revision_before_stable(state, history).ok_or(UndoError::NoEarlierRevision)?)
    };
    history.get(version.revision).ok_or(UndoError::Missing(version.revision))?;
    Ok(version)
}

/// For a stable revision that no recorded rollout has brought: an earlier one, preferably one that has been stable.
fn revision_before_stable(state: &RolloutState, history: &History) -> Option<i64> {
    let earlier =
        history.all().filter(|(number, _)| *number < state.stable_revision && !state.failed_revisions.contains(number));
    earlier.max_by_key(|(number, revision)| (revision.mark().is_some(), *number)).map(|(number, _)| number)
}
