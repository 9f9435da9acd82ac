//! Synthesizes from files alone.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, FunctionResult, Symphony, Synthesizer, keys};
use rondo_functions::function::{self, Runtimes};
use rondo_manifest::policy::{self, PruneLimit};
use rondo_objects::identity::{self, Key};
use rondo_objects::{names, scope, selector};
use rondo_reconcile::order;
use rondo_schedule::symphony;
use rondo_slices::awaited;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_status::{dependencies, inputs};
use rondo_typed::member;
use serde_json::{Map, Value};

use super::synthesis::{Trial, warning};
use super::{Fault, Given, instances};

/// What one Composition gives.
pub struct Rendered {
    /// The Composition, in words.
    pub subject: String,
    /// What its function reported.
    pub results: Vec<FunctionResult>,
    /// What `spec.outputs` yields.
    pub outputs: Map<String, Value>,
    /// Its objects, in the function's order.
    pub outcome: Result<Vec<Value>, Fault>,
}

impl Rendered {
    fn failed(subject: String, fault: Fault) -> Self {
        Self { subject, results: Vec::new(), outputs: Map::new(), outcome: Err(fault) }
    }
}

struct Scene<'a> {
    given: &'a Given,
    runtimes: Runtimes<'a>,
    synthesizers: BTreeMap<String, Synthesizer>,
    compositions: BTreeMap<Key, &'a Composition>,
}

/// Synthesizes every Composition that is given, or that a given Symphony or instance has.
pub async fn render(given: &Given, timeout: Duration, run_commands: bool) -> Vec<Rendered> {
    render_all(given, timeout, run_commands)
        .await
        .unwrap_or_else(|fault| vec![Rendered::failed("the object".into(), fault)])
}

async fn render_all(given: &Given, timeout: Duration, run_commands: bool) -> Result<Vec<Rendered>, Fault> {
    let (mut compositions, mut rendered) = (given.all::<Composition>("Composition")?, Vec::new());
    for (source, symphony) in given.all::<Symphony>("Symphony")? {
        let foreseen = symphony::foresee(&symphony, Vec::new());
        compositions.extend(foreseen.members.into_iter().map(|member| (source, member)));
        if !foreseen.error.is_empty() {
            let fault = Fault::new(Some(source), "/spec/variations", foreseen.error);
            rendered.push(Rendered::failed(format!("Symphony {}", Key::of(&symphony.metadata)), fault));
        }
    }
    let synthesizers = given.all::<Synthesizer>("Synthesizer")?;
    for (source, synthesizer, crd) in instances::among(given, synthesizers.iter().map(|(_, one)| one)) {
        let mut composition = instances::composition(given.object(source), &crd, synthesizer, None);
        member::conform(&mut composition, synthesizer);
        compositions.push((source, composition));
    }
    compositions.sort_by_key(|(source, _)| *source);
    let files = |object: &ObjectRef| given.look_up(object);
    let scene = Scene {
        given,
        runtimes: Runtimes {
            timeout,
            pods: None,
            clusters: None,
            files: Some(&files),
            local_commands: run_commands,
            chart_folders: true,
        },
        synthesizers: synthesizers.into_iter().map(|(_, one)| (Key::of(&one.metadata).name, one)).collect(),
        compositions: compositions.iter().map(|(_, one)| (Key::of(&one.metadata), one)).collect(),
    };
    let render = async |(source, composition): &(usize, Composition)| {
        let mut run = Run::default();
        let outcome = scene.render(Some(*source), composition, &mut run).await;
        Rendered {
            subject: member::object(composition)
                .map_or(format!("Composition {}", Key::of(&composition.metadata)), |one| identity::describe(&one)),
            results: run.results,
            outputs: run.outputs,
            outcome,
        }
    };
    let width = std::thread::available_parallelism().map_or(1, usize::from);
    rendered.extend(stream::iter(&compositions).map(render).buffered(width).collect::<Vec<_>>().await);
    Ok(rendered)
}

impl Scene<'_> {
    async fn render(
        &self,
        source: Option<usize>,
        composition: &Composition,
        run: &mut Run,
    ) -> Result<Vec<Value>, Fault> {
        policy::of_composition(composition, PruneLimit::None)
            .map_err(|malformed| Fault::new(source, &malformed.pointer(), &malformed))?;
        if let Some(cycle) = dependencies::cycle(composition, &|key| self.compositions.get(key).copied()) {
            return Err(Fault::new(
                source,
                "/spec/dependsOn",
                dependencies::explain(&Default::default(), Some(&cycle)),
            ));
        }
        let synthesizer = selector::synthesizer(&composition.spec.synthesizer, &self.synthesizers)
            .map_err(|why| Fault::new(source, "/spec/synthesizer", format!("in these files, {why}")))?;
        let trial = Trial { given: self.given, composition, source, synthesizer };
        let found = trial.inputs(None, &Default::default()).await?;
        let revisions: Vec<_> = found.iter().map(|input| inputs::revision_of(&input.key, &input.object)).collect();
        if let Some(why) = inputs::out_of_lockstep(&revisions, synthesizer, composition) {
            return Err(Fault::new(source, "/spec/bindings", why));
        }

        // A fixed UUID, so that the same files give the same output.
        let (job, mut mask) = (identity::job(composition, &uuid::Uuid::nil().to_string()), Mask::default());
        let given = function::Given { inputs: found, generated: trial.generated(None, &Default::default()).await? };
        let contents = trial.call(&self.runtimes, &job, given, run, &mut mask).await?.unwrap_or_default();
        let objects: Result<Vec<Value>, _> = contents.iter().map(|one| serde_json::from_str(&one.text)).collect();
        let objects = objects.map_err(|_| trial.fault("an object is nested too deeply"))?;
        let mut objects = Vec::from_iter(objects.iter().flat_map(identity::unwrapped).cloned());
        scope::default_namespaces(&mut objects, &job.namespace);
        // Half a manifest must not reach whatever applies the output.
        let held = Vec::from_iter(objects.extract_if(.., |object| awaited::is_held(object)).map(|object| {
            let why = object["metadata"]["annotations"][keys::AWAIT].as_str().unwrap_or_default();
            format!("{} is left out: {why}", identity::describe(&identity::subject(&object, "")))
        }));
        let outputs = run.lookups.awaited_outputs.iter().map(|why| format!("an output is left out: {why}"));
        let notes = held.into_iter().chain(outputs).chain(inputs::idle_bindings(composition, &synthesizer.spec.refs));
        run.results.extend(notes.map(|note| warning(mask.hide(&note))));
        let kind = identity::kind("v1", "Namespace");
        let exists = |name: &str| {
            ["default", "kube-system", &job.namespace].contains(&name)
                || self.given.find(&kind, &Key::new("", name)).is_some()
        };
        match names::first_refused(&objects).or_else(|| order::before_its_namespace(&objects, exists)) {
            Some(why) => Err(trial.fault(&mask.hide(&why))),
            None => Ok(objects),
        }
    }
}
