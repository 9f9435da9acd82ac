//! How the components stand that a Composition is made from: its Synthesizer, its inputs and its dependencies.

use anyhow::Result;
use rondo_api::{
    API_VERSION, Composition, InputRevision, Ref, Severity, Synthesis, Synthesizer, keys, phases, reasons,
};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_schedule::rollout::{History, Role, Rollout, step_name, step_of, up_to_date};
use rondo_status::dependencies::DEPENDENCY_NOT_FOUND;
use rondo_status::inputs;

use super::component::{Component, Explained, State};
use crate::rollout::{self, RolloutSummary};

/// `picked` is the Synthesizer that the Composition picks, or why none could be read.
pub(super) fn synthesizer(composition: &Composition, picked: &Result<Synthesizer>, history: &History) -> Component {
    let kind = identity::kind(API_VERSION, "Synthesizer");
    match picked {
        Ok(synthesizer) => {
            let object = identity::object(&kind, &Key::of(&synthesizer.metadata));
            Component::new(object, synthesizer_state(composition, synthesizer, history))
        }
        Err(why) => {
            // Unless Rondo misses it too, the Synthesizer may merely be hidden from this person.
            let is_missing = composition.status.simplified.status == reasons::MISSING_SYNTHESIZER;
            let state = if is_missing { State::Failed } else { State::Idle };
            let object = identity::object(&kind, &Key::new("", &composition.spec.synthesizer.name));
            Component::new(object, state.because(format!("{why:#}")))
        }
    }
}

fn synthesizer_state(composition: &Composition, synthesizer: &Synthesizer, history: &History) -> Explained {
    let status = &composition.status;
    if let Some(hold) = &status.hold
        && hold.reason == reasons::MISSING_REVISION
    {
        return State::Failed.because(&hold.message);
    }
    match (&status.in_flight_synthesis, &status.current_synthesis) {
        (Some(in_flight), _) => run_state(in_flight),
        (None, Some(current)) => revision_state(composition, current, synthesizer, history),
        (None, None) => State::Idle.because("it has not run yet"),
    }
}

fn run_state(in_flight: &Synthesis) -> Explained {
    match &in_flight.blocked {
        Some(cause) if cause.severity == Severity::Waiting => State::Waiting.because(&cause.message),
        Some(cause) => State::Failed.because(&cause.message),
        None if in_flight.canceled.is_some() => State::Failed.because("its last run failed, and is tried again"),
        None => State::Waiting.because("it is queued or running"),
    }
}

/// Which revision the Composition has, and whether a newer one is on its way.
fn revision_state(
    composition: &Composition,
    current: &Synthesis,
    synthesizer: &Synthesizer,
    history: &History,
) -> Explained {
    // Eno records no revision.
    let revision = if current.revision > 0 { format!("revision {}", current.revision) } else { String::new() };
    let after_revision = |text: &str| if revision.is_empty() { text.to_owned() } else { format!("{revision}; {text}") };
    if composition.spec.synthesizer.revision.is_some() {
        return State::Ready.because(format!("pinned to {revision}"));
    }

    let RolloutSummary { phase, message } = rollout::summary(synthesizer);
    if let Some(rollout) = Rollout::of(synthesizer, history) {
        if matches!(rollout.role(composition), Role::Pending | Role::Suspended) {
            let step = step_name(rollout.policy, step_of(rollout.policy, &composition.metadata));
            let text = format!("it awaits its turn in step {step}, and the rollout is {phase}: {message}");
            return State::Waiting.because(after_revision(&text));
        }
        if phase != phases::COMPLETE {
            return State::Ready.because(after_revision(&format!("the rollout is {phase}: {message}")));
        }
        return State::Ready.because(revision);
    }

    if up_to_date(current, synthesizer) {
        return State::Ready.because(revision);
    }
    if meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) == Some("true") {
        return State::Idle.because(after_revision("it has changed, but this Composition ignores side effects"));
    }
    State::Waiting.because(after_revision(&format!(
        "it has changed, and the rollout has not reached this Composition: {message}. \
         Without spec.rollout, any synthesis brings the change"
    )))
}

pub(super) fn input(composition: &Composition, reference: &Ref) -> Component {
    let bound = inputs::bound(reference, composition);
    let state = match bound {
        Some(_) => bound_input_state(composition, reference),
        None if reference.optional => State::Idle.because("nothing is bound to it"),
        None => State::Failed.because("nothing is bound to it"),
    };
    let object = identity::object(&inputs::kind(reference), &bound.unwrap_or_default());
    Component { key: reference.key.clone(), ..Component::new(object, state) }
}

fn bound_input_state(composition: &Composition, reference: &Ref) -> Explained {
    let status = &composition.status;
    let has_this_key = |input: &&InputRevision| input.key == reference.key;
    let is_unseen_by_watcher = status.simplified.status.is_empty();
    if is_unseen_by_watcher {
        return State::Idle.unexplained();
    }

    let Some(last_seen) = status.input_revisions.iter().find(has_this_key) else {
        return if reference.optional {
            State::Idle.because("it is optional, and absent")
        } else {
            State::Failed.because("it does not exist, or cannot be read")
        };
    };
    if let Some(current) = &status.current_synthesis
        && inputs::advanced(current.input_revisions.iter().find(has_this_key), Some(last_seen))
    {
        return State::Waiting.because("it has changed since the current synthesis");
    }
    if reference.resource.selector.is_some() {
        return State::Ready.because("all that match its selector");
    }
    State::Ready.unexplained()
}

pub(super) fn dependency(composition: &Composition, key: &Key) -> Component {
    let object = identity::object(&identity::kind(API_VERSION, "Composition"), key);
    Component::new(object, dependency_state(composition, key))
}

fn dependency_state(composition: &Composition, key: &Key) -> Explained {
    if let Some(status) = &composition.status.dependency_status {
        if status.reason == reasons::CIRCULAR_DEPENDENCY {
            return State::Idle.unexplained();
        }
        match status.blocked_by.iter().find(|blocker| Key::new(&blocker.namespace, &blocker.name) == *key) {
            Some(blocker) if blocker.reason == DEPENDENCY_NOT_FOUND => {
                return State::Failed.because("it does not exist");
            }
            Some(_) => return State::Waiting.because("it is not ready"),
            None => {}
        }
    }
    // Only a synthesis proves that the dependency has been ready.
    let state = if composition.status.current_synthesis.is_some() { State::Ready } else { State::Idle };
    state.unexplained()
}
