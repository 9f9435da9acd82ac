//! What the synthesizer hands to the slicer.

use std::collections::BTreeMap;

use rondo_api::{Cause, FunctionResult, InputRevision, Lookups, Release, Time};
use rondo_objects::identity::{is_kind, is_secret, subject, unwrapped};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::codec::Content;
use crate::mask::Mask;

/// What a run read and reported. It goes into the synthesis whether the run succeeded or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The UID of the Synthesizer.
    pub synthesizer_uid: String,
    /// Its generation.
    pub synthesizer_generation: i64,
    /// The inputs, if the run got as far as reading them all.
    pub inputs: Option<Vec<InputRevision>>,
    /// The function's messages, masked.
    pub results: Vec<FunctionResult>,
    /// When the pod that ran it was created, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_creation: Option<Time>,
    /// For a chart, the install or upgrade that the output stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// Where its objects may lie, if that is limited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<rondo_api::Reach>,
    /// What it looked up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lookups: Lookups,
    /// What `spec.outputs` yielded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Map<String, Value>,
    /// What `status.generated` gains.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated: BTreeMap<String, String>,
    /// Why it gave no output, if no retry would.
    #[serde(skip)]
    pub blocked: Option<Cause>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The valid output of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Synthesized {
    /// What the run read and reported.
    pub run: Run,
    /// The objects.
    pub manifests: Vec<Content>,
}

/// The objects as text. A Secret is marked for sealing, and so is everything if a Secret was among the inputs.
pub fn contents(objects: Vec<Value>, read_a_secret: bool, secrets: &Mask) -> Vec<Content> {
    let content = |object: Value| {
        let text = object.to_string();
        let about_a_secret = unwrapped(&object).iter().any(|one| is_kind(&subject(one, "").kind, "", "Secret"));
        let secrets = if is_secret(&object) && !read_a_secret { Vec::new() } else { secrets.found_in(&text) };
        Content { sealed: read_a_secret || about_a_secret, secrets, text }
    };
    objects.into_iter().map(content).collect()
}
