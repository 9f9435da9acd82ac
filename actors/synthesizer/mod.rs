//! The synthesizer: reads the inputs, runs the function, validates its output.

mod definitions;
mod generated;
mod preflight;
mod refresh;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Handler, ResponseFuture, Supervised};
use rondo_api::messages::{EventType, Job, SynthesizeWork};
use rondo_api::{Composition, Severity, Synthesis, Synthesizer as Definition, reasons};
use rondo_bus::PayloadError;
use rondo_config::ImageRuntime;
use rondo_functions::function::{self, Clusters, Given, Problem, Runtimes, inputs};
use rondo_functions::pool::Pods;
use rondo_objects::meta;
use rondo_objects::words::{cause, count, shorten};
use rondo_pacing::Slots;
use rondo_slices::codec::{Cipher, Content};
use rondo_slices::keys::Keys;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{Run, Synthesized};
use rondo_status::lifecycle;
use rondo_store::records;
use rondo_store::sealing::Sealing;

use crate::runtime::context::{Context, says};
use crate::runtime::supervisor::Life;
use crate::runtime::worker::{self, Attempt, Failure, Handled, QUIET_RETRIES, Work};

/// How often a long run checks that it is still wanted.
const STILL_WANTED: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Synthesizer {
    context: Rc<Context>,
    life: Life,
    sealing: Rc<Sealing>,
    slots: Slots,
    pods: Option<Rc<Pods>>,
    definitions: Rc<definitions::Definitions>,
    in_hand: Rc<RefCell<Vec<Weak<Job>>>>,
}

/// What a function is run for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Synthesis,
    /// Nothing is stored.
    Preflight,
}

/// What came of a run. Without an output, `run` says why.
struct Ran {
    run: Run,
    output: Option<(Vec<Content>, Arc<Keys>)>,
}

impl Actor for Synthesizer {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        let (actor, address) = (self.clone(), mailbox.address().recipient());
        self.life.run::<Self>(mailbox, async move {
            let width = worker::in_hand(actor.context.config.concurrency_limit);
            let serving = worker::serve(actor.context.clone(), address, width, &actor.life.stopping);
            match &actor.pods {
                Some(pods) => pods.kept_during(serving).await,
                None => serving.await,
            }
        });
    }
}

impl Supervised for Synthesizer {}

impl Handler<Work<SynthesizeWork>> for Synthesizer {
    type Result = ResponseFuture<Handled>;

    fn handle(&mut self, work: Work<SynthesizeWork>, _: &mut Self::Context) -> Self::Result {
        let actor = self.clone();
        work.run(async move |work, attempt| actor.process(work, &attempt).await)
    }
}

impl Synthesizer {
    pub fn new(context: Rc<Context>, life: Life) -> Self {
        let config = &context.config;
        let pods = |https| {
            Rc::new(Pods::new(&context.home, https, &config.pods, config.names.prefix(), config.concurrency_limit))
        };
        Self {
            pods: if config.image_runtime == ImageRuntime::Pod {
                rondo_kube::Https::new(config.cluster.clone()).ok().map(pods)
            } else {
                None
            },
            sealing: Rc::new(Sealing::new(&context.home, &config.system_namespace)),
            slots: Slots::new(config.concurrency_limit),
            definitions: Rc::default(),
            in_hand: Rc::default(),
            context,
            life,
        }
    }

    async fn process(&self, work: SynthesizeWork, attempt: &Attempt) -> Result<(), Failure> {
        let (context, job) = (&*self.context, &work.job);
        let _in_hand = self.take_up(job).ok_or(Failure::Busy)?;
        if work.preflight != 0 {
            return self.preflight(&job.name, work.preflight).await;
        }
        let _slot = self.slots.take_unless_stuck(&work.synthesizer).await.ok_or(Failure::Busy)?;
        let composition = records::get::<Composition>(&context.home, &job.into()).await?;
        let Some(composition) =
            composition.filter(|found| lifecycle::in_flight(found, job) || !work.refreshes.is_empty())
        else {
            return Ok(());
        };
        let Some(synthesis) = lifecycle::running(&composition).filter(|_| lifecycle::in_flight(&composition, job))
        else {
            return self.refresh(composition, &work, attempt).await;
        };
        let ran = tokio::select! {
            ran = self.run(&composition, synthesis, job, attempt) => ran?,
            () = self.cancelled(job) => return Ok(()),
        };
        self.conclude(composition, job, ran, attempt).await
    }

    /// Nothing, if the job is in hand already. A worker so busy that it misses a heartbeat is sent the message again,
    /// and a second run would only make it busier.
    fn take_up(&self, job: &Job) -> Option<Rc<Job>> {
        let (mut in_hand, job) = (self.in_hand.borrow_mut(), Rc::new(job.clone()));
        in_hand.retain(|other| other.strong_count() > 0);
        if in_hand.iter().filter_map(Weak::upgrade).any(|other| other == job) {
            return None;
        }
        in_hand.push(Rc::downgrade(&job));
        Some(job)
    }

    /// Runs the function of a synthesis. It fails only if the message is to come again.
    async fn run(
        &self,
        composition: &Composition,
        synthesis: &Synthesis,
        job: &Job,
        attempt: &Attempt,
    ) -> Result<Ran, Failure> {
        let (mut run, mut mask, keys) = (Run::default(), Mask::default(), self.sealing.keys(std::iter::empty()).await);
        let rendering = async {
            let synthesizer = self.definitions.of(&self.context, composition, synthesis).await?;
            run.synthesizer_uid = meta::uid(&synthesizer.metadata).into();
            run.synthesizer_generation = meta::generation(&synthesizer.metadata);
            let keys = keys.as_ref().map_err(|error| Problem::Passing(format!("{error:#}")))?;
            let manifests =
                self.render(&synthesizer, composition, (job, Purpose::Synthesis), &mut run, &mut mask).await?;
            Ok((manifests, keys.clone()))
        };
        let output = match rendering.await {
            Ok(output) => Ok(output),
            Err(problem) => Err(record_problem(problem, &mut run, &mask, attempt)?),
        };
        if let Some(keys) = keys.ok().filter(|_| !run.lookups.objects.is_empty()) {
            let result = output.as_ref().map(|(manifests, _)| &manifests[..]).map_err(String::as_str);
            run.lookups.digest = rondo_status::refresh::digest_of(result, job, &keys.hash_key());
        }
        Ok(Ran { run, output: output.ok() })
    }

    /// Hands an output to the slicer, or records that there is none.
    async fn conclude(&self, composition: Composition, job: &Job, ran: Ran, attempt: &Attempt) -> Result<(), Failure> {
        let (context, Ran { mut run, output }) = (&*self.context, ran);
        if let Some(((manifests, keys), synthesis)) = output.zip(lifecycle::running(&composition)) {
            let objects = says(count(manifests.len(), "object"));
            let problem = match context.bus.send_output(job, Synthesized { run: run.clone(), manifests }, keys).await {
                Ok(()) => {
                    context.report(EventType::Synthesized, &composition, synthesis, objects).await;
                    return Ok(());
                }
                Err(PayloadError::Unfit(why)) => Problem::Lasting(why),
                Err(error) => Problem::Passing(error.to_string()),
            };
            record_problem(problem, &mut run, &Mask::default(), attempt)?;
        }
        Ok(context.fail_synthesis(composition, job, &run).await?)
    }

    /// Reads what the function is given, and runs it.
    async fn render(
        &self,
        synthesizer: &Definition,
        composition: &Composition,
        (job, purpose): (&Job, Purpose),
        run: &mut Run,
        mask: &mut Mask,
    ) -> Result<Vec<Content>, Problem> {
        let context = &*self.context;
        let (inputs, revisions) =
            inputs::read(&context.home, &context.config.tenancy, composition, synthesizer).await?;
        if let Some(why) = rondo_status::inputs::out_of_lockstep(run.inputs.insert(revisions), synthesizer, composition)
        {
            return Err(Problem::Lasting(why));
        }
        let wanted = &synthesizer.spec.generate;
        let values = generated::Values::get(context, composition, wanted, purpose, run).await?;
        let keys =
            self.sealing.keys(std::iter::empty()).await.map_err(|error| Problem::Passing(format!("{error:#}")))?;
        let runtimes = Runtimes {
            timeout: context.config.run_timeout,
            pods: self.pods.as_deref(),
            clusters: Some(Clusters {
                home: &context.home,
                targets: &context.targets,
                keys: &*keys,
                manager: &context.config.field_manager,

                preview: false,
            }),
            files: None,
            local_commands: true,
            chart_folders: context.config.chart_folders,
        };
        let given = Given { inputs, generated: values.secret.clone() };
        let output = function::call(&runtimes, synthesizer, composition, job, given, run, mask).await?;
        values.keep(context, composition, wanted, &output, run).await?;
        Ok(output)
    }

    /// Ends when the synthesis has been replaced or its Composition is being deleted.
    async fn cancelled(&self, job: &Job) {
        loop {
            tokio::time::sleep(STILL_WANTED).await;
            if let Ok(found) = records::get::<Composition>(&self.context.home, &job.into()).await
                && !found.is_some_and(|found| lifecycle::in_flight(&found, job))
            {
                return;
            }
        }
    }
}

/// Puts into `run` why it has no output, and returns that. It fails if the message is to come again instead.
fn record_problem(problem: Problem, run: &mut Run, mask: &Mask, attempt: &Attempt) -> Result<String, Failure> {
    let why = mask.hide(problem.message());
    match problem {
        Problem::Busy => return Err(Failure::Busy),
        Problem::Passing(_) if attempt.failures < QUIET_RETRIES => return Err(anyhow::anyhow!(why).into()),
        Problem::Waiting(_) => {
            run.blocked = Some(cause(reasons::AWAITING_VALUE, Severity::Waiting, shorten(&why, 1000)))
        }
        _ if lifecycle::first_error(&run.results).is_some() => {}
        _ => run.results.extend(lifecycle::presentable(vec![lifecycle::error_result(&why)], &Mask::default())),
    }
    Ok(why)
}
