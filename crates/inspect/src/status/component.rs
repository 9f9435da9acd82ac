//! One component of a Composition: its Synthesizer, an input, a dependency or an object.

use rondo_api::messages::ObjectRef;
use serde::Serialize;

/// How a component stands by Rondo's own records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The component has become ready.
    Ready,
    /// The component is next, and something has to happen first.
    Waiting,
    /// The component's turn has not come, or it plays no part.
    Idle,
    /// Something is wrong with the component.
    Failed,
}

impl State {
    pub(super) fn because(self, message: impl Into<String>) -> Explained {
        Explained { state: self, message: message.into() }
    }

    pub(super) fn unexplained(self) -> Explained {
        self.because("")
    }
}

/// A state, and a message that may be empty.
pub(super) struct Explained {
    pub state: State,
    pub message: String,
}

/// How a live object is at this moment. Readiness lasts once it is reached, and health does not.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "state", content = "message")]
pub enum Health {
    /// The object passes its readiness checks and the rules of kstatus.
    Healthy,
    /// The object fails them, for this reason.
    Unhealthy(String),
    /// The object could not be read.
    Unknown,
}

/// The Synthesizer, an input, a dependency or an object of a Composition.
#[derive(Serialize)]
pub struct Component {
    /// For an input, the key of its ref.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// The component's kind, namespace and name.
    #[serde(flatten)]
    pub object: ObjectRef,
    /// How the component stands.
    pub state: State,
    /// What the component waits for, or what is wrong with it.
    pub message: String,
    /// For an applied object, its live health, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// For an applied object, what somebody else has done to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<String>,
    /// For an object, the id by which its manifest can be asked for.
    #[serde(skip)]
    pub id: String,
    /// Whether the component is an object that is to be pruned.
    #[serde(skip)]
    pub unwanted: bool,
}

impl Component {
    pub(super) fn new(object: ObjectRef, Explained { state, message }: Explained) -> Self {
        Self {
            key: String::new(),
            object,
            state,
            message,
            health: None,
            drift: None,
            id: String::new(),
            unwanted: false,
        }
    }

    /// Why the object is unhealthy, if it has been ready before.
    pub fn relapse(&self) -> Option<&str> {
        match &self.health {
            Some(Health::Unhealthy(why)) if self.state == State::Ready => Some(why),
            _ => None,
        }
    }
}
