//! Where a Composition is in the rollout of its Synthesizer.

use jiff::Timestamp;
use rondo_api::{Composition, Synthesizer};
use rondo_schedule::rollout::{History, Role, Rollout, Verdict, step_of, up_to_date};
use rondo_status::lifecycle;

use crate::rollout::revision_of;
use crate::status::CompositionState;

/// How far a rollout has taken a Composition, the most pressing first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// The Composition has failed after its turn, and that counts against the rollout.
    Failed,
    /// The Composition needs a person, for a cause that does not count against the rollout.
    Stalled,
    /// The Composition has had its turn, and is not healthy yet.
    Updating,
    /// The Composition has the revision that it is meant to have.
    Updated,
    /// The Composition's turn has not come.
    #[default]
    Waiting,
    /// Rollouts skip the Composition, because it is pinned or suspended, or ignores side effects.
    Exempt,
}

impl Progress {
    /// All values, in order.
    pub const ALL: [Self; 6] =
        [Self::Failed, Self::Stalled, Self::Updating, Self::Updated, Self::Waiting, Self::Exempt];

    fn of(
        member: &Composition,
        state: CompositionState,
        synthesizer: &Synthesizer,
        history: &History,
        now: Timestamp,
    ) -> Self {
        let rollout = Rollout::of(synthesizer, history);
        let failure_counts = member.status.turn.as_ref().is_some_and(|turn| turn.counts);
        // The rollout has a view of its own only of a Composition that has had its turn.
        match rollout.and_then(|rollout| rollout.verdict(member, now)) {
            Some(Verdict::Failed(_)) if failure_counts => return Self::Failed,
            Some(Verdict::Failed(_)) => return Self::Stalled,
            _ if state == CompositionState::Stalled => return Self::Stalled,
            Some(Verdict::Waiting(..)) => return Self::Updating,
            Some(Verdict::Healthy) => return Self::Updated,
            _ => {}
        }
        if member.spec.suspend || !Rollout::follows(member) {
            return Self::Exempt;
        }

        let awaits_its_turn = match rollout {
            Some(rollout) => rollout.role(member) == Role::Pending,
            None => lifecycle::newest(member).is_some_and(|newest| !up_to_date(newest, synthesizer)),
        };
        if awaits_its_turn {
            Self::Waiting
        } else if state == CompositionState::Ready {
            Self::Updated
        } else {
            Self::Updating
        }
    }
}

/// A Composition's place in a rollout.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The index of the Composition's step.
    pub step: usize,
    /// How far the Composition has come.
    pub progress: Progress,
    /// The revision that the Composition has, or 0 if it has none.
    pub revision: i64,
}

impl Place {
    pub(super) fn of(
        member: &Composition,
        state: CompositionState,
        synthesizer: &Synthesizer,
        history: &History,
        now: Timestamp,
    ) -> Self {
        Self {
            step: synthesizer.spec.rollout.as_ref().map_or(0, |policy| step_of(policy, &member.metadata)),
            progress: Progress::of(member, state, synthesizer, history, now),
            revision: revision_of(member, synthesizer, history).unwrap_or(0),
        }
    }
}
