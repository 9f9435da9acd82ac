//! What a person can do to a Composition or a rollout. Each action is one merge patch, planned from what was read.

use anyhow::{Result, bail, ensure};
use rondo_api::{Composition, Decision, RolloutPolicy, RolloutState, Synthesizer, keys, phases};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::{count, first_few};
use rondo_schedule::rollout::preflight::awaits_deletions;
use rondo_schedule::rollout::{History, UndoRequest, describe_rollout, is_paused, step_name, undo_target};
use rondo_status::lifecycle;
use serde_json::json;

use crate::approval::Held;
pub use crate::write::{Write, perform};

/// What can be done to a Composition.
#[derive(Clone, Copy, PartialEq)]
pub enum OnComposition {
    /// Forces a synthesis by an annotation, which needs no NATS.
    Synthesize,
    /// Sets `spec.suspend`.
    Suspend,
    /// Unsets `spec.suspend`.
    Resume,
    /// Allows the deletions that are held.
    ApproveDeletions,
}

impl OnComposition {
    /// The write that does this, or why it cannot be done.
    pub fn plan(self, composition: &Composition) -> Result<Write> {
        match self {
            Self::Synthesize => force_synthesis(composition),
            Self::Suspend => Ok(suspend()),
            Self::Resume => Ok(resume(composition)),
            Self::ApproveDeletions => Held::of_composition(composition).plan(Decision::Delete, &composition.metadata),
        }
    }
}

fn force_synthesis(composition: &Composition) -> Result<Write> {
    ensure!(!meta::deleting(&composition.metadata), "it is being deleted");
    ensure!(!composition.spec.suspend, "it is suspended");
    let Some(newest) = lifecycle::newest(composition) else { bail!("its first synthesis is owed already") };

    let effect = "Rondo will run its Synthesizer again with today's inputs, and apply the result.";
    Ok(Write::annotate(json!({keys::FORCE_RESYNTHESIS: newest.uuid}), effect, "a synthesis is requested"))
}

fn suspend() -> Write {
    let effect = "Rondo will not synthesize, apply, repair or delete anything for it until it is resumed. \
                  Its objects stay as they are.";
    Write::new(json!({"spec": {"suspend": true}}), effect, "suspended")
}

fn resume(composition: &Composition) -> Write {
    let effect = if meta::deleting(&composition.metadata) {
        "Its deletion goes on, and takes its objects with it."
    } else {
        "Rondo will synthesize it again, apply what has changed meanwhile, and repair any drift."
    };
    Write::new(json!({"spec": {"suspend": null}}), effect, "resumed")
}

/// What can be done to a rollout.
#[derive(Clone, PartialEq)]
pub enum OnRollout {
    /// Approves the step with this name, or else the step that is waiting.
    Approve(Option<String>),
    /// Allows the deletions that the preflight has foreseen.
    ApproveDeletions,
    /// Gives no more Compositions their turn.
    Pause,
    /// Goes on after a pause, a failure or a rollback.
    Resume,
    /// Goes back to a revision, or to what ran before the last rollout.
    Undo(UndoRequest),
}

impl OnRollout {
    /// The write that does this, or why it cannot be done.
    pub fn plan(&self, synthesizer: &Synthesizer, history: &History) -> Result<Write> {
        let Some(policy) = &synthesizer.spec.rollout else {
            bail!("it has no spec.rollout; `rollout: {{}}` is a safe one")
        };
        match self {
            Self::Approve(step) => approve_step(synthesizer, policy, step.as_deref()),
            Self::ApproveDeletions => {
                Held::of_synthesizer(synthesizer, &[]).plan(Decision::Delete, &synthesizer.metadata)
            }
            Self::Pause => Ok(pause_rollout()),
            Self::Resume => resume_rollout(synthesizer),
            Self::Undo(to) => undo_rollout(synthesizer, history, *to),
        }
    }
}

/// The state of the rollout, if it describes the Synthesizer as it is now.
fn present_state(Synthesizer { metadata, status, .. }: &Synthesizer) -> Result<&RolloutState> {
    match &status.rollout {
        Some(state) if status.observed_generation == meta::generation(metadata) => Ok(state),
        _ => bail!("Rondo has yet to see its last change"),
    }
}

fn pause_rollout() -> Write {
    let effect = "No more Compositions get their turn, in this rollout or a later one, until it is resumed.";
    Write::annotate(json!({keys::PAUSE: "true"}), effect, "paused")
}

fn resume_rollout(synthesizer: &Synthesizer) -> Result<Write> {
    let mut annotations = json!({keys::PAUSE: null});
    let mut subject = format!("revision {}", synthesizer.status.revision);
    match present_state(synthesizer) {
        Ok(state) if !state.failure.is_empty() => {
            annotations[keys::RESUME] = state.id.as_str().into();
            subject = describe_rollout(state);
        }
        Ok(state) if state.rejected_revision == synthesizer.status.revision || has_rejected_inputs(state) => {
            annotations[keys::RESUME] = state.id.as_str().into();
            if has_rejected_inputs(state) {
                subject += ", with the deferred inputs as they are now,";
            }
        }
        _ => ensure!(is_paused(synthesizer), "its rollout is neither paused nor rolled back"),
    }
    Ok(Write::annotate(annotations, format!("Rondo brings {subject} to the Compositions that lack it."), "resumed"))
}

fn has_rejected_inputs(state: &RolloutState) -> bool {
    state.rejected_snapshots.highest() > 0
}

/// Whether the last thing that happened was a rollback.
pub fn has_just_gone_back(state: &RolloutState, newest: i64) -> bool {
    let has_ended = state.number == state.ended;
    has_ended && (state.completed < state.ended || (state.rejected_revision == newest && state.earlier.is_empty()))
}

fn undo_rollout(synthesizer: &Synthesizer, history: &History, request: UndoRequest) -> Result<Write> {
    let state = present_state(synthesizer)?;
    // A second undo would go further back than anybody has asked.
    if request == UndoRequest::Back && has_just_gone_back(state, synthesizer.status.revision) {
        bail!("it is back at revision {} already; name another with --to-revision", state.stable_revision);
    }
    let target = undo_target(state, history, request)?;
    let revision = target.revision;
    let changes = history.snapshots.changes(&target.snapshots, &state.snapshots);
    let inputs = first_few(changes.iter().map(|change| change.to.describe()).collect());

    let mut sentences = Vec::new();
    let mut destinations = Vec::new();
    if revision != state.revision || inputs.is_empty() {
        sentences.push(format!(
            "All of its Compositions that are not pinned go back to revision {revision}, until there is a new one."
        ));
        destinations.push(format!("revision {revision}"));
    }
    if !inputs.is_empty() {
        sentences
            .push(format!("Its Compositions go back to the earlier content of input {inputs}, until that changes."));
        destinations.push(format!("the earlier content of input {inputs}"));
    }
    if revision != state.stable_revision && state.failed_revisions.contains(&revision) {
        sentences.push(format!("Revision {revision} has failed before."));
    }
    sentences.push("What holds data is kept until its deletion is approved.".into());

    let done = format!("rolling back to {}", destinations.join(" and "));
    Ok(Write::annotate(json!({keys::UNDO: request.annotation(state)}), sentences.join(" "), done))
}

fn approve_step(synthesizer: &Synthesizer, policy: &RolloutPolicy, named_step: Option<&str>) -> Result<Write> {
    let state = present_state(synthesizer)?;
    ensure!(state.number > state.ended, "no rollout is under way");
    let step = match named_step {
        Some(step) => step,
        None => waiting_step(synthesizer, policy, state)?,
    };
    let needs_approval = policy.steps.iter().any(|known| known.name == step && known.approval);
    ensure!(needs_approval, "it has no step {step} that needs approval");

    // Earlier approvals of this rollout stay, and those of another rollout are replaced.
    let prefix = format!("{}/", state.id);
    let approvals = match meta::annotation(&synthesizer.metadata, keys::APPROVE) {
        Some(earlier) if earlier.starts_with(&prefix) => format!("{earlier},{step}"),
        _ => format!("{prefix}{step}"),
    };

    let subject = describe_rollout(state);
    let size = state.steps.iter().find(|known| known.name == step).map_or(0, |known| known.total);
    let compositions = count(usize::try_from(size).unwrap_or(0), "Composition");
    let effect = format!("Step {step} brings {subject} to {compositions}, in batches.");
    let done = format!("step {step} is approved for {subject}");
    Ok(Write::annotate(json!({keys::APPROVE: approvals}), effect, done))
}

fn waiting_step<'a>(synthesizer: &Synthesizer, policy: &'a RolloutPolicy, state: &RolloutState) -> Result<&'a str> {
    // A script that approves whatever step is waiting must not approve the loss of data by that.
    if awaits_deletions(state) {
        let name = Key::of(&synthesizer.metadata).name;
        bail!("it would delete data; see and approve that with `rondo approve --synthesizer {name}`");
    }
    ensure!(state.phase == phases::AWAITING_APPROVAL, "no step awaits approval; approve a later one with --step");
    Ok(step_name(policy, usize::try_from(state.position.step).unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// The annotations that an action sets on a Synthesizer whose rollout `r` has these annotations and this state.
    fn annotations_after(action: OnRollout, annotations: Value, mut state: Value) -> Result<Value> {
        state["id"] = "r".into();
        state["number"] = 1.into();
        let synthesizer = serde_json::from_value(json!({
            "metadata": {"annotations": annotations},
            "spec": {"rollout": {"steps": [{"name": "a", "approval": true}, {"name": "b"}]}},
            "status": {"revision": 2, "rollout": state},
        }))?;
        Ok(action.plan(&synthesizer, &History::default())?.patch["metadata"]["annotations"].take())
    }

    #[test]
    fn an_approval_adds_to_those_of_the_same_rollout_only() {
        let approve = |step: &str, earlier: &str| {
            annotations_after(OnRollout::Approve(Some(step.into())), json!({keys::APPROVE: earlier}), json!({}))
        };
        assert_eq!(approve("a", "r/x").unwrap(), json!({keys::APPROVE: "r/x,a"}));
        assert_eq!(approve("a", "older/x").unwrap(), json!({keys::APPROVE: "r/a"}));
        assert_eq!(approve("b", "").unwrap_err().to_string(), "it has no step b that needs approval");
    }

    #[test]
    fn resuming_names_the_rollout_only_if_it_has_stopped_by_itself() {
        let resume = |annotations, state| annotations_after(OnRollout::Resume, annotations, state);
        let lifted_and_named = json!({keys::PAUSE: null, keys::RESUME: "r"});
        assert_eq!(resume(json!({keys::PAUSE: "true"}), json!({})).unwrap(), json!({keys::PAUSE: null}));
        assert_eq!(resume(json!({}), json!({"failure": "too many"})).unwrap(), lifted_and_named);
        assert_eq!(resume(json!({}), json!({"rejectedRevision": 2})).unwrap(), lifted_and_named);
        assert!(resume(json!({}), json!({})).is_err());
    }
}
