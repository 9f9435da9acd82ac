//! What a person can do to a Composition or a rollout. Each action is one merge patch, planned from what was read.

use anyhow::{Result, bail, ensure};
use rondo_api::{Composition, Decision, RolloutPolicy, RolloutState, Synthesizer, keys, phases};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::preflight::awaits_deletions;
use rondo_schedule::rollout::{History, is_paused, step_name, undo_target};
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
    /// Goes back to this revision, or else to the stable one or the one before it.
    Undo(Option<i64>),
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
    let newest = synthesizer.status.revision;
    let mut annotations = json!({keys::PAUSE: null});
    if let Ok(state) = present_state(synthesizer)
        && (!state.failure.is_empty() || state.rejected_revision == newest)
    {
        annotations[keys::RESUME] = state.id.as_str().into();
    } else {
        ensure!(is_paused(synthesizer), "its rollout is neither paused nor rolled back");
    }

    let effect = format!("Revision {newest} goes on to the Compositions that do not have it.");
    Ok(Write::annotate(annotations, effect, "resumed"))
}

fn undo_rollout(synthesizer: &Synthesizer, history: &History, to: Option<i64>) -> Result<Write> {
    let state = present_state(synthesizer)?;
    // A second undo would go further back than anybody has asked.
    if to.is_none() && state.rejected_revision == synthesizer.status.revision {
        bail!("it is back at revision {} already; name another with --to-revision", state.stable_revision);
    }
    let target = undo_target(state, history, to)?;

    let effect = format!(
        "All of its Compositions that are not pinned go back to revision {target}, until there is a new one. \
         What holds data is kept until its deletion is approved."
    );
    let done = format!("rolling back to revision {target}");
    Ok(Write::annotate(json!({keys::UNDO: format!("{}/{target}", state.id)}), effect, done))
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

    let effect = format!("The Compositions of step {step} get revision {}, in batches.", state.revision);
    let done = format!("step {step} is approved for revision {}", state.revision);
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
