//! What a person can do to a Composition or a rollout. Each action is one merge patch, planned from what was read.

use anyhow::{Result, anyhow, bail, ensure};
use rondo_api::{Composition, Decision, Synthesizer, keys, phases};
use rondo_cluster::Cluster;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::preflight::awaits_deletions;
use rondo_schedule::rollout::{History, is_paused, step_name, undo_target};
use rondo_status::lifecycle;
use rondo_store::records::{Kind, patch};
use serde_json::{Value, json};

use crate::approval::Held;
use crate::records;

/// A write names the object as it was read, and is planned anew if that has moved on.
const TRIES: usize = 20;

/// A planned write.
pub struct Write {
    /// The merge patch.
    pub patch: Value,
    /// What it will do, in full sentences.
    pub effect: String,
    /// What it has done, in a few words.
    pub done: String,
    /// The objects that it decides about, if it is an approval of deletions.
    pub objects: Vec<String>,
}

fn annotate(annotations: Value, effect: impl Into<String>, done: impl Into<String>) -> Write {
    Write {
        patch: json!({"metadata": {"annotations": annotations}}),
        effect: effect.into(),
        done: done.into(),
        objects: Vec::new(),
    }
}

/// Reads an object, plans a write and sends it.
pub async fn perform<K: Kind>(cluster: &Cluster, key: &Key, plan: impl Fn(&K) -> Result<Write>) -> Result<String> {
    for _ in 0..TRIES {
        let read: K = records::get(cluster, key).await?;
        let write = plan(&read).map_err(|why| anyhow!("{} {key}: {why}", K::kind(&())))?;
        match patch::<K>(cluster, read.meta(), write.patch).await {
            Err(error) if error.code() == 409 => {}
            written => return written.map(|_| write.done).map_err(|error| records::failure(cluster, &error)),
        }
    }
    bail!("{} {key} keeps changing; try again", K::kind(&()))
}

/// What can be done to a Composition.
#[derive(Clone, Copy, PartialEq)]
pub enum OnComposition {
    /// Forces a synthesis by an annotation, which needs no NATS.
    Synthesize,
    /// Sets `spec.suspend`.
    Suspend,
    /// Unsets it.
    Resume,
    /// Allows the deletions that are held.
    ApproveDeletions,
}

impl OnComposition {
    /// The write, or why there can be none.
    pub fn plan(self, composition: &Composition) -> Result<Write> {
        let deleting = meta::deleting(&composition.metadata);
        let suspend = |value: Value, effect: &str, done: &str| Write {
            patch: json!({"spec": {"suspend": value}}),
            effect: effect.into(),
            done: done.into(),
            objects: Vec::new(),
        };
        Ok(match self {
            Self::Suspend => suspend(
                true.into(),
                "Rondo will not synthesize, apply, repair or delete anything for it until it is resumed. Its objects stay as they are.",
                "suspended",
            ),
            Self::Resume if deleting => {
                suspend(Value::Null, "Its deletion goes on, and takes its objects with it.", "resumed")
            }
            Self::Resume => suspend(
                Value::Null,
                "Rondo will synthesize it again, apply what has changed meanwhile, and repair any drift.",
                "resumed",
            ),
            Self::Synthesize => {
                ensure!(!deleting, "it is being deleted");
                ensure!(!composition.spec.suspend, "it is suspended");
                let newest =
                    lifecycle::newest(composition).ok_or_else(|| anyhow!("its first synthesis is owed already"))?;
                let effect = "Rondo will run its Synthesizer again with today's inputs, and apply the result.";
                annotate(json!({keys::FORCE_RESYNTHESIS: newest.uuid}), effect, "a synthesis is requested")
            }
            Self::ApproveDeletions => {
                Held::of_composition(composition).plan(Decision::Delete, &composition.metadata)?
            }
        })
    }
}

/// What can be done to a rollout.
#[derive(Clone, PartialEq)]
pub enum OnRollout {
    /// Approves a step; by default the one that waits.
    Approve(Option<String>),
    /// Allows the deletions that the preflight has foreseen.
    ApproveDeletions,
    /// Gives no more turns.
    Pause,
    /// Goes on after a pause, a failure or a rollback.
    Resume,
    /// Goes back to a revision; by default the stable one, or the one before.
    Undo(Option<i64>),
}

impl OnRollout {
    /// The write, or why there can be none.
    pub fn plan(&self, synthesizer: &Synthesizer, history: &History) -> Result<Write> {
        let (Some(policy), state) = (&synthesizer.spec.rollout, &synthesizer.status.rollout) else {
            bail!("it has no spec.rollout; `rollout: {{}}` is a safe one")
        };
        let seen = synthesizer.status.observed_generation == meta::generation(&synthesizer.metadata);
        let state = || state.as_ref().filter(|_| seen).ok_or_else(|| anyhow!("Rondo has yet to see its last change"));
        let newest = synthesizer.status.revision;
        Ok(match self {
            Self::ApproveDeletions => {
                Held::of_synthesizer(synthesizer, &[]).plan(Decision::Delete, &synthesizer.metadata)?
            }
            Self::Pause => annotate(
                json!({keys::PAUSE: "true"}),
                "No more Compositions get their turn, in this rollout or a later one, until it is resumed.",
                "paused",
            ),
            Self::Resume => {
                let stopped =
                    state().ok().filter(|state| !state.failure.is_empty() || state.rejected_revision == newest);
                ensure!(stopped.is_some() || is_paused(synthesizer), "its rollout is neither paused nor rolled back");
                let mut annotations = json!({keys::PAUSE: null});
                stopped.into_iter().for_each(|state| annotations[keys::RESUME] = state.id.as_str().into());
                annotate(
                    annotations,
                    format!("Revision {newest} goes on to the Compositions that do not have it."),
                    "resumed",
                )
            }
            Self::Undo(to) => {
                let state = state()?;
                // A second undo would go further back than anybody has asked.
                ensure!(
                    to.is_some() || state.rejected_revision != newest,
                    "it is back at revision {} already; name another with --to-revision",
                    state.stable_revision
                );
                let target = undo_target(state, history, *to).map_err(|why| anyhow!(why))?;
                annotate(
                    json!({keys::UNDO: format!("{}/{target}", state.id)}),
                    format!(
                        "All of its Compositions that are not pinned go back to revision {target}, until there is a new one. What holds data is kept until its deletion is approved."
                    ),
                    format!("rolling back to revision {target}"),
                )
            }
            Self::Approve(step) => {
                let state = state()?;
                ensure!(state.number > state.ended, "no rollout is under way");
                // Whoever approves steps by a script must not approve the loss of data by it.
                ensure!(
                    step.is_some() || !awaits_deletions(state),
                    "it would delete data; see and approve that with `rondo approve --synthesizer {}`",
                    Key::of(&synthesizer.metadata).name
                );
                let waiting = (state.phase == phases::AWAITING_APPROVAL)
                    .then(|| step_name(policy, usize::try_from(state.position.step).unwrap_or(0)));
                let step = step.as_deref().or(waiting);
                let step = step.ok_or_else(|| anyhow!("no step awaits approval; approve a later one with --step"))?;
                ensure!(
                    policy.steps.iter().any(|one| one.name == step && one.approval),
                    "it has no step {step} that needs approval"
                );
                let earlier = meta::annotation(&synthesizer.metadata, keys::APPROVE)
                    .filter(|value| value.starts_with(&format!("{}/", state.id)));
                let value =
                    earlier.map_or_else(|| format!("{}/{step}", state.id), |earlier| format!("{earlier},{step}"));
                annotate(
                    json!({keys::APPROVE: value}),
                    format!("The Compositions of step {step} get revision {}, in batches.", state.revision),
                    format!("step {step} is approved for revision {}", state.revision),
                )
            }
        })
    }
}
