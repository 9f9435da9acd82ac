//! Derives a Synthesizer's phase and conditions from the rest of its status, and what is worth an event.

use jiff::Timestamp;
use rondo_api::{ApiStatus, Rollout, RolloutState, Severity, SynthesizerStatus, phases};
use rondo_objects::words::{cause, first_few};
use rondo_status::summary::set_conditions;

/// Something to tell people about a rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// What has happened, in a word.
    pub reason: String,
    /// The same in a sentence.
    pub message: String,
    /// Whether something is wrong.
    pub warning: bool,
}

/// Brings the phase, the conditions and each shard's entry in line with the rest.
pub fn summarize(status: &mut SynthesizerStatus, prefix: &str, generation: i64, now: Timestamp) {
    let (phase, message, stalled) = match &status.rollout {
        Some(state) => {
            let total = state.steps.iter().map(|step| step.total).sum();
            let waiting = total - state.steps.iter().map(|step| step.updated).sum::<i64>();
            let (phase, message, batch) = (state.phase.clone(), state.message.clone(), state.position.batch);
            let short = Rollout { generation, phase, message, total, waiting, batch, last_batch: None };
            status.rollouts.entry(prefix.into()).or_default();
            status.rollouts.values_mut().for_each(|entry| entry.clone_from(&short));
            (short.phase, short.message, needs_a_person(state))
        }
        None => {
            // A shard that is gone leaves its entry behind.
            let present = || status.rollouts.values().filter(|rollout| rollout.generation == generation);
            let having = |phase: &str| present().find(|rollout| rollout.phase == phase);
            match having(phases::PAUSED).or_else(|| having(phases::PROGRESSING)) {
                Some(rollout) => (rollout.phase.clone(), rollout.message.clone(), false),
                None => (phases::COMPLETE.into(), format!("revision {} is the newest", status.revision), false),
            }
        }
    };
    let (ready, by_hand) = (phase == phases::COMPLETE, phase == phases::PAUSED && status.rollout.is_some());
    let why = cause(&phase, Severity::Waiting, message);
    if status.api.as_ref().is_none_or(|api| api.cause.is_none()) {
        set_conditions(&mut status.conditions, [ready, !ready && !stalled && !by_hand, stalled], &why, generation, now);
    }
    (status.phase, status.observed_generation) = (phase, generation);
    show_api(status, now);
}

/// Lets the conditions tell what is in the way of the API, if anything is.
pub fn show_api(status: &mut SynthesizerStatus, now: Timestamp) {
    if let Some(ApiStatus { cause: Some(why), observed_generation, .. }) = &status.api {
        let stalled = why.severity == Severity::Stalled;
        set_conditions(&mut status.conditions, [false, !stalled, stalled], why, *observed_generation, now);
    }
}

fn needs_a_person(state: &RolloutState) -> bool {
    !state.failure.is_empty() || state.phase == phases::ROLLED_BACK
}

/// A state without what is only shown.
pub fn decisions(state: &RolloutState) -> RolloutState {
    RolloutState { message: String::new(), steps: Vec::new(), blockers: Vec::new(), ..state.clone() }
}

/// What is to be told of a change of state, if it is one of step or phase.
pub fn notice(old: &RolloutState, new: &RolloutState) -> Option<Notice> {
    let place = |state: &RolloutState| (state.number, state.position.step, state.position.batch > 0);
    let reason = match new.phase.as_str() {
        phases::PROGRESSING if old.number != new.number => "Started",
        phases::PROGRESSING if place(old) != place(new) && new.position.batch > 0 => "StepStarted",
        phases::PROGRESSING if old.phase == phases::PAUSED => "Resumed",
        phases::PROGRESSING => return None,
        phase if phase != old.phase || old.number != new.number || old.failure != new.failure => phase,
        _ => return None,
    };
    // Only those that an author has written are worth a word.
    let written = &new.steps[..new.steps.len().saturating_sub(1)];
    let passed = (0..)
        .zip(written)
        .filter(|(index, _)| *index < new.position.step && (*index >= old.position.step || old.number != new.number));
    let skipped = Vec::from_iter(
        passed
            .filter(|(_, step)| step.total == 0)
            .map(|(_, step)| format!("step {} has no Composition to update, and was skipped", step.name)),
    );
    let skipped = if skipped.is_empty() { String::new() } else { format!("; {}", first_few(skipped)) };
    Some(Notice {
        reason: reason.into(),
        message: format!("{reason}: {}{skipped}", new.message),
        warning: needs_a_person(new) || new.phase == phases::ROLLING_BACK,
    })
}
