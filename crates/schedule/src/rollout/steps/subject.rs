//! Says what a rollout brings: a revision, changes of inputs, or both.

use rondo_api::RolloutState;
use rondo_objects::words::first_few;

/// Whether the rollout under way brings something else than what is stable.
pub fn changes_anything(state: &RolloutState) -> bool {
    state.revision != state.stable_revision || !state.changed_inputs.is_empty()
}

/// What the rollout under way brings, as in "revision 3" or "the change of input plan (ConfigMap default/plan)".
pub fn describe_rollout(state: &RolloutState) -> String {
    let revision = format!("revision {}", state.revision);
    if state.changed_inputs.is_empty() {
        return revision;
    }
    let inputs = format!("the change of input {}", first_few(state.changed_inputs.clone()));
    if state.revision == state.stable_revision { inputs } else { format!("{revision} with {inputs}") }
}
