//! Creates the streams and buckets.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::CreateStreamErrorKind;
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use backon::Retryable;
use rondo_pacing::backoff;

use crate::store::{Store, lacks_room};
use crate::{Bus, Error, PATIENCE, Stage, cannot};

const HOUR: Duration = Duration::from_secs(3600);
/// How long a failed write counts against readiness. What failed is tried again well within it.
const TROUBLE: Duration = Duration::from_secs(60);

impl Bus {
    /// Creates whatever is missing. What exists is left as it is, so an operator may tune it.
    pub async fn ensure_streams(&self) -> Result<(), Error> {
        self.create_streams().await.map_err(|(error, _)| error)
    }

    /// Waits until the streams exist, as they can once JetStream has a leader. Replicas on a lone server are an error.
    pub(crate) async fn await_streams(&self) -> Result<(), Error> {
        let alone = |(_, code): &(Error, Option<ErrorCode>)| *code == Some(ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED);
        let creating = (|| self.create_streams()).retry(backoff::WATCH.delays("")).when(|error| !alone(error));
        let created = creating.notify(|(error, _), _| tracing::warn!("waiting for JetStream: {error}")).await;
        created.map_err(|_| cannot(format!("use --nats-replicas={}", self.replicas))("NATS is not a cluster"))
    }

    async fn create_streams(&self) -> Result<(), (Error, Option<ErrorCode>)> {
        for store in self.names.stores(self.role) {
            let doing = format!("create the stream {}", self.names.stream(store));
            let error = match self.jetstream.get_or_create_stream(self.config(store, self.sizes.of(store, 0))).await {
                Ok(stream) => {
                    self.note_limit(store, stream.cached_info().config.max_bytes);
                    continue;
                }
                Err(error) => error,
            };
            return match (error.kind(), self.role) {
                (CreateStreamErrorKind::JetStream(cause), None | Some(Stage::Watcher)) if lacks_room(&cause) => {
                    self.fit_streams().await.map_err(|error| (error, None))
                }
                (CreateStreamErrorKind::JetStream(cause), _) if lacks_room(&cause) => {
                    Err((cannot(doing)(format_args!("{error}; the watcher will make a smaller one")), None))
                }
                (CreateStreamErrorKind::JetStream(cause), _) => Err((cannot(doing)(error), Some(cause.error_code()))),
                _ => Err((cannot(doing)(error), None)),
            };
        }
        Ok(())
    }

    pub(crate) fn config(&self, store: Store, (max_bytes, description): (u64, String)) -> Config {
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

    /// The same for a write, whose failure is remembered until a write to that stream works.
    pub(crate) async fn writing<T>(&self, store: Store, write: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
        let result = self.with_streams(write).await;
        let mut failed = self.failed.lock().unwrap_or_else(PoisonError::into_inner);
        match &result {
            Ok(_) => failed.remove(&store),
            Err(error) => failed.insert(store, (Instant::now(), error.to_string())),
        };
        result
    }

    /// Why it has lately been unable to publish, if it has.
    pub fn trouble(&self) -> Option<String> {
        let failed = self.failed.lock().unwrap_or_else(PoisonError::into_inner);
        failed.values().find(|(time, _)| time.elapsed() < TROUBLE).map(|(_, why)| why.clone())
    }
}
