//! The loop that every queue is read with: pull, bound, heartbeat, ack, back off, dead-letter, catch panics.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use rondo_api::messages::Job;
use rondo_bus::{Delivery, PATIENCE, Queue};
use rondo_plan::backoff;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::context::Context;

/// A message that has panicked on this many deliveries is given up.
const PANICS: u32 = 3;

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

/// What a stage does with one message. It may come twice, late, or from a stranger.
pub trait Handler: 'static {
    type Message: DeserializeOwned;

    /// The Composition that a message is about, if its subject names one.
    fn job(message: &Self::Message) -> Option<&Job>;

    async fn handle(&self, message: Self::Message, delivery: &Delivery) -> Result<(), Failure>;
}

/// Handles the stage's messages, up to `width` at a time, until it is told to stop.
pub async fn serve<H: Handler>(context: Rc<Context>, handler: H, width: usize, stopping: &CancellationToken) {
    let (handler, slots, mut tasks) = (Rc::new(handler), Arc::new(Semaphore::new(width)), JoinSet::new());
    let mut start = |delivery, slot: Option<OwnedSemaphorePermit>| {
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(process(context.clone(), handler.clone(), delivery).map(|()| drop(slot)).in_current_span());
    };
    let pulling = async {
        let mut failures = 0;
        loop {
            let error = match context.bus.queue(context.stage).await {
                Ok(queue) => {
                    failures = 0;
                    pull(&queue, &slots, &mut start).await
                }
                Err(error) => error,
            };
            failures += 1;
            tracing::warn!("{error}");
            sleep(backoff::WATCH.delay(failures, "")).await;
        }
    };
    stopping.run_until_cancelled(pulling).await;
    tasks.join_all().await;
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

async fn process<H: Handler>(context: Rc<Context>, handler: Rc<H>, delivery: Delivery) {
    let span = tracing::info_span!("message", subject = delivery.subject());
    let attempt = async {
        let message = rondo_bus::decode::<H::Message>(delivery.body()).map_err(Failure::Dead)?;
        if H::job(&message).is_some_and(|job| context.bus.names().work(context.stage, job) != delivery.subject()) {
            return Err(Failure::Dead("it is about another Composition than its subject names".into()));
        }
        match AssertUnwindSafe(handler.handle(message, &delivery)).catch_unwind().await {
            Ok(result) => result,
            Err(_) if delivery.attempt() >= PANICS => Err(Failure::Dead("handling it panics".into())),
            Err(_) => Err(anyhow::anyhow!("handling it panicked").into()),
        }
    };
    let heartbeat = async {
        loop {
            sleep(PATIENCE / 3).await;
            delivery.keep().await;
        }
    };
    let conclude = async {
        let result = tokio::select! { result = attempt => result, never = heartbeat => never };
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
        match failure {
            None => delivery.finish().await,
            Some(Failure::Retry(error)) => {
                tracing::warn!(attempt = delivery.attempt(), "will try again: {error:#}");
                delivery.retry(backoff::PASSING.delay(delivery.attempt(), delivery.subject())).await;
            }
            Some(_) => delivery.retry(backoff::BUSY.delay(delivery.attempt(), delivery.subject())).await,
        }
    };
    conclude.instrument(span).await;
}
