//! Repairs a queue that a crash of NATS has damaged.
//!
//! NATS saves a stream and its consumer apart, so after a crash they can disagree in three ways:
//!
//! - The stream holds a message that the consumer has passed, and will never deliver. The message is *stranded*. Work
//!   is removed, since the watcher publishes it again if it is still owed. A request is moved to the end of its queue.
//! - The consumer is past the end of the stream, so that every new message is stranded too.
//! - The consumer of a NATS 2.9 waits for the answer to a message that the stream has lost. Messages that are stranded
//!   behind that one cannot be told from work in progress.
//!
//! In the last two cases the consumer is deleted. The stage's workers create it again, and it starts from the first
//! message. At worst a message comes twice, which every stage allows for, so several watchers may repair at once.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer;
use async_nats::jetstream::stream::{RawMessage, Stream};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::Request;

use crate::queue::message_id;
use crate::store::Store;
use crate::wire::plain_json;
use crate::{Bus, Error, Stage, cannot, decode};

const DOING: &str = "look for stranded messages";
/// Longer than any backoff between two deliveries of a message.
const STALL_TIMEOUT: Duration = Duration::from_secs(25);

/// Where a consumer stands. The first two fields are sequence numbers of its stream.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Position {
    delivered: u64,
    /// Everything up to here has been acknowledged.
    ack_floor: u64,
    /// How many deliveries there have been, repeats included.
    deliveries: u64,
    unanswered: usize,
    /// How many of the unanswered messages the server has tried to deliver again.
    redelivered: usize,
}

impl From<&consumer::Info> for Position {
    fn from(info: &consumer::Info) -> Self {
        Self {
            delivered: info.delivered.stream_sequence,
            ack_floor: info.ack_floor.stream_sequence,
            deliveries: info.delivered.consumer_sequence,
            unanswered: info.num_ack_pending,
            redelivered: info.num_redelivered,
        }
    }
}

impl Position {
    /// A message up to this sequence number that is still in the stream is stranded.
    fn passed(self) -> u64 {
        if self.unanswered == 0 { self.delivered } else { self.ack_floor }
    }
}

/// The last position of a consumer, and since when it has been there.
#[derive(Default)]
pub(crate) struct ConsumerWatch(Option<(Position, Instant)>);

impl ConsumerWatch {
    /// Notes a position, and says whether the consumer seems to wait for a message that its stream has lost.
    ///
    /// The server counts such a message as redelivered, but no delivery happens. A slow worker on a second delivery
    /// looks the same. Its message then comes once more, as a first delivery, which does not look so again.
    fn has_stalled(&mut self, position: Position, now: Instant) -> bool {
        let since = match self.0 {
            Some((last, since)) if last == position => since,
            _ => now,
        };
        self.0 = Some((position, since));

        let awaits_only_redeliveries = position.unanswered > 0 && position.redelivered >= position.unanswered;
        awaits_only_redeliveries && now.duration_since(since) >= STALL_TIMEOUT
    }
}

impl Bus {
    /// Repairs one stage's queue. False if a later look may find more, since messages have yet to be answered.
    pub async fn drop_stranded(&self, stage: Stage) -> Result<bool, Error> {
        let stream = self.jetstream.get_stream(self.names.queue_stream(stage)).await.map_err(cannot(DOING))?;
        self.repair(stage, &stream).await
    }

    /// Repairs one stage's queue, in a stream whose state has just been read.
    pub(crate) async fn repair(&self, stage: Stage, stream: &Stream) -> Result<bool, Error> {
        let state = &stream.cached_info().state;
        if state.messages == 0 {
            return Ok(true);
        }

        let mut watch = self.consumers[stage as usize].lock().await;
        let consumer = stream.consumer_info(&self.names.consumer(stage)).await.map_err(cannot(DOING))?;
        let position = Position::from(&consumer);
        let has_worker = consumer.num_waiting > 0;
        // Slow work can look like a stall, so only the servers that are known to stall are suspected.
        let has_stalled = watch.has_stalled(position, Instant::now())
            && has_worker
            && self.client.server_info().version.starts_with("2.9.");
        // The stream is read a second time, since it may just have grown.
        let is_past_the_end = position.delivered > state.last_sequence
            && position.delivered > stream.get_info().await.map_err(cannot(DOING))?.state.last_sequence;

        let last_stranded = position.passed().min(state.last_sequence);
        let is_clear = self.clear_stranded(stage, stream, last_stranded).await?;

        if has_stalled || is_past_the_end {
            *watch = ConsumerWatch::default();
            self.delete_consumer(stream, &consumer.name).await;
            return Ok(false);
        }
        Ok(is_clear && position.unanswered == 0)
    }

    /// Takes the queue's messages up to `last` out of the stream. False if another queue's message may hide some.
    async fn clear_stranded(&self, stage: Stage, stream: &Stream, last: u64) -> Result<bool, Error> {
        let prefix = format!("{}.", self.names.queue(stage));
        // NATS 2.9 can lose a message from its index of subjects. No filter finds it then, not even a new consumer's.
        // So a second search reads the stream itself, up to the first message of another queue.
        for filter in [&format!("{prefix}>"), ">"] {
            let mut from = stream.cached_info().state.first_sequence;
            while from <= last
                && let Some(message) = self.next_stored(stage, filter, from).await?
                && message.sequence <= last
            {
                if !message.subject.starts_with(&prefix) {
                    return Ok(false);
                }
                from = message.sequence.max(from) + 1;
                self.take_out(stream, message).await?;
            }
        }
        Ok(true)
    }

    /// Messages are deleted singly, since on older servers a purge moves the other consumers.
    async fn take_out(&self, stream: &Stream, message: RawMessage) -> Result<(), Error> {
        let note = if message.subject == self.names.requests()
            && let Some(request) = request_with_id(&message)
        {
            self.store(Store::Requests, self.names.requests(), "", plain_json(&request)?).await?;
            "queued a request again that NATS would never have delivered"
        } else {
            "removed a message that NATS would never have delivered"
        };
        stream.delete_message(message.sequence).await.map_err(cannot("remove a stranded message"))?;
        tracing::info!(subject = message.subject, "{note}");
        Ok(())
    }

    async fn delete_consumer(&self, stream: &Stream, name: &str) {
        let stream_name = &stream.cached_info().config.name;
        match stream.delete_consumer(name).await {
            Ok(_) => tracing::warn!("deleted the stuck consumer {name} of {stream_name}, so that it is made anew"),
            Err(error) => tracing::warn!(
                "cannot delete the stuck consumer {name} of {stream_name}: {error}; \
                 the watcher's NATS user may lack that permission"
            ),
        }
    }
}

/// A stored request, with the id that the watcher would have given it. If the watcher has handled the request before
/// the crash, that id keeps the copy from forcing a second synthesis.
fn request_with_id(message: &RawMessage) -> Option<Request> {
    let mut request: Request = decode(&BASE64_STANDARD.decode(&message.payload).ok()?).ok()?;
    if request.id.is_empty() {
        request.id = message_id(message.time.unix_timestamp(), message.sequence);
    }
    Some(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAITING: Position = Position { delivered: 9, ack_floor: 4, deliveries: 12, unanswered: 1, redelivered: 1 };

    fn stalls(first: Position, second: Position, between: Duration) -> bool {
        let mut watch = ConsumerWatch::default();
        let now = Instant::now();
        assert!(!watch.has_stalled(first, now));
        watch.has_stalled(second, now + between)
    }

    #[test]
    fn messages_above_the_ack_floor_are_stranded_only_if_none_is_unanswered() {
        assert_eq!(WAITING.passed(), 4);
        assert_eq!(Position { unanswered: 0, ..WAITING }.passed(), 9);
    }

    #[test]
    fn a_consumer_has_stalled_if_a_redelivery_does_not_happen() {
        assert!(stalls(WAITING, WAITING, STALL_TIMEOUT));
        assert!(!stalls(WAITING, WAITING, STALL_TIMEOUT / 2));
    }

    #[test]
    fn a_consumer_that_is_idle_retries_or_has_slow_work_has_not_stalled() {
        let idle = Position { unanswered: 0, redelivered: 0, ..WAITING };
        let slow = Position { unanswered: 2, ..WAITING };
        assert!(!stalls(idle, idle, STALL_TIMEOUT));
        assert!(!stalls(slow, slow, STALL_TIMEOUT));
        assert!(!stalls(WAITING, Position { deliveries: 13, ..WAITING }, STALL_TIMEOUT));
    }

    #[test]
    fn no_backoff_looks_like_a_stall() {
        assert!(rondo_pacing::backoff::PASSING.delays("").take(100).all(|delay| delay < STALL_TIMEOUT));
    }
}
