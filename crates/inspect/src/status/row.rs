//! A Composition in a word and a sentence.

use rondo_api::{Composition, Time, reasons};
use rondo_objects::identity::{Key, current_uuid};
use rondo_objects::meta;
use rondo_status::conditions::{self, ConditionValues};
use serde::Serialize;

use crate::text;

/// The status word of a Composition whose present generation no watcher has seen.
const UNSEEN: &str = "Unseen";

/// A Composition as one row of a table.
#[derive(Clone, PartialEq, Serialize)]
pub struct Row {
    /// The Composition's namespace.
    pub namespace: String,
    /// The Composition's name.
    pub name: String,
    /// The name of the Synthesizer. It is empty if a selector picks the Synthesizer.
    pub synthesizer: String,
    /// The revision of the current synthesis, if that records one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// The status word, such as `Ready`.
    pub status: String,
    /// The sentence that explains the word. It is empty if the Composition is ready.
    pub message: String,
    /// Whether the Composition needs a person.
    pub stalled: bool,
    /// The UUID of the current synthesis.
    pub synthesis: String,
    /// When the current synthesis was made.
    pub synthesized: Option<Time>,
}

/// The few states that the status words fall into, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CompositionState {
    /// The Composition needs a person.
    Stalled,
    /// The Composition is not ready yet.
    Progressing,
    /// The Composition is being deleted.
    Deleting,
    /// `spec.suspend` is set.
    Suspended,
    /// All of the Composition's objects have become ready.
    Ready,
}

impl CompositionState {
    /// All states, in order.
    pub const ALL: [Self; 5] = [Self::Stalled, Self::Progressing, Self::Deleting, Self::Suspended, Self::Ready];
}

impl Row {
    /// The row of a Composition.
    pub fn of(composition: &Composition) -> Self {
        let Key { namespace, name } = Key::of(&composition.metadata);
        let status = &composition.status;
        let current = status.current_synthesis.as_ref();

        // Eno writes neither an observed generation nor conditions.
        let is_seen = [0, meta::generation(&composition.metadata)].contains(&status.observed_generation);
        let mut word = status.simplified.status.as_str();
        let message = if word.is_empty() || !is_seen {
            word = UNSEEN;
            "Rondo has not seen this generation yet"
        } else if word == reasons::READY {
            ""
        } else if let Some(ready) = conditions::find(&status.conditions, conditions::READY) {
            &ready.message
        } else {
            &status.simplified.error
        };

        Self {
            namespace,
            name,
            synthesizer: composition.spec.synthesizer.name.clone(),
            revision: current.map(|current| current.revision).filter(|number| *number > 0),
            status: word.into(),
            message: message.into(),
            stalled: is_seen && ConditionValues::of(&status.conditions).stalled,
            synthesis: current_uuid(composition).into(),
            synthesized: current.and_then(|current| current.synthesized.clone()),
        }
    }

    /// The Composition's namespace and name.
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// The state that the status word falls into.
    pub fn state(&self) -> CompositionState {
        match self.status.as_str() {
            reasons::READY => CompositionState::Ready,
            _ if self.stalled => CompositionState::Stalled,
            reasons::SUSPENDED => CompositionState::Suspended,
            reasons::DELETING | reasons::WAITING_ON_DEPENDENTS => CompositionState::Deleting,
            _ => CompositionState::Progressing,
        }
    }

    /// How long ago the current synthesis was made.
    pub fn age(&self) -> String {
        text::age(self.synthesized.as_ref().map(|time| time.0))
    }
}
