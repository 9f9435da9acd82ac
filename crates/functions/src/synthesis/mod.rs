//! One synthesis, from the inputs to valid manifests. These steps are the same for every kind of function:
//!
//! 1. Check that the inputs are bound within the Composition's reach (`reach`).
//! 2. Run the function, apply `spec.patches`, and mark the objects that await a value.
//! 3. Validate the objects, and mark those that must be sealed (`validate`).
//! 4. Check that the objects lie within the Composition's reach.
//! 5. Render `spec.outputs` (`outputs`).
//! 6. Refuse the lookups that were not allowed and that the output does not excuse.

mod invocation;
mod outputs;
mod reach;
#[cfg(test)]
mod tests;
mod validate;

use std::rc::Rc;

use rondo_api::messages::Job;
use rondo_api::{Composition, FunctionResult, Synthesizer, keys};
use rondo_objects::identity::{Identity, Key, is_patch, subject};
use rondo_slices::codec::Content;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_slices::{awaited, generated, stored};
use serde_json::Value;

pub use self::reach::BUILT_IN_NAMESPACES;
use crate::function::{Call, Function, Product};
use crate::lookup::{Answers, Resolver, SecretsRead};
use crate::output::warning;
use crate::{Input, Output, Problem, Runtime, Runtimes, patches};

/// The objects that a function is given.
#[derive(Default)]
pub struct RunInputs {
    /// The inputs that exist.
    pub inputs: Vec<Input>,
    /// The Secret of generated values, if the Synthesizer generates any.
    pub generated: Option<Value>,
}

/// Runs a Synthesizer's function for a Composition, and returns the manifests if they are valid.
///
/// Whether or not it succeeds, `run` gets what the status should record, and `mask` learns every secret value that
/// the run has met. Use that mask on the message of a [`Problem`].
pub async fn synthesize(
    runtimes: &Runtimes<'_>,
    synthesizer: &Synthesizer,
    composition: &Composition,
    job: &Job,
    RunInputs { inputs, generated }: RunInputs,
    run: &mut Run,
    mask: &mut Mask,
) -> Result<Vec<Content>, Problem> {
    let secrets = Rc::new(SecretsRead::new(mask.clone(), Key::of(&composition.metadata)));
    for object in inputs.iter().map(|input| &input.object).chain(&generated) {
        secrets.learn(object);
    }

    let lookups = Resolver::new(runtimes.clusters, runtimes.files, composition, &synthesizer.spec.lookups, secrets);
    let call = Call { synthesizer, composition, job, generated_secret: generated.as_ref(), lookups };
    let function = runtimes.function(Runtime::of(&synthesizer.spec));
    let result = Steps { call: &call, function: &*function, runtimes }.run_all(inputs, run, mask).await;

    run.lookups.objects.extend(call.lookups.records());
    mask.absorb(&call.lookups.secrets.mask());
    result
}

struct Steps<'a> {
    call: &'a Call<'a>,
    function: &'a dyn Function,
    runtimes: &'a Runtimes<'a>,
}

impl Steps<'_> {
    async fn run_all(&self, inputs: Vec<Input>, run: &mut Run, mask: &mut Mask) -> Result<Vec<Content>, Problem> {
        let call = self.call;
        reach::check_bindings(call).await?;

        let has_outputs = !call.synthesizer.spec.outputs.is_empty();
        let inputs_for_outputs = if has_outputs { inputs.clone() } else { Vec::new() };
        let produced = self.produce_manifests(inputs, run, mask).await;
        let mut manifests = produced.map_err(|problem| call.lookups.answers().blame_refusal(problem))?;

        run.reach = reach::confine(call, &mut manifests).await?;

        if has_outputs {
            if self.function.may_invent_secrets() {
                call.lookups.secrets.also_hide(mask);
            }
            outputs::render(call, inputs_for_outputs, self.runtimes.timeout, run).await?;
        }

        check_lookup_rights(&call.lookups.answers(), &manifests, &call.job.namespace)?;
        Ok(manifests)
    }

    /// Runs the function, and validates what it gives. `mask` learns the Secrets among the manifests.
    async fn produce_manifests(
        &self,
        inputs: Vec<Input>,
        run: &mut Run,
        mask: &mut Mask,
    ) -> Result<Vec<Content>, Problem> {
        let Call { synthesizer, composition, job, generated_secret, lookups } = self.call;
        let spec = &synthesizer.spec;

        let mut invocation = invocation::new(self.call, inputs, self.runtimes.timeout);
        if let Some(secret) = generated_secret {
            invocation.generated = generated::read_values(secret, &spec.generate).map_err(Problem::permanent)?;
        }

        let (mut output, patches) = match self.function.run(self.call, invocation, run).await? {
            Product::Unpatched(output) => (output, spec.patches.as_slice()),
            Product::Patched(output) => (output, [].as_slice()),
            Product::Reused(manifests) => {
                // Only `spec.outputs` could show these values, and parsing all sealed manifests takes time.
                if !spec.outputs.is_empty() {
                    learn_sealed_secrets(&manifests, mask);
                }
                return Ok(manifests);
            }
        };

        check_not_waiting(&mut output, &lookups.answers(), &job.namespace)?;
        patches::apply(patches, &mut output, &job.namespace).map_err(Problem::in_function)?;
        awaited::name_all(&mut output.items);
        warn_of_waiting_for_itself(&mut output.items, &lookups.answers(), &job.namespace);
        output.results.extend(unknown_rotations(composition, synthesizer));

        mask.absorb(&lookups.secrets.mask());
        validate::in_background(output, &job.namespace, &lookups.secrets, run, mask).await
    }
}

fn learn_sealed_secrets(manifests: &[Content], mask: &mut Mask) {
    for content in manifests.iter().filter(|content| content.sealed) {
        if let Ok(object) = serde_json::from_str(&content.text) {
            mask.learn(&object);
        }
    }
}

fn check_lookup_rights(answers: &Answers, manifests: &[Content], namespace: &str) -> Result<(), Problem> {
    // The manifests are parsed only if there is a lookup to excuse.
    if answers.check_rights(&[]).is_ok() {
        return Ok(());
    }
    let heads: Vec<Value> = manifests.iter().filter_map(|content| stored::head(&content.text).ok()).collect();
    answers.check_rights(&created_objects(&heads, namespace))
}

/// Makes the whole synthesis wait if a template awaits a value outside any object. The exception is a template that
/// has looked up one of its own objects: the value may come from that object, which must then be applied first.
fn check_not_waiting(output: &mut Output, answers: &Answers, namespace: &str) -> Result<(), Problem> {
    if let Some(why) = output.awaits.take()
        && !answers.asked_about_any(&created_objects(&output.items, namespace))
    {
        return Err(Problem::Waiting(why));
    }
    Ok(())
}

/// Adds a hint to each object that is held back for a value and that the function has itself looked up in vain.
fn warn_of_waiting_for_itself(items: &mut [Value], answers: &Answers, namespace: &str) {
    for item in items {
        if awaited::is_held(item) && answers.found_absent(&Identity::from(&subject(item, namespace))) {
            let why = item["metadata"]["annotations"][keys::AWAIT].as_str().unwrap_or_default();
            let why = format!("{why}; it is itself looked up, and if the value comes from it, it will wait for ever");
            awaited::hold(item, &why);
        }
    }
}

/// A warning for each value that the Composition asks to rotate, and that the Synthesizer does not generate.
fn unknown_rotations(composition: &Composition, synthesizer: &Synthesizer) -> Vec<FunctionResult> {
    let mut warnings = Vec::new();
    for key in generated::rotations(composition).unwrap_or_default().into_keys() {
        if !synthesizer.spec.generate.iter().any(|wanted| wanted.key == key) {
            let message = format!("{} names {key:?}, which spec.generate does not have", keys::ROTATE);
            warnings.push(warning(message));
        }
    }
    warnings
}

/// The objects that these manifests create. A Patch creates none.
fn created_objects(manifests: &[Value], namespace: &str) -> Vec<Identity> {
    let creating = manifests.iter().filter(|manifest| !is_patch(manifest));
    creating.map(|manifest| Identity::from(&subject(manifest, namespace))).collect()
}
