//! The part of a rollout's state that has to outlive the Synthesizer's status.
//!
//! The *record* is an annotation in two places. The newest revision has it for a Synthesizer that is deleted and
//! created again. That copy is written before the status, so no Composition acts on a decision that it lacks. The
//! Synthesizer has it for a restore, which drops statuses and may bring the revisions later.

use rondo_api::{ObjectMeta, RolloutState, Synthesizer, keys, phases};
use rondo_objects::identity::digest;
use rondo_objects::meta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::history::{History, revised_spec};

/// The value of the annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RolloutRecord {
    /// `None` if the Synthesizer has no `spec.rollout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<RolloutState>,
    /// Only the Synthesizer's copy has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest: Option<NewestRevision>,
}

/// What it takes to make a Synthesizer's newest revision again, if a restore has yet to bring it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NewestRevision {
    pub number: i64,
    /// A digest of the spec; empty if the Synthesizer had changed since the revision was made.
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_version: Option<String>,
}

/// A digest of what a revision of the Synthesizer would record.
pub fn spec_digest(synthesizer: &Synthesizer) -> String {
    digest(&[&json!(revised_spec(synthesizer)).to_string()], 16)
}

/// Whether a Synthesizer has `spec.rollout` with a state to go on from: in its status, or with its revisions.
pub fn has_a_state(synthesizer: &Synthesizer, history: &History) -> bool {
    synthesizer.spec.rollout.is_some() && (synthesizer.status.rollout.is_some() || history.record().state.is_some())
}

/// Orders the states of one Synthesizer. Each beginning and each end of a rollout raises it.
pub fn progress(state: &RolloutState) -> (i64, i64) {
    (state.number, state.ended)
}

/// A pause by hand is an annotation, which goes with the Synthesizer. As a failure it lasts until somebody resumes.
fn lasting_failure(state: &RolloutState) -> String {
    if state.phase == phases::PAUSED && state.failure.is_empty() {
        return "it was paused by hand before its Synthesizer was created again".into();
    }
    state.failure.clone()
}

impl RolloutRecord {
    /// The record that an object carries.
    pub fn read(metadata: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(meta::annotation(metadata, keys::ROLLOUT_RECORD)?).ok()
    }

    /// The record for a revision. It leaves out what changes with every batch, which a new start finds again.
    pub fn of_state(state: Option<&RolloutState>) -> Self {
        let lasting = state.map(|state| RolloutState {
            phase: String::new(),
            message: String::new(),
            id: String::new(),
            steps: Vec::new(),
            blockers: Vec::new(),
            approved: Vec::new(),
            position: Default::default(),
            since: None,
            failure: lasting_failure(state),
            ..state.clone()
        });
        Self { state: lasting, newest: None }
    }

    /// The record for the Synthesizer itself; `None` if it needs none.
    pub fn of_synthesizer(synthesizer: &Synthesizer, history: &History) -> Option<Self> {
        let state = synthesizer.status.rollout.as_ref()?;
        let number = synthesizer.status.revision;
        let is_current = history.newest(synthesizer) == Some(number);
        let resolved = history.get(number).and_then(|newest| meta::annotation(&newest.metadata, keys::CHART_VERSION));
        let newest = NewestRevision {
            number,
            digest: if is_current { spec_digest(synthesizer) } else { String::new() },
            chart_version: resolved.map(Into::into),
        };
        Some(Self { newest: Some(newest), ..Self::of_state(Some(state)) })
    }

    /// The last recorded state of a Synthesizer that has none in its status.
    pub fn last_state(synthesizer: &Synthesizer, history: &History) -> Option<RolloutState> {
        let own = Self::read(&synthesizer.metadata).and_then(|record| record.state);
        let states = own.into_iter().chain(history.record().state);
        states.max_by_key(progress)
    }
}
