//! What a function is given.

use std::collections::BTreeMap;
use std::time::Duration;

use rondo_api::messages::ObjectRef;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

/// Takes a template's lookups from its thread to whoever answers them. A lookup that fails gets no answer.
pub type Asker = mpsc::UnboundedSender<(ObjectRef, oneshot::Sender<Value>)>;

/// An object that is bound to one of the Synthesizer's refs.
#[derive(Clone)]
pub struct Input {
    /// The key of the ref.
    pub key: String,
    /// The whole object.
    pub object: Value,
}

/// One run of a function. It is not `Debug`, because inputs may be Secrets.
#[derive(Clone, Default)]
pub struct Invocation {
    /// The Composition. Only templates see it.
    pub composition: Value,
    /// The inputs that were found, in the order of the refs.
    pub inputs: Vec<Input>,
    /// The keys of all optional refs, found or not.
    pub optional_refs: Vec<String>,
    /// Environment variables. The last value of a name wins.
    pub env: Vec<(String, String)>,
    /// `.Instance`. A program has it among its inputs.
    pub instance: Option<Value>,
    /// `.Generated`. A program has them among its inputs.
    pub generated: BTreeMap<String, String>,
    /// The outline of the names that a template may use; null if it may use any.
    pub names: Value,
    /// Where a template sends its lookups. Without this, they find nothing.
    pub asker: Option<Asker>,
    /// How long the run may take, reading its output included.
    pub timeout: Duration,
}
