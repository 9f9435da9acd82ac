//! Where a Composition is in the rollout of its Synthesizer.

use jiff::Timestamp;
use rondo_api::{Composition, Synthesizer};
use rondo_schedule::owed;
use rondo_schedule::rollout::{History, Role, Rollout, Verdict, step_of};
use rondo_status::lifecycle;

use crate::rollout::revision_of;
use crate::status::{Row, Standing};

/// How far a rollout has taken a Composition, the most pressing first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// It has failed after its turn, and that counts against the rollout.
    Failed,
    /// It needs a person, for a cause that does not.
    Stalled,
    /// It has had its turn, and is not healthy yet.
    Updating,
    /// It has the revision that it is meant to have.
    Updated,
    /// Its turn has not come.
    #[default]
    Waiting,
    /// Rollouts pass it by: it is pinned or suspended, or ignores side effects.
    Exempt,
}

impl Progress {
    /// All of them, in order.
    pub const ALL: [Self; 6] =
        [Self::Failed, Self::Stalled, Self::Updating, Self::Updated, Self::Waiting, Self::Exempt];
}

/// A Composition's place in a rollout.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The index of its step.
    pub step: usize,
    /// How far it has come.
    pub progress: Progress,
    /// The revision that it has; 0 if none.
    pub revision: i64,
}

impl Place {
    pub(super) fn of(
        member: &Composition,
        row: &Row,
        synthesizer: &Synthesizer,
        history: &History,
        now: Timestamp,
    ) -> Self {
        let rollout = Rollout::of(synthesizer, history);
        let behind = || lifecycle::newest(member).is_some_and(|newest| !owed::up_to_date(newest, synthesizer));
        let progress = match (rollout.and_then(|rollout| rollout.verdict(member, now)), row.standing()) {
            (Some(Verdict::Failed(_)), _) if member.status.turn.as_ref().is_some_and(|turn| turn.counts) => {
                Progress::Failed
            }
            (Some(Verdict::Failed(_)), _) | (_, Standing::Stalled) => Progress::Stalled,
            (Some(Verdict::Waiting(..)), _) => Progress::Updating,
            (Some(Verdict::Healthy), _) => Progress::Updated,
            _ if member.spec.suspend || !Rollout::follows(member) => Progress::Exempt,
            _ if rollout.map_or_else(behind, |rollout| rollout.role(member) == Role::Pending) => Progress::Waiting,
            (_, Standing::Ready) => Progress::Updated,
            _ => Progress::Updating,
        };
        let step = synthesizer.spec.rollout.as_ref().map_or(0, |policy| step_of(policy, &member.metadata));
        Self { step, progress, revision: revision_of(member, synthesizer, history).unwrap_or(0) }
    }
}
