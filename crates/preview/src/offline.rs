//! `rondo render`: synthesizes from files alone, with no cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, FunctionResult, Symphony, Synthesizer, keys};
use rondo_functions::inputs::revisions;
use rondo_functions::{BUILT_IN_NAMESPACES, RunInputs, Runtimes, warning};
use rondo_manifest::policy::{self, PruneLimit};
use rondo_objects::identity::{self, Key};
use rondo_objects::{names, scope, selector};
use rondo_reconcile::order;
use rondo_schedule::symphony;
use rondo_slices::awaited;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_status::{dependencies, inputs};
use rondo_store::Tenancy;
use rondo_typed::member;
use serde_json::{Map, Value};

use crate::trial::Trial;
use crate::{Diagnostic, FileObjects, instances};

/// The result of rendering one Composition.
pub struct Rendered {
    /// The kind and name of the Composition, or of its instance.
    pub subject: String,
    /// What the function reported.
    pub results: Vec<FunctionResult>,
    /// What `spec.outputs` yields.
    pub outputs: Map<String, Value>,
    /// The objects in the function's order, or why there are none.
    pub outcome: Result<Vec<Value>, Diagnostic>,
}

impl Rendered {
    fn failed(subject: String, error: Diagnostic) -> Self {
        Self { subject, results: Vec::new(), outputs: Map::new(), outcome: Err(error) }
    }
}

/// A Composition to render.
struct Subject {
    /// The index in the files of the Composition, or of the Symphony or instance that it was made from.
    source: usize,
    composition: Composition,
}

/// What all Compositions are rendered with.
struct OfflineRenderer<'a> {
    files: &'a FileObjects,
    runtimes: Runtimes<'a>,
    synthesizers: BTreeMap<String, Synthesizer>,
    compositions: BTreeMap<Key, &'a Composition>,
}

/// Synthesizes every Composition of the files, and those of their Symphonies and instances.
pub async fn render(files: &FileObjects, timeout: Duration, run_commands: bool) -> Vec<Rendered> {
    let look_up = |object: &ObjectRef, live| files.look_up(object, live);
    let runtimes = Runtimes {
        timeout,
        pods: None,
        clusters: None,
        files: Some(&look_up),
        local_commands: run_commands,
        chart_folders: true,
    };
    match render_all(files, runtimes).await {
        Ok(rendered) => rendered,
        Err(unreadable) => vec![Rendered::failed("the object".into(), unreadable)],
    }
}

/// Fails if one of Rondo's objects among the files cannot be read.
async fn render_all(files: &FileObjects, runtimes: Runtimes<'_>) -> Result<Vec<Rendered>, Diagnostic> {
    let mut rendered = Vec::new();
    let mut subjects = Vec::new();
    for (source, composition) in files.all::<Composition>("Composition")? {
        subjects.push(Subject { source, composition });
    }

    for (source, symphony) in files.all::<Symphony>("Symphony")? {
        let foreseen = symphony::foresee(&symphony, Vec::new());
        subjects.extend(foreseen.members.into_iter().map(|composition| Subject { source, composition }));
        if !foreseen.error.is_empty() {
            let error = Diagnostic::new(Some(source), "/spec/variations", foreseen.error);
            rendered.push(Rendered::failed(format!("Symphony {}", Key::of(&symphony.metadata)), error));
        }
    }

    let synthesizers = files.all::<Synthesizer>("Synthesizer")?;
    for instance in instances::in_files(files, synthesizers.iter().map(|(_, synthesizer)| synthesizer)) {
        let mut composition = instance.composition(None);
        member::conform(&mut composition, instance.synthesizer);
        subjects.push(Subject { source: instance.index, composition });
    }
    subjects.sort_by_key(|subject| subject.source);

    let renderer = OfflineRenderer {
        files,
        runtimes,
        synthesizers: synthesizers.into_iter().map(|(_, one)| (Key::of(&one.metadata).name, one)).collect(),
        compositions: subjects.iter().map(|one| (Key::of(&one.composition.metadata), &one.composition)).collect(),
    };
    let parallelism = std::thread::available_parallelism().map_or(1, usize::from);
    let renderings = stream::iter(&subjects).map(|subject| renderer.render(subject)).buffered(parallelism);
    rendered.extend(renderings.collect::<Vec<_>>().await);
    Ok(rendered)
}

impl OfflineRenderer<'_> {
    async fn render(&self, Subject { source, composition }: &Subject) -> Rendered {
        let mut run = Run::default();
        let outcome = self.objects(Some(*source), composition, &mut run).await;
        let subject = match member::object(composition) {
            Some(instance) => identity::describe(&instance),
            None => format!("Composition {}", Key::of(&composition.metadata)),
        };
        Rendered { subject, results: run.results, outputs: run.outputs, outcome }
    }

    async fn objects(
        &self,
        source: Option<usize>,
        composition: &Composition,
        run: &mut Run,
    ) -> Result<Vec<Value>, Diagnostic> {
        self.check_composition(source, composition)?;
        let synthesizer = selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers)
            .map_err(|why| Diagnostic::new(source, "/spec/synthesizer", format!("in these files, {why}")))?;
        let trial = Trial { files: self.files, composition, source, synthesizer };

        let tenancy = Tenancy::default();
        let found = trial.inputs(None, &tenancy).await?;
        if let Some(why) = inputs::out_of_lockstep(&revisions(&found), synthesizer, composition) {
            return Err(Diagnostic::new(source, "/spec/bindings", why));
        }
        let run_inputs = RunInputs { inputs: found, generated: trial.generated(None, &tenancy).await? };

        // A fixed UUID, so that the same files give the same output.
        let job = identity::job(composition, &uuid::Uuid::nil().to_string());
        let mut mask = Mask::default();
        let manifests = trial.call(&self.runtimes, &job, run_inputs, run, &mut mask).await?.unwrap_or_default();

        let mut objects = Vec::new();
        for content in manifests {
            let manifest = serde_json::from_str(&content.text)
                .map_err(|_| trial.function_error("an object is nested too deeply"))?;
            objects.extend_from_slice(identity::unwrapped(&manifest));
        }
        scope::default_namespaces(&mut objects, &job.namespace);

        let mut notes = leave_out_awaited(&mut objects);
        notes.extend(run.lookups.awaited_outputs.iter().map(|why| format!("an output is left out: {why}")));
        notes.extend(inputs::idle_bindings(composition, &synthesizer.spec.refs));
        run.results.extend(notes.iter().map(|note| warning(mask.hide(note))));

        match self.reason_apply_would_fail(&objects, &job.namespace) {
            Some(why) => Err(trial.function_error(&mask.hide(&why))),
            None => Ok(objects),
        }
    }

    /// Refuses malformed annotations, and dependencies that form a cycle.
    fn check_composition(&self, source: Option<usize>, composition: &Composition) -> Result<(), Diagnostic> {
        policy::of_composition(composition, PruneLimit::None)
            .map_err(|malformed| Diagnostic::new(source, &malformed.pointer(), &malformed))?;
        if let Some(cycle) = dependencies::cycle(composition, &|key| self.compositions.get(key).copied()) {
            let why = dependencies::explain(&Default::default(), Some(&cycle));
            return Err(Diagnostic::new(source, "/spec/dependsOn", why));
        }
        Ok(())
    }

    /// Finds an invalid name, or an object that would be applied before its Namespace.
    fn reason_apply_would_fail(&self, objects: &[Value], own_namespace: &str) -> Option<String> {
        let namespace_exists =
            |name: &str| BUILT_IN_NAMESPACES.contains(&name) || name == own_namespace || self.files.has_namespace(name);
        names::first_refused(objects).or_else(|| order::before_its_namespace(objects, namespace_exists))
    }
}

/// Removes the objects that await a value, and returns a note for each. Half a manifest must not reach whatever applies
/// the output.
fn leave_out_awaited(objects: &mut Vec<Value>) -> Vec<String> {
    let mut notes = Vec::new();
    for object in objects.extract_if(.., |object| awaited::is_held(object)) {
        let why = object["metadata"]["annotations"][keys::AWAIT].as_str().unwrap_or_default();
        notes.push(format!("{} is left out: {why}", identity::describe(&identity::subject(&object, ""))));
    }
    notes
}

#[cfg(test)]
mod tests {
    use rondo_api::API_VERSION;
    use serde_json::json;

    use super::*;

    /// Renders a ConfigMap, and its Namespace in a later readiness group.
    async fn render_before_its_namespace(name: &str) -> Result<Vec<Value>, Diagnostic> {
        let late = json!({"name": name, "annotations": {keys::READINESS_GROUP: "1"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": late});
        let inside = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": name}});
        let metadata = json!({"name": "a"});
        let object = |kind, spec| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
        let files = vec![
            object("Synthesizer", json!({"template": format!("{namespace}\n{inside}")})),
            object("Composition", json!({"synthesizer": {"name": "a"}})),
        ];
        render(&FileObjects::offline(files, "shop"), Duration::from_secs(120), false).await.remove(0).outcome
    }

    #[tokio::test]
    async fn an_object_need_not_wait_for_a_namespace_that_every_cluster_has() {
        assert!(render_before_its_namespace("new").await.is_err());
        for name in BUILT_IN_NAMESPACES {
            assert!(render_before_its_namespace(name).await.is_ok(), "{name}");
        }
    }
}
