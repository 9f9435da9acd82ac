//! One Composition of the fleet, with what the screens need of it worked out in advance.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rondo_api::Composition;
use rondo_objects::meta::LAST_APPLIED;
use rondo_objects::selector::{self, Labels};
use rondo_schedule::rollout::History;
use rondo_typed::member;

use super::cause;
use super::progress::Place;
use crate::records::{Histories, Synthesizers};
use crate::status::{CompositionState, Row};

/// A Composition of the fleet.
pub struct Member {
    /// The Composition's state.
    pub state: CompositionState,
    /// A fingerprint that is equal for Compositions with the same fault.
    pub cause: u64,
    /// The name of the Synthesizer that the Composition picks.
    pub synthesizer: String,
    /// The Composition's place in the rollout of that Synthesizer.
    pub place: Place,
    /// The Composition's status word and sentence.
    pub row: Box<Row>,
    /// What a search looks in: the namespace, name and message in lower case.
    search_text: String,
    composition: Box<Composition>,
}

impl Member {
    /// Keeps what the screens use of a Composition. The fleet works out its place in a rollout.
    pub fn new(mut composition: Composition) -> Self {
        let row = Row::of(&composition);
        let instance = member::object(&composition).map(|instance| instance.name);
        let cause = cause::fingerprint(&row, &[&row.name, &row.namespace, instance.as_ref().unwrap_or(&row.name)]);
        drop_unused_fields(&mut composition);
        Self {
            state: row.state(),
            cause,
            synthesizer: row.synthesizer.clone(),
            place: Place::default(),
            search_text: format!("{} {}", row.key(), row.message).to_lowercase(),
            row: row.into(),
            composition: composition.into(),
        }
    }

    /// Works out which Synthesizer the Composition picks, and its place in the rollout.
    pub(super) fn locate(&mut self, synthesizers: &Synthesizers, histories: &Histories, now: Timestamp) {
        let Ok(picked) = selector::pick_synthesizer(&self.composition.spec.synthesizer, synthesizers) else {
            self.synthesizer = self.row.synthesizer.clone();
            self.place = Place::default();
            return;
        };
        self.synthesizer = picked.metadata.name.as_ref().unwrap_or(&self.row.synthesizer).clone();

        let no_history = History::default();
        let history = histories.get(&self.synthesizer).unwrap_or(&no_history);
        self.place = Place::of(&self.composition, self.state, picked, history, now);
    }

    pub(super) fn picks_by_selector(&self) -> bool {
        self.row.synthesizer.is_empty()
    }

    pub(super) fn is_troubled(&self) -> bool {
        matches!(self.state, CompositionState::Stalled | CompositionState::Progressing | CompositionState::Deleting)
    }

    pub(super) fn mentions(&self, lower_case_text: &str) -> bool {
        self.search_text.contains(lower_case_text)
    }

    pub(super) fn is_selected_by(&self, labels: &Labels) -> bool {
        labels.selects(self.composition.metadata.labels.as_ref().unwrap_or(&BTreeMap::new()))
    }
}

/// Frees the large fields that no screen reads, since a fleet holds every Composition in memory.
fn drop_unused_fields(Composition { metadata, spec, status }: &mut Composition) {
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(LAST_APPLIED);
    }
    spec.instance = Default::default();
    spec.bindings = Vec::new();
    spec.synthesis_env = Vec::new();
    status.previous_synthesis = None;
    status.slice_states.clear();
    status.conditions = Vec::new();
    status.outputs = Default::default();
    status.lookups = Default::default();
    status.requests = Default::default();
    status.target.kinds = Vec::new();
}
