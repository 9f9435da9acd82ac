//! What the synthesizer hands to the slicer. These types are serialised on the bus.

use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{Cause, FunctionResult, InputRevision, Lookups, Reach, Release, Time};
use rondo_objects::identity::{is_kind, is_secret, subject, unwrapped};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::codec::Content;
use crate::mask::Mask;
use crate::unwritten::UnwrittenStatus;

/// What a run of a function read and reported. It is recorded in the synthesis whether the run succeeded or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The UID of the Synthesizer that was run.
    pub synthesizer_uid: String,
    /// The generation of that Synthesizer.
    pub synthesizer_generation: i64,
    /// The inputs, if the run got as far as reading them all.
    pub inputs: Option<Vec<InputRevision>>,
    /// The function's messages, masked.
    pub results: Vec<FunctionResult>,
    /// When the function's pod was created, if it ran in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_creation: Option<Time>,
    /// For a chart, the install or upgrade that the output stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// Where the output's objects may be written, if that is limited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    /// What the function looked up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lookups: Lookups,
    /// What a chart has looked up although `spec.lookups` does not allow it. Only an import asks for this.
    #[serde(skip)]
    pub unlisted_lookups: Vec<ObjectRef>,
    /// What the Synthesizer's `spec.outputs` yielded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Map<String, Value>,
    /// The entries to add to `status.generated`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated: BTreeMap<String, String>,
    /// The dispatch of the synthesis, if the watcher had not written it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unwritten: Option<UnwrittenStatus>,
    /// Why the run gave no output, if a retry would give none either.
    #[serde(skip)]
    pub blocked: Option<Cause>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A run that has given a valid output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Synthesized {
    /// What the run read and reported.
    pub run: Run,
    /// The objects of the output.
    pub manifests: Vec<Content>,
}

/// Whether a function was given secret values, which it may then have copied into any object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretInputs {
    /// The function has read no Secret.
    None,
    /// The function has read at least one Secret.
    Some,
}

/// The objects as text. A Secret is marked for sealing, and so is every object if the function has read a Secret.
pub fn to_contents(objects: Vec<Value>, inputs: SecretInputs, mask: &Mask) -> Vec<Content> {
    let has_secret_inputs = inputs == SecretInputs::Some;
    let to_content = |object: Value| {
        let text = object.to_string();
        // This also covers a Patch of a Secret, and a Secret among hooks.
        let concerns_a_secret = unwrapped(&object).iter().any(|inner| is_kind(&subject(inner, "").kind, "", "Secret"));
        let secrets = if is_secret(&object) && !has_secret_inputs { Vec::new() } else { mask.found_in(&text) };
        Content { text, sealed: has_secret_inputs || concerns_a_secret, secrets }
    };
    objects.into_iter().map(to_content).collect()
}
