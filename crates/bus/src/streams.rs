//! Creates the streams and buckets.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use rondo_pacing::backoff;

use crate::sizes::StreamSize;
use crate::store::{Store, lacks_space};
use crate::{ACK_WAIT, Bus, Error, Stage};

const HOUR: Duration = Duration::from_secs(3600);
/// How long a failed write counts against readiness. What failed is tried again well within that time.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);

/// A write to a stream that has failed.
pub(crate) struct WriteFailure {
    time: Instant,
    message: String,
}

/// Why the streams could not be created.
#[derive(Debug, thiserror::Error)]
enum CreateError {
    /// Replicas were asked of a lone server, which no waiting will fix.
    #[error(transparent)]
    NotACluster(Error),
    #[error(transparent)]
    Other(#[from] Error),
}

impl Bus {
    /// Creates whatever is missing. What exists is left as it is, so an operator may tune it.
    pub async fn ensure_streams(&self) -> Result<(), Error> {
        self.create_streams().await.map_err(|(CreateError::NotACluster(error) | CreateError::Other(error))| error)
    }

    /// Waits until the streams exist, as they can once JetStream has a leader.
    pub(crate) async fn await_streams(&self) -> Result<(), Error> {
        let mut failures: u32 = 0;
        loop {
            match self.create_streams().await {
                Ok(()) => return Ok(()),
                Err(CreateError::NotACluster(_)) => {
                    return Err(Error::new(format!("use --nats-replicas={}", self.replicas), "NATS is not a cluster"));
                }
                Err(error) => tracing::warn!("waiting for JetStream: {error}"),
            }
            failures = failures.saturating_add(1);
            tokio::time::sleep(backoff::WATCH.delay(failures, "")).await;
        }
    }

    async fn create_streams(&self) -> Result<(), CreateError> {
        for store in self.names.stores(self.role) {
            match self.jetstream.get_or_create_stream(self.config(store, self.sizes.of(store, 0))).await {
                Ok(stream) => self.note_limit(store, stream.cached_info().config.max_bytes),
                Err(error) => return self.handle_refusal(store, error).await,
            }
        }
        Ok(())
    }

    /// If the server lacks space, the watcher creates all streams with smaller limits. Anything else is an error.
    async fn handle_refusal(&self, store: Store, error: CreateStreamError) -> Result<(), CreateError> {
        let doing = format!("create the stream {}", self.names.stream(store));
        let CreateStreamErrorKind::JetStream(cause) = error.kind() else {
            return Err(Error::new(doing, error).into());
        };

        if lacks_space(&cause) {
            return match self.role {
                None | Some(Stage::Watcher) => Ok(self.fit_streams().await?),
                Some(_) => Err(Error::new(doing, format!("{error}; the watcher will make a smaller one")).into()),
            };
        }
        if cause.error_code() == ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED {
            return Err(CreateError::NotACluster(Error::new(doing, error)));
        }
        Err(Error::new(doing, error).into())
    }

    pub(crate) fn config(&self, store: Store, StreamSize { max_bytes, description }: StreamSize) -> Config {
        let subjects = self.names.subjects(store);
        let stream = Config {
            name: self.names.stream(store),
            subjects: vec![format!("{subjects}.>")],
            num_replicas: self.replicas.into(),
            max_bytes: i64::try_from(max_bytes).unwrap_or(i64::MAX),
            description: Some(description),
            discard: store.discard(),
            ..Default::default()
        };
        // Buckets are streams by convention. Made this way they work on servers that the client's helper refuses.
        let bucket = Config { allow_rollup: true, allow_direct: true, ..stream.clone() };
        match store {
            // Only the newest few messages for a Composition can matter, which bounds a queue that nobody reads.
            Store::Work => Config {
                // What no stage reads would stay for ever.
                subjects: ["synthesize", "slice", "apply"].map(|stage| format!("{subjects}.{stage}.>")).into(),
                retention: RetentionPolicy::WorkQueue,
                max_messages_per_subject: 8,
                ..stream
            },
            Store::Parts => Config { retention: RetentionPolicy::WorkQueue, max_messages_per_subject: 8, ..stream },
            Store::Requests => Config {
                retention: RetentionPolicy::WorkQueue,
                max_messages: 100_000,
                max_message_size: 64 << 10,
                ..stream
            },
            Store::Events => Config { max_age: HOUR * 24, max_messages: 200_000, ..stream },
            Store::Dead => Config { max_age: HOUR * 24 * 7, max_messages: 1000, ..stream },
            Store::Locks => Config { max_messages_per_subject: 1, max_age: ACK_WAIT, deny_delete: true, ..bucket },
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

    /// Runs a write as [`Self::with_streams`] does, and remembers a failure until a write to that stream works.
    pub(crate) async fn writing<T>(&self, store: Store, write: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
        let result = self.with_streams(write).await;
        let mut failures = self.write_failures.lock().unwrap_or_else(PoisonError::into_inner);
        match &result {
            Ok(_) => failures.remove(&store),
            Err(error) => failures.insert(store, WriteFailure { time: Instant::now(), message: error.to_string() }),
        };
        result
    }

    /// Why this connection has lately been unable to publish, if it has.
    pub fn recent_write_failure(&self) -> Option<String> {
        let failures = self.write_failures.lock().unwrap_or_else(PoisonError::into_inner);
        let recent = failures.values().find(|failure| failure.time.elapsed() < FAILURE_MEMORY)?;
        Some(recent.message.clone())
    }
}
