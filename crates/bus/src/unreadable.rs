//! Sets aside requests whose headers the NATS client cannot read.
//!
//! The client drops its connection at such a message, with all that came behind it, and the server sends it again for
//! ever. Only the stream's own API, which encodes headers, can show it.

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::RawMessage;

use crate::streams::Store;
use crate::{Bus, Error, Stage, cannot};

const DOING: &str = "look for unreadable requests";

impl Bus {
    /// Looks for such requests each time that the connection comes back. It never ends.
    pub async fn guard_requests(&self) {
        loop {
            self.connected.notified().await;
            // One that is missed breaks the connection again.
            if let Err(error) = self.bury_unreadable().await {
                tracing::debug!("{error}");
            }
        }
    }

    async fn bury_unreadable(&self) -> Result<(), Error> {
        let name = self.names.stream(Store::Requests);
        let stream = self.jetstream.get_stream_no_info(&name).await.map_err(cannot(DOING))?;
        let consumer = stream.consumer_info(Stage::Watcher.as_str()).await.map_err(cannot(DOING))?;
        let mut after = 0;
        while after < consumer.delivered.stream_sequence {
            let Some(raw) = self.next_stored(Stage::Watcher, after + 1).await? else { break };
            after = raw.sequence.max(after + 1);
            if let Err(cause) = StreamMessage::try_from(raw.clone()) {
                let bare = StreamMessage::try_from(RawMessage { headers: None, ..raw }).map_err(cannot(DOING))?;
                let reason = format!("its headers cannot be read: {cause}");
                tracing::warn!(subject = %bare.subject, "sent to the dead letters: {reason}");
                self.bury(Stage::Watcher, &bare.subject, &bare.payload, &reason).await?;
                stream.delete_message(bare.sequence).await.map_err(cannot("remove an unreadable request"))?;
            }
        }
        Ok(())
    }
}
