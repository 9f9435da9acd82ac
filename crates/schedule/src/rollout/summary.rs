//! Derives a Synthesizer's phase and conditions from the rest of its status, and says what is worth an event.

use jiff::Timestamp;
use rondo_api::{ApiStatus, Cause, Rollout, RolloutState, Severity, SynthesizerStatus, phases, reasons};
use rondo_objects::words::{cause, first_few};
use rondo_status::conditions::{self, ConditionValues};

/// Something to tell people about a rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// What has happened, in a word.
    pub reason: String,
    /// What has happened, in a sentence.
    pub message: String,
    /// Whether something is wrong.
    pub warning: bool,
}

/// Brings the phase, the conditions and each shard's entry in line with the rest of the status.
pub fn summarize(status: &mut SynthesizerStatus, shard: &str, generation: i64, now: Timestamp) {
    let (phase, message) = match &status.rollout {
        Some(state) => {
            let entry = shard_entry(state, generation);
            status.rollouts.entry(shard.into()).or_default();
            for other in status.rollouts.values_mut() {
                other.clone_from(&entry);
            }
            (entry.phase, entry.message)
        }
        None => phase_of_batches(status, generation),
    };

    if obstacle(status).is_none() {
        let ready = phase == phases::COMPLETE;
        let stalled = status.rollout.as_ref().is_some_and(needs_a_person);
        // Paused batches go on by themselves, but a paused `spec.rollout` does not.
        let halted = phase == phases::PAUSED && status.rollout.is_some();
        let reconciling = !ready && !stalled && !halted;
        let why = cause(&phase, Severity::Waiting, message);
        conditions::set(&mut status.conditions, ConditionValues { ready, reconciling, stalled }, &why, generation, now);
    }

    status.phase = phase;
    status.observed_generation = generation;
    show_obstacle(status, now);
}

/// The state of `spec.rollout` in the short form of `status.rollouts`.
fn shard_entry(state: &RolloutState, generation: i64) -> Rollout {
    let total = state.steps.iter().map(|step| step.total).sum();
    let updated: i64 = state.steps.iter().map(|step| step.updated).sum();
    Rollout {
        generation,
        phase: state.phase.clone(),
        message: state.message.clone(),
        total,
        waiting: total - updated,
        batch: state.position.batch,
        last_batch: None,
    }
}

/// The phase and message of the shard whose batches fare worst.
fn phase_of_batches(status: &SynthesizerStatus, generation: i64) -> (String, String) {
    for phase in [phases::PAUSED, phases::PROGRESSING] {
        // A shard that is gone leaves behind an entry of an earlier generation.
        let found = status.rollouts.values().find(|entry| entry.generation == generation && entry.phase == phase);
        if let Some(entry) = found {
            return (entry.phase.clone(), entry.message.clone());
        }
    }
    (phases::COMPLETE.into(), format!("revision {} is the newest", status.revision))
}

/// What is in the way of the Synthesizer apart from its rollout, with the generation that this describes.
fn obstacle(status: &SynthesizerStatus) -> Option<(Cause, i64)> {
    if let Some(ApiStatus { cause: Some(why), observed_generation, .. }) = &status.api {
        return Some((why.clone(), *observed_generation));
    }
    let refusal = status.refusals.values().next()?;
    Some((cause(reasons::WRITE_REFUSED, Severity::Stalled, refusal), status.observed_generation))
}

/// Lets the conditions and the phase tell what is in the way of the Synthesizer's API or its writes, if anything is.
pub fn show_obstacle(status: &mut SynthesizerStatus, now: Timestamp) {
    let Some((why, generation)) = obstacle(status) else { return };
    let values = ConditionValues::not_ready(&why);
    conditions::set(&mut status.conditions, values, &why, generation, now);
    if values.stalled {
        status.phase = phases::STALLED.into();
    }
}

fn needs_a_person(state: &RolloutState) -> bool {
    !state.failure.is_empty() || state.phase == phases::ROLLED_BACK
}

/// A state without the fields that are only there to be shown.
pub fn decisions(state: &RolloutState) -> RolloutState {
    RolloutState { message: String::new(), steps: Vec::new(), blockers: Vec::new(), ..state.clone() }
}

/// What people are told about a change of state, if the step or the phase has changed.
pub fn notice(old: &RolloutState, new: &RolloutState) -> Option<Notice> {
    let reason = notice_reason(old, new)?;
    let mut message = format!("{reason}: {}", new.message);
    let skipped = skipped_steps(old, new);
    if !skipped.is_empty() {
        message += &format!("; {}", first_few(skipped));
    }
    Some(Notice { reason: reason.into(), message, warning: needs_a_person(new) || new.phase == phases::ROLLING_BACK })
}

fn notice_reason<'a>(old: &RolloutState, new: &'a RolloutState) -> Option<&'a str> {
    let is_new_rollout = old.number != new.number;
    if new.phase != phases::PROGRESSING {
        let has_changed = is_new_rollout || old.phase != new.phase || old.failure != new.failure;
        return has_changed.then_some(&new.phase);
    }

    let running_step = |state: &RolloutState| (state.position.batch > 0).then_some(state.position.step);
    if is_new_rollout {
        Some("Started")
    } else if running_step(new).is_some() && running_step(new) != running_step(old) {
        Some("StepStarted")
    } else if old.phase == phases::PAUSED {
        Some("Resumed")
    } else {
        None
    }
}

/// A sentence for each empty step that the rollout has just passed.
fn skipped_steps(old: &RolloutState, new: &RolloutState) -> Vec<String> {
    // The last step is implicit, and only the steps that an author wrote are worth a word.
    let written = &new.steps[..new.steps.len().saturating_sub(1)];
    let first = if old.number == new.number { old.position.step } else { 0 };
    let passed = first..new.position.step;

    let mut sentences = Vec::new();
    for (index, step) in (0..).zip(written) {
        if passed.contains(&index) && step.total == 0 {
            sentences.push(format!("step {} has no Composition to update, and was skipped", step.name));
        }
    }
    sentences
}
