//! Seals and opens a function's output.

// MIGRATE: callers should use `Context::send_output` and `Context::open_output` of actors/runtime/output.rs. Then
// delete this file, and the dependency on rondo-slices.

use std::sync::Arc;

use rondo_api::messages::{Job, SliceWork};
use rondo_slices::codec::{self, Cipher};
use rondo_slices::keys::Keys;
use rondo_slices::synthesized::Synthesized;
use tokio::task::spawn_blocking;

use crate::{Bus, PayloadError, cannot};

fn unfit(cause: impl ToString) -> PayloadError {
    PayloadError::unfit(cause)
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
        self.send_payload(job, key_id, &sealed).await
    }

    /// Fetches and opens the output of a message.
    pub async fn open_output(&self, work: &SliceWork, keys: Arc<Keys>) -> Result<Synthesized, PayloadError> {
        let sealed = self.payload(work, codec::MAX_UNPACKED).await?;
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
}
