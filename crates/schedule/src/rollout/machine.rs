//! The rollout as a state machine: the recorded state and the Compositions go in, and the next state comes out.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{
    Blocker, Composition, OnFailure, Position, RolloutPolicy, RolloutState, StepStatus, Synthesizer, phases,
};
use rondo_manifest::policy::duration;
use rondo_objects::identity::{Key, version_number};
use rondo_objects::meta;
use rondo_objects::meta::stamp;
use rondo_objects::words::{count, first_few};
use rondo_status::lifecycle;

use super::preflight::{self, NAMED, Outcome};
use super::tally::{Tally, after, blocker};
use super::{History, Role, Rollout, policy, requests};
use crate::batches::Pace;

/// The least time that a shard has for its preflight.
const PREFLIGHT: Duration = Duration::from_secs(1800);

/// What the next state depends on.
pub struct Facts<'a> {
    /// The Synthesizer, with the state so far in its status.
    pub synthesizer: &'a Synthesizer,
    /// Its `spec.rollout`.
    pub policy: &'a RolloutPolicy,
    /// Its revisions.
    pub history: &'a History,
    /// The number of the newest.
    pub newest: i64,
    /// Its Compositions, of all shards.
    pub members: &'a [&'a Composition],
    /// The version up to which they are known.
    pub reached: u64,
    /// The defaults of the process.
    pub pace: Pace,
    /// The present.
    pub now: Timestamp,
    /// No deadline ends before this, so that health which is old from an outage of Rondo is first asked for again.
    pub earliest_failure: Timestamp,
    /// Random text, in case the id has to change.
    pub id: &'a str,
}

/// The next state.
pub struct Advance {
    /// What is to be recorded. Nothing is done until it is.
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
pub fn advance(facts: &Facts) -> Advance {
    let state = facts.synthesizer.status.rollout.clone().unwrap_or_else(|| first_state(facts));
    let mut machine = Machine { facts, state, wake: None };
    machine.heed_requests();
    machine.notice_changes();
    if machine.state.phase == phases::ROLLING_BACK {
        machine.watch_rollback();
    } else if machine.rollout().is_under_way() {
        machine.go_on();
    }
    Advance { state: machine.state, wake: machine.wake }
}

/// The state when `spec.rollout` is new, or the status has been lost. It moves no Composition.
fn first_state(Facts { synthesizer, history, members, newest, id, .. }: &Facts) -> RolloutState {
    let mut users = BTreeMap::<i64, usize>::new();
    for member in members.iter().filter(|member| Rollout::follows(member) && !member.spec.suspend) {
        let own = member.status.current_synthesis.as_ref().and_then(|current| history.of(current, synthesizer));
        own.into_iter().for_each(|number| *users.entry(number).or_default() += 1);
    }
    let marked = history.marked().filter(|marked| users.is_empty() || users.contains_key(marked));
    let commonest = users
        .iter()
        .filter(|(number, _)| history.get(**number).is_some())
        .max_by_key(|(number, users)| (**users, -**number));
    let stable = marked.or(commonest.map(|(number, _)| *number)).unwrap_or(*newest);
    let number = members.iter().filter_map(|member| Some(member.status.turn.as_ref()?.number)).max().unwrap_or(0);
    // After a restore no Composition could be judged yet, and the newest revision may be one that was rolled back.
    let rejection = "a restore has lost the record of its rollout";
    let is_restored = users.is_empty() && stable != *newest;
    RolloutState {
        phase: if is_restored { phases::ROLLING_BACK } else { phases::COMPLETE }.into(),
        message: format!("revision {stable} is in use"),
        rejected_revision: if is_restored { *newest } else { 0 },
        rejection: if is_restored { rejection } else { "" }.into(),
        id: id.to_string(),
        revision: stable,
        stable_revision: stable,
        uneven: users.keys().any(|number| *number != stable),
        number,
        ended: number,
        completed: number,
        ..Default::default()
    }
}

impl Machine<'_> {
    fn rollout(&self) -> Rollout<'_> {
        let Facts { synthesizer, policy, history, .. } = self.facts;
        Rollout { synthesizer, policy, state: &self.state, history }
    }

    fn say(&mut self, phase: &str, message: String) {
        (self.state.phase, self.state.message) = (phase.into(), message);
    }

    /// The end of the progress deadline, counted from the last request, and no sooner than `least` after that.
    fn deadline(&self, least: Duration) -> Timestamp {
        after(
            self.state.since.as_ref().map_or(self.facts.now, |since| since.0),
            policy::deadline(self.facts.policy).max(least),
        )
    }

    fn is_rejected(&self) -> bool {
        self.state.rejected_revision == self.facts.newest
    }

    /// Requests and failures from before now no longer count.
    fn renew(&mut self) {
        // Rounded up, so that it is later than all that has been recorded.
        (self.state.id, self.state.since) =
            (self.facts.id.into(), Some(stamp(after(self.facts.now, Duration::from_secs(1)))));
        self.state.failure.clear();
    }

    fn heed_requests(&mut self) {
        let Facts { synthesizer, history, .. } = self.facts;
        for step in requests::approvals(synthesizer, &self.state) {
            let known = self.facts.policy.steps.iter().any(|one| one.name == step);
            let new = known && self.rollout().is_under_way() && !self.state.approved.iter().any(|name| name == step);
            self.state.approved.extend(new.then(|| step.into()));
        }
        match requests::undo(synthesizer, &self.state, history) {
            Some(Ok(target)) => self.roll_back(target, "it was undone by hand".into()),
            Some(Err(why)) if self.rollout().is_under_way() => {
                self.renew();
                self.state.failure = format!("it cannot be undone: {why}");
            }
            Some(Err(_)) => self.state.id = self.facts.id.into(),
            None if !requests::resumes(synthesizer, &self.state) => {}
            None if !self.state.failure.is_empty() && self.state.position.preflighted => self.renew(),
            None if !self.state.failure.is_empty() => self.begin(self.state.revision),
            None => (self.state.rejected_revision, self.state.id) = (0, self.facts.id.into()),
        }
    }

    /// Begins a rollout if there is a new revision, or a deferred input has changed.
    fn notice_changes(&mut self) {
        let target = if self.is_rejected() { self.state.stable_revision } else { self.facts.newest };
        let (rollout, state, members) = (self.rollout(), &self.state, || self.facts.members.iter());
        let changed = |member: &&&Composition| {
            !member.spec.suspend
                && rollout.deferred_change(member).is_some_and(|version| version > version_number(&state.input_version))
        };
        let begins = match rollout.is_under_way() {
            _ if target != state.revision => true,
            false => {
                state.phase != phases::ROLLING_BACK && members().any(|member| rollout.role(member) == Role::Pending)
            }
            // The change may be the cure for a bad input, but says nothing for a bad revision.
            true if !state.failure.is_empty() => {
                target == state.stable_revision && members().any(|member| changed(&member))
            }
            // Those that wait would get it before those that went first.
            true => {
                let having = |role| members().filter(changed).any(|member| rollout.role(member) == role);
                having(Role::Updated) && having(Role::Pending)
            }
        };
        if begins {
            self.begin(target);
        }
    }

    fn begin(&mut self, revision: i64) {
        self.renew();
        let state = &mut self.state;
        (state.number, state.revision, state.phase) =
            (state.number.saturating_add(1), revision, phases::PROGRESSING.into());
        (state.position, state.approved) = Default::default();
        self.note_inputs();
    }

    fn note_inputs(&mut self) {
        let versions = self.facts.members.iter().filter_map(|member| self.rollout().deferred_change(member));
        self.state.input_version = versions.max().map(|version| version.to_string()).unwrap_or_default();
    }

    fn roll_back(&mut self, target: i64, why: String) {
        self.renew();
        let state = &mut self.state;
        (state.rejected_revision, state.rejection) = (self.facts.newest, why);
        (state.revision, state.stable_revision, state.ended, state.uneven) = (target, target, state.number, false);
        self.say_rolling_back();
    }

    fn say_rolling_back(&mut self) {
        self.say(
            phases::ROLLING_BACK,
            format!("going back to revision {}, because {}", self.state.stable_revision, self.state.rejection),
        );
    }

    /// A rollback has ended when each Composition that can has had a pass over the stable revision.
    fn watch_rollback(&mut self) {
        let (Facts { synthesizer, history, members, now, .. }, stable) = (self.facts, self.state.stable_revision);
        let behind = members.iter().filter(|member| {
            let movable = Rollout::follows(member)
                && !member.spec.suspend
                && !meta::deleting(&member.metadata)
                && member.status.hold.is_none();
            let back = |current| history.of(current, synthesizer) == Some(stable) && current.progress.is_some();
            let running = lifecycle::running(member).is_some_and(|running| running.revision != stable);
            movable && (running || member.status.current_synthesis.as_ref().is_some_and(|current| !back(current)))
        });
        let behind = Vec::from_iter(
            behind.map(|member| blocker(member, format!("it has yet to go back to revision {stable}"), false)),
        );
        let deadline = self.deadline(Duration::ZERO);
        if behind.is_empty() || deadline <= *now {
            self.rest();
            self.wake = Some(*now);
        } else {
            self.say_rolling_back();
            self.wake = Some(deadline);
        }
        self.state.blockers.retain(|blocker| blocker.failed);
        self.state.blockers.extend(behind.into_iter().take(NAMED));
    }

    fn rest(&mut self) {
        let RolloutState { stable_revision: stable, rejected_revision: rejected, rejection, .. } = &self.state;
        match self.is_rejected() {
            true => self.say(
                phases::ROLLED_BACK,
                format!("revision {rejected} was rolled back to {stable}, because {rejection}"),
            ),
            false => {
                self.say(phases::COMPLETE, format!("revision {stable} is rolled out"));
                (self.state.rejected_revision, self.state.rejection) = Default::default();
            }
        }
    }

    fn go_on(&mut self) {
        let (Facts { policy, members, now, earliest_failure, .. }, layout) =
            (self.facts, policy::layout(self.facts.policy));
        if self.state.position.layout != layout {
            self.state.position =
                Position { layout, preflighted: self.state.position.preflighted, ..Default::default() };
        }
        let mut tally = Tally::of(&self.rollout(), members, *now, *earliest_failure);
        self.wake = tally.deadline;
        let mut soaking = false;
        let allowed = policy::budget(policy, tally.total());
        if !self.state.failure.is_empty() {
            tally.failed.extend(
                self.state.blockers.iter().filter(|one| one.failed && !self.state.position.preflighted).cloned(),
            );
        } else if !self.state.position.preflighted {
            self.preflight(&mut tally, allowed);
        } else if tally.failed.len() > allowed {
            self.fail(tally.failed.len(), &tally.failed, "");
        }
        if self.rollout().is_under_way() {
            if !self.state.failure.is_empty() {
                self.say(phases::PAUSED, self.state.failure.clone());
            } else if requests::is_paused(self.facts.synthesizer) {
                self.say(phases::PAUSED, "it was paused by hand".into());
            } else if self.state.position.preflighted {
                soaking = self.take_steps(&mut tally);
            }
        }
        self.show(tally, soaking);
    }

    fn preflight(&mut self, tally: &mut Tally, allowed: usize) {
        // Compositions that failed in the rollout before this one get their chance.
        tally.failed.clear();
        // A shard that is only slow must not be taken for absent, however little time its Compositions get.
        let deadline = self.deadline(PREFLIGHT).max(self.facts.earliest_failure);
        match preflight::outcome(&self.rollout(), self.facts.members, self.facts.reached) {
            Outcome::Awaited(Some(member)) if deadline <= self.facts.now => {
                let name = &member.composition;
                self.state.failure =
                    format!("no shard has made the preflight of {name}; if Rondo does not serve it, pin it");
                self.state.id = self.facts.id.into();
            }
            Outcome::Awaited(member) => {
                self.wake = Some(deadline).filter(|_| member.is_some());
                tally.awaited.splice(..0, member);
                self.say(
                    phases::PROGRESSING,
                    format!("preflight: rendering revision {} for each Composition", self.state.revision),
                );
            }
            Outcome::Done(failed, named) if failed > allowed => {
                self.fail(failed, &named, " the preflight");
                tally.failed = named;
            }
            Outcome::Done(..) => self.await_approval_of_deletions(),
        }
        self.note_inputs();
    }

    /// Ends the preflight, unless it has foreseen deletions that nobody has decided about.
    fn await_approval_of_deletions(&mut self) {
        let synthesizer = self.facts.synthesizer;
        let mut seen = HashSet::new();
        let undecided = preflight::undecided_deletions(synthesizer).into_iter().filter(|one| seen.insert(&one.id));
        let objects: Vec<String> = undecided.map(|one| one.object.clone()).collect();
        if objects.is_empty() {
            self.state.position.preflighted = true;
            return;
        }
        let unlisted = preflight::unlisted_deletions(synthesizer);
        let mut message = format!(
            "revision {} would delete data, {} in all: {}; run `rondo approve --synthesizer {}` to allow that, or add \
             --keep to release instead",
            self.state.revision,
            count(objects.len() + unlisted, "object"),
            first_few(objects),
            Key::of(&synthesizer.metadata).name,
        );
        if unlisted > 0 {
            message += &format!("; {unlisted} of them are too many to list now, and will wait for a second approval");
        }
        self.say(phases::AWAITING_APPROVAL, message);
    }

    fn fail(&mut self, number: usize, failed: &[Blocker], what: &str) {
        let first = failed.first().map(|one| format!("; {}: {}", one.composition, one.message)).unwrap_or_default();
        let why = format!("{} failed{what}{first}", count(number, "Composition"));
        let (state, stable) = (&self.state, self.state.stable_revision);
        let obstacle = match self.facts.history.get(stable) {
            _ if self.facts.policy.on_failure != OnFailure::Rollback => String::new(),
            _ if state.uneven => {
                "; it is not rolled back, because the Compositions had no one revision before it".into()
            }
            _ if state.revision == stable => "; an input cannot be rolled back".into(),
            None => format!("; it is not rolled back, because revision {stable} does not exist"),
            Some(_) => {
                self.roll_back(stable, why);
                self.wake = Some(self.facts.now);
                return;
            }
        };
        (self.state.failure, self.state.id) = (why + &obstacle, self.facts.id.into());
    }

    /// Whether so long has passed since nothing was last waited for. If not, it is looked at again then.
    fn has_rested(&mut self, duration: Duration) -> bool {
        let Some(end) = self.state.position.settled.as_ref().map(|since| after(since.0, duration)) else { return true };
        let rested = duration.is_zero() || end <= self.facts.now;
        self.wake = self.wake.into_iter().chain((!rested).then_some(end)).min();
        rested
    }

    /// Goes through the steps until something has to be waited for. True if that is a soak.
    fn take_steps(&mut self, tally: &mut Tally) -> bool {
        let Facts { policy, pace, now, .. } = self.facts;
        // A Composition has come into a step that was skipped, and so was never approved.
        let first_in_line = tally.steps.iter().position(|step| !step.line.is_empty()).map(|index| index as i64);
        if let Some(index) = first_in_line.filter(|index| *index < self.state.position.step) {
            self.enter(index);
        }
        loop {
            let index = usize::try_from(self.state.position.step).unwrap_or(0);
            let name = policy::step_name(policy, index);
            if let Some(first) = tally.awaited.first() {
                let others = if tally.awaited.len() > 1 {
                    format!(" and {} more", tally.awaited.len() - 1)
                } else {
                    String::new()
                };
                self.say(phases::PROGRESSING, format!("step {name}: waiting for {}{others}", first.composition));
                return false;
            }
            let Some(step) = tally.steps.get_mut(index) else {
                let state = &mut self.state;
                (state.stable_revision, state.ended, state.completed, state.uneven) =
                    (state.revision, state.number, state.number, false);
                self.rest();
                // A deferred input may have changed meanwhile.
                self.wake = Some(*now);
                return false;
            };
            // Those that got the revision may have been pinned or deleted since, which proves nothing for it.
            let was_tried =
                step.total > 0 || self.state.position.batch > 0 && self.state.revision != self.state.stable_revision;
            let unproven = step.line.is_empty() && was_tried && step.healthy == 0 && !self.state.position.unproven;
            if unproven && !step.hopeful.is_empty() {
                tally.awaited.append(&mut step.hopeful);
                self.state.position.settled = None;
                continue;
            }
            if unproven {
                (self.state.position.unproven, self.state.id) = (true, self.facts.id.into());
                self.state.failure = format!("no Composition of step {name} has proved healthy");
                self.say(phases::PAUSED, self.state.failure.clone());
                return false;
            }
            if step.updated > 0 {
                self.state.position.settled.get_or_insert(stamp(after(*now, Duration::from_millis(999))));
            }
            if !step.line.is_empty() {
                if self.rollout().lacks_approval(index) {
                    self.say(phases::AWAITING_APPROVAL, format!("step {name} awaits approval"));
                } else if self.has_rested(duration(&policy.cooldown).unwrap_or(pace.cooldown)) {
                    self.admit(index, &mut step.line, step.healthy > 0);
                } else {
                    self.say(phases::PROGRESSING, format!("step {name}: waiting for the cooldown to end"));
                }
                return false;
            }
            let soak = policy::soak(policy, index);
            if step.total > 0 && !soak.is_zero() && self.state.position.soaked <= index as i64 {
                if self.has_rested(soak) {
                    (self.state.position.soaked, self.wake) = (index as i64 + 1, Some(*now));
                }
                self.say(phases::PROGRESSING, format!("step {name}: soaking for {}", policy.steps[index].soak));
                return true;
            }
            self.enter(index as i64 + 1);
        }
    }

    fn enter(&mut self, step: i64) {
        let position = &mut self.state.position;
        (position.step, position.soaked) = (step, position.soaked.min(step));
        (position.admitted, position.batch, position.unproven) = Default::default();
    }

    /// Lets the next batch go. It is larger than the last only if the step has shown that it can be healthy.
    fn admit(&mut self, index: usize, line: &mut [String], proven: bool) {
        let (Facts { policy, pace, .. }, position) = (self.facts, &mut self.state.position);
        let largest = policy.steps.get(index).and_then(|step| step.max_batch).unwrap_or(pace.max_batch.into());
        position.batch = position.batch.saturating_mul(1 + i64::from(proven)).clamp(1, largest.max(1));
        line.sort();
        let batch = &line[..line.len().min(usize::try_from(position.batch).unwrap_or(1))];
        position.admitted = batch.last().cloned().unwrap_or_default();
        (position.settled, position.soaked) = (None, position.soaked.min(index as i64));
        self.say(
            phases::PROGRESSING,
            format!("step {}: updating {}", policy::step_name(policy, index), count(batch.len(), "Composition")),
        );
    }

    fn show(&mut self, tally: Tally, soaking: bool) {
        let (policy, position) = (self.facts.policy, &self.state.position);
        let steps = tally.steps.iter().enumerate().map(|(index, step)| StepStatus {
            name: policy::step_name(policy, index).into(),
            phase: match (index as i64).cmp(&position.step) {
                _ if step.total == 0 => "Skipped",
                std::cmp::Ordering::Less => phases::COMPLETE,
                std::cmp::Ordering::Equal if soaking => "Soaking",
                std::cmp::Ordering::Equal if position.batch > 0 || step.updated > 0 => phases::PROGRESSING,
                _ => "Pending",
            }
            .into(),
            total: step.total as i64,
            updated: step.updated as i64,
            healthy: step.healthy as i64,
            failed: step.failed as i64,
        });
        self.state.steps = steps.collect();
        self.state.blockers = tally.failed.into_iter().chain(tally.awaited).take(NAMED).collect();
    }
}
