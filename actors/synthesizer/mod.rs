//! The synthesizer: reads a Composition's inputs, runs its function, and sends the valid output to the slicer.
//!
//! A message asks for one of three things:
//!
//! - A synthesis that the watcher has put in flight (`synthesis`).
//! - A `refresh`, which runs the function again because something that it looked up has changed.
//! - The `preflight` of a rollout, which renders a revision for many Compositions and stores only a report.

mod definitions;
mod generated;
mod in_progress;
mod preflight;
mod problems;
mod refresh;
mod synthesis;

use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Handler, ResponseFuture, Supervised};
use rondo_api::Composition;
use rondo_api::messages::{Job, SynthesizeWork};
use rondo_config::ImageRuntime;
use rondo_functions::program::pod::Pods;
use rondo_pacing::Slots;
use rondo_slices::unwritten::{self, UnwrittenStatus};
use rondo_status::lifecycle;
use rondo_store::records;
use rondo_store::sealing::Sealing;

use self::definitions::Definitions;
use self::in_progress::JobsInProgress;
use crate::runtime::context::Context;
use crate::runtime::supervisor::Life;
use crate::runtime::worker::{self, Attempt, Failure, Handled, Work};

/// How often a long run checks that it is still wanted.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Synthesizer {
    context: Rc<Context>,
    life: Life,
    sealing: Rc<Sealing>,
    /// Limits how many functions run at once.
    slots: Slots,
    /// `None` under `--image-runtime=local`.
    pods: Option<Rc<Pods>>,
    definitions: Rc<Definitions>,
    in_progress: Rc<JobsInProgress>,
}

impl Actor for Synthesizer {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        let actor = self.clone();
        let address = mailbox.address().recipient();
        self.life.run::<Self>(mailbox, async move {
            let width = worker::in_hand(actor.context.config.concurrency_limit);
            let serving = worker::serve(actor.context.clone(), address, width, &actor.life.stopping);
            match &actor.pods {
                Some(pods) => pods.maintain_during(serving).await,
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
        let pods = match config.image_runtime {
            ImageRuntime::Pod => {
                let prefix = config.names.prefix();
                Some(Rc::new(Pods::new(&context.home, &config.cluster, &config.pods, prefix, config.concurrency_limit)))
            }
            ImageRuntime::Local => None,
        };
        Self {
            pods,
            sealing: Rc::new(Sealing::new(&context.home, &config.system_namespace)),
            slots: Slots::new(config.concurrency_limit),
            definitions: Rc::default(),
            in_progress: Rc::default(),
            context,
            life,
        }
    }

    async fn process(&self, work: SynthesizeWork, attempt: &Attempt) -> Result<(), Failure> {
        let job = &work.job;
        let _in_progress = self.in_progress.begin(job).ok_or(Failure::Busy)?;
        if work.preflight != 0 {
            return self.preflight(&job.name, work.preflight).await;
        }

        let _slot = self.slots.take_unless_stuck(&work.synthesizer).await.ok_or(Failure::Busy)?;
        let dispatch = self.sealing.open_status(work.unwritten.as_ref(), job).await;
        let Some(stored) = records::get_to_commit(&self.context.home, job, dispatch.as_ref()).await? else {
            return Ok(());
        };

        let composition = unwritten::counting(dispatch.as_ref(), &stored).into_owned();
        match lifecycle::running(&composition) {
            // This includes a refresh that was put in flight before its message came again.
            Some(synthesis) if lifecycle::is_in_flight(&composition, job) => {
                let mut finished = tokio::select! {
                    finished = self.run(&composition, synthesis, job, attempt) => finished?,
                    () = self.cancelled(job, dispatch.as_ref()) => return Ok(()),
                };
                finished.run.unwritten = dispatch;
                self.conclude(stored, synthesis, job, finished, attempt).await
            }
            _ if !work.refreshes.is_empty() => self.refresh(stored, &work, attempt).await,
            // The synthesis has been replaced or cancelled.
            _ => Ok(()),
        }
    }

    /// Ends when the synthesis has been replaced or its Composition is being deleted.
    async fn cancelled(&self, job: &Job, dispatch: Option<&UnwrittenStatus>) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            match records::get::<Composition>(&self.context.home, &job.into()).await {
                Ok(None) => return,
                Ok(Some(composition)) if !lifecycle::may_commit(&composition, job, dispatch) => return,
                Ok(Some(_)) | Err(_) => {}
            }
        }
    }
}
