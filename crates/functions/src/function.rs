//! The trait that every kind of function implements.
//!
//! An implementation only produces objects. All that is the same for every function happens around it, in
//! `synthesis`: validation, sealing, reach, `spec.outputs` and the record of lookups. To add a kind of function,
//! implement `Function` and choose it in `runtime`.

use async_trait::async_trait;
use rondo_api::messages::Job;
use rondo_api::{Composition, Synthesizer};
use rondo_slices::codec::Content;
use rondo_slices::synthesized::Run;
use serde_json::Value;

use crate::lookup::Resolver;
use crate::{Invocation, Output, Problem};

/// Something that turns inputs into objects: a template, a chart or a program.
///
/// An implementation holds its own part of the Synthesizer's spec, and does not look at the other functions' parts.
#[async_trait(?Send)]
pub(crate) trait Function {
    /// Runs the function once. Dropping the future stops it.
    ///
    /// What the status should keep even if the function fails, such as the age of its pod, goes to `run`.
    async fn run(&self, call: &Call<'_>, invocation: Invocation, run: &mut Run) -> Result<Product, Problem>;

    /// Whether the function can make up a secret value, such as a random password. If so, the values of the Secrets in
    /// its output are hidden from `spec.outputs`, as those of the Secrets that it has read always are.
    fn may_invent_secrets(&self) -> bool {
        true
    }
}

/// What a function is run for, and its way to the cluster.
pub(crate) struct Call<'a> {
    pub synthesizer: &'a Synthesizer,
    pub composition: &'a Composition,
    pub job: &'a Job,
    /// The Secret of generated values, if the Synthesizer generates any.
    pub generated_secret: Option<&'a Value>,
    pub lookups: Resolver<'a>,
}

/// What a function has produced.
pub(crate) enum Product {
    /// New objects, to which `spec.patches` has yet to be applied.
    Unpatched(Output),
    /// New objects, to which the function has applied `spec.patches` itself.
    Patched(Output),
    /// The manifests of the current synthesis, which are still right and have been validated before.
    Reused(Vec<Content>),
}
