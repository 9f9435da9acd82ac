//! What a rollout's state means for one Composition: its revision, its turn, and whether its health is wanted.

use jiff::Timestamp;
use rondo_api::{Composition, RolloutPolicy, RolloutState, Synthesizer, Turn, keys, phases, reasons};
use rondo_objects::meta::{self, stamp};
use rondo_status::{health, lifecycle};

use super::{requests, spec};
use crate::rollout::history::History;

/// The revision of a turn that brings only deferred inputs, to a Composition that takes no new revisions.
const INPUTS_ONLY: i64 = 0;

/// A Synthesizer with `spec.rollout`, and the state of its rollout.
#[derive(Clone, Copy)]
pub struct Rollout<'a> {
    /// The Synthesizer.
    pub synthesizer: &'a Synthesizer,
    /// The Synthesizer's `spec.rollout`.
    pub policy: &'a RolloutPolicy,
    /// The state of the rollout.
    pub state: &'a RolloutState,
    /// The Synthesizer's revisions.
    pub history: &'a History,
}

/// A Composition's part in a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The rollout has nothing for the Composition.
    Outside,
    /// The Composition would be `Pending` or `Updated`, but is suspended.
    Suspended,
    /// The Composition waits for its turn.
    Pending,
    /// The Composition has had its turn, and its health counts for the rollout.
    Updated,
}

impl<'a> Rollout<'a> {
    /// The recorded rollout; `None` without `spec.rollout`, or before its first state is recorded.
    pub fn of(synthesizer: &'a Synthesizer, history: &'a History) -> Option<Self> {
        Some(Self {
            synthesizer,
            policy: synthesizer.spec.rollout.as_ref()?,
            state: synthesizer.status.rollout.as_ref()?,
            history,
        })
    }

    /// Whether the rollout has begun and not ended.
    pub fn is_under_way(&self) -> bool {
        self.state.number > self.state.ended
    }

    /// A Composition's turn, unless the rollout that gave it has ended. A rollout that a newer one replaced has not
    /// ended, so its turns still hold.
    pub fn turn<'b>(&self, composition: &'b Composition) -> Option<&'b Turn> {
        self.last_turn(composition).filter(|turn| turn.number > self.state.ended)
    }

    fn last_turn<'b>(&self, composition: &'b Composition) -> Option<&'b Turn> {
        let turn = composition.status.turn.as_ref()?;
        (self.synthesizer.metadata.name.as_ref() == Some(&turn.synthesizer)).then_some(turn)
    }

    /// The revision that a Composition is to have; 0 if it is to keep a version that no revision records.
    pub fn wanted(&self, composition: &Composition) -> i64 {
        if let Some(pinned) = composition.spec.synthesizer.revision {
            return pinned;
        }
        if let Some(turn) = self.turn(composition)
            && turn.revision > INPUTS_ONLY
        {
            return turn.revision;
        }
        // While the Compositions have no common stable revision, each keeps the one that it has.
        if self.state.uneven
            && let Some(current) = &composition.status.current_synthesis
            && let Some(own) = self.history.of(current, self.synthesizer)
        {
            return own;
        }
        self.state.stable_revision
    }

    /// Whether a Composition has been given its turn, and no synthesis has been dispatched since.
    pub fn is_owed_its_turn(&self, composition: &Composition) -> bool {
        match (self.turn(composition), lifecycle::newest(composition)) {
            (Some(turn), Some(newest)) => newest.turn != turn.number,
            _ => false,
        }
    }

    /// Whether rollouts bring a Composition new revisions, and not only deferred inputs.
    pub fn follows(composition: &Composition) -> bool {
        composition.spec.synthesizer.revision.is_none()
            && meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true")
    }

    /// A Composition's part in the rollout.
    pub fn role(&self, composition: &Composition) -> Role {
        if meta::deleting(&composition.metadata) || composition.status.current_synthesis.is_none() {
            return Role::Outside;
        }

        let wanted = self.wanted(composition);
        let turn = self.turn(composition);
        let lacks_revision = Self::follows(composition) && wanted != self.state.revision;
        let got_revision = turn.is_some_and(|turn| {
            turn.revision != INPUTS_ONLY && turn.revision == wanted && wanted == self.state.revision
        });
        let turn_in_this_rollout = turn.filter(|turn| turn.number == self.state.number);
        let is_pending = lacks_revision || (turn_in_this_rollout.is_none() && self.has_input_for(composition));
        let got_inputs = turn_in_this_rollout.is_some_and(|turn| turn.revision == INPUTS_ONLY);

        if !is_pending && !got_revision && !got_inputs {
            Role::Outside
        } else if composition.spec.suspend {
            Role::Suspended
        } else if is_pending {
            Role::Pending
        } else {
            Role::Updated
        }
    }

    /// Whether a step waits for its approval.
    pub fn lacks_approval(&self, step: usize) -> bool {
        self.policy.steps.get(step).is_some_and(|step| step.approval && !self.state.approved.contains(&step.name))
    }

    /// Whether the rollout has got as far as a Composition.
    pub fn has_reached(&self, composition: &Composition) -> bool {
        let position = &self.state.position;
        let step = spec::step_of(self.policy, &composition.metadata);
        let rank = spec::rank(&composition.metadata);
        let is_witness = step as i64 == position.step && rank == position.witness;
        let is_admitted = is_witness || (step as i64, &rank) <= (position.step, &position.admitted);
        is_admitted && position.preflighted && !self.lacks_approval(step)
    }

    /// Whether the rollout gives turns at present.
    fn gives_turns(&self) -> bool {
        self.is_under_way()
            && matches!(self.state.phase.as_str(), phases::PROGRESSING | phases::AWAITING_APPROVAL)
            && !requests::interrupts(self.synthesizer, self.state)
    }

    /// Whether it is a Composition's turn now.
    fn is_due(&self, composition: &Composition) -> bool {
        self.gives_turns()
            && self.role(composition) == Role::Pending
            && self.has_reached(composition)
            // The position means nothing for other steps than those that it was recorded for.
            && self.state.position.layout == spec::layout(self.policy)
    }

    /// The name of the health check that the rollout wants of a Composition, if it wants one.
    ///
    /// The name changes at the end of a soak. So no answer from before the soak, or from a shard that has since gone
    /// down, can let the next step begin.
    pub fn check(&self, composition: &Composition) -> Option<String> {
        if !self.is_under_way() {
            return None;
        }

        let number = self.state.number;
        match self.role(composition) {
            Role::Pending if self.is_due(composition) => Some(number.to_string()),
            Role::Updated if health::has_its_turn(composition) => {
                let step = spec::step_of(self.policy, &composition.metadata);
                let has_soaked = (step as i64) < self.state.position.soaked && !spec::soak(self.policy, step).is_zero();
                Some(if has_soaked { format!("{number}/soaked") } else { number.to_string() })
            }
            _ => None,
        }
    }

    /// Records a Composition's turn in its status, once the turn has come and its health from before is known.
    pub fn take_turn(&self, composition: &mut Composition, now: Timestamp) {
        if !self.is_due(composition) {
            return;
        }
        let Some(counts) = self.failure_would_count(composition) else { return };

        composition.status.turn = Some(Turn {
            synthesizer: self.synthesizer.metadata.name.clone().unwrap_or_default(),
            number: self.state.number,
            revision: if Self::follows(composition) { self.state.revision } else { INPUTS_ONLY },
            began: Some(stamp(now)),
            counts,
        });
        composition.status.health.clear();
    }

    /// Whether the rollout is to blame if a Composition fails after its turn; `None` until its health is known.
    fn failure_would_count(&self, composition: &Composition) -> Option<bool> {
        if health::is_out_of_reach(composition) {
            return Some(false);
        }
        match self.last_turn(composition) {
            // An unfinished rollout may have broken the Composition, and this one has to fix it.
            Some(earlier) if earlier.counts && earlier.number > self.state.completed => Some(true),
            _ if cannot_render(composition) => Some(false),
            // The Composition was unpinned after a turn in this same rollout, so a health check cannot tell its state
            // before the rollout from its state after.
            Some(earlier) if earlier.number >= self.state.number => Some(earlier.counts),
            _ => health::answer(composition, &self.state.number.to_string()),
        }
    }
}

/// Whether none of a fleet has been synthesized yet, and one still may be, as during a restore. A rollout would have
/// nobody to try its change on, and would complete at once.
pub fn awaits_first_synthesis(members: &[&Composition]) -> bool {
    let may_render = |member: &&Composition| !member.spec.suspend && !cannot_render(member);
    members.iter().all(|member| member.status.current_synthesis.is_none())
        && (members.is_empty() || members.iter().any(may_render))
}

/// Whether a Composition's syntheses fail or are held up, for a reason that a turn would not remove.
fn cannot_render(composition: &Composition) -> bool {
    let status = &composition.status;
    // A Composition that is asked about has its Synthesizer, whatever its status still says.
    let may_end_with_turn = |reason: &str| {
        matches!(reason, reasons::MISSING_REVISION | reasons::MISMATCHED_INPUTS | reasons::MISSING_SYNTHESIZER)
    };
    lifecycle::is_failing(composition)
        || status.in_flight_synthesis.as_ref().is_some_and(|synthesis| synthesis.blocked.is_some())
        || status.dependency_status.is_some()
        || status.hold.as_ref().is_some_and(|hold| !may_end_with_turn(&hold.reason))
}
