//! What `spec.rollout` says, with its defaults.

use std::time::Duration;

use rondo_api::{IntOrString, ObjectMeta, RolloutPolicy};
use rondo_manifest::policy::parse_duration;
use rondo_objects::identity::digest;
use rondo_objects::selector;
use serde_json::json;

use crate::rollout::pace::Pace;

/// The name of the step of the Compositions that no selector matches.
pub const LAST_STEP: &str = "(the rest)";
const DEFAULT_DEADLINE: Duration = Duration::from_secs(600);

/// The index of a Composition's step.
pub fn step_of(policy: &RolloutPolicy, composition: &ObjectMeta) -> usize {
    let labels = composition.labels.as_ref();
    let matching = policy.steps.iter().position(|step| selector::selects(&step.selector, |key| labels?.get(key)));
    matching.unwrap_or(policy.steps.len())
}

/// The name of the step with an index.
pub fn step_name(policy: &RolloutPolicy, index: usize) -> &str {
    policy.steps.get(index).map_or(LAST_STEP, |step| &step.name)
}

/// A Composition's place within its step. The order is the same in every rollout, so that a fix comes first to the
/// Compositions that were broken first.
pub fn rank(composition: &ObjectMeta) -> String {
    let namespace = composition.namespace.as_deref().unwrap_or_default();
    let name = composition.name.as_deref().unwrap_or_default();
    digest(&[namespace, name], 16)
}

/// A digest of what decides each Composition's step.
pub fn layout(policy: &RolloutPolicy) -> String {
    let steps: Vec<_> = policy.steps.iter().map(|step| (&step.name, &step.selector)).collect();
    digest(&[&json!(steps).to_string()], 8)
}

pub fn progress_deadline(policy: &RolloutPolicy) -> Duration {
    parse_duration(&policy.progress_deadline).unwrap_or(DEFAULT_DEADLINE)
}

pub fn soak(policy: &RolloutPolicy, step: usize) -> Duration {
    policy.steps.get(step).and_then(|step| parse_duration(&step.soak).ok()).unwrap_or_default()
}

pub fn cooldown(policy: &RolloutPolicy, defaults: Pace) -> Duration {
    parse_duration(&policy.cooldown).unwrap_or(defaults.cooldown)
}

pub fn max_batch(policy: &RolloutPolicy, step: usize, defaults: Pace) -> i64 {
    policy.steps.get(step).and_then(|step| step.max_batch).unwrap_or(defaults.max_batch.into())
}

/// How many of so many Compositions may fail.
pub fn max_failures(policy: &RolloutPolicy, members: usize) -> usize {
    match &policy.max_failures {
        None => 0,
        Some(IntOrString::Int(count)) => usize::try_from(*count).unwrap_or(0),
        Some(IntOrString::String(share)) => {
            let percent: u8 = share.trim_end_matches('%').parse().unwrap_or(0);
            usize::from(percent) * members / 100
        }
    }
}
