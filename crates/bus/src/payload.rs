//! Carries a function's sealed output to the slicer: inside the message, or through the object store if it is large.

use async_nats::jetstream::object_store::{GetErrorKind, InfoErrorKind, ObjectMetadata, ObjectStore};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::{Job, SliceWork};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::store::Store;
use crate::{ACK_WAIT, Bus, Error, Stage, cannot};

const MAX_INLINE_BYTES: usize = 512 * 1024;
const MAX_CHUNK_BYTES: usize = 128 * 1024;

/// Why an output did not reach the slicer.
#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    /// NATS failed, and may do better next time.
    #[error(transparent)]
    Bus(#[from] Error),
    /// The output is no longer in the object store.
    #[error("the output has left the object store")]
    Gone,
    /// The output is too large, forged, or sealed under a key that is lost.
    #[error("{0}")]
    Unfit(String),
}

impl PayloadError {
    /// An output that no retry will get through, for this reason.
    pub fn unfit(reason: impl ToString) -> Self {
        Self::Unfit(reason.to_string())
    }
}

impl Bus {
    /// Queues an output for the slicer. It is sealed under the key `key_id`.
    pub async fn send_payload(&self, job: &Job, key_id: String, sealed: &[u8]) -> Result<(), PayloadError> {
        // A queue has to hold many messages, and base64 adds a third.
        let max_inline = (self.max_body(Store::Work) / 2).min(self.limit(Store::Work) / 64).min(MAX_INLINE_BYTES);

        let mut work = SliceWork { job: job.clone(), key_id, ..Default::default() };
        if sealed.len() <= max_inline {
            work.data = BASE64_STANDARD.encode(sealed);
        } else {
            work.object = uuid::Uuid::new_v4().to_string();
            self.put_object(&work.object, sealed).await?;
        }
        Ok(self.send(Stage::Slicer, job, &work).await?)
    }

    /// The sealed output of a message. No more than `max_bytes` are read from the object store.
    pub async fn payload(&self, work: &SliceWork, max_bytes: usize) -> Result<Vec<u8>, PayloadError> {
        if work.object.is_empty() {
            return BASE64_STANDARD.decode(&work.data).map_err(|_| PayloadError::unfit("its output is not base64"));
        }
        self.get_object(&work.object, max_bytes).await
    }

    async fn put_object(&self, name: &str, sealed: &[u8]) -> Result<(), PayloadError> {
        // The store would drop an object's start to make room for its end. This reads its present limit.
        self.ensure_streams().await?;
        let limit = self.limit(Store::Payloads);
        if sealed.len() > limit / 4 * 3 {
            return Err(PayloadError::Unfit(format!(
                "the output has {} KiB when packed, too much for NATS's object store of {} KiB; raise --nats-max-bytes",
                sealed.len() >> 10,
                limit >> 10
            )));
        }

        let put = async || {
            let chunk_size = Some(self.max_body(Store::Payloads).min(MAX_CHUNK_BYTES));
            let object = ObjectMetadata { name: name.into(), chunk_size, ..Default::default() };
            self.payloads().await?.put(object, &mut &*sealed).await.map(drop).map_err(cannot("store an output"))
        };
        Ok(self.writing(Store::Payloads, put).await?)
    }

    async fn get_object(&self, name: &str, max_bytes: usize) -> Result<Vec<u8>, PayloadError> {
        let store = self.with_streams(async || self.payloads().await).await?;
        let info = store.info(name).await.map_err(|error| match error.kind() {
            InfoErrorKind::InvalidName => PayloadError::unfit(error),
            InfoErrorKind::NotFound => PayloadError::Gone,
            _ => Error::new("fetch an output", error).into(),
        })?;
        // The client follows links without end, and Rondo makes none.
        if info.options.is_some_and(|options| options.link.is_some()) {
            return Err(PayloadError::unfit("its output is a link"));
        }

        let object = match store.get(name).await {
            Err(error) if error.kind() == GetErrorKind::NotFound => return Err(PayloadError::Gone),
            object => object.map_err(cannot("fetch an output"))?,
        };
        let mut object = object.take(max_bytes as u64);
        let mut sealed = Vec::new();
        loop {
            match timeout(ACK_WAIT, object.read_buf(&mut sealed)).await {
                Ok(Ok(0)) => return Ok(sealed),
                Ok(Ok(_)) => {}
                // Chunks that have expired never come.
                Ok(Err(_)) | Err(_) => return Err(PayloadError::Gone),
            }
        }
    }

    /// Frees what workers that were cut short have left. If one of these is needed after all, its function runs again.
    pub async fn discard_all_outputs(&self) -> Result<(), Error> {
        let stream = self.jetstream.get_stream(self.names.stream(Store::Payloads)).await;
        let stream = stream.map_err(cannot("open the object store"))?;
        let state = &stream.cached_info().state;
        if state.messages > 0 {
            stream.purge().sequence(state.last_sequence + 1).await.map_err(cannot("empty the object store"))?;
        }
        Ok(())
    }

    /// Frees the space of a message's output. What this misses is discarded later, or expires.
    pub async fn discard_output(&self, work: &SliceWork) {
        if !work.object.is_empty()
            && let Ok(store) = self.payloads().await
            && let Err(error) = store.delete(&work.object).await
        {
            tracing::debug!(%error, "left an output to expire");
        }
    }

    async fn payloads(&self) -> Result<ObjectStore, Error> {
        self.jetstream.get_object_store(self.names.name(Store::Payloads)).await.map_err(cannot("open the object store"))
    }
}
