//! A synthesis that is recorded nowhere.

use futures::future::try_join_all;
use rondo_api::messages::Job;
use rondo_api::{Composition, FunctionResult, Ref, Synthesizer};
use rondo_cluster::Cluster;
use rondo_functions::Input;
use rondo_functions::function::generated::{Store, preview};
use rondo_functions::function::{self, Problem, Runtimes, inputs as reading};
use rondo_objects::identity::{Key, subject};
use rondo_objects::lists;
use rondo_slices::codec::Content;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_status::inputs::{self, Lack};
use rondo_store::Tenancy;
use serde_json::Value;

use super::{Fault, Given};

/// One Composition with its Synthesizer.
pub struct Trial<'a> {
    pub given: &'a Given,
    pub composition: &'a Composition,
    /// The index of the given object that it is, or is a variation of.
    pub source: Option<usize>,
    pub synthesizer: &'a Synthesizer,
}

impl Trial<'_> {
    /// The inputs: from the files, else from the cluster if there is one.
    pub async fn inputs(&self, home: Option<&Cluster>, tenancy: &Tenancy) -> Result<Vec<Input>, Fault> {
        let read = async |reference: &Ref| {
            let bindings = &self.composition.spec.bindings;
            let pointer = match bindings.iter().position(|binding| binding.key == reference.key) {
                Some(index) => format!("/spec/bindings/{index}"),
                None => "/spec/bindings".into(),
            };
            let found = self.input(reference, home, tenancy).await;
            found.map_err(|problem| Fault::new(self.source, &pointer, problem.message()))
        };
        Ok(try_join_all(self.synthesizer.spec.refs.iter().map(read)).await?.into_iter().flatten().collect())
    }

    async fn input(
        &self,
        reference: &Ref,
        home: Option<&Cluster>,
        tenancy: &Tenancy,
    ) -> Result<Option<Input>, Problem> {
        let Some(bound) = inputs::bound(reference, self.composition) else {
            return reading::absent(reference, &Lack::Unbound);
        };
        if let Some(selector) = &reference.resource.selector {
            let live = match home {
                Some(home) => reading::read_one(home, tenancy, self.composition, reference).await?,
                None => None,
            };
            let live = live.as_ref().map_or(&[][..], |input| lists::each(&input.object));
            let object = self.given.list(&inputs::kind(reference), &bound.namespace, selector, live);
            return Ok(Some(Input { key: reference.key.clone(), object }));
        }
        match (self.given.find(&inputs::kind(reference), &bound), home) {
            (Some((_, object)), _) => {
                reading::admit(tenancy, self.composition, reference, &subject(object, ""))?;
                Ok(Some(Input { key: reference.key.clone(), object: object.clone() }))
            }
            (None, Some(home)) => reading::read_one(home, tenancy, self.composition, reference).await,
            (None, None) => reading::absent(reference, &Lack::NotGiven(bound)),
        }
    }

    /// The index of the Synthesizer among the given objects.
    pub fn synthesizer_source(&self) -> Option<usize> {
        self.given.position("Synthesizer", &Key::of(&self.synthesizer.metadata))
    }

    /// A fault of the function.
    pub fn fault(&self, message: &str) -> Fault {
        let spec = &self.synthesizer.spec;
        let pointer = match (&spec.template, &spec.helm) {
            _ if message.contains("spec.patches[") => "/spec/patches",
            _ if message.starts_with("spec.outputs") => "/spec/outputs",
            (Some(_), _) => "/spec/template",
            (None, Some(_)) if message.contains("template line ") => "/spec/helm/values",
            (None, Some(_)) => "/spec/helm/chart",
            (None, None) => "/spec/command",
        };
        Fault::new(self.synthesizer_source(), pointer, message)
    }

    /// The Secret of generated values: from the files, else from the cluster, with placeholders for the rest.
    pub async fn generated(&self, home: Option<&Cluster>, tenancy: &Tenancy) -> Result<Option<Value>, Fault> {
        let (wanted, object) = (&self.synthesizer.spec.generate, rondo_slices::generated::secret(self.composition));
        let fault = |problem: Problem| Fault::new(self.source, "", problem.message());
        let stored = match (self.given.find(&object.kind, &Key::new(&object.namespace, &object.name)), home) {
            _ if wanted.is_empty() => return Ok(None),
            (Some((_, secret)), _) => secret.clone(),
            (None, Some(home)) => {
                let store = Store::open(home, tenancy, self.composition).await;
                store.map_err(|error| fault(Problem::of("read the generated values", &error)))?.secret
            }
            (None, None) => Value::Null,
        };
        preview(self.composition, wanted, &stored).map(Some).map_err(fault)
    }

    /// Runs the function. `mask` learns the Secrets among its inputs and outputs. If it all awaits a value, there is
    /// only a warning.
    pub async fn call(
        &self,
        runtimes: &Runtimes<'_>,
        job: &Job,
        given: function::Given,
        run: &mut Run,
        mask: &mut Mask,
    ) -> Result<Option<Vec<Content>>, Fault> {
        match function::call(runtimes, self.synthesizer, self.composition, job, given, run, mask).await {
            Err(Problem::Waiting(why)) => {
                run.results.push(warning(format!("nothing is synthesized yet: {}", mask.hide(&why))));
                Ok(None)
            }
            result => result.map(Some).map_err(|problem| self.fault(&mask.hide(problem.message()))),
        }
    }
}

pub fn warning(message: String) -> FunctionResult {
    FunctionResult { message, severity: "warning".into(), ..Default::default() }
}
