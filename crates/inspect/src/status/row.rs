//! A Composition in a word and a sentence.

use rondo_api::{Composition, Time, reasons};
use rondo_objects::identity::{Key, current_uuid};
use rondo_objects::meta;
use serde::Serialize;

/// The status of a Composition whose present generation no watcher has seen.
const UNSEEN: &str = "Unseen";

/// A Composition in a word and a sentence.
#[derive(Clone, PartialEq, Serialize)]
pub struct Row {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Empty if a selector picks it.
    pub synthesizer: String,
    /// That of the current synthesis, if it records one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// The word.
    pub status: String,
    /// The sentence; empty if it is ready.
    pub message: String,
    /// Whether it needs a person.
    pub stalled: bool,
    /// The UUID of the current synthesis.
    synthesis: String,
    /// When that was made.
    pub synthesized: Option<Time>,
}

/// The few states that the status words fall into, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It needs a person.
    Stalled,
    /// It is not ready yet.
    Progressing,
    /// It is being deleted.
    Deleting,
    /// `spec.suspend` is set.
    Suspended,
    /// All of its objects have become ready.
    Ready,
}

impl Standing {
    /// All of them, in order.
    pub const ALL: [Self; 5] = [Self::Stalled, Self::Progressing, Self::Deleting, Self::Suspended, Self::Ready];
}

impl Row {
    /// The row of a Composition.
    pub fn of(composition: &Composition) -> Self {
        let (Key { namespace, name }, status) = (Key::of(&composition.metadata), &composition.status);
        let condition = |name: &str| status.conditions.iter().find(|condition| condition.r#type == name);
        // Eno writes neither a generation nor conditions.
        let seen = [0, meta::generation(&composition.metadata)].contains(&status.observed_generation);
        let (word, message) = match status.simplified.status.as_str() {
            word if word.is_empty() || !seen => (UNSEEN, "Rondo has not seen this generation yet"),
            reasons::READY => (reasons::READY, ""),
            word => (word, condition("Ready").map_or(&status.simplified.error, |ready| &ready.message).as_str()),
        };
        Self {
            namespace,
            name,
            synthesizer: composition.spec.synthesizer.name.clone(),
            revision: status.current_synthesis.as_ref().map(|current| current.revision).filter(|number| *number > 0),
            status: word.into(),
            message: message.into(),
            stalled: seen && condition("Stalled").is_some_and(|stalled| stalled.status == "True"),
            synthesis: current_uuid(composition).into(),
            synthesized: status.current_synthesis.as_ref().and_then(|current| current.synthesized.clone()),
        }
    }

    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// The state that its word falls into.
    pub fn standing(&self) -> Standing {
        match self.status.as_str() {
            reasons::READY => Standing::Ready,
            _ if self.stalled => Standing::Stalled,
            reasons::SUSPENDED => Standing::Suspended,
            reasons::DELETING | reasons::WAITING_ON_DEPENDENTS => Standing::Deleting,
            _ => Standing::Progressing,
        }
    }

    /// How long ago it was synthesized.
    pub fn age(&self) -> String {
        crate::text::age(self.synthesized.as_ref().map(|time| time.0))
    }
}
