//! Carries a function's output to the slicer: sealed, and through the object store if it is large.

use std::sync::Arc;

use async_nats::jetstream::object_store::{GetErrorKind, InfoErrorKind, ObjectMetadata, ObjectStore};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::{Job, SliceWork};
use rondo_slices::codec::{self, Cipher};
use rondo_slices::keys::Keys;
use rondo_slices::synthesized::Synthesized;
use tokio::io::AsyncReadExt;
use tokio::task::spawn_blocking;

use crate::store::Store;
use crate::{Bus, Error, PATIENCE, Stage, cannot};

/// Why an output did not make its way.
#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    /// NATS failed, and may do better next time.
    #[error(transparent)]
    Bus(#[from] Error),
    /// It is no longer in the object store.
    #[error("the output has left the object store")]
    Gone,
    /// It is too large, forged, or sealed under a key that is lost.
    #[error("{0}")]
    Unfit(String),
}

fn unfit(cause: impl ToString) -> PayloadError {
    PayloadError::Unfit(cause.to_string())
}

impl Bus {
    /// Seals an output and queues it for the slicer.
    pub async fn send_output(&self, job: &Job, output: Synthesized, keys: Arc<Keys>) -> Result<(), PayloadError> {
        let context = codec::context("output", job);
        let seal = move || {
            let plain = serde_json::to_vec(&output).map_err(unfit)?;
            if plain.len() > codec::MAX_UNPACKED {
                return Err(unfit(format_args!("the output passes the limit of {} MiB", codec::MAX_UNPACKED >> 20)));
            }
            Ok(keys.seal(&context, &codec::pack(&plain).map_err(unfit)?))
        };
        let (key_id, sealed) = spawn_blocking(seal).await.map_err(cannot("seal an output"))??;
        let mut work = SliceWork { job: job.clone(), key_id, ..Default::default() };
        // A queue has to hold many messages, and base64 adds a third.
        if sealed.len() <= (self.room(Store::Work) / 2).min(self.limit(Store::Work) / 64).min(512 * 1024) {
            work.data = BASE64_STANDARD.encode(&sealed);
        } else {
            work.object = uuid::Uuid::new_v4().to_string();
            self.put(&work.object, &sealed).await?;
        }
        Ok(self.send(Stage::Slicer, job, &work).await?)
    }

    async fn put(&self, name: &str, sealed: &[u8]) -> Result<(), PayloadError> {
        // The store would drop an object's start to make room for its end, and its limit may have changed.
        self.ensure_streams().await?;
        if sealed.len() > self.limit(Store::Payloads) / 4 * 3 {
            let (size, limit) = (sealed.len() >> 10, self.limit(Store::Payloads) >> 10);
            return Err(unfit(format_args!(
                "the output has {size} KiB when packed, too much for NATS's object store of {limit} KiB; raise --nats-max-bytes"
            )));
        }
        let put = async || {
            let chunk_size = Some(self.room(Store::Payloads).min(128 * 1024));
            let object = ObjectMetadata { name: name.into(), chunk_size, ..Default::default() };
            self.payloads().await?.put(object, &mut &*sealed).await.map(drop).map_err(cannot("store an output"))
        };
        Ok(self.writing(Store::Payloads, put).await?)
    }

    /// Fetches and opens the output of a message.
    pub async fn open_output(&self, work: &SliceWork, keys: Arc<Keys>) -> Result<Synthesized, PayloadError> {
        let sealed = match work.object.as_str() {
            "" => BASE64_STANDARD.decode(&work.data).map_err(|_| unfit("its output is not base64"))?,
            name => self.fetch(name).await?,
        };
        let (key_id, context) = (work.key_id.clone(), codec::context("output", &work.job));
        let open = move || {
            let packed = keys
                .open(&key_id, &context, &sealed)
                .ok_or_else(|| unfit("its output is forged, or sealed under a key that is lost"))?;
            let mut allowance = codec::MAX_UNPACKED;
            serde_json::from_slice(&codec::unpack(&packed, &mut allowance).map_err(unfit)?)
                .map_err(|_| unfit("its output has an unknown form"))
        };
        spawn_blocking(open).await.map_err(cannot("open an output"))?
    }

    async fn fetch(&self, name: &str) -> Result<Vec<u8>, PayloadError> {
        let store = self.with_streams(async || self.payloads().await).await?;
        // The client follows links without end, and Rondo makes none.
        match store.info(name).await {
            Ok(info) if info.options.as_ref().is_some_and(|options| options.link.is_some()) => {
                return Err(unfit("its output is a link"));
            }
            Err(error) if matches!(error.kind(), InfoErrorKind::InvalidName) => return Err(unfit(error)),
            Err(error) if matches!(error.kind(), InfoErrorKind::NotFound) => return Err(PayloadError::Gone),
            info => drop(info.map_err(cannot("fetch an output"))?),
        }
        let object = match store.get(name).await {
            Err(error) if error.kind() == GetErrorKind::NotFound => return Err(PayloadError::Gone),
            object => object.map_err(cannot("fetch an output"))?,
        };
        let (mut object, mut sealed) = (object.take(codec::MAX_UNPACKED as u64), Vec::new());
        // Chunks that have expired never come.
        while tokio::time::timeout(PATIENCE, object.read_buf(&mut sealed))
            .await
            .map_err(|_| PayloadError::Gone)?
            .map_err(|_| PayloadError::Gone)?
            > 0
        {}
        Ok(sealed)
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
