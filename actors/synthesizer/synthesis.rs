//! Runs the function of one synthesis, and passes on what came of it.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use rondo_api::messages::{EventType, Job};
use rondo_api::{Composition, Synthesis, Synthesizer as Definition};
use rondo_bus::PayloadError;
use rondo_functions::snapshots::substitute;
use rondo_functions::{Clusters, Problem, RunInputs, Runtimes, inputs, synthesize};
use rondo_objects::meta;
use rondo_objects::words::count;
use rondo_slices::codec::{Cipher, Content};
use rondo_slices::keys::Keys;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{Run, Synthesized};
use rondo_status::inputs::out_of_lockstep;
use rondo_status::refresh;

use super::Synthesizer;
use super::generated::{GeneratedValues, Purpose};
use super::problems::record_or_retry;
use crate::runtime::context::says;
use crate::runtime::worker::{Attempt, Failure};

/// What a function is run for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub definition: &'a Definition,
    pub composition: &'a Composition,
    /// The snapshots that stand in for deferred inputs, by the keys of their refs.
    pub snapshots: &'a BTreeMap<String, i64>,
    pub job: &'a Job,
}

/// What came of a run.
pub struct FinishedRun {
    /// What the status should record. If there is no output, this says why.
    pub run: Run,
    pub output: Option<ValidOutput>,
}

pub struct ValidOutput {
    manifests: Vec<Content>,
    /// The keys with which the manifests are sealed on the bus.
    keys: Arc<Keys>,
}

impl Synthesizer {
    /// Runs the function of a synthesis. This fails only if the message is to come again.
    pub(super) async fn run(
        &self,
        composition: &Composition,
        synthesis: &Synthesis,
        job: &Job,
        attempt: &Attempt,
    ) -> Result<FinishedRun, Failure> {
        let mut run = Run::default();
        let mut mask = Mask::default();
        let keys = self.current_keys().await;

        let rendering = async {
            let definition = self.definitions.get(&self.context, composition, synthesis).await?;
            run.synthesizer_uid = meta::uid(&definition.metadata).into();
            run.synthesizer_generation = meta::generation(&definition.metadata);
            let keys = keys.clone()?;
            let subject = Subject { definition: &definition, composition, snapshots: &synthesis.snapshots, job };
            let manifests = self.render(subject, Purpose::Synthesis, &mut run, &mut mask).await?;
            Ok(ValidOutput { manifests, keys })
        };
        let output = match rendering.await {
            Ok(output) => Ok(output),
            Err(problem) => Err(record_or_retry(problem, attempt.failures, &mask, &mut run)?),
        };

        // A later refresh compares its own result with this digest.
        if let Ok(keys) = keys
            && !run.lookups.objects.is_empty()
        {
            run.lookups.digest = match &output {
                Ok(output) => refresh::digest_of_output(&output.manifests, job, &keys.hash_key()),
                Err(message) => refresh::digest_of_failure(message, job, &keys.hash_key()),
            };
        }
        Ok(FinishedRun { run, output: output.ok() })
    }

    /// Hands an output to the slicer, or records that there is none.
    pub(super) async fn conclude(
        &self,
        composition: Composition,
        synthesis: &Synthesis,
        job: &Job,
        FinishedRun { mut run, output }: FinishedRun,
        attempt: &Attempt,
    ) -> Result<(), Failure> {
        let context = &*self.context;
        if let Some(ValidOutput { manifests, keys }) = output {
            let objects = says(count(manifests.len(), "object"));
            let problem = match context.send_output(job, Synthesized { run: run.clone(), manifests }, keys).await {
                Ok(()) => {
                    context.report(EventType::Synthesized, &composition, synthesis, objects).await;
                    return Ok(());
                }
                Err(PayloadError::Unfit(why)) => Problem::permanent(why),
                Err(error) => Problem::Transient(error.to_string()),
            };
            record_or_retry(problem, attempt.failures, &Mask::default(), &mut run)?;
        }
        Ok(context.fail_synthesis(composition, job, &run).await?)
    }

    /// Reads the inputs and the generated values, and runs the function.
    pub(super) async fn render(
        &self,
        Subject { definition, composition, snapshots, job }: Subject<'_>,
        purpose: Purpose,
        run: &mut Run,
        mask: &mut Mask,
    ) -> Result<Vec<Content>, Problem> {
        let context = &*self.context;
        let keys = self.current_keys().await?;
        let live = inputs::read(&context.home, &context.config.tenancy, composition, definition, snapshots).await?;
        let inputs = substitute(&context.home, &*keys, definition, composition, snapshots, live).await?;
        let revisions = run.inputs.insert(inputs::revisions(&inputs));
        if let Some(why) = out_of_lockstep(revisions, definition, composition) {
            return Err(Problem::permanent(why));
        }

        let wanted = &definition.spec.generate;
        let generated = GeneratedValues::get(context, composition, wanted, purpose, run).await?;

        let given = RunInputs { inputs, generated: generated.secret().cloned() };
        let manifests = synthesize(&self.runtimes(&keys), definition, composition, job, given, run, mask).await?;
        generated.store_if_new(context, composition, wanted, &manifests, run).await?;
        Ok(manifests)
    }

    async fn current_keys(&self) -> Result<Arc<Keys>, Problem> {
        self.sealing.keys(iter::empty()).await.map_err(Problem::transient)
    }

    fn runtimes<'a>(&'a self, keys: &'a Keys) -> Runtimes<'a> {
        let context = &*self.context;
        let clusters = Clusters {
            home: &context.home,
            targets: &context.targets,
            keys,
            manager: &context.config.field_manager,
            preview: false,
        };
        Runtimes {
            timeout: context.config.run_timeout,
            pods: self.pods.as_deref(),
            clusters: Some(clusters),
            files: None,
            local_commands: true,
            chart_folders: context.config.chart_folders,
        }
    }
}
