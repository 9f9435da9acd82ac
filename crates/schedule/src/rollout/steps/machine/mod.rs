//! The rollout as a state machine: the recorded state and the Compositions go in, and the next state comes out.
//!
//! This file begins, resumes, rolls back and ends rollouts. `progress` takes a rollout that is under way through its
//! preflight and its steps.

mod facts;
mod first_state;
mod progress;

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Composition, Position, RolloutState, Synthesis, phases};
use rondo_objects::identity::version_number;
use rondo_objects::meta::{self, stamp};
use rondo_status::lifecycle;

pub use self::facts::Facts;
use self::first_state::first_state;
use super::member::{Role, Rollout};
use super::preflight::NAMED;
use super::{requests, spec, tally};
use crate::clock::after;

/// The next state.
pub struct NextState {
    /// What is to be recorded. Nothing acts on the state until it is.
    pub state: RolloutState,
    /// When to look again, unless something changes first.
    pub wake: Option<Timestamp>,
}

struct Machine<'a> {
    facts: &'a Facts<'a>,
    state: RolloutState,
    wake: Option<Timestamp>,
}

/// Moves a rollout on as far as it can go now.
pub fn advance(facts: &Facts) -> NextState {
    let state = facts.synthesizer.status.rollout.clone().unwrap_or_else(|| first_state(facts));
    let mut machine = Machine { facts, state, wake: None };

    machine.record_approvals();
    machine.heed_undo_or_resume();
    machine.begin_if_changed();
    if machine.state.phase == phases::ROLLING_BACK {
        machine.watch_rollback();
    } else if machine.rollout().is_under_way() {
        machine.make_progress();
    }
    NextState { state: machine.state, wake: machine.wake }
}

impl Machine<'_> {
    fn rollout(&self) -> Rollout<'_> {
        let Facts { synthesizer, policy, history, .. } = self.facts;
        Rollout { synthesizer, policy, state: &self.state, history }
    }

    fn set_phase(&mut self, phase: &str, message: String) {
        self.state.phase = phase.into();
        self.state.message = message;
    }

    fn wake_at_once(&mut self) {
        self.wake = Some(self.facts.now);
    }

    /// When the progress deadline ends, counted from the last renewal, if it lasts at least `shortest`.
    fn deadline(&self, shortest: Duration) -> Timestamp {
        let since = self.state.since.as_ref().map_or(self.facts.now, |since| since.0);
        after(since, spec::progress_deadline(self.facts.policy).max(shortest))
    }

    fn has_failed(&self) -> bool {
        !self.state.failure.is_empty()
    }

    fn newest_is_rejected(&self) -> bool {
        self.state.rejected_revision == self.facts.newest
    }

    /// Gives the rollout a new id, so that the annotations that name the old one do nothing any more.
    fn change_id(&mut self) {
        self.state.id = self.facts.id.into();
    }

    /// Discounts all requests and failures from before now.
    fn renew(&mut self) {
        self.change_id();
        // Rounded up, so that it is later than every time that has been recorded.
        self.state.since = Some(stamp(after(self.facts.now, Duration::from_secs(1))));
        self.state.failure.clear();
    }

    fn record_approvals(&mut self) {
        if !self.rollout().is_under_way() {
            return;
        }
        for name in requests::approvals(self.facts.synthesizer, &self.state) {
            let exists = self.facts.policy.steps.iter().any(|step| step.name == name);
            if exists && !self.state.approved.iter().any(|approved| approved == name) {
                self.state.approved.push(name.into());
            }
        }
    }

    fn heed_undo_or_resume(&mut self) {
        let Facts { synthesizer, history, .. } = self.facts;
        match requests::undo(synthesizer, &self.state, history) {
            Some(Ok(target)) => self.roll_back(target, "it was undone by hand".into()),
            Some(Err(why)) if self.rollout().is_under_way() => {
                self.renew();
                self.state.failure = format!("it cannot be undone: {why}");
            }
            Some(Err(_)) => self.change_id(),
            None if requests::resumes(synthesizer, &self.state) => self.resume(),
            None => {}
        }
    }

    fn resume(&mut self) {
        if !self.has_failed() {
            // After a rollback, the newest revision gets another try.
            self.state.rejected_revision = 0;
            self.change_id();
        } else if self.state.position.preflighted {
            self.renew();
        } else {
            // The shards make a preflight only once for each number.
            self.begin(self.state.revision);
        }
    }

    /// Begins a rollout if there is a new revision, or if a deferred input has changed.
    fn begin_if_changed(&mut self) {
        let target = if self.newest_is_rejected() { self.state.stable_revision } else { self.facts.newest };
        if target != self.state.revision || self.members_need_new_rollout() {
            self.begin(target);
        }
    }

    /// Whether the Compositions need a new rollout although the revision is the same.
    fn members_need_new_rollout(&self) -> bool {
        let rollout = self.rollout();
        let members = || self.facts.members.iter().copied();
        if !rollout.is_under_way() {
            return self.state.phase != phases::ROLLING_BACK
                && members().any(|member| rollout.role(member) == Role::Pending);
        }

        let known_version = version_number(&self.state.input_version);
        let has_newer_input = |member: &Composition| {
            !member.spec.suspend && rollout.deferred_change(member).is_some_and(|version| version > known_version)
        };
        if self.has_failed() {
            // A changed input may cure a bad input, but it does not cure a bad revision.
            return self.state.revision == self.state.stable_revision && members().any(has_newer_input);
        }

        // Without a new rollout, the Compositions that still wait would get the input before those that went first.
        let concerns = |role| members().any(|member| has_newer_input(member) && rollout.role(member) == role);
        concerns(Role::Updated) && concerns(Role::Pending)
    }

    fn begin(&mut self, revision: i64) {
        self.renew();
        self.state.number = self.state.number.saturating_add(1);
        self.state.revision = revision;
        self.state.phase = phases::PROGRESSING.into();
        self.state.position = Position::default();
        self.state.approved = Vec::new();
        self.record_input_version();
    }

    /// Records the newest change of a deferred input that this rollout brings.
    fn record_input_version(&mut self) {
        let versions = self.facts.members.iter().filter_map(|member| self.rollout().deferred_change(member));
        self.state.input_version = versions.max().map(|version| version.to_string()).unwrap_or_default();
    }

    fn roll_back(&mut self, target: i64, why: String) {
        self.renew();
        self.state.rejected_revision = self.facts.newest;
        self.state.rejection = why;
        self.state.revision = target;
        self.end_with_stable_revision();
        self.show_rolling_back();
    }

    /// Ends the rollout, and makes its revision the stable one.
    fn end_with_stable_revision(&mut self) {
        self.state.stable_revision = self.state.revision;
        self.state.ended = self.state.number;
        self.state.uneven = false;
    }

    fn show_rolling_back(&mut self) {
        let RolloutState { stable_revision, rejection, .. } = &self.state;
        self.set_phase(phases::ROLLING_BACK, format!("going back to revision {stable_revision}, because {rejection}"));
    }

    /// Ends a rollback when every Composition that can go back has done so, or when the deadline has passed.
    fn watch_rollback(&mut self) {
        let members = self.facts.members.iter().copied();
        let behind: Vec<_> = members.filter(|member| self.has_yet_to_go_back(member)).take(NAMED).collect();
        let deadline = self.deadline(Duration::ZERO);
        if behind.is_empty() || deadline <= self.facts.now {
            self.show_ended();
            self.wake_at_once();
        } else {
            self.show_rolling_back();
            self.wake = Some(deadline);
        }

        let why = format!("it has yet to go back to revision {}", self.state.stable_revision);
        self.state.blockers.retain(|blocker| blocker.failed);
        self.state.blockers.extend(behind.into_iter().map(|member| tally::awaited(member, why.clone())));
    }

    /// Whether a Composition can go back to the stable revision, and has not been reconciled with it yet.
    fn has_yet_to_go_back(&self, member: &Composition) -> bool {
        let is_held_up = member.spec.suspend || meta::deleting(&member.metadata) || member.status.hold.is_some();
        if is_held_up || !Rollout::follows(member) {
            return false;
        }

        let stable = self.state.stable_revision;
        if lifecycle::running(member).is_some_and(|running| running.revision != stable) {
            return true;
        }
        let is_back = |current: &Synthesis| {
            self.facts.history.of(current, self.facts.synthesizer) == Some(stable) && current.progress.is_some()
        };
        member.status.current_synthesis.as_ref().is_some_and(|current| !is_back(current))
    }

    fn show_ended(&mut self) {
        let RolloutState { stable_revision: stable, rejected_revision: rejected, rejection, .. } = &self.state;
        if self.newest_is_rejected() {
            let message = format!("revision {rejected} was rolled back to {stable}, because {rejection}");
            self.set_phase(phases::ROLLED_BACK, message);
        } else {
            self.set_phase(phases::COMPLETE, format!("revision {stable} is rolled out"));
            self.state.rejected_revision = 0;
            self.state.rejection.clear();
        }
    }
}
