//! Takes a rollout that is under way through its preflight and its steps, and fails it if too many Compositions fail.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::time::Duration;

use rondo_api::{Blocker, OnFailure, Position, StepStatus, phases};
use rondo_objects::identity::Key;
use rondo_objects::meta::stamp;
use rondo_objects::words::{count, first_few};

use super::{Facts, Machine};
use crate::clock::{after, keep_earliest};
use crate::rollout::pace::{Growth, name_awaited, next_batch_size};
use crate::rollout::steps::preflight::{self, NAMED, PreflightProgress};
use crate::rollout::steps::subject::{self, describe_rollout};
use crate::rollout::steps::tally::{BatchProof, StepTally, Tally};
use crate::rollout::steps::{requests, spec};

/// The least time that a shard has for its preflight. A shard that is only slow must not be taken for absent, however
/// short the progress deadline is.
const SHORTEST_PREFLIGHT_DEADLINE: Duration = Duration::from_secs(1800);

/// What the present step of a rollout waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Soak,
    SomethingElse,
}

impl Machine<'_> {
    pub(super) fn make_progress(&mut self) {
        let Facts { members, now, earliest_failure, .. } = self.facts;
        self.follow_edit_of_steps();
        if self.rollout().lacks_snapshots() && !self.has_failed() {
            return self.wait_for_snapshots();
        }

        let mut tally = Tally::of(&self.rollout(), members, *now, *earliest_failure);
        self.wake = tally.deadline;
        self.check_failures(&mut tally);

        // A failure may have started a rollback, which ends the rollout.
        let mut wait = Wait::SomethingElse;
        if self.rollout().is_under_way() {
            if self.has_failed() {
                self.set_phase(phases::PAUSED, self.state.failure.clone());
            } else if requests::is_paused(self.facts.synthesizer) {
                self.set_phase(phases::PAUSED, "it was paused by hand".into());
            } else if self.state.position.preflighted {
                wait = self.take_steps(&mut tally);
            }
        }
        self.show_tally(tally, wait);
    }

    /// Starts again from the first step if the steps have changed. An approval was given for other Compositions then.
    fn follow_edit_of_steps(&mut self) {
        let layout = spec::layout(self.facts.policy);
        let position = &self.state.position;
        if position.layout == layout {
            return;
        }
        let is_an_edit = !position.layout.is_empty();
        self.state.position = Position { layout, preflighted: position.preflighted, ..Default::default() };
        if is_an_edit {
            self.state.approved.clear();
            self.change_id();
        }
    }

    /// Without the snapshots, the rollout would seem to concern nobody, and would complete at once.
    fn wait_for_snapshots(&mut self) {
        let missing = format!("InputSnapshot {}", self.rollout().latest_unsettled_snapshot());
        let deadline = self.deadline(Duration::ZERO).max(self.facts.earliest_failure);
        if deadline <= self.facts.now {
            self.halt(format!("{missing} does not exist"));
            self.set_phase(phases::PAUSED, self.state.failure.clone());
        } else {
            // The phase stays, since another shard that has the snapshot may be keeping it up to date.
            self.wake = Some(deadline);
        }
    }

    /// Fails the rollout if its preflight or its updated Compositions have more failures than are allowed.
    fn check_failures(&mut self, tally: &mut Tally) {
        let allowed = spec::max_failures(self.facts.policy, tally.total());
        let preflighted = self.state.position.preflighted;
        if self.has_failed() {
            // Only the blockers remember which Compositions failed the preflight.
            if !preflighted {
                tally.failed.extend(self.state.blockers.iter().filter(|blocker| blocker.failed).cloned());
            }
        } else if !preflighted {
            self.follow_preflight(tally, allowed);
        } else if tally.failed.len() > allowed {
            self.fail(&format!("{} failed", count(tally.failed.len(), "Composition")), &tally.failed);
        }
    }

    fn follow_preflight(&mut self, tally: &mut Tally, allowed: usize) {
        // Compositions that failed in the rollout before this one get another chance.
        tally.failed.clear();

        let deadline = self.deadline(SHORTEST_PREFLIGHT_DEADLINE).max(self.facts.earliest_failure);
        match preflight::progress(&self.rollout(), self.facts.members) {
            PreflightProgress::Unreported(member) if deadline <= self.facts.now => {
                let name = &member.composition;
                self.halt(format!("no shard has made the preflight of {name}; if Rondo does not serve it, pin it"));
            }
            PreflightProgress::Unreported(member) => {
                self.wake = Some(deadline);
                tally.awaited.insert(0, member);
                let subject = describe_rollout(&self.state);
                self.set_phase(phases::PROGRESSING, format!("preflight: rendering {subject} for each Composition"));
            }
            PreflightProgress::Done { failed, examples } if failed > allowed => {
                self.fail(&format!("{} failed the preflight", count(failed, "Composition")), &examples);
                tally.failed = examples;
            }
            PreflightProgress::Done { .. } => self.end_preflight_unless_data_is_deleted(),
        }
    }

    /// Ends the preflight, unless it has foreseen deletions that nobody has decided about.
    fn end_preflight_unless_data_is_deleted(&mut self) {
        let synthesizer = self.facts.synthesizer;
        let mut seen = HashSet::new();
        let undecided = preflight::undecided_deletions(synthesizer).into_iter();
        let distinct = undecided.filter(|deletion| seen.insert(&deletion.id));
        let objects: Vec<String> = distinct.map(|deletion| deletion.object.clone()).collect();
        if objects.is_empty() {
            self.state.position.preflighted = true;
            return;
        }

        let unlisted = preflight::unlisted_deletions(synthesizer);
        let mut message = format!(
            "{} would delete data, {} in all: {}; run `rondo approve --synthesizer {}` to allow that, or add \
             --keep to release instead",
            describe_rollout(&self.state),
            count(objects.len() + unlisted, "object"),
            first_few(objects),
            Key::of(&synthesizer.metadata).name,
        );
        if unlisted > 0 {
            message += &format!("; {unlisted} of them are too many to list now, and will wait for a second approval");
        }
        self.set_phase(phases::AWAITING_APPROVAL, message);
    }

    /// Rolls back if the policy says so and that is possible. Otherwise halts the rollout.
    fn fail(&mut self, headline: &str, failed: &[Blocker]) {
        let why = match failed.first() {
            Some(first) => format!("{headline}; {}: {}", first.composition, first.message),
            None => headline.into(),
        };

        if self.state.revision != self.state.stable_revision {
            self.mark_failed(self.state.revision);
        }
        if self.facts.policy.on_failure != OnFailure::Rollback {
            self.halt(why);
        } else if let Some(obstacle) = self.obstacle_to_rollback() {
            self.halt(format!("{why}; {obstacle}"));
        } else {
            self.roll_back(self.stable_version(), why);
            self.wake_at_once();
        }
    }

    fn obstacle_to_rollback(&self) -> Option<String> {
        let stable = self.state.stable_revision;
        if self.state.uneven {
            return Some("it is not rolled back, because the Compositions had no one revision before it".into());
        }
        if !subject::changes_anything(&self.state) {
            return Some("it is not rolled back, because Rondo has no earlier content of its inputs".into());
        }
        if self.facts.history.get(stable).is_none() {
            return Some(format!("it is not rolled back, because revision {stable} does not exist"));
        }
        None
    }

    /// Records a failure, which pauses the rollout until somebody resumes it.
    fn halt(&mut self, why: String) {
        self.state.failure = why;
        self.change_id();
    }

    /// Goes through the steps until something has to be waited for, or the rollout is complete.
    fn take_steps(&mut self, tally: &mut Tally) -> Wait {
        // A Composition may have joined a step that was skipped as empty, and so was never approved.
        if let Some(first_with_line) = tally.steps.iter().position(|step| !step.line.is_empty())
            && (first_with_line as i64) < self.state.position.step
        {
            self.enter_step(first_with_line);
        }

        loop {
            let index = usize::try_from(self.state.position.step).unwrap_or(0);
            let name = spec::step_name(self.facts.policy, index);
            if let Some(first) = tally.awaited.first() {
                let awaited = name_awaited(&first.composition, tally.awaited.len());
                self.set_phase(phases::PROGRESSING, format!("step {name}: waiting for {awaited}"));
                return Wait::SomethingElse;
            }
            let Some(step) = tally.steps.get_mut(index) else {
                self.complete();
                return Wait::SomethingElse;
            };

            if self.lacks_proof(step) {
                if self.state.position.witness.is_empty()
                    && let Some(witness) = step.first_ready.clone()
                {
                    self.admit_witness(index, witness);
                    return Wait::SomethingElse;
                }
                if !step.hopeful.is_empty() {
                    tally.awaited.append(&mut step.hopeful);
                    self.state.position.settled = None;
                    continue;
                }
                let which = if step.healthy == 0 { "step" } else { "the last batch of step" };
                self.state.position.unproven = true;
                self.halt(format!("no Composition of {which} {name} has proved healthy"));
                self.set_phase(phases::PAUSED, self.state.failure.clone());
                return Wait::SomethingElse;
            }

            if step.updated > 0 {
                // The cooldown and the soak count from here. The time is rounded up to a whole second.
                self.state.position.settled.get_or_insert(stamp(after(self.facts.now, Duration::from_millis(999))));
            }
            if !step.line.is_empty() {
                self.admit_batch_if_allowed(index, step);
                return Wait::SomethingElse;
            }
            if step.total > 0 && self.has_yet_to_soak(index) {
                self.soak(index);
                return Wait::Soak;
            }
            self.enter_step(index + 1);
        }
    }

    /// Whether the step may not go on, because its last batch or all of it has proved nothing, and nobody has been
    /// told so yet.
    fn lacks_proof(&self, step: &StepTally) -> bool {
        let position = &self.state.position;
        if position.unproven {
            return false;
        }
        if !step.line.is_empty() {
            return step.last_batch == BatchProof::Inconclusive;
        }
        // The Compositions that got the change may have been pinned or deleted since, which proves nothing for it.
        let was_tried = step.total > 0 || (position.batch > 0 && self.state.revision != self.state.stable_revision);
        was_tried && step.healthy == 0
    }

    /// Lets one ready Composition join a batch whose members were all unhealthy before, and so can prove nothing.
    fn admit_witness(&mut self, index: usize, rank: String) {
        self.state.position.witness = rank;
        self.state.position.settled = None;
        let name = spec::step_name(self.facts.policy, index);
        self.set_phase(phases::PROGRESSING, format!("step {name}: updating 1 Composition"));
    }

    fn enter_step(&mut self, index: usize) {
        let position = &mut self.state.position;
        position.step = index as i64;
        position.soaked = position.soaked.min(position.step);
        position.admitted.clear();
        position.batch_after.clear();
        position.witness.clear();
        position.batch = 0;
        position.unproven = false;
    }

    fn admit_batch_if_allowed(&mut self, index: usize, step: &mut StepTally) {
        let Facts { policy, pace, .. } = self.facts;
        let name = spec::step_name(policy, index);
        if self.rollout().lacks_approval(index) {
            let subject = describe_rollout(&self.state);
            self.set_phase(phases::AWAITING_APPROVAL, format!("step {name} awaits approval for {subject}"));
        } else if self.has_been_settled_for(spec::cooldown(policy, *pace)) {
            let size = self.admit_batch(index, step);
            self.set_phase(phases::PROGRESSING, format!("step {name}: updating {}", count(size, "Composition")));
        } else {
            self.set_phase(phases::PROGRESSING, format!("step {name}: waiting for the cooldown to end"));
        }
    }

    /// Lets the next batch go, and returns its size. Batches grow only once the step has a healthy Composition.
    fn admit_batch(&mut self, index: usize, step: &mut StepTally) -> usize {
        let position = &mut self.state.position;
        let growth = if step.healthy > 0 { Growth::Double } else { Growth::Same };
        let largest = spec::max_batch(self.facts.policy, index, self.facts.pace);
        position.batch = next_batch_size(position.batch, growth, largest);

        step.line.sort();
        let size = step.line.len().min(usize::try_from(position.batch).unwrap_or(1));
        let last = step.line[..size].last().cloned().unwrap_or_default();
        position.batch_after = std::mem::replace(&mut position.admitted, last);
        position.witness.clear();
        position.settled = None;
        position.soaked = position.soaked.min(index as i64);
        size
    }

    fn has_yet_to_soak(&self, index: usize) -> bool {
        !spec::soak(self.facts.policy, index).is_zero() && self.state.position.soaked <= index as i64
    }

    fn soak(&mut self, index: usize) {
        let policy = self.facts.policy;
        if self.has_been_settled_for(spec::soak(policy, index)) {
            self.state.position.soaked = index as i64 + 1;
            self.wake_at_once();
        }
        let step = &policy.steps[index];
        self.set_phase(phases::PROGRESSING, format!("step {}: soaking for {}", step.name, step.soak));
    }

    /// Whether the rollout has waited for no Composition for so long. If not, it is woken when that time has passed.
    fn has_been_settled_for(&mut self, duration: Duration) -> bool {
        let Some(since) = &self.state.position.settled else { return true };
        let end = after(since.0, duration);
        if duration.is_zero() || end <= self.facts.now {
            return true;
        }
        keep_earliest(&mut self.wake, end);
        false
    }

    fn show_tally(&mut self, tally: Tally, wait: Wait) {
        let steps = tally.steps.iter().enumerate().map(|(index, step)| StepStatus {
            name: spec::step_name(self.facts.policy, index).into(),
            phase: step_phase(index, step, &self.state.position, wait).into(),
            total: step.total as i64,
            updated: step.updated as i64,
            healthy: step.healthy as i64,
            failed: step.failed as i64,
        });
        self.state.steps = steps.collect();
        self.state.blockers = tally.failed.into_iter().chain(tally.awaited).take(NAMED).collect();
    }
}

fn step_phase(index: usize, step: &StepTally, position: &Position, wait: Wait) -> &'static str {
    if step.total == 0 {
        return "Skipped";
    }
    match (index as i64).cmp(&position.step) {
        Ordering::Less => phases::COMPLETE,
        Ordering::Equal if wait == Wait::Soak => "Soaking",
        Ordering::Equal if position.batch > 0 || step.updated > 0 => phases::PROGRESSING,
        Ordering::Equal | Ordering::Greater => "Pending",
    }
}
