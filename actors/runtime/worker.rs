//! The loop that every queue is read with: pull, bound, heartbeat, ack, back off, dead-letter, catch panics, count.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Message, Recipient, ResponseFuture};
use backon::Retryable;
use futures::{FutureExt, StreamExt};
use rondo_api::messages::{ApplyWork, Job, Request, SliceWork, SynthesizeWork};
use rondo_bus::{Delivery, Endpoint, PATIENCE, Queue};
use rondo_pacing::backoff;
use rondo_telemetry::metrics::{self, InHand, Outcome};
use rondo_telemetry::traces::{self, Span};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::runtime::context::Context;

/// A message that panics after this many failures is given up.
const PANICS: u32 = 2;
/// After so many tries a passing fault is shown in the status, as a failed attempt.
pub const QUIET_RETRIES: u32 = 3;
/// Messages that another replica finished are never heard of again, so their counts are dropped in bulk.
const COUNTED: usize = 10_000;

/// Why a message is not done.
#[derive(Debug)]
pub enum Failure {
    /// A fault that may pass.
    Retry(anyhow::Error),
    /// A lock or slot is taken.
    Busy,
    /// It can never be handled.
    Dead(String),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Retry(error.into())
    }
}

/// One go at a message.
pub struct Attempt {
    /// The same for every delivery of the message, and for no other message.
    pub id: String,
    pub subject: String,
    /// How often it has failed in this process. Deliveries that only found a slot taken do not count.
    pub failures: u32,
}

/// The failures of messages that will come again, by their ids.
type Failures = RefCell<HashMap<String, u32>>;

/// What a queue holds.
pub trait Body: DeserializeOwned + Send + 'static {
    /// The Composition that it is about, if its subject names one.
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
    stage: rondo_bus::Stage,
    span: tracing::Span,
}

/// How handling it ended, and what was reported meanwhile.
pub struct Handled(Result<(), Failure>, Span);

impl<M> Message for Work<M> {
    type Result = Handled;
}

impl<M: 'static> Work<M> {
    /// An actor's answer to this message.
    pub fn run(self, handle: impl AsyncFnOnce(M, Attempt) -> Result<(), Failure> + 'static) -> ResponseFuture<Handled> {
        let Self { message, attempt, stage, span } = self;
        let failures = attempt.failures;
        // Boxed, because each future around it would copy it on the stack, and it is large.
        let handling = AssertUnwindSafe(Box::pin(async move { handle(message, attempt).await })).catch_unwind();
        let contained = handling.map(move |ended| match ended.inspect_err(|_| metrics::count_panic(stage)) {
            Ok(result) => result,
            Err(_) if failures >= PANICS => Err(Failure::Dead("handling it panics".into())),
            Err(_) => Err(anyhow::anyhow!("handling it panicked").into()),
        });
        Box::pin(traces::record(contained).map(|(result, record)| Handled(result, record)).instrument(span))
    }
}

/// How many messages a stage with so many slots takes at once, so that one of another tenant gets past those that wait.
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
    let (slots, mut tasks) = (Arc::new(Semaphore::new(width)), JoinSet::new());
    let counts = Rc::<Failures>::default();
    metrics::set_slots(context.stage, width);
    let mut start = |delivery, slot: Option<OwnedSemaphorePermit>| {
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(
            process(context.clone(), actor.clone(), counts.clone(), delivery).map(|()| drop(slot)).in_current_span(),
        );
    };
    let pulling = async {
        let open = || (|| context.bus.queue(context.stage)).retry(backoff::WATCH.delays(""));
        while let Ok(queue) = open().notify(|error, _| tracing::warn!("{error}")).await {
            let error = pull(&queue, &slots, &mut start).await;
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
) -> rondo_bus::Error {
    loop {
        let mut free: Vec<_> = slots.clone().acquire_owned().await.into_iter().collect();
        free.extend(std::iter::from_fn(|| slots.clone().try_acquire_owned().ok()));
        let round = async {
            let mut deliveries = pin!(queue.pull(free.len()).await?);
            while let Some(delivery) = deliveries.next().await {
                start(delivery?, free.pop());
            }
            if free.is_empty() { Ok(()) } else { queue.check().await }
        };
        if let Err(error) = round.await {
            return error;
        }
    }
}

async fn process<M: Body>(context: Rc<Context>, actor: Recipient<Work<M>>, counts: Rc<Failures>, delivery: Delivery) {
    let failures = counts.borrow_mut().remove(&delivery.id()).unwrap_or(0);
    let span = tracing::info_span!("message", subject = delivery.subject());
    let message = rondo_bus::decode::<M>(delivery.body());
    let job = message.as_ref().ok().and_then(M::job).cloned();
    let attempt = async {
        let message = message.map_err(Failure::Dead)?;
        if job.as_ref().is_some_and(|job| context.bus.names().work(context.stage, job) != delivery.subject()) {
            return Err(Failure::Dead("it is about another Composition than its subject names".into()));
        }
        let attempt = Attempt { id: delivery.id(), subject: delivery.subject().into(), failures };
        Ok(actor.send(Work { message, attempt, stage: context.stage, span: tracing::Span::current() }).await?)
    };
    let attempt = async {
        let (handled, record) = traces::record(attempt).await;
        handled.unwrap_or_else(|failure| Handled(Err(failure), record))
    };
    let heartbeat = async {
        loop {
            sleep(PATIENCE / 3).await;
            delivery.keep().await;
        }
    };
    let conclude = async {
        let in_hand = InHand::new(context.stage, delivery.waited());
        let Handled(result, record) = tokio::select! { ended = attempt => ended, never = heartbeat => never };
        account(&context, in_hand, record, &result, job.as_ref());
        let failure = match result {
            Err(Failure::Dead(reason)) => {
                tracing::warn!("sent to the dead letters: {reason}");
                context
                    .bus
                    .bury(context.stage, delivery.subject(), delivery.body(), &reason)
                    .await
                    .err()
                    .map(Failure::from)
            }
            other => other.err(),
        };
        let failures = failures + u32::from(matches!(failure, Some(Failure::Retry(_))));
        if failure.is_some() && failures > 0 {
            let mut counts = counts.borrow_mut();
            if counts.len() >= COUNTED {
                counts.clear();
            }
            counts.insert(delivery.id(), failures);
        }
        match failure {
            None => delivery.finish().await,
            Some(Failure::Retry(error)) => {
                tracing::warn!(failures, "will try again: {error:#}");
                delivery.retry(backoff::PASSING.delay(failures, delivery.subject())).await;
            }
            Some(_) => delivery.retry(backoff::BUSY.delay(delivery.attempt(), delivery.subject())).await,
        }
    };
    conclude.instrument(span).await;
}

/// Shows how an attempt ended in the metrics, the service's counts and the trace.
fn account(context: &Context, in_hand: InHand, mut span: Span, result: &Result<(), Failure>, job: Option<&Job>) {
    let (outcome, error) = match result {
        Ok(()) if span.error.is_some() => (Outcome::Failed, span.error.take()),
        Ok(()) => (Outcome::Done, None),
        Err(Failure::Retry(error)) => (Outcome::Retried, Some(format!("{error:#}"))),
        Err(Failure::Dead(reason)) => (Outcome::Dead, Some(reason.clone())),
        Err(Failure::Busy) => return in_hand.ended(Outcome::Deferred, span.took()),
    };
    in_hand.ended(outcome, span.took());
    context.service.count(Endpoint::Queue, span.took(), error.as_deref());
    span.error = error;
    if let Some(job) = job {
        span.export(context.stage, job);
    }
}
