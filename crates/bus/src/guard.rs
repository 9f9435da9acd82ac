//! The active watcher's round of the queues.
//!
//! It dead-letters messages whose subject or headers the NATS client cannot read. The client drops its connection at
//! such a message, with all that came behind it, and the server sends it again for ever. Only the stream's own API,
//! which answers in JSON, can show the message, and only the watcher may use that API.
//!
//! It also repairs the queue of requests. The other queues are repaired while the watcher waits for work in them, but
//! the watcher does not know that a request is on its way.

use std::time::Duration;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{RawMessage, Stream};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::{Bus, Error, Stage, cannot};

const DOING: &str = "look for unreadable messages";
/// Well under the time after which a message is delivered again.
const INTERVAL: Duration = Duration::from_secs(2);

/// How far one queue has been searched for unreadable messages.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// When the stream was created, in nanoseconds. Another stream has other sequence numbers.
    stream_created: i128,
    read: u64,
    /// What had been delivered at the last round. Most of that is done by the next, and need never be read.
    delivered: u64,
}

impl Bus {
    /// Makes the round every few seconds, for ever.
    pub async fn guard_queues(&self) {
        let mut cursors = Stage::ALL.map(|stage| (stage, Cursor::default()));
        loop {
            tokio::time::sleep(INTERVAL).await;
            for (stage, cursor) in &mut cursors {
                if let Err(error) = self.guard_queue(*stage, cursor).await {
                    tracing::debug!("{error}");
                }
            }
        }
    }

    async fn guard_queue(&self, stage: Stage, cursor: &mut Cursor) -> Result<(), Error> {
        let stream = self.jetstream.get_stream(self.names.queue_stream(stage)).await.map_err(cannot(DOING))?;
        self.dead_letter_unreadable(stage, &stream, cursor).await?;
        if stage == Stage::Watcher {
            self.repair(stage, &stream).await?;
        }
        Ok(())
    }

    /// Looks once at each message that has stayed unanswered since the last round.
    async fn dead_letter_unreadable(&self, stage: Stage, stream: &Stream, cursor: &mut Cursor) -> Result<(), Error> {
        let info = stream.cached_info();
        let stream_created = info.created.unix_timestamp_nanos();
        if cursor.stream_created != stream_created || cursor.read > info.state.last_sequence {
            *cursor = Cursor { stream_created, ..Cursor::default() };
        }
        if info.state.messages == 0 {
            return Ok(());
        }

        let filter = format!("{}.>", self.names.queue(stage));
        while cursor.read < cursor.delivered
            && let Some(message) = self.next_stored(stage, &filter, cursor.read + 1).await?
            && message.sequence <= cursor.delivered
        {
            if let Some(reason) = why_unreadable(&message) {
                tracing::warn!(subject = message.subject, "sent to the dead letters: {reason}");
                let body = BASE64_STANDARD.decode(&message.payload).unwrap_or_default();
                self.dead_letter(Stage::Watcher, &message.subject, &body, &reason).await?;
                stream.delete_message(message.sequence).await.map_err(cannot("remove an unreadable message"))?;
            }
            cursor.read = message.sequence.max(cursor.read + 1);
        }

        let consumer = stream.consumer_info(&self.names.consumer(stage)).await.map_err(cannot(DOING))?;
        cursor.delivered = consumer.delivered.stream_sequence;
        Ok(())
    }
}

fn why_unreadable(message: &RawMessage) -> Option<String> {
    // The server puts this character for bytes that JSON cannot hold.
    if message.subject.contains(char::REPLACEMENT_CHARACTER) {
        return Some("its subject is not UTF-8".into());
    }
    let without_body = RawMessage { payload: String::new(), ..message.clone() };
    StreamMessage::try_from(without_body).err().map(|cause| format!("its headers cannot be read: {cause}"))
}
