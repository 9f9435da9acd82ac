//! What a function is given.

use std::time::Duration;

use serde_json::Value;

/// An object that is bound to one of the synthesizer's refs.
#[derive(Clone)]
pub struct Input {
    /// The key of the ref.
    pub key: String,
    /// The whole object.
    pub object: Value,
}

/// One run of a function. It is not `Debug`, because inputs may be Secrets.
#[derive(Clone)]
pub struct Invocation {
    /// The Composition. Only templates see it.
    pub composition: Value,
    /// The inputs that were found, in the order of the refs.
    pub inputs: Vec<Input>,
    /// The keys of all optional refs, found or not.
    pub optional_refs: Vec<String>,
    /// Environment variables. The last value of a name wins.
    pub env: Vec<(String, String)>,
    /// How long the run may take, reading its output included.
    pub timeout: Duration,
}
