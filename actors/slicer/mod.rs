//! The slicer: compares an output with the current slices, writes the new ones and commits the synthesis.

use std::rc::Rc;

use actix::{Actor, AsyncContext, Handler, ResponseFuture, Supervised};
use jiff::Timestamp;
use rondo_api::Composition;
use rondo_api::messages::{ApplyWork, EventType, Job, SliceWork};
use rondo_bus::{PayloadError, Stage};
use rondo_commit::{Commit, CommitError, Proposal};
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{Run, Synthesized};
use rondo_status::{lifecycle, results};
use rondo_store::records;
use rondo_store::sealing::Sealing;

use crate::runtime::context::{Context, says};
use crate::runtime::supervisor::Life;
use crate::runtime::worker::{self, Attempt, Failure, Handled, QUIET_RETRIES, Work};

/// How many outputs are sliced at once.
const WIDTH: usize = 16;

#[derive(Clone)]
pub struct Slicer {
    context: Rc<Context>,
    life: Life,
    sealing: Rc<Sealing>,
}

impl Actor for Slicer {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        let actor = self.clone();
        let address = mailbox.address().recipient();
        self.life.run::<Self>(mailbox, async move {
            worker::serve(actor.context, address, WIDTH, &actor.life.stopping).await;
        });
    }
}

impl Supervised for Slicer {}

impl Handler<Work<SliceWork>> for Slicer {
    type Result = ResponseFuture<Handled>;

    fn handle(&mut self, work: Work<SliceWork>, _: &mut Self::Context) -> Self::Result {
        let actor = self.clone();
        work.run(async move |work, attempt| actor.process(work, &attempt).await)
    }
}

impl Slicer {
    pub fn new(context: Rc<Context>, life: Life) -> Self {
        Self { sealing: Rc::new(Sealing::new(&context.home, &context.config.system_namespace)), context, life }
    }

    async fn process(&self, work: SliceWork, attempt: &Attempt) -> Result<(), Failure> {
        let context = &*self.context;
        let job = &work.job;
        let keys = match self.sealing.keys(std::iter::once(work.key_id.as_str())).await {
            Ok(keys) => keys,
            Err(error) if attempt.failures >= QUIET_RETRIES => {
                if let Some(composition) = records::get(&context.home, &job.into()).await? {
                    self.fail(composition, job, Run::default(), format!("{error:#}")).await?;
                }
                context.bus.discard_output(&work).await;
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        let output = match context.open_output(&work, keys).await {
            Ok(output) => output,
            // If the synthesis is still owed, the watcher has the function run again.
            Err(PayloadError::Gone) => return Ok(()),
            Err(PayloadError::Unfit(why)) => return Err(Failure::Dead(why)),
            Err(error) => return Err(error.into()),
        };

        let dispatch = output.run.unwritten.as_ref();
        let composition = match records::get_to_commit(&context.home, job, dispatch).await? {
            Some(composition) if lifecycle::may_commit(&composition, job, dispatch) => {
                self.commit(composition, job, output).await?
            }
            // An earlier delivery may have committed the synthesis, and been cut short before it told the applier.
            other => other,
        };
        // Under `--resource-filter`, the watcher of each part asks for its own reconciles.
        let is_whole = context.config.apply.part.is_none();
        if is_whole && composition.is_some_and(|composition| awaits_first_reconcile(&composition, job)) {
            context.bus.send(Stage::Applier, job, &ApplyWork { job: job.clone(), ..Default::default() }).await?;
        }
        context.bus.discard_output(&work).await;
        Ok(())
    }

    /// Commits a synthesis, or records that it cannot be. Returns the Composition if the synthesis is now current.
    async fn commit(
        &self,
        composition: Composition,
        job: &Job,
        Synthesized { run, manifests }: Synthesized,
    ) -> anyhow::Result<Option<Composition>> {
        let home = &self.context.home;
        let (current_slices, _) = records::cached_slices(home, &composition).await?;
        let seal_secrets = self.context.config.seal_secrets;
        let proposal = Proposal { composition: &composition, job, run: &run, manifests, current_slices, seal_secrets };
        let attempt = async {
            let commit = Commit::prepare(home, &*self.sealing, proposal).await?;
            let committed = commit.write(home, composition.clone(), &Timestamp::now).await?;
            Ok::<_, CommitError>((committed, commit.describe()))
        };
        match attempt.await {
            Ok((Some(committed), message)) => {
                if let Some(synthesis) = &committed.status.current_synthesis {
                    self.context.report(EventType::Sliced, &committed, synthesis, says(message)).await;
                }
                Ok(Some(committed))
            }
            Ok((None, _)) => Ok(None),
            Err(error) if error.is_permanent() => {
                self.fail(composition, job, run, error.to_string()).await?;
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn fail(&self, composition: Composition, job: &Job, mut run: Run, why: String) -> anyhow::Result<()> {
        run.results.extend(results::presentable(vec![results::error_result(why)], &Mask::default()));
        self.context.fail_synthesis(composition, job, &run).await
    }
}

/// Whether the synthesis of `job` is the current one, and the applier has not got to it yet.
fn awaits_first_reconcile(composition: &Composition, job: &Job) -> bool {
    let current = composition.status.current_synthesis.as_ref();
    current.is_some_and(|current| current.uuid == job.synthesis && current.progress.is_none())
}
