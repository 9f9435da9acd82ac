//! What `spec.rollout` says, with its defaults.

use std::time::Duration;

use rondo_api::{IntOrString, ObjectMeta, RolloutPolicy};
use rondo_manifest::policy::duration;
use rondo_objects::identity::digest;
use rondo_objects::selector;
use serde_json::json;

/// The name of the step of the Compositions that no selector matches.
pub const LAST_STEP: &str = "(the rest)";
const DEADLINE: Duration = Duration::from_secs(600);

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

/// A Composition's place within its step. It is the same in every rollout, so a fix comes first to what was broken first.
pub fn rank(composition: &ObjectMeta) -> String {
    digest(&[&composition.namespace, &composition.name].map(|part| part.as_deref().unwrap_or_default()), 16)
}

/// A digest of what decides each Composition's step.
pub fn layout(policy: &RolloutPolicy) -> String {
    digest(&[&json!(Vec::from_iter(policy.steps.iter().map(|step| (&step.name, &step.selector)))).to_string()], 8)
}

pub fn deadline(policy: &RolloutPolicy) -> Duration {
    duration(&policy.progress_deadline).unwrap_or(DEADLINE)
}

pub fn soak(policy: &RolloutPolicy, index: usize) -> Duration {
    policy.steps.get(index).and_then(|step| duration(&step.soak).ok()).unwrap_or_default()
}

/// How many of so many Compositions may fail.
pub fn budget(policy: &RolloutPolicy, members: usize) -> usize {
    match &policy.max_failures {
        None => 0,
        Some(IntOrString::Int(count)) => usize::try_from(*count).unwrap_or(0),
        Some(IntOrString::String(share)) => {
            usize::from(share.trim_end_matches('%').parse::<u8>().unwrap_or(0)) * members / 100
        }
    }
}
