//! Judges each Composition of a rollout, and counts them by step.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Blocker, Composition, Health, Time, Turn};
use rondo_objects::identity::Key;
use rondo_status::health;
use rondo_status::lifecycle::first_error;

use super::{Role, Rollout, policy};

/// A fault that needs a person gets this long to pass, as one does while a new role or CRD takes effect.
const GRACE: Duration = Duration::from_secs(5);

/// How a Composition fares after its turn.
pub enum Verdict {
    /// It has proved healthy.
    Healthy,
    /// It is waited for, and fails at this time if there is one.
    Waiting(String, Option<Timestamp>),
    /// It has failed, for this reason.
    Failed(String),
}

/// The Compositions of one step that the rollout concerns.
#[derive(Default)]
pub struct Step {
    pub total: usize,
    /// The ranks of those whose turn has not come.
    pub line: Vec<String>,
    pub updated: usize,
    pub healthy: usize,
    pub failed: usize,
    /// Those that hold nobody up, and may yet prove healthy.
    pub hopeful: Vec<Blocker>,
}

#[derive(Default)]
pub struct Tally {
    pub steps: Vec<Step>,
    pub failed: Vec<Blocker>,
    pub awaited: Vec<Blocker>,
    /// When the first of those that are waited for would fail.
    pub deadline: Option<Timestamp>,
}

pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

pub fn blocker(composition: &Composition, message: String, failed: bool) -> Blocker {
    Blocker { composition: Key::of(&composition.metadata).to_string(), message, failed }
}

impl Tally {
    /// No deadline ends before `earliest`.
    pub fn of(rollout: &Rollout, members: &[&Composition], now: Timestamp, earliest: Timestamp) -> Self {
        let mut tally = Self::default();
        tally.steps.resize_with(rollout.policy.steps.len() + 1, Step::default);
        for (member, role) in
            members.iter().map(|member| (member, rollout.role(member))).filter(|(_, role)| *role != Role::Outside)
        {
            let index = policy::step_of(rollout.policy, &member.metadata);
            let step = &mut tally.steps[index];
            step.total += 1;
            match (role, rollout.turn(member)) {
                (Role::Pending, _) if rollout.has_reached(member) => {
                    tally.awaited.push(blocker(member, "its turn has come".into(), false))
                }
                (Role::Pending, _) => step.line.push(policy::rank(&member.metadata)),
                (Role::Updated, Some(turn)) => {
                    step.updated += 1;
                    match judge(rollout, member, turn, index).at(now, earliest) {
                        Verdict::Healthy => step.healthy += 1,
                        Verdict::Failed(why) if turn.counts => {
                            step.failed += 1;
                            tally.failed.push(blocker(member, why, true));
                        }
                        Verdict::Failed(_) => {}
                        Verdict::Waiting(why, deadline) => {
                            if turn.counts { &mut tally.awaited } else { &mut step.hopeful }
                                .push(blocker(member, why, false));
                            tally.deadline = tally.deadline.into_iter().chain(deadline).min();
                        }
                    }
                }
                _ => {}
            }
        }
        tally
    }

    /// How many Compositions the rollout concerns.
    pub fn total(&self) -> usize {
        self.steps.iter().map(|step| step.total).sum()
    }
}

impl Rollout<'_> {
    /// How a Composition fares, if it has had its turn in the rollout that is under way.
    pub fn verdict(&self, member: &Composition, now: Timestamp) -> Option<Verdict> {
        let turn = self.turn(member).filter(|_| self.role(member) == Role::Updated)?;
        Some(judge(self, member, turn, policy::step_of(self.policy, &member.metadata)).at(now, Timestamp::MIN))
    }
}

impl Verdict {
    fn at(self, now: Timestamp, earliest: Timestamp) -> Self {
        match self {
            Self::Waiting(why, Some(deadline)) if deadline.max(earliest) <= now => Self::Failed(why),
            Self::Waiting(why, deadline) => Self::Waiting(why, deadline.map(|deadline| deadline.max(earliest))),
            other => other,
        }
    }
}

fn judge(rollout: &Rollout, member: &Composition, turn: &Turn, step: usize) -> Verdict {
    let (status, state, limit) = (&member.status, rollout.state, policy::deadline(rollout.policy));
    let time = |time: &Option<Time>| time.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
    let began = time(&turn.began).max(time(&state.since));
    // Times are recorded in whole seconds, so each may be one too early.
    let deadline = |since: Timestamp, limit: Duration| after(since.max(began), limit + Duration::from_secs(1));
    let Some(check) = rollout.check(member) else {
        let error = status
            .in_flight_synthesis
            .as_ref()
            .filter(|one| one.turn == turn.number)
            .and_then(|one| first_error(&one.results));
        let why = error.or(status.hold.as_ref().map(|hold| hold.message.as_str())).unwrap_or("it is being synthesized");
        return Verdict::Waiting(why.into(), Some(deadline(began, limit)));
    };
    let soaks = state.position.step == step as i64 && !policy::soak(rollout.policy, step).is_zero();
    // Later, a pod that restarts is more likely to have lost its node than to show a bad revision.
    let relapsed = |one: &&Health| {
        one.relapsed
            .as_ref()
            .is_some_and(|relapsed| relapsed.0 >= time(&state.since) && (soaks || relapsed.0 <= after(began, limit)))
    };
    if let Some(one) = status.health.iter().find(relapsed) {
        return Verdict::Failed(format!("it was healthy, and then: {}", one.relapse));
    }
    match (health::answer(member, &check), status.health.iter().find(|one| !one.healthy)) {
        (Some(true), _) => Verdict::Healthy,
        (_, Some(one)) => {
            let usual = deadline(if one.proved { time(&one.since) } else { began }, limit);
            Verdict::Waiting(
                one.message.clone(),
                Some(one.failed.iter().fold(usual, |usual, failed| usual.min(deadline(failed.0, GRACE)))),
            )
        }
        // It is Rondo that is late, and no fault of the revision.
        (_, None) => Verdict::Waiting("its health is being checked".into(), None),
    }
}
