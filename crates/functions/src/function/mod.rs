//! Calls a Synthesizer's function in its runtime, and checks what comes back.

mod chart;
pub mod generated;
pub mod inputs;
mod problem;
mod program;
mod reach;
mod sight;
mod target;

use std::time::Duration;

pub use problem::Problem;
use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{Composition, FunctionResult, Synthesizer, SynthesizerSpec, keys};
use rondo_objects::identity::{Identity, is_patch, is_secret, subject};
use rondo_objects::lists;
use rondo_objects::words::shorten;
use rondo_slices::codec::Content;
use rondo_slices::conceal::without_secrets;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{self, Run};
use rondo_slices::{awaited, output, stored};
use rondo_status::lifecycle;
use rondo_typed::{member, outline};
use serde_json::{Value, json};
pub use target::Clusters;

use self::chart::Product;
use self::sight::Sight;
use crate::pool::Pods;
use crate::{Input, Invocation, Output, patches, template};

/// The most that `spec.outputs` may yield, as JSON.
const MAX_OUTPUTS: usize = 64 << 10;

/// Finds an object, or with an empty name a list.
pub type Files<'a> = &'a dyn Fn(&ObjectRef) -> Option<Value>;

/// What a function is given.
#[derive(Default)]
pub struct Given {
    /// The inputs that exist.
    pub inputs: Vec<Input>,
    /// The Secret of generated values, if the Synthesizer generates any.
    pub generated: Option<Value>,
}

/// What functions run with.
pub struct Runtimes<'a> {
    /// The time limit of one run.
    pub timeout: Duration,
    /// Where images run; without it their commands are children of this process.
    pub pods: Option<&'a Pods>,
    /// The clusters that lookups read; without them a chart sees Helm's defaults.
    pub clusters: Option<Clusters<'a>>,
    /// What the lookups of templates and programs find without clusters.
    pub files: Option<Files<'a>>,
    /// Whether commands may be run as children of this process.
    pub local_commands: bool,
    /// Whether a chart may be a folder of this machine.
    pub chart_folders: bool,
}

/// The manifests of a valid output. What else the run learns goes to `run`, and the Secrets that it meets to `mask`.
pub async fn call(
    runtimes: &Runtimes<'_>,
    synthesizer: &Synthesizer,
    composition: &Composition,
    job: &Job,
    given: Given,
    run: &mut Run,
    mask: &mut Mask,
) -> Result<Vec<Content>, Problem> {
    given.inputs.iter().map(|input| &input.object).chain(&given.generated).for_each(|object| mask.learn(object));
    let sight = Sight::new(runtimes, composition, &synthesizer.spec.lookups, mask.clone());
    let outcome = Call { runtimes, synthesizer, composition, job, sight: &sight }.run(given, run, mask).await;
    run.lookups.objects.extend(sight.looked_up());
    mask.absorb(&sight.secrets.borrow());
    outcome
}

/// One call of a function.
struct Call<'a, 'b> {
    runtimes: &'a Runtimes<'a>,
    synthesizer: &'a Synthesizer,
    composition: &'a Composition,
    job: &'a Job,
    sight: &'b Sight<'a>,
}

impl Call<'_, '_> {
    async fn run(&self, given: Given, run: &mut Run, mask: &mut Mask) -> Result<Vec<Content>, Problem> {
        let (spec, sight) = (&self.synthesizer.spec, self.sight);
        self.check_bindings().await?;
        let inputs_of_outputs = (!spec.outputs.is_empty()).then(|| given.inputs.clone());
        let mut manifests = match self.objects(given, run, mask).await {
            // A lookup that was not allowed has found nothing, which is then the likely cause.
            Err(problem @ (Problem::Lasting(_) | Problem::Waiting(_))) => {
                return Err(self.with_refusal(problem));
            }
            manifests => manifests?,
        };
        run.reach = self.confine(&mut manifests).await?;
        if let Some(inputs) = inputs_of_outputs {
            // A chart or a program may make up a password. What a template puts in a Secret comes from what it has read.
            if spec.template.is_none() {
                let sealed = manifests.iter().filter(|content| content.sealed);
                sealed
                    .filter_map(|content| serde_json::from_str(&content.text).ok())
                    .for_each(|object| mask.learn(&object));
                sight.secrets.borrow_mut().absorb(mask);
            }
            self.outputs(inputs, run).await?;
        }
        if sight.check_rights(&[]).is_err() {
            let heads = manifests.iter().filter_map(|content| stored::head(&content.text).ok());
            sight.check_rights(&self.identities(&Vec::from_iter(heads)))?;
        }
        Ok(manifests)
    }

    /// Renders `spec.outputs`, which sees no secret value.
    async fn outputs(&self, inputs: Vec<Input>, run: &mut Run) -> Result<(), Problem> {
        let secrets = self.sight.kept_from_outputs();
        let public = |Input { key, object }| Input { key, object: without_secrets(object, &secrets) };
        let call = self.invocation(inputs.into_iter().map(public).collect());
        let outputs =
            self.sight.serve(call, true, async |call| template::outputs(&self.synthesizer.spec.outputs, call).await);
        (run.outputs, run.lookups.awaited_outputs) = outputs.await.map_err(|problem| match problem {
            Problem::Lasting(why) => Problem::Lasting(format!("spec.outputs: {why}")),
            other => other,
        })?;
        run.lookups.awaited_outputs.truncate(32);
        let doubt = if secrets.is_empty() { "" } else { ", or that holds a value of a Secret and is hidden" };
        run.lookups.awaited_outputs.iter_mut().for_each(|why| *why = shorten(why, 256) + doubt);
        if json!(run.outputs).to_string().len() > MAX_OUTPUTS {
            return Err(Problem::Lasting(format!(
                "spec.outputs yields more than the limit of {} KiB",
                MAX_OUTPUTS >> 10
            )));
        }
        Ok(())
    }

    fn with_refusal(&self, problem: Problem) -> Problem {
        match self.sight.check_rights(&[]) {
            Ok(()) => problem,
            Err(refusal) => Problem::Lasting(format!("{}; without it: {}", refusal.message(), problem.message())),
        }
    }

    fn identities(&self, manifests: &[Value]) -> Vec<Identity> {
        let made = manifests.iter().filter(|manifest| !is_patch(manifest));
        made.map(|manifest| (&subject(manifest, &self.job.namespace)).into()).collect()
    }

    fn invocation(&self, inputs: Vec<Input>) -> Invocation {
        let mut visible = Composition { status: Default::default(), ..self.composition.clone() };
        (visible.metadata.managed_fields, visible.metadata.resource_version) = (None, None);
        let optional = self.synthesizer.spec.refs.iter().filter(|reference| reference.optional);
        Invocation {
            composition: json!(visible),
            instance: member::instance(self.composition, self.synthesizer),
            names: outline::of_template_data(&self.synthesizer.spec),
            inputs,
            optional_refs: optional.map(|reference| reference.key.clone()).collect(),
            env: environment(self.synthesizer, self.composition, self.job),
            timeout: self.runtimes.timeout,
            ..Invocation::default()
        }
    }

    async fn objects(&self, given: Given, run: &mut Run, mask: &mut Mask) -> Result<Vec<Content>, Problem> {
        let Self { runtimes, synthesizer, composition, job, sight } = *self;
        let (spec, mut invocation) = (&synthesizer.spec, self.invocation(given.inputs));
        let mut read_a_secret = given.generated.is_some()
            || invocation.inputs.iter().any(|input| lists::each(&input.object).iter().any(is_secret));
        if let Some(secret) = &given.generated {
            invocation.generated = rondo_slices::generated::values(secret, &spec.generate).map_err(Problem::Lasting)?;
        }
        let mut output = match (&spec.template, &spec.helm) {
            (Some(source), _) => sight.serve(invocation, false, async |call| template::run(source, call).await).await?,
            (_, Some(helm)) => {
                let (product, release) =
                    chart::call(runtimes, (synthesizer, helm), (composition, job), (invocation, sight), mask).await?;
                run.release = release;
                match product {
                    Product::New(output, looked_up) => {
                        read_a_secret |= looked_up;
                        output
                    }
                    Product::Same(manifests) => {
                        let current = composition.status.current_synthesis.iter();
                        run.results = current.flat_map(|current| current.results.clone()).collect();
                        return Ok(manifests);
                    }
                }
            }
            (None, None) => {
                let given_inputs = invocation.inputs.len();
                invocation.inputs.extend(given.generated.map(|secret| generated_input(&secret, spec)));
                invocation
                    .inputs
                    .extend(invocation.instance.take().map(|object| Input { key: member::INPUT.into(), object }));
                if invocation.inputs[given_inputs..]
                    .iter()
                    .any(|one| spec.refs.iter().any(|other| other.key == one.key))
                {
                    return Err(Problem::of_function(
                        "no ref may have the key \"generated\" beside spec.generate, or \"instance\" beside spec.api",
                    ));
                }
                program::call(runtimes, synthesizer, (composition, job), (invocation, sight), run).await?
            }
        };
        // What it awaits may be one of its own objects, which would never come if they all waited.
        if let Some(why) = output.awaits.take().filter(|_| !sight.has_asked_about(&self.identities(&output.items))) {
            return Err(Problem::Waiting(why));
        }
        // A chart's hooks are patched before they are sorted.
        if spec.helm.is_none() {
            patches::apply(&spec.patches, &mut output).map_err(Problem::of_function)?;
        }
        awaited::name_all(&mut output.items);
        for item in output.items.iter_mut().filter(|item| awaited::is_held(item)) {
            if sight.has_missed(&(&subject(item, &job.namespace)).into()) {
                let why = item["metadata"]["annotations"][keys::AWAIT].as_str().unwrap_or_default();
                let why =
                    format!("{why}; it is itself looked up, and if the value comes from it, it will wait for ever");
                awaited::hold(item, &why);
            }
        }
        let unknown = rondo_slices::generated::rotations(composition).unwrap_or_default().into_keys();
        let unknown = unknown.filter(|key| !spec.generate.iter().any(|one| one.key == *key));
        output.results.extend(unknown.map(|key| {
            crate::FunctionResult::new(
                "warning",
                format!("{} names {key:?}, which spec.generate does not have", keys::ROTATE),
            )
        }));

        // On another thread, since a large output would keep this one from its heartbeats.
        mask.absorb(&sight.secrets.borrow());
        let (mut learnt, namespace, sealed) =
            (mask.clone(), job.namespace.clone(), read_a_secret || sight.has_read_a_secret());
        let checking = move || (check(output, &namespace, sealed, &mut learnt), learnt);
        let checked = tokio::task::spawn_blocking(checking).await;
        let ((results, manifests), learnt) =
            checked.map_err(|_| Problem::Passing("checking the output panicked".into()))?;
        (run.results, *mask) = (results, learnt);
        manifests.map_err(Problem::Lasting)
    }
}

/// The generated values as a program gets them, without what changes from one run to the next.
fn generated_input(secret: &Value, spec: &SynthesizerSpec) -> Input {
    let data: Value = spec.generate.iter().map(|one| (one.key.clone(), secret["data"][&one.key].clone())).collect();
    let metadata = json!({"name": secret["metadata"]["name"], "namespace": secret["metadata"]["namespace"]});
    let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    Input { key: rondo_slices::generated::INPUT.into(), object }
}

/// The function's messages, and its manifests if they are valid. `mask` learns the Secrets among them.
fn check(
    output: Output,
    namespace: &str,
    read_a_secret: bool,
    mask: &mut Mask,
) -> (Vec<FunctionResult>, Result<Vec<Content>, String>) {
    let of_inputs = mask.clone();
    output.items.iter().for_each(|item| mask.learn(item));
    let results = output.results.into_iter().map(|one| FunctionResult {
        message: one.message,
        severity: one.severity,
        tags: one.tags,
    });
    let results = lifecycle::presentable(results.collect(), mask);
    let manifests = match lifecycle::first_error(&results) {
        Some(error) => Err(error.into()),
        None => output::validate(output.items, namespace)
            .map(|objects| synthesized::contents(objects, read_a_secret, &of_inputs))
            .map_err(|invalid| format!("Invalid output: {}", invalid.located(&output.origins))),
    };
    (results, manifests)
}

/// Eno's four variables, then the Composition's own under other names.
fn environment(synthesizer: &Synthesizer, composition: &Composition, job: &Job) -> Vec<(String, String)> {
    let fixed = [
        ("COMPOSITION_NAME", &job.name),
        ("COMPOSITION_NAMESPACE", &job.namespace),
        ("SYNTHESIS_UUID", &job.synthesis),
        ("IMAGE", &synthesizer.spec.image),
    ];
    let own = composition.spec.synthesis_env.iter().map(|variable| (variable.name.as_str(), &variable.value));
    let own = own.filter(|(name, _)| fixed.iter().all(|(taken, _)| taken != name));
    fixed.into_iter().chain(own).map(|(name, value)| (name.into(), value.clone())).collect()
}
