//! The streams and buckets, and what they hold.

use std::collections::HashSet;
use std::time::Duration;

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::CreateStreamErrorKind;
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy};
use futures::TryStreamExt;
use rondo_plan::backoff;

use crate::{Bus, Error, PATIENCE, Stage, cannot};

const HOUR: Duration = Duration::from_secs(3600);

/// A stream or bucket.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Store {
    Work,
    Requests,
    Events,
    Dead,
    Locks,
    Payloads,
}

impl Store {
    /// Those that a role creates. The watcher creates all.
    pub fn used_by(role: Option<Stage>) -> impl Iterator<Item = Self> {
        let own: &[Self] = match role {
            None | Some(Stage::Watcher) => &[Self::Requests, Self::Locks, Self::Payloads],
            Some(Stage::Synthesizer | Stage::Slicer) => &[Self::Payloads],
            Some(Stage::Applier) => &[Self::Locks],
        };
        [Self::Work, Self::Events, Self::Dead].into_iter().chain(own.iter().copied())
    }

    /// The one that holds a stage's queue.
    pub fn of(stage: Stage) -> Self {
        if stage == Stage::Watcher { Self::Requests } else { Self::Work }
    }
}

impl Bus {
    /// Creates whatever is missing. What exists is left as it is, so an operator may tune it.
    pub async fn ensure_streams(&self) -> Result<(), Error> {
        self.create_streams().await.map_err(|(error, _)| error)
    }

    /// Waits until the streams exist, as they can once JetStream has a leader. Replicas on a lone server are an error.
    pub(crate) async fn await_streams(&self) -> Result<(), Error> {
        for failures in 1.. {
            match self.create_streams().await {
                Ok(()) => break,
                Err((_, Some(ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED))) => {
                    return Err(cannot(format!("use --nats-replicas={}", self.replicas))("NATS is not a cluster"));
                }
                Err((error, _)) => tracing::warn!("waiting for JetStream: {error}"),
            }
            tokio::time::sleep(backoff::WATCH.delay(failures, "")).await;
        }
        Ok(())
    }

    async fn create_streams(&self) -> Result<(), (Error, Option<ErrorCode>)> {
        for config in Store::used_by(self.role).map(|store| self.config(store)) {
            let doing = format!("create the stream {}", config.name);
            self.jetstream.get_or_create_stream(config).await.map_err(|error| match error.kind() {
                CreateStreamErrorKind::JetStream(cause) => (cannot(doing)(error), Some(cause.error_code())),
                _ => (cannot(doing)(error), None),
            })?;
        }
        Ok(())
    }

    fn config(&self, store: Store) -> Config {
        let subjects = self.names.subjects(store);
        let stream = Config {
            name: self.names.stream(store),
            subjects: vec![format!("{subjects}.>")],
            num_replicas: self.replicas.into(),
            ..Default::default()
        };
        // Buckets are streams by convention. Made this way they work on servers that the client's helper refuses.
        let bucket = Config { allow_rollup: true, allow_direct: true, discard: DiscardPolicy::New, ..stream.clone() };
        match store {
            // Only the newest few messages for a Composition can matter, which bounds a queue that nobody reads.
            Store::Work => Config {
                // What no stage reads would stay for ever.
                subjects: [Stage::Synthesizer, Stage::Slicer, Stage::Applier]
                    .map(|stage| format!("{}.>", self.names.queue(stage)))
                    .into(),
                retention: RetentionPolicy::WorkQueue,
                max_messages_per_subject: 8,
                ..stream
            },
            Store::Requests => Config {
                retention: RetentionPolicy::WorkQueue,
                max_messages: 100_000,
                max_message_size: 64 << 10,
                discard: DiscardPolicy::New,
                ..stream
            },
            // Bounded by count, because the server sets a limit in bytes aside at once, and a small one has none to spare.
            Store::Events => Config { max_age: HOUR * 24, max_messages: 200_000, ..stream },
            Store::Dead => Config { max_age: HOUR * 24 * 7, max_messages: 1000, ..stream },
            Store::Locks => Config { max_messages_per_subject: 1, max_age: PATIENCE, deny_delete: true, ..bucket },
            Store::Payloads => {
                Config { subjects: vec![format!("{subjects}.C.>"), format!("{subjects}.M.>")], max_age: HOUR, ..bucket }
            }
        }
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
                .get_stream_no_info(self.names.stream(Store::Work))
                .await
                .map_err(cannot("read the work queue"))?;
            let subjects =
                stream.info_with_subjects(self.names.subject("work.>")).await.map_err(cannot("read the work queue"))?;
            subjects.map_ok(|(subject, _)| subject).try_collect().await.map_err(cannot("read the work queue"))
        })
        .await
    }
}
