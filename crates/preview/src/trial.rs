//! A trial: a synthesis that is recorded nowhere. Whatever it reads comes from the user's files if they have it, and
//! otherwise from the cluster, if there is one.

use futures::future::try_join_all;
use rondo_api::messages::Job;
use rondo_api::{Composition, Ref, Synthesizer};
use rondo_cluster::Cluster;
use rondo_functions::generated::{Store, preview};
use rondo_functions::inputs::{absent, admit, read_one};
use rondo_functions::{Input, Problem, RunInputs, Runtime, Runtimes, synthesize, warning};
use rondo_objects::identity::{Key, subject};
use rondo_objects::lists;
use rondo_slices::codec::Content;
use rondo_slices::generated;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_status::inputs::{self, Lack};
use rondo_store::Tenancy;
use serde_json::Value;

use crate::{Diagnostic, FileObjects};

/// A Composition and the Synthesizer to run for it.
pub struct Trial<'a> {
    pub files: &'a FileObjects,
    pub composition: &'a Composition,
    /// The index in the files of the Composition, or of the Symphony or instance that it was made from.
    pub source: Option<usize>,
    pub synthesizer: &'a Synthesizer,
}

impl Trial<'_> {
    /// The inputs that exist, in the order of the refs.
    pub async fn inputs(&self, home: Option<&Cluster>, tenancy: &Tenancy) -> Result<Vec<Input>, Diagnostic> {
        let read = async |reference: &Ref| {
            let found = self.input(reference, home, tenancy).await;
            found.map_err(|problem| Diagnostic::new(self.source, &self.binding_pointer(reference), problem.message()))
        };
        let found = try_join_all(self.synthesizer.spec.refs.iter().map(read)).await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The JSON pointer of a ref's binding, or of all bindings if it has none.
    fn binding_pointer(&self, reference: &Ref) -> String {
        match self.composition.spec.bindings.iter().position(|binding| binding.key == reference.key) {
            Some(index) => format!("/spec/bindings/{index}"),
            None => "/spec/bindings".into(),
        }
    }

    async fn input(
        &self,
        reference: &Ref,
        home: Option<&Cluster>,
        tenancy: &Tenancy,
    ) -> Result<Option<Input>, Problem> {
        let Some(bound) = inputs::bound(reference, self.composition) else {
            return absent(reference, &Lack::Unbound);
        };

        if let Some(selector) = &reference.resource.selector {
            let live = match home {
                Some(home) => read_one(home, tenancy, self.composition, reference).await?,
                None => None,
            };
            let live = live.as_ref().map_or(&[][..], |input| lists::each(&input.object));
            let object = self.files.list(&inputs::kind(reference), &bound.namespace, selector, live);
            return Ok(Some(Input { key: reference.key.clone(), object }));
        }

        match (self.files.find(&inputs::kind(reference), &bound), home) {
            (Some((_, object)), _) => {
                admit(tenancy, self.composition, reference, &subject(object, ""))?;
                Ok(Some(Input { key: reference.key.clone(), object: object.clone() }))
            }
            (None, Some(home)) => read_one(home, tenancy, self.composition, reference).await,
            (None, None) => absent(reference, &Lack::NotGiven(bound)),
        }
    }

    /// The index of the Synthesizer in the files.
    pub fn synthesizer_source(&self) -> Option<usize> {
        self.files.position("Synthesizer", &Key::of(&self.synthesizer.metadata))
    }

    /// An error of the function, placed at the field of the Synthesizer that its message is about.
    pub fn function_error(&self, message: &str) -> Diagnostic {
        let pointer = field_at_fault(Runtime::of(&self.synthesizer.spec), message);
        Diagnostic::new(self.synthesizer_source(), pointer, message)
    }

    /// The Secret of generated values, with placeholders for those that are not stored. `None` if none are wanted.
    pub async fn generated(&self, home: Option<&Cluster>, tenancy: &Tenancy) -> Result<Option<Value>, Diagnostic> {
        let wanted = &self.synthesizer.spec.generate;
        if wanted.is_empty() {
            return Ok(None);
        }

        let diagnostic = |problem: Problem| Diagnostic::new(self.source, "", problem.message());
        let object = generated::secret(self.composition);
        let stored = match (self.files.find(&object.kind, &Key::new(&object.namespace, &object.name)), home) {
            (Some((_, secret)), _) => secret.clone(),
            (None, Some(home)) => {
                let store = Store::open(home, tenancy, self.composition).await;
                store.map_err(|error| diagnostic(Problem::request_failed("read the generated values", &error)))?.secret
            }
            (None, None) => Value::Null,
        };
        preview(self.composition, wanted, &stored).map(Some).map_err(diagnostic)
    }

    /// Runs the function. `mask` learns the Secrets among its inputs and outputs. If the whole synthesis awaits a
    /// value, there are no manifests, and `run` gets a warning.
    pub async fn call(
        &self,
        runtimes: &Runtimes<'_>,
        job: &Job,
        inputs: RunInputs,
        run: &mut Run,
        mask: &mut Mask,
    ) -> Result<Option<Vec<Content>>, Diagnostic> {
        match synthesize(runtimes, self.synthesizer, self.composition, job, inputs, run, mask).await {
            Err(Problem::Waiting(why)) => {
                run.results.push(warning(format!("nothing is synthesized yet: {}", mask.hide(&why))));
                Ok(None)
            }
            Err(problem) => Err(self.function_error(&mask.hide(problem.message()))),
            Ok(manifests) => Ok(Some(manifests)),
        }
    }
}

/// The JSON pointer of the field that an error of a function is about.
fn field_at_fault(runtime: Runtime<'_>, message: &str) -> &'static str {
    if message.contains("spec.patches[") {
        return "/spec/patches";
    }
    if message.starts_with("spec.outputs") {
        return "/spec/outputs";
    }
    match runtime {
        Runtime::Template(_) => "/spec/template",
        Runtime::Chart(_) if message.contains("template line ") => "/spec/helm/values",
        Runtime::Chart(_) => "/spec/helm/chart",
        Runtime::Program { .. } => "/spec/command",
    }
}
