//! What a rollout's state means for one Composition: its revision, its turn, and whether its health is wanted.

use jiff::Timestamp;
use rondo_api::{Composition, RolloutPolicy, RolloutState, Synthesizer, Turn, keys, phases, reasons};
use rondo_objects::identity::version_number;
use rondo_objects::meta;
use rondo_objects::meta::stamp;
use rondo_status::{health, inputs, lifecycle};

use super::{History, policy, requests};

/// A Synthesizer with `spec.rollout`, and the state of its rollout.
#[derive(Clone, Copy)]
pub struct Rollout<'a> {
    /// The Synthesizer.
    pub synthesizer: &'a Synthesizer,
    /// Its `spec.rollout`.
    pub policy: &'a RolloutPolicy,
    /// The state.
    pub state: &'a RolloutState,
    /// Its revisions.
    pub history: &'a History,
}

/// A Composition's part in a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The rollout has nothing for it.
    Outside,
    /// It would await its turn or be judged, but is suspended.
    Suspended,
    /// It awaits its turn.
    Pending,
    /// It has had its turn, and is judged.
    Updated,
}

impl<'a> Rollout<'a> {
    /// `None` without `spec.rollout`, or before its state is recorded.
    pub fn of(synthesizer: &'a Synthesizer, history: &'a History) -> Option<Self> {
        Some(Self {
            synthesizer,
            policy: synthesizer.spec.rollout.as_ref()?,
            state: synthesizer.status.rollout.as_ref()?,
            history,
        })
    }

    /// Whether it has begun and not ended.
    pub fn is_under_way(&self) -> bool {
        self.state.number > self.state.ended
    }

    /// A Composition's turn, unless its rollout has ended. One that was replaced by the next rollout has not.
    pub fn turn<'b>(&self, composition: &'b Composition) -> Option<&'b Turn> {
        self.last_turn(composition).filter(|turn| turn.number > self.state.ended)
    }

    fn last_turn<'b>(&self, composition: &'b Composition) -> Option<&'b Turn> {
        composition
            .status
            .turn
            .as_ref()
            .filter(|turn| self.synthesizer.metadata.name.as_ref() == Some(&turn.synthesizer))
    }

    /// The revision that a Composition is to have; 0 if it is to keep one that is not recorded.
    pub fn wanted(&self, composition: &Composition) -> i64 {
        let turn = self.turn(composition).map(|turn| turn.revision).filter(|revision| *revision > 0);
        let own = || self.history.of(composition.status.current_synthesis.as_ref()?, self.synthesizer);
        let chosen = composition.spec.synthesizer.revision.or(turn);
        chosen.or_else(|| self.state.uneven.then(own)?).unwrap_or(self.state.stable_revision)
    }

    /// The newest version among the deferred inputs whose change a Composition has yet to get, if there are any.
    pub fn deferred_change(&self, composition: &Composition) -> Option<u64> {
        let (status, revision) = (&composition.status, self.history.get(self.wanted(composition))?);
        let baseline = lifecycle::newest(composition).filter(|_| status.hold.is_none())?;
        let changed =
            revision.synthesizer.spec.refs.iter().filter(|reference| reference.defer).filter_map(|reference| {
                let [before, now] = [&baseline.input_revisions, &status.input_revisions]
                    .map(|all| all.iter().find(|input| input.key == reference.key));
                let version = now.map_or(0, |input| version_number(&input.resource_version));
                (inputs::heeded(composition, now.or(before)) && inputs::advanced(before, now)).then_some(version)
            });
        // A turn that has yet to be dispatched will bring it.
        changed.max().filter(|_| !self.is_owed_its_turn(composition))
    }

    /// Whether a Composition has had its turn, and no synthesis has been dispatched since.
    pub fn is_owed_its_turn(&self, composition: &Composition) -> bool {
        self.turn(composition)
            .is_some_and(|turn| lifecycle::newest(composition).is_some_and(|newest| newest.turn != turn.number))
    }

    /// Whether rollouts bring a Composition new revisions, and not only deferred inputs.
    pub fn follows(composition: &Composition) -> bool {
        composition.spec.synthesizer.revision.is_none()
            && meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true")
    }

    /// A Composition's part.
    pub fn role(&self, composition: &Composition) -> Role {
        if meta::deleting(&composition.metadata) || composition.status.current_synthesis.is_none() {
            return Role::Outside;
        }
        let (follows, wanted) = (Self::follows(composition), self.wanted(composition));
        let behind = follows && wanted != self.state.revision;
        let this_turn = self.turn(composition).is_some_and(|turn| turn.number == self.state.number);
        let judged = |turn: &Turn| {
            if turn.revision == 0 { this_turn } else { turn.revision == wanted && wanted == self.state.revision }
        };
        match composition.spec.suspend {
            true if behind || self.turn(composition).is_some_and(|turn| turn.revision > 0 && judged(turn)) => {
                Role::Suspended
            }
            true => Role::Outside,
            false if behind || !this_turn && self.deferred_change(composition).is_some() => Role::Pending,
            false if self.turn(composition).is_some_and(judged) => Role::Updated,
            false => Role::Outside,
        }
    }

    /// Whether a step waits for its approval.
    pub fn lacks_approval(&self, step: usize) -> bool {
        self.policy.steps.get(step).is_some_and(|step| step.approval && !self.state.approved.contains(&step.name))
    }

    /// Whether the rollout has got as far as a Composition.
    pub fn has_reached(&self, composition: &Composition) -> bool {
        let (position, step) = (&self.state.position, policy::step_of(self.policy, &composition.metadata));
        let reached =
            (step as i64, policy::rank(&composition.metadata).as_str()) <= (position.step, position.admitted.as_str());
        reached && position.preflighted && !self.lacks_approval(step)
    }

    /// Whether it is a Composition's turn now.
    fn is_due(&self, composition: &Composition) -> bool {
        self.is_under_way()
            && [phases::PROGRESSING, phases::AWAITING_APPROVAL].contains(&self.state.phase.as_str())
            && !requests::interrupts(self.synthesizer, self.state)
            && self.role(composition) == Role::Pending
            && self.has_reached(composition)
            // The position means nothing for other steps than those that it was recorded for.
            && self.state.position.layout == policy::layout(self.policy)
    }

    /// The name under which a Composition's health is wanted, if it is. The end of a soak asks anew, so that no answer
    /// from before it, or from a shard that has since gone down, lets the next step begin.
    pub fn check(&self, composition: &Composition) -> Option<String> {
        let (number, step) = (self.state.number, || policy::step_of(self.policy, &composition.metadata));
        match self.is_under_way().then(|| self.role(composition))? {
            Role::Pending if self.is_due(composition) => Some(number.to_string()),
            Role::Updated if health::has_its_turn(composition) => {
                let soaked =
                    (step() as i64) < self.state.position.soaked && !policy::soak(self.policy, step()).is_zero();
                Some(format!("{number}{}", if soaked { "/soaked" } else { "" }))
            }
            _ => None,
        }
    }

    /// Records a Composition's turn if that has come, and its health before it is known.
    pub fn take_turn(&self, composition: &mut Composition, now: Timestamp) {
        if !self.is_due(composition) {
            return;
        }
        let (state, status) = (self.state, &composition.status);
        let out_of_reach = health::is_out_of_reach(composition);
        let cannot_render = lifecycle::is_failing(composition)
            || status.in_flight_synthesis.as_ref().is_some_and(|one| one.blocked.is_some())
            || status.dependency_status.is_some()
            || status.hold.as_ref().is_some_and(|hold| hold.reason != reasons::MISSING_REVISION);
        let counts = match self.last_turn(composition) {
            Some(earlier) if earlier.counts && earlier.number > state.completed => !out_of_reach,
            _ if out_of_reach || cannot_render => false,
            // It has been unpinned since its turn, so no health from before this one can be told from that.
            Some(earlier) if earlier.number >= state.number => earlier.counts,
            _ => match health::answer(composition, &state.number.to_string()) {
                Some(healthy) => healthy,
                None => return,
            },
        };
        let revision = if Self::follows(composition) { state.revision } else { 0 };
        let synthesizer = self.synthesizer.metadata.name.clone().unwrap_or_default();
        composition.status.turn =
            Some(Turn { synthesizer, number: state.number, revision, began: Some(stamp(now)), counts });
        composition.status.health.clear();
    }
}
