//! Evaluates the health of each Composition of a rollout, and counts the results by step.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Blocker, Composition, Health, Time, Turn};
use rondo_objects::identity::Key;
use rondo_status::conditions::ConditionValues;
use rondo_status::health;
use rondo_status::results::first_error;

use super::member::{Role, Rollout};
use super::spec;
use crate::clock::{after, keep_earliest};

/// A stalled Composition gets this long to recover, as it does while a new role or CRD takes effect.
const STALL_GRACE: Duration = Duration::from_secs(5);

/// How a Composition fares after its turn.
pub enum Verdict {
    /// The Composition has proved healthy.
    Healthy,
    /// The rollout waits for it for this reason. With a deadline, it fails at that time.
    Waiting(String, Option<Timestamp>),
    /// The Composition has failed for this reason.
    Failed(String),
}

impl Verdict {
    /// Fails a Composition whose deadline has passed. No deadline ends before `earliest`.
    fn at(self, now: Timestamp, earliest: Timestamp) -> Self {
        match self {
            Self::Waiting(why, Some(deadline)) if deadline.max(earliest) <= now => Self::Failed(why),
            Self::Waiting(why, Some(deadline)) => Self::Waiting(why, Some(deadline.max(earliest))),
            other => other,
        }
    }
}

/// What a batch has shown about the change. A later variant outweighs an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum BatchProof {
    /// Nobody is in the batch.
    #[default]
    Empty,
    /// Its Compositions were unhealthy before, and still are.
    Inconclusive,
    /// One of them has proved healthy, or its outcome counts against `maxFailures`.
    Conclusive,
}

/// The Compositions of one step that the rollout concerns.
#[derive(Default)]
pub struct StepTally {
    pub total: usize,
    /// The ranks of the Compositions whose turn has not come.
    pub line: Vec<String>,
    /// The lowest of those ranks among the Compositions that are ready.
    pub first_ready: Option<String>,
    pub last_batch: BatchProof,
    pub updated: usize,
    pub healthy: usize,
    pub failed: usize,
    /// Updated Compositions that were unhealthy before. They hold nobody up, but may yet prove healthy.
    pub hopeful: Vec<Blocker>,
}

/// All Compositions that the rollout concerns.
#[derive(Default)]
pub struct Tally {
    pub steps: Vec<StepTally>,
    pub failed: Vec<Blocker>,
    pub awaited: Vec<Blocker>,
    /// The earliest deadline of a Composition that is not healthy yet.
    pub deadline: Option<Timestamp>,
}

/// Names a Composition that the rollout waits for.
pub fn awaited(composition: &Composition, message: String) -> Blocker {
    Blocker { composition: Key::of(&composition.metadata).to_string(), message, failed: false }
}

fn is_in_last_batch(rollout: &Rollout, member: &Composition, turn: &Turn) -> bool {
    let position = &rollout.state.position;
    let rank = spec::rank(&member.metadata);
    let is_in_range = position.batch_after < rank && rank <= position.admitted;
    turn.number == rollout.state.number && (is_in_range || rank == position.witness)
}

impl StepTally {
    fn join_line(&mut self, member: &Composition) {
        let rank = spec::rank(&member.metadata);
        let is_ready = ConditionValues::of(&member.status.conditions).ready;
        if is_ready && self.first_ready.as_ref().is_none_or(|first| rank < *first) {
            self.first_ready = Some(rank.clone());
        }
        self.line.push(rank);
    }

    fn note_outcome(&mut self, turn: &Turn, verdict: &Verdict) {
        let is_conclusive = turn.counts || matches!(verdict, Verdict::Healthy);
        let proof = if is_conclusive { BatchProof::Conclusive } else { BatchProof::Inconclusive };
        self.last_batch = self.last_batch.max(proof);
    }
}

impl Tally {
    /// Evaluates and counts the members. No deadline ends before `earliest`.
    pub fn of(rollout: &Rollout, members: &[&Composition], now: Timestamp, earliest: Timestamp) -> Self {
        let mut tally = Self::default();
        tally.steps.resize_with(rollout.policy.steps.len() + 1, StepTally::default);

        for member in members {
            let role = rollout.role(member);
            if role == Role::Outside {
                continue;
            }
            let step = spec::step_of(rollout.policy, &member.metadata);
            tally.steps[step].total += 1;

            match (role, rollout.turn(member)) {
                (Role::Pending, _) if rollout.has_reached(member) => {
                    tally.awaited.push(awaited(member, "its turn has come".into()));
                }
                (Role::Pending, _) => tally.steps[step].join_line(member),
                (Role::Updated, Some(turn)) => {
                    let verdict = health_after_turn(rollout, member, turn, step).at(now, earliest);
                    if is_in_last_batch(rollout, member, turn) {
                        tally.steps[step].note_outcome(turn, &verdict);
                    }
                    tally.count_updated(step, member, turn, verdict);
                }
                _ => {}
            }
        }
        tally
    }

    fn count_updated(&mut self, step: usize, member: &Composition, turn: &Turn, verdict: Verdict) {
        let step = &mut self.steps[step];
        step.updated += 1;
        match verdict {
            Verdict::Healthy => step.healthy += 1,
            Verdict::Failed(why) if turn.counts => {
                step.failed += 1;
                self.failed.push(Blocker { failed: true, ..awaited(member, why) });
            }
            Verdict::Failed(_) => {}
            Verdict::Waiting(why, deadline) => {
                let list = if turn.counts { &mut self.awaited } else { &mut step.hopeful };
                list.push(awaited(member, why));
                if let Some(deadline) = deadline {
                    keep_earliest(&mut self.deadline, deadline);
                }
            }
        }
    }

    /// How many Compositions the rollout concerns.
    pub fn total(&self) -> usize {
        self.steps.iter().map(|step| step.total).sum()
    }
}

impl Rollout<'_> {
    /// How a Composition fares, if it has had its turn in the rollout that is under way.
    pub fn verdict(&self, member: &Composition, now: Timestamp) -> Option<Verdict> {
        let turn = self.turn(member)?;
        if self.role(member) != Role::Updated {
            return None;
        }
        let step = spec::step_of(self.policy, &member.metadata);
        Some(health_after_turn(self, member, turn, step).at(now, Timestamp::MIN))
    }
}

fn time_of(recorded: &Option<Time>) -> Timestamp {
    recorded.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}

/// How a Composition fares, before its deadline is compared with the present.
fn health_after_turn(rollout: &Rollout, member: &Composition, turn: &Turn, step: usize) -> Verdict {
    let limit = spec::progress_deadline(rollout.policy);
    let renewed = time_of(&rollout.state.since);
    let began = time_of(&turn.began).max(renewed);
    // Times are recorded in whole seconds, so each may be up to a second too early.
    let deadline = |since: Timestamp, limit: Duration| after(since.max(began), limit + Duration::from_secs(1));

    let Some(check) = rollout.check(member) else {
        return Verdict::Waiting(why_not_synthesized(member, turn).into(), Some(deadline(began, limit)));
    };

    // After the soak and the deadline, a pod that restarts has more likely lost its node than shown a bad revision.
    let is_soaking = rollout.state.position.step == step as i64 && !spec::soak(rollout.policy, step).is_zero();
    let relapse_counts = |part: &&Health| match &part.relapsed {
        Some(relapsed) => relapsed.0 >= renewed && (is_soaking || relapsed.0 <= after(began, limit)),
        None => false,
    };
    if let Some(part) = member.status.health.iter().find(relapse_counts) {
        return Verdict::Failed(format!("it was healthy, and then: {}", part.relapse));
    }

    if health::answer(member, &check) == Some(true) {
        return Verdict::Healthy;
    }
    let Some(unhealthy) = member.status.health.iter().find(|part| !part.healthy) else {
        // Rondo is late with the check, which is no fault of the revision, so there is no deadline.
        return Verdict::Waiting("its health is being checked".into(), None);
    };

    let unhealthy_since = if unhealthy.proved { time_of(&unhealthy.since) } else { began };
    let mut fails_at = deadline(unhealthy_since, limit);
    if let Some(stalled) = &unhealthy.failed {
        fails_at = fails_at.min(deadline(stalled.0, STALL_GRACE));
    }
    Verdict::Waiting(unhealthy.message.clone(), Some(fails_at))
}

/// Why the synthesis of a Composition's turn is not current yet.
fn why_not_synthesized<'a>(member: &'a Composition, turn: &Turn) -> &'a str {
    if let Some(synthesis) = &member.status.in_flight_synthesis
        && synthesis.turn == turn.number
        && let Some(error) = first_error(&synthesis.results)
    {
        return error;
    }
    member.status.hold.as_ref().map_or("it is being synthesized", |hold| &hold.message)
}
