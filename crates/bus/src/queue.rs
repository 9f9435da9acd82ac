//! Takes messages from a stage's queue.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::{AckKind, Message};
use futures::{Stream, StreamExt, TryStreamExt};
use rondo_objects::identity::Key;

use crate::{Bus, Error, PATIENCE, Stage, cannot};

/// How long a pull stays open. It bounds the delay when the server has forgotten the pull.
const PULL: Duration = Duration::from_secs(2);

/// One stage's durable consumer.
pub struct Queue(PullConsumer);

/// A message that has to be answered, or it comes again.
pub struct Delivery(Message);

impl Bus {
    /// Opens a stage's queue, creating whatever is missing.
    pub async fn queue(&self, stage: Stage) -> Result<Queue, Error> {
        self.ensure_streams().await?;
        let stream = self.names.stream(self.names.store(stage));
        let config = pull::Config {
            durable_name: Some(self.names.consumer(stage)),
            filter_subject: format!("{}.>", self.names.queue(stage)),
            ack_policy: AckPolicy::Explicit,
            ack_wait: PATIENCE,
            // Messages that wait out a backoff count as pending, and must not block the rest.
            max_ack_pending: -1,
            max_deliver: -1,
            ..Default::default()
        };
        let doing = format!("create the consumer {} of {stream}", self.names.consumer(stage));
        let stream = self.jetstream.get_stream_no_info(stream).await.map_err(cannot(&doing))?;
        stream.get_or_create_consumer(&self.names.consumer(stage), config).await.map(Queue).map_err(cannot(doing))
    }

    /// The Compositions that have a message, whether it waits or is being handled.
    pub async fn queued(&self) -> Result<Queued, Error> {
        let waiting_for = async |stage: Stage| {
            let (queue, doing) = (format!("{}.", self.names.queue(stage)), || cannot("read the work queue"));
            let stream = self.jetstream.get_stream_no_info(self.names.stream(self.names.store(stage))).await;
            let subjects = stream
                .map_err(cannot("read the work queue"))?
                .info_with_subjects(format!("{queue}>"))
                .await
                .map_err(doing())?;
            let key = |(subject, _): (String, usize)| {
                let (namespace, name) =
                    subject.strip_prefix(&queue).and_then(|rest| rest.split_once('.')).unwrap_or_default();
                Key::new(namespace, name)
            };
            subjects.map_ok(key).try_collect::<HashSet<_>>().await.map_err(doing())
        };
        self.with_streams(async || {
            // In the order in which work moves, so that none is missed between two queues.
            let mut syntheses = waiting_for(Stage::Synthesizer).await?;
            syntheses.extend(waiting_for(Stage::Slicer).await?);
            Ok(Queued { syntheses, passes: waiting_for(Stage::Applier).await? })
        })
        .await
    }

    /// How many messages a stage has yet to finish. It holds also for a stage that has never run, and has no consumer.
    pub async fn backlog(&self, stage: Stage) -> Result<u64, Error> {
        let stream = self.jetstream.get_stream_no_info(self.names.stream(self.names.store(stage))).await;
        let stream = stream.map_err(cannot("read a backlog"))?;
        if let Ok(consumer) = stream.consumer_info(&self.names.consumer(stage)).await {
            return Ok(consumer.num_pending + consumer.num_ack_pending as u64);
        }
        let subjects = stream.info_with_subjects(format!("{}.>", self.names.queue(stage))).await;
        let subjects = subjects.map_err(cannot("read a backlog"))?;
        subjects.try_fold(0, async |sum, (_, count)| Ok(sum + count as u64)).await.map_err(cannot("read a backlog"))
    }
}

impl Queue {
    /// Up to `count` messages, as they come; the stream ends when it has them all or after a moment.
    pub async fn pull(&self, count: usize) -> Result<impl Stream<Item = Result<Delivery, Error>> + use<>, Error> {
        let batch = self.0.batch().max_messages(count).expires(PULL).messages().await.map_err(cannot("pull work"))?;
        Ok(batch.map(|message| message.map(Delivery).map_err(cannot("pull work"))))
    }

    /// Whether the server still has the consumer. An old server ignores pulls from one that it has lost.
    pub async fn check(&self) -> Result<(), Error> {
        self.0.get_info().await.map(drop).map_err(cannot("find the consumer"))
    }
}

impl Delivery {
    /// The subject that it came on.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// Its body.
    pub fn body(&self) -> &[u8] {
        &self.0.payload
    }

    /// How often it has been delivered, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.info().map_or(1, |info| u32::try_from(info.delivered).unwrap_or(u32::MAX))
    }

    /// How long it was in the queue, if this is its first delivery.
    pub fn waited(&self) -> Option<Duration> {
        let info = self.0.info().ok().filter(|info| info.delivered == 1)?;
        Some(SystemTime::from(info.published).elapsed().unwrap_or_default())
    }

    /// The same for every delivery of this message, and for no other message.
    pub fn id(&self) -> String {
        self.0
            .info()
            .map(|info| format!("{}-{}", info.published.unix_timestamp(), info.stream_sequence))
            .unwrap_or_default()
    }

    /// Takes it off the queue.
    pub async fn finish(&self) {
        self.answer(AckKind::Ack).await;
    }

    /// Has it delivered again after a delay.
    pub async fn retry(&self, delay: Duration) {
        self.answer(AckKind::Nak(Some(delay))).await;
    }

    /// Says that it is still being handled.
    pub async fn keep(&self) {
        self.answer(AckKind::Progress).await;
    }

    /// A lost answer only brings the message again.
    async fn answer(&self, kind: AckKind) {
        if !matches!(tokio::time::timeout(PATIENCE, self.0.ack_with(kind)).await, Ok(Ok(()))) {
            tracing::debug!(subject = self.subject(), "could not answer a message");
        }
    }
}

/// The Compositions that have a message on the bus, whether it waits or is being handled.
pub struct Queued {
    /// Those with a message for the synthesizer or the slicer.
    pub syntheses: std::collections::HashSet<Key>,
    /// Those with a message for the applier.
    pub passes: std::collections::HashSet<Key>,
}
