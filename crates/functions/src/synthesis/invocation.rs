//! Builds what a function, or `spec.outputs`, is given.

use std::time::Duration;

use rondo_api::Composition;
use rondo_typed::{member, outline};
use serde_json::{Value, json};

use crate::function::Call;
use crate::{Input, Invocation};

/// An invocation without the generated values, which `spec.outputs` may not see.
pub(super) fn new(call: &Call<'_>, inputs: Vec<Input>, timeout: Duration) -> Invocation {
    let spec = &call.synthesizer.spec;
    let optional_refs = spec.refs.iter().filter(|reference| reference.optional);
    Invocation {
        composition: visible_part(call.composition),
        instance: member::instance(call.composition, call.synthesizer),
        names: outline::of_template_data(spec),
        inputs,
        optional_refs: optional_refs.map(|reference| reference.key.clone()).collect(),
        env: environment(call),
        timeout,
        ..Invocation::default()
    }
}

/// The Composition without the fields that change each time Rondo writes its status.
fn visible_part(composition: &Composition) -> Value {
    let mut visible = Composition { status: Default::default(), ..composition.clone() };
    visible.metadata.managed_fields = None;
    visible.metadata.resource_version = None;
    json!(visible)
}

/// The four variables that Eno sets, and then the Composition's own, which cannot override them.
fn environment(call: &Call<'_>) -> Vec<(String, String)> {
    let fixed = [
        ("COMPOSITION_NAME", &call.job.name),
        ("COMPOSITION_NAMESPACE", &call.job.namespace),
        ("SYNTHESIS_UUID", &call.job.synthesis),
        ("IMAGE", &call.synthesizer.spec.image),
    ];
    let mut variables: Vec<_> = fixed.iter().map(|&(name, value)| (name.to_owned(), value.clone())).collect();
    for variable in &call.composition.spec.synthesis_env {
        if fixed.iter().all(|(name, _)| *name != variable.name) {
            variables.push((variable.name.clone(), variable.value.clone()));
        }
    }
    variables
}
