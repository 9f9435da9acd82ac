//! The rollout as a state machine: the recorded state and the Compositions go in, and the next state comes out.
//!
//! This file begins, resumes and ends rollouts. `progress` takes a rollout that is under way through its preflight and
//! its steps, and `rollback` takes one back.

mod facts;
mod first_state;
mod progress;
mod rollback;

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Position, RolloutState, SnapshotSet, StableVersion, phases};
use rondo_objects::identity::Key;
use rondo_objects::meta::stamp;
use rondo_objects::words::first_few;

pub use self::facts::Facts;
use self::first_state::{first_state, has_no_users};
use super::member::{Role, Rollout, awaits_first_synthesis};
use super::preflight::NAMED;
use super::{requests, spec, subject};
use crate::clock::after;
use crate::rollout::snapshots::Snapshot;

/// How many earlier stable versions a state remembers.
const REMEMBERED: usize = 10;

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
    let recorded = facts.synthesizer.status.rollout.clone();
    let is_first = recorded.is_none();
    let mut machine = Machine { facts, state: recorded.unwrap_or_else(|| first_state(facts)), wake: None };
    if is_first {
        machine.take_over();
    }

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

    /// The numbers that pass a test, among those of all snapshots that are in view or in the state.
    fn snapshots_where(&self, is_wanted: impl Fn(i64) -> bool) -> SnapshotSet {
        (1..=self.rollout().highest_snapshot()).filter(|number| is_wanted(*number)).collect()
    }

    /// Gives the rollout a new id, so that the annotations that name the old one do nothing any more.
    fn change_id(&mut self) {
        self.state.id = self.facts.id.into();
    }

    /// Counts deadlines from now.
    fn restart_clock(&mut self) {
        // Rounded up, so that it is later than every time that has been recorded.
        self.state.since = Some(stamp(after(self.facts.now, Duration::from_secs(1))));
    }

    /// Discounts all requests and failures from before now.
    fn renew(&mut self) {
        self.change_id();
        self.restart_clock();
        self.state.failure.clear();
    }

    /// Starts from a state that was not in the status.
    fn take_over(&mut self) {
        self.restart_clock();
        // A rollout with no Composition to try it on would complete at once, and the restored ones would all get it.
        let is_unproven = self.rollout().is_under_way() || self.revision_to_offer() != self.state.stable_revision;
        if is_unproven && has_no_users(self.facts) {
            self.roll_back(self.stable_version(), "a restore has lost the record of its rollout".into());
        }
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
            Some(Ok(target)) => self.undo(target),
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
            // After a rollback, the newest revision and the present inputs get another try.
            self.state.rejected_revision = 0;
            self.state.rejected_snapshots = SnapshotSet::default();
            self.change_id();
            if self.state.phase == phases::ROLLED_BACK {
                self.show_ended();
            }
            return;
        }

        let rollout = self.rollout();
        let has_same_inputs = rollout.waiting_snapshots().next().is_none() && !rollout.lacks_snapshots();
        if self.state.position.preflighted && has_same_inputs {
            self.renew();
        } else {
            // The shards make a preflight only once for each number.
            self.begin(self.state.revision);
        }
    }

    fn revision_to_offer(&self) -> i64 {
        if self.newest_is_rejected() { self.state.stable_revision } else { self.facts.newest }
    }

    /// Begins a rollout if there is a new revision, or if a deferred input has changed.
    fn begin_if_changed(&mut self) {
        let revision = self.revision_to_offer();
        if revision != self.state.revision {
            self.forgive_inputs_of_rejected_revision();
            self.begin(revision);
        } else if self.inputs_need_new_rollout() {
            self.begin(revision);
        }
    }

    /// Inputs that went back only because their revision did are offered again with the revision that fixes it.
    fn forgive_inputs_of_rejected_revision(&mut self) {
        let forgiven = std::mem::take(&mut self.state.rejected_with_revision);
        let rejected = &self.state.rejected_snapshots;
        self.state.rejected_snapshots =
            self.snapshots_where(|number| rejected.contains(number) && !forgiven.contains(number));
    }

    /// Whether a new rollout has to begin although the revision is the same.
    fn inputs_need_new_rollout(&self) -> bool {
        let rollout = self.rollout();
        if rollout.is_under_way() {
            return rollout.waiting_snapshots().any(|snapshot| self.cannot_wait(snapshot));
        }
        let is_pending = |member: &&_| rollout.role(member) == Role::Pending;
        self.state.phase != phases::ROLLING_BACK
            && !awaits_first_synthesis(self.facts.members)
            && (rollout.waiting_snapshots().next().is_some() || self.facts.members.iter().any(is_pending))
    }

    /// Whether the change of an input replaces the rollout that is under way. If not, it gets the next rollout.
    fn cannot_wait(&self, change: &Snapshot) -> bool {
        let state = &self.state;
        // One tenant's own input must not send all others back to the first step, unless it may cure that tenant.
        let concerns_all = state.revision != state.stable_revision || state.changes_shared_input;
        let is_shared = self.is_shared(change) || self.facts.members.len() <= 1;
        if concerns_all && !is_shared {
            return self.has_failed() && self.is_read_by_a_failed_member(change);
        }

        // Until the preflight has passed nothing is lost, and a revision often comes a moment before its input.
        if !state.position.preflighted {
            return true;
        }
        let Some(input) = self.facts.history.snapshots.of_input(&change.input) else { return false };
        let is_being_rolled_out = input.under(&state.snapshots) != input.under(&state.stable_snapshots);
        // Another input cures no failure.
        is_being_rolled_out || (is_shared && !self.has_failed())
    }

    fn is_read_by_a_failed_member(&self, snapshot: &Snapshot) -> bool {
        let rollout = self.rollout();
        let mut readers = self.facts.members.iter().filter(|member| rollout.reads_input_of(member, snapshot.number));
        readers.any(|reader| {
            let name = Key::of(&reader.metadata).to_string();
            self.state.blockers.iter().any(|blocker| blocker.failed && blocker.composition == name)
        })
    }

    /// Whether several Compositions read the input of a snapshot.
    fn is_shared(&self, snapshot: &Snapshot) -> bool {
        let rollout = self.rollout();
        self.facts.members.iter().filter(|member| rollout.reads_input_of(member, snapshot.number)).nth(1).is_some()
    }

    fn begin(&mut self, revision: i64) {
        self.renew();
        self.state.number = self.state.number.saturating_add(1);
        self.state.revision = revision;
        self.state.phase = phases::PROGRESSING.into();
        self.state.position = Position::default();
        self.state.approved = Vec::new();

        let rejected = &self.state.rejected_snapshots;
        self.state.snapshots = self.snapshots_where(|number| !rejected.contains(number));
        let changes = self.facts.history.snapshots.changes(&self.state.stable_snapshots, &self.state.snapshots);
        self.state.newest_snapshot = changes.iter().map(|change| change.to.number).max().unwrap_or(0);
        self.state.changes_shared_input = changes.iter().any(|change| self.is_shared(change.to));
        self.state.changed_inputs = changes.iter().take(NAMED).map(|change| change.to.describe()).collect();
    }

    fn stable_version(&self) -> StableVersion {
        StableVersion { revision: self.state.stable_revision, snapshots: self.state.stable_snapshots.clone() }
    }

    /// Remembers that a revision has failed, for as long as it exists or until a rollout of it completes.
    fn mark_failed(&mut self, revision: i64) {
        let failed = &mut self.state.failed_revisions;
        failed.retain(|known| *known != revision && self.facts.history.get(*known).is_some());
        failed.push(revision);
    }

    fn complete(&mut self) {
        let revision = self.state.revision;
        if subject::changes_anything(&self.state) {
            let before = self.stable_version();
            let earlier = &mut self.state.earlier;
            earlier.push(before);
            earlier.drain(..earlier.len().saturating_sub(REMEMBERED));
        }
        if revision != self.state.stable_revision {
            self.state.failed_revisions.retain(|failed| *failed != revision);
        }
        self.make_stable();
        self.state.completed = self.state.number;
        self.forget_replaced_rejections();
        self.show_ended();
        // A deferred input may have changed meanwhile.
        self.wake_at_once();
    }

    /// Ends the rollout, and makes its revision and its snapshots the stable ones.
    fn make_stable(&mut self) {
        self.state.stable_revision = self.state.revision;
        self.state.stable_snapshots = self.state.snapshots.clone();
        self.state.ended = self.state.number;
        self.state.uneven = false;
    }

    /// A snapshot that was rolled back no longer matters once a later one of its input is stable, or it has gone.
    fn forget_replaced_rejections(&mut self) {
        let snapshots = &self.facts.history.snapshots;
        let RolloutState { rejected_snapshots, stable_snapshots, .. } = &self.state;
        let still_matters = |number: i64| match snapshots.get(number) {
            Some(rejected) => {
                let stable = snapshots.of_input(&rejected.input).and_then(|input| input.under(stable_snapshots));
                stable.is_none_or(|stable| stable.number < number)
            }
            None => number > snapshots.highest(),
        };
        self.state.rejected_snapshots =
            self.snapshots_where(|number| rejected_snapshots.contains(number) && still_matters(number));
    }

    fn show_ended(&mut self) {
        let rejected_inputs: Vec<String> = self.rollout().rejected_inputs().map(|input| input.describe()).collect();
        let RolloutState { stable_revision: stable, rejected_revision: rejected, rejection, .. } = &self.state;
        let rolled_back = match (self.newest_is_rejected(), rejected_inputs.is_empty()) {
            (true, true) => format!("revision {rejected} was rolled back to {stable}"),
            (true, false) => {
                format!("revision {rejected} was rolled back to {stable}, with input {}", first_few(rejected_inputs))
            }
            (false, false) => format!("the change of input {} was rolled back", first_few(rejected_inputs)),
            (false, true) if self.rollout().lacks_snapshots() => "the change of an input was rolled back".into(),
            (false, true) => return self.show_complete(),
        };
        self.set_phase(phases::ROLLED_BACK, format!("{rolled_back}, because {rejection}"));
    }

    fn show_complete(&mut self) {
        let mut message = format!("revision {} is rolled out", self.state.stable_revision);
        if self.state.completed == self.state.number && !self.state.changed_inputs.is_empty() {
            message += &format!(", with the change of input {}", first_few(self.state.changed_inputs.clone()));
        }
        self.set_phase(phases::COMPLETE, message);
        self.state.rejected_revision = 0;
        self.state.rejection.clear();
    }
}
