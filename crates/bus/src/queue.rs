//! Takes messages from a stage's queue.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::RawMessage;
use async_nats::jetstream::{AckKind, Message};
use futures::{Stream, StreamExt, TryStreamExt};
use rondo_objects::identity::Key;
use serde::Deserialize;
use serde_json::json;

use crate::{ACK_WAIT, Bus, Error, Stage, cannot};

/// How long a pull stays open. It bounds the delay when the server has forgotten the pull.
const PULL_TIMEOUT: Duration = Duration::from_secs(2);

/// One stage's durable consumer.
pub struct Queue(PullConsumer);

/// A message that has to be answered, or it comes again.
pub struct Delivery(Message);

/// The work that is on the bus, whether it waits or is being handled.
pub struct Queued {
    /// The Compositions with a message for the synthesizer or the slicer.
    pub syntheses: HashSet<Key>,
    /// The Compositions with a message for the applier.
    pub passes: HashSet<Key>,
}

impl Bus {
    /// Opens a stage's queue, creating whatever is missing.
    pub async fn queue(&self, stage: Stage) -> Result<Queue, Error> {
        self.ensure_streams().await?;

        let stream = self.names.queue_stream(stage);
        let consumer = self.names.consumer(stage);
        let config = pull::Config {
            durable_name: Some(consumer.clone()),
            filter_subject: format!("{}.>", self.names.queue(stage)),
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            // Messages that wait out a backoff count as pending, and must not block the rest.
            max_ack_pending: -1,
            max_deliver: -1,
            ..Default::default()
        };
        let doing = format!("create the consumer {consumer} of {stream}");
        let stream = self.jetstream.get_stream_no_info(stream).await.map_err(cannot(&doing))?;
        stream.get_or_create_consumer(&consumer, config).await.map(Queue).map_err(cannot(doing))
    }

    /// The Compositions that have a message, whether it waits or is being handled.
    pub async fn queued(&self) -> Result<Queued, Error> {
        self.with_streams(async || {
            // In the order in which work moves, so that none is missed between two queues.
            let mut syntheses = self.queued_for(Stage::Synthesizer).await?;
            syntheses.extend(self.queued_for(Stage::Slicer).await?);
            Ok(Queued { syntheses, passes: self.queued_for(Stage::Applier).await? })
        })
        .await
    }

    async fn queued_for(&self, stage: Stage) -> Result<HashSet<Key>, Error> {
        const DOING: &str = "read the work queue";
        let prefix = format!("{}.", self.names.queue(stage));
        let stream = self.jetstream.get_stream_no_info(self.names.queue_stream(stage)).await.map_err(cannot(DOING))?;
        let subjects = stream.info_with_subjects(format!("{prefix}>")).await.map_err(cannot(DOING))?;

        let key = |(subject, _): (String, usize)| {
            let (namespace, name) =
                subject.strip_prefix(&prefix).and_then(|rest| rest.split_once('.')).unwrap_or_default();
            Key::new(namespace, name)
        };
        subjects.map_ok(key).try_collect().await.map_err(cannot(DOING))
    }

    /// How many messages a stage has yet to finish. This also works for a stage that has never made its consumer.
    pub async fn backlog(&self, stage: Stage) -> Result<u64, Error> {
        const DOING: &str = "read a backlog";
        let stream = self.jetstream.get_stream_no_info(self.names.queue_stream(stage)).await.map_err(cannot(DOING))?;
        if let Ok(consumer) = stream.consumer_info(&self.names.consumer(stage)).await {
            return Ok(consumer.num_pending + consumer.num_ack_pending as u64);
        }

        let filter = format!("{}.>", self.names.queue(stage));
        let subjects = stream.info_with_subjects(filter).await.map_err(cannot(DOING))?;
        subjects.try_fold(0, async |sum, (_, count)| Ok(sum + count as u64)).await.map_err(cannot(DOING))
    }

    /// The first message in a stage's stream that matches `filter`, from a sequence number on. Its headers are still
    /// encoded, so this also reads a message that the client cannot.
    pub(crate) async fn next_stored(&self, stage: Stage, filter: &str, from: u64) -> Result<Option<RawMessage>, Error> {
        #[derive(Deserialize)]
        struct Found {
            message: Option<RawMessage>,
        }
        let subject = format!("STREAM.MSG.GET.{}", self.names.queue_stream(stage));
        let query = json!({"seq": from, "next_by_subj": filter});
        let found: Found = self.jetstream.request(subject, &query).await.map_err(cannot("read a queue"))?;
        Ok(found.message)
    }
}

impl Queue {
    /// Up to `count` messages, as they come; the stream ends when it has them all or after a moment.
    pub async fn pull(&self, count: usize) -> Result<impl Stream<Item = Result<Delivery, Error>> + use<>, Error> {
        // The server refuses a pull that asks for more than the consumer allows. It sets those limits from its own.
        let limits = &self.0.cached_info().config;
        let count = match usize::try_from(limits.max_batch) {
            Ok(0) | Err(_) => count,
            Ok(limit) => count.min(limit),
        };
        let timeout = if limits.max_expires.is_zero() { PULL_TIMEOUT } else { PULL_TIMEOUT.min(limits.max_expires) };

        let batch =
            self.0.batch().max_messages(count).expires(timeout).messages().await.map_err(cannot("pull work"))?;
        Ok(batch.map(|message| message.map(Delivery).map_err(cannot("pull work"))))
    }

    /// Whether the server still has the consumer. An old server ignores pulls from one that it has lost.
    pub async fn check(&self) -> Result<(), Error> {
        self.0.get_info().await.map(drop).map_err(cannot("find the consumer"))
    }
}

impl Delivery {
    /// The subject that the message came on.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// The message's body.
    pub fn body(&self) -> &[u8] {
        &self.0.payload
    }

    /// How often the message has been delivered, from 1.
    pub fn attempt(&self) -> u32 {
        self.0.info().map_or(1, |info| u32::try_from(info.delivered).unwrap_or(u32::MAX))
    }

    /// How long the message was in the queue, if this is its first delivery.
    pub fn waited(&self) -> Option<Duration> {
        let info = self.0.info().ok().filter(|info| info.delivered == 1)?;
        Some(SystemTime::from(info.published).elapsed().unwrap_or_default())
    }

    /// An id that all deliveries of this message share, and no other message has.
    pub fn id(&self) -> String {
        self.0.info().map(|info| message_id(info.published.unix_timestamp(), info.stream_sequence)).unwrap_or_default()
    }

    /// Takes the message off the queue.
    pub async fn finish(&self) {
        self.answer(AckKind::Ack).await;
    }

    /// Has the message delivered again after a delay.
    pub async fn retry(&self, delay: Duration) {
        self.answer(AckKind::Nak(Some(delay))).await;
    }

    /// Tells the server that the message is still being handled.
    pub async fn keep(&self) {
        self.answer(AckKind::Progress).await;
    }

    /// A lost answer only brings the message again.
    async fn answer(&self, kind: AckKind) {
        if !matches!(tokio::time::timeout(ACK_WAIT, self.0.ack_with(kind)).await, Ok(Ok(()))) {
            tracing::debug!(subject = self.subject(), "could not answer a message");
        }
    }
}

/// Names a message by the second of its publication and its sequence number, which an erased stream uses again.
pub(crate) fn message_id(published: i64, sequence: u64) -> String {
    format!("{published}-{sequence}")
}
