//! The loop that every stage reads its queue with.
//!
//! A worker pulls as many messages as it has free slots, and sends each to its actor. While the actor works, the worker
//! tells NATS that the message is in progress. Then it acknowledges the message, has it delivered again after a
//! backoff, or sends it to the dead letters. If the consumer is gone, the worker creates it again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Message, Recipient, ResponseFuture};
use anyhow::anyhow;
use backon::Retryable;
use futures::{FutureExt, StreamExt};
use rondo_api::messages::{ApplyWork, Job, Request, SliceWork, SynthesizeWork};
use rondo_bus::{ACK_WAIT, DecodeError, Delivery, Endpoint, Queue, Stage, decode};
use rondo_pacing::backoff;
use rondo_telemetry::metrics::{self, InProgress, MessageOutcome};
use rondo_telemetry::traces::{self, Span};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::runtime::context::Context;

/// A message that panics after this many failures goes to the dead letters.
const MAX_FAILURES_BEFORE_PANIC: u32 = 2;
/// After so many tries a transient fault is shown in the status, as a failed attempt.
pub const QUIET_RETRIES: u32 = 3;
/// Messages that another replica finished are never heard of again, so their counts are dropped in bulk.
const MAX_REMEMBERED: usize = 10_000;

/// Why a message is not done.
#[derive(Debug)]
pub enum Failure {
    /// A transient fault.
    Retry(anyhow::Error),
    /// A lock or slot is taken.
    Busy,
    /// The message can never be handled, for this reason.
    Dead(String),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Retry(error.into())
    }
}

/// One attempt at a message.
pub struct Attempt {
    /// An id that all deliveries of the message share, and no other message has.
    pub id: String,
    pub subject: String,
    /// How often the message has failed in this process. Deliveries that only found a slot taken do not count.
    pub failures: u32,
}

/// What a queue holds.
pub trait Body: DeserializeOwned + Send + 'static {
    /// The Composition that the message is about, if its subject names one.
    fn job(&self) -> Option<&Job> {
        None
    }
}

impl Body for Request {}

impl Body for SynthesizeWork {
    fn job(&self) -> Option<&Job> {
        Some(&self.job)
    }
}

impl Body for SliceWork {
    fn job(&self) -> Option<&Job> {
        Some(&self.job)
    }
}

impl Body for ApplyWork {
    fn job(&self) -> Option<&Job> {
        Some(&self.job)
    }
}

/// A message from the bus, on its way to its actor. It may come twice, late, or from a stranger.
pub struct Work<M> {
    pub message: M,
    attempt: Attempt,
    stage: Stage,
    span: tracing::Span,
}

/// How the handling of a message ended, and what was reported meanwhile.
pub struct Handled {
    result: Result<(), Failure>,
    trace: Span,
}

impl<M> Message for Work<M> {
    type Result = Handled;
}

impl<M: 'static> Work<M> {
    /// An actor's answer to this message. A panic in `handle` counts as a failure.
    pub fn run(self, handle: impl AsyncFnOnce(M, Attempt) -> Result<(), Failure> + 'static) -> ResponseFuture<Handled> {
        let Self { message, attempt, stage, span } = self;
        let failures = attempt.failures;
        // Boxed, because each future around it would copy it on the stack, and it is large.
        let handling = AssertUnwindSafe(Box::pin(async move { handle(message, attempt).await })).catch_unwind();
        let contained = handling.map(move |ended| {
            ended.unwrap_or_else(|_panic| {
                metrics::count_panic(stage);
                if failures >= MAX_FAILURES_BEFORE_PANIC {
                    return Err(Failure::Dead("handling it panics".into()));
                }
                Err(anyhow!("handling it panicked").into())
            })
        });
        Box::pin(traces::record(contained).map(|(result, trace)| Handled { result, trace }).instrument(span))
    }
}

/// How many messages a stage with so many slots takes at once. The extra ones let another tenant's message get past
/// those that wait for a slot.
pub fn in_hand(slots: usize) -> usize {
    slots + slots.div_ceil(2)
}

/// Hands the stage's messages to its actor, up to `width` at a time, until it is told to stop.
pub async fn serve<M: Body>(
    context: Rc<Context>,
    actor: Recipient<Work<M>>,
    width: usize,
    stopping: &CancellationToken,
) {
    metrics::set_slots(context.stage, width);
    let slots = Arc::new(Semaphore::new(width));
    let worker = Rc::new(Worker { context: context.clone(), actor, failures: RefCell::default() });

    let mut tasks = JoinSet::new();
    let mut start = |delivery, slot: Option<OwnedSemaphorePermit>| {
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(worker.clone().process(delivery).map(|()| drop(slot)).in_current_span());
    };
    let pulling = async {
        let open = || (|| context.bus.queue(context.stage)).retry(backoff::WATCH.delays(""));
        while let Ok(queue) = open().notify(|error, _| tracing::warn!("{error}")).await {
            let Err(error) = pull(&queue, &slots, &mut start).await;
            tracing::warn!("{error}");
            sleep(backoff::WATCH.delay(1, "")).await;
        }
    };
    tokio::select! {
        // No further message is taken once the stop has been asked for.
        biased;
        () = stopping.cancelled() => {}
        () = pulling => {}
    }

    tasks.join_all().await;
    context.bus.flush().await;
}

/// Asks only for as many messages as there are free slots, so that other replicas get the rest.
async fn pull(
    queue: &Queue,
    slots: &Arc<Semaphore>,
    start: &mut impl FnMut(Delivery, Option<OwnedSemaphorePermit>),
) -> Result<Infallible, rondo_bus::Error> {
    loop {
        // Waits for one slot, and takes all others that are free.
        let mut free = Vec::from_iter(slots.clone().acquire_owned().await);
        while let Ok(slot) = slots.clone().try_acquire_owned() {
            free.push(slot);
        }

        let mut deliveries = pin!(queue.pull(free.len()).await?);
        while let Some(delivery) = deliveries.next().await {
            start(delivery?, free.pop());
        }
        if !free.is_empty() {
            queue.check().await?;
        }
    }
}

/// What the messages of one stage share while they are handled.
struct Worker<M: Body> {
    context: Rc<Context>,
    actor: Recipient<Work<M>>,
    /// How often each message that will come again has failed, by its id.
    failures: RefCell<HashMap<String, u32>>,
}

impl<M: Body> Worker<M> {
    /// Takes one delivery from its arrival to its answer.
    async fn process(self: Rc<Self>, delivery: Delivery) {
        let span = tracing::info_span!("message", subject = delivery.subject());
        let processing = async {
            let failures = self.failures.borrow_mut().remove(&delivery.id()).unwrap_or(0);
            let message = decode::<M>(delivery.body());
            let job = message.as_ref().ok().and_then(M::job).cloned();

            let in_progress = InProgress::new(self.context.stage, delivery.waited());
            let attempt = async {
                let (handled, trace) = traces::record(self.hand_over(message, &delivery, failures)).await;
                handled.unwrap_or_else(|failure| Handled { result: Err(failure), trace })
            };
            let Handled { result, trace } = tokio::select! {
                handled = attempt => handled,
                never = keep_alive(&delivery) => match never {},
            };

            self.record(in_progress, trace, &result, job.as_ref());
            self.answer(&delivery, result, failures).await;
        };
        processing.instrument(span).await;
    }

    /// Has the actor handle a message. An error means that the message did not reach the actor, or got no answer.
    async fn hand_over(
        &self,
        message: Result<M, DecodeError>,
        delivery: &Delivery,
        failures: u32,
    ) -> Result<Handled, Failure> {
        let stage = self.context.stage;
        let message = message.map_err(|error| Failure::Dead(error.to_string()))?;
        if let Some(job) = message.job()
            && self.context.bus.names().work(stage, job) != delivery.subject()
        {
            return Err(Failure::Dead("it is about another Composition than its subject names".into()));
        }

        let attempt = Attempt { id: delivery.id(), subject: delivery.subject().into(), failures };
        Ok(self.actor.send(Work { message, attempt, stage, span: tracing::Span::current() }).await?)
    }

    /// Shows how an attempt ended in the metrics, the service's counts and the trace.
    fn record(&self, in_progress: InProgress, mut trace: Span, result: &Result<(), Failure>, job: Option<&Job>) {
        let (outcome, error) = match result {
            Ok(()) if trace.error.is_some() => (MessageOutcome::Failed, trace.error.take()),
            Ok(()) => (MessageOutcome::Done, None),
            Err(Failure::Retry(error)) => (MessageOutcome::Retried, Some(format!("{error:#}"))),
            Err(Failure::Dead(reason)) => (MessageOutcome::Dead, Some(reason.clone())),
            Err(Failure::Busy) => {
                in_progress.ended(MessageOutcome::Deferred, trace.took());
                return;
            }
        };
        in_progress.ended(outcome, trace.took());
        self.context.service.count(Endpoint::Queue, trace.took(), error.as_deref());

        trace.error = error;
        if let Some(job) = job {
            trace.export(self.context.stage, job);
        }
    }

    /// Tells NATS what becomes of a message that had failed `failures` times before this attempt.
    async fn answer(&self, delivery: &Delivery, result: Result<(), Failure>, failures: u32) {
        let subject = delivery.subject();
        match result {
            Ok(()) => delivery.finish().await,
            Err(Failure::Retry(error)) => self.retry(delivery, error, failures + 1).await,
            Err(Failure::Busy) => {
                self.remember_failures(delivery, failures);
                delivery.retry(backoff::BUSY.delay(delivery.attempt(), subject)).await;
            }
            Err(Failure::Dead(reason)) => {
                tracing::warn!("sent to the dead letters: {reason}");
                match self.context.bus.dead_letter(self.context.stage, subject, delivery.body(), &reason).await {
                    Ok(()) => delivery.finish().await,
                    Err(error) => self.retry(delivery, error.into(), failures + 1).await,
                }
            }
        }
    }

    async fn retry(&self, delivery: &Delivery, error: anyhow::Error, failures: u32) {
        self.remember_failures(delivery, failures);
        tracing::warn!(failures, "will try again: {error:#}");
        delivery.retry(backoff::PASSING.delay(failures, delivery.subject())).await;
    }

    fn remember_failures(&self, delivery: &Delivery, count: u32) {
        if count == 0 {
            return;
        }
        let mut failures = self.failures.borrow_mut();
        if failures.len() >= MAX_REMEMBERED {
            failures.clear();
        }
        failures.insert(delivery.id(), count);
    }
}

/// Keeps NATS from giving a message to another worker, for as long as this is polled.
async fn keep_alive(delivery: &Delivery) -> Infallible {
    loop {
        sleep(ACK_WAIT / 3).await;
        delivery.keep().await;
    }
}
