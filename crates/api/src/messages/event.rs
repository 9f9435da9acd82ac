//! What the stages report.

use serde::{Deserialize, Serialize};

use crate::kind::fields;

/// What happened. It is the `TYPE` in `rondo.event.TYPE.NS.NAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventType {
    /// A synthesis was recorded and queued.
    Dispatched,
    /// The function succeeded.
    Synthesized,
    /// Its output was stored and committed.
    Sliced,
    /// Objects were written, or all are now applied.
    Applied,
    /// All objects are ready.
    Ready,
    /// Somebody else changed an object.
    Drifted,
    /// A synthesis or an object failed.
    Failed,
    /// The Composition is gone.
    Deleted,
    /// A Synthesizer's rollout has entered another step or phase.
    Rollout,
}

impl EventType {
    /// The word in the subject.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dispatched => "dispatched",
            Self::Synthesized => "synthesized",
            Self::Sliced => "sliced",
            Self::Applied => "applied",
            Self::Ready => "ready",
            Self::Drifted => "drifted",
            Self::Failed => "failed",
            Self::Deleted => "deleted",
            Self::Rollout => "rollout",
        }
    }
}

/// A CloudEvent in structured JSON form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// `dev.rondo.` and the event's type.
    pub r#type: String,
    /// The Composition, as `namespace/name`; for a rollout, the Synthesizer's name.
    pub subject: String,
    /// The details.
    pub data: EventData,
    /// When it happened, in RFC 3339.
    pub time: String,
    /// The subject prefix and the stage, as in `/rondo/applier`.
    pub source: String,
    /// Unique to this event.
    pub id: String,
    /// The version of CloudEvents.
    pub specversion: String,
}

fields! {
    /// The details of an event.
    pub struct EventData {
        /// What happened, in words.
        message: String,
        /// The Composition's namespace.
        namespace: String,
        /// The Composition's name.
        name: String,
        /// The UUID of the synthesis.
        synthesis: String,
        /// The ids of the requests that caused it.
        #[serde(rename = "requestIDs")]
        request_ids: Vec<String>,
        /// What was done to objects; the first hundred.
        changes: Vec<ObjectChange>,
        /// The message version.
        version: u32,
    }
}

fields! {
    /// What was done to one object.
    pub struct ObjectChange {
        /// Such as `created`, `updated`, `recreated`, `adopted`, `patched`, `deleted` or `released`.
        action: String,
        /// The object, as `Kind namespace/name`.
        object: String,
    }
}

fields! {
    /// A message that could not be handled. Subject: `rondo.dead.STAGE`.
    pub struct DeadLetter {
        /// Why the message could not be handled.
        reason: String,
        /// The subject that it came on.
        subject: String,
        /// Its body; at most the first 64 KiB.
        body: String,
        /// The message version.
        version: u32,
    }
}
