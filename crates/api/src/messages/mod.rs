//! The JSON messages on the bus.

mod event;
mod work;

pub use event::*;
pub use work::*;

/// The version of the messages that this release writes and reads.
pub const VERSION: u32 = 1;

/// Forces a new synthesis of one Composition, or of all that use a Synthesizer. Subject: `rondo.request.synthesize`.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// The Composition's namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The Composition's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The Synthesizer's name, instead of a Composition.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub synthesizer: String,
    /// Makes a repeat harmless, and appears in the events that the request causes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The message version; the present one by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
}
