//! The streams and buckets, and what they hold.

use std::collections::HashSet;
use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy};
use futures::TryStreamExt;

use crate::{Bus, Error, PATIENCE, cannot};

const HOUR: Duration = Duration::from_secs(3600);

impl Bus {
    /// Creates whatever is missing. What exists is left as it is, so an operator may tune it.
    pub async fn ensure_streams(&self) -> Result<(), Error> {
        let names = &self.names;
        let stream = |suffix: &str, subjects: &str| Config {
            name: names.stream(suffix),
            subjects: vec![names.subject(subjects)],
            ..Default::default()
        };
        let (locks, payloads) = (names.stream("LOCKS"), names.stream("PAYLOADS"));
        // Buckets are streams by convention. Made this way they work on servers that the client's helper refuses.
        let bucket =
            Config { allow_rollup: true, allow_direct: true, discard: DiscardPolicy::New, ..Default::default() };
        let configs = [
            // Only the newest few messages for a Composition can matter, which bounds a queue that nobody reads.
            Config { retention: RetentionPolicy::WorkQueue, max_messages_per_subject: 8, ..stream("WORK", "work.>") },
            Config {
                retention: RetentionPolicy::WorkQueue,
                max_messages: 100_000,
                max_message_size: 64 << 10,
                discard: DiscardPolicy::New,
                ..stream("REQUESTS", "request.>")
            },
            // Bounded by count, because the server sets a limit in bytes aside at once, and a small one has none to spare.
            Config { max_age: HOUR * 24, max_messages: 200_000, ..stream("EVENTS", "event.>") },
            Config { max_age: HOUR * 24 * 7, max_messages: 1000, ..stream("DEAD", "dead.>") },
            Config {
                name: format!("KV_{locks}"),
                subjects: vec![format!("$KV.{locks}.>")],
                max_messages_per_subject: 1,
                max_age: PATIENCE,
                deny_delete: true,
                ..bucket.clone()
            },
            Config {
                name: format!("OBJ_{payloads}"),
                subjects: vec![format!("$O.{payloads}.C.>"), format!("$O.{payloads}.M.>")],
                max_age: HOUR,
                ..bucket
            },
        ];
        for config in configs {
            let doing = format!("create the stream {}", config.name);
            self.jetstream.get_or_create_stream(config).await.map_err(cannot(doing))?;
        }
        Ok(())
    }

    /// Runs an operation, and once more after creating the streams if it fails, since NATS may have been erased.
    pub(crate) async fn with_streams<T>(&self, operation: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
        match operation().await {
            Err(_) => {
                self.ensure_streams().await?;
                operation().await
            }
            done => done,
        }
    }

    /// The work subjects that have a message, whether it waits or is being handled.
    pub async fn queued(&self) -> Result<HashSet<String>, Error> {
        self.with_streams(async || {
            let stream = self
                .jetstream
                .get_stream_no_info(self.names.stream("WORK"))
                .await
                .map_err(cannot("read the work queue"))?;
            let subjects =
                stream.info_with_subjects(self.names.subject("work.>")).await.map_err(cannot("read the work queue"))?;
            subjects.map_ok(|(subject, _)| subject).try_collect().await.map_err(cannot("read the work queue"))
        })
        .await
    }
}
