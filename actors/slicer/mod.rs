//! The slicer: compares an output with the current slices, writes the new ones and commits the synthesis.

use std::rc::Rc;

use actix::{Actor, AsyncContext, Handler, ResponseFuture, Supervised};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rondo_api::messages::{ApplyWork, EventType, Job, SliceWork};
use rondo_api::{Composition, ResourceSlice, Severity};
use rondo_bus::{PayloadError, Stage};
use rondo_objects::words::count;
use rondo_slices::codec::{Content, Unreadable};
use rondo_slices::mask::Mask;
use rondo_slices::slicing::{self, Layout, Sliced};
use rondo_slices::synthesized::{Run, Synthesized};
use rondo_slices::{history, packing};
use rondo_status::lifecycle;
use rondo_store::records;
use rondo_store::sealing::Sealing;

use crate::runtime::context::{Context, says};
use crate::runtime::supervisor::Life;
use crate::runtime::worker::{self, Attempt, Failure, Handled, QUIET_RETRIES, Work};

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
        let (actor, address) = (self.clone(), mailbox.address().recipient());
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
        let (context, job) = (&*self.context, &work.job);
        let keys = match self.sealing.keys(std::iter::once(work.key_id.as_str())).await {
            Err(error) if attempt.failures >= QUIET_RETRIES => {
                if let Some(composition) = records::get(&context.home, &job.into()).await? {
                    self.fail(composition, job, Run::default(), format!("{error:#}")).await?;
                }
                context.bus.discard_output(&work).await;
                return Ok(());
            }
            keys => keys?,
        };
        let output = match context.bus.open_output(&work, keys).await {
            Ok(output) => output,
            // If it is still owed, the watcher has the function run again.
            Err(PayloadError::Gone) => return Ok(()),
            Err(PayloadError::Unfit(why)) => return Err(Failure::Dead(why)),
            Err(error) => return Err(error.into()),
        };
        let composition = match records::get_to_commit(&context.home, job).await? {
            Some(composition) if lifecycle::in_flight(&composition, job) => {
                self.commit(composition, job, output).await?
            }
            other => other,
        };
        // Also when an earlier delivery committed it, and was cut short before it could say so.
        let current = composition.and_then(|composition| composition.status.current_synthesis);
        let unpassed = current.is_some_and(|current| current.uuid == job.synthesis && current.progress.is_none());
        // The watcher of each part asks for its own passes.
        if unpassed && context.config.apply.part.is_none() {
            context.bus.send(Stage::Applier, job, &ApplyWork { job: job.clone(), ..Default::default() }).await?;
        }
        context.bus.discard_output(&work).await;
        Ok(())
    }

    /// Returns the Composition if the synthesis is now its current one.
    async fn commit(
        &self,
        composition: Composition,
        job: &Job,
        output: Synthesized,
    ) -> anyhow::Result<Option<Composition>> {
        let (context, Synthesized { run, mut manifests }) = (&*self.context, output);
        if !context.config.seal_secrets {
            manifests = manifests.into_iter().map(Content::unsealed).collect();
        }
        let (current, _) =
            records::slices(&context.home, &composition, composition.status.current_synthesis.as_ref()).await?;
        let keys = self.sealing.keys_for(&current).await?;
        let (owner, uuid) = (composition.clone(), job.synthesis.clone());
        // Not sealing is the way back to Eno, which reads no packed slice either.
        let layout = if context.config.seal_secrets { Layout::Packed } else { Layout::Plain };
        let slice = move || {
            let sliced = slicing::slice(&owner, &uuid, manifests, &current, &*keys, layout)?;
            Ok::<_, Unreadable>(Sliced {
                created: sliced.created.into_iter().map(packing::pack).collect::<Result<_, _>>()?,
                ..sliced
            })
        };
        let sliced = tokio::task::spawn_blocking(slice).await?;
        let stored = match sliced {
            Ok(sliced) => match self.store(&sliced.created).await {
                Ok(()) => Ok(sliced),
                Err(error) if error.severity() == Severity::Stalled => Err(format!("cannot store the output: {error}")),
                Err(error) => return Err(error.into()),
            },
            Err(error) => Err(format!("cannot read a current slice: {error}")),
        };
        let sliced = match stored {
            Ok(sliced) => sliced,
            Err(why) => return self.fail(composition, job, run, why).await.map(|()| None),
        };

        let retained = self.retained(&composition, job, &sliced).await?;
        let commit = |next: &mut Composition| {
            lifecycle::commit(next, job, &run, (&sliced.names, &retained), &sliced.kinds, Timestamp::now())
        };
        let committed = records::update_status(&context.home, composition, commit).await?;
        if let Some((composition, synthesis)) =
            committed.iter().find_map(|one| Some((one, one.status.current_synthesis.as_ref()?)))
        {
            let (written, all) = (sliced.created.len(), count(sliced.names.len(), "slice"));
            let pruning = if sliced.tombstones > 0 {
                format!(", {} to prune", count(sliced.tombstones, "object"))
            } else {
                String::new()
            };
            context
                .report(EventType::Sliced, composition, synthesis, says(format!("wrote {written} of {all}{pruning}")))
                .await;
        }
        Ok(committed)
    }

    async fn fail(&self, composition: Composition, job: &Job, mut run: Run, why: String) -> anyhow::Result<()> {
        run.results.extend(lifecycle::presentable(vec![lifecycle::error_result(why)], &Mask::default()));
        self.context.fail_synthesis(composition, job, &run).await
    }

    /// The earlier slices that the new synthesis keeps, since the current one has not got to all of its objects.
    async fn retained(&self, composition: &Composition, job: &Job, sliced: &Sliced) -> anyhow::Result<Vec<String>> {
        if sliced.behind.is_empty() {
            return Ok(Vec::new());
        }
        let earlier = records::earlier_slices(&self.context.home, composition).await?;
        let (keys, behind, job) = (self.sealing.keys_for(&earlier).await?, sliced.behind.clone(), job.clone());
        Ok(tokio::task::spawn_blocking(move || history::retain(&behind, &earlier, &*keys, &job)).await?)
    }

    async fn store(&self, slices: &[ResourceSlice]) -> Result<(), rondo_cluster::Error> {
        let create = |slice| records::create_slice(&self.context.home, slice);
        stream::iter(slices).map(create).buffer_unordered(4).try_collect().await
    }
}
