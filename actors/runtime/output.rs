//! Hands a function's output from the synthesizer to the slicer. It may hold secrets, so it is sealed on the bus.

use std::sync::Arc;

use rondo_api::messages::{Job, SliceWork};
use rondo_bus::PayloadError;
use rondo_pacing::offload_if_large;
use rondo_slices::codec::{self, Cipher};
use rondo_slices::keys::Keys;
use rondo_slices::synthesized::Synthesized;

use super::context::Context;

impl Context {
    /// Seals an output and queues it for the slicer.
    pub async fn send_output(&self, job: &Job, output: Synthesized, keys: Arc<Keys>) -> Result<(), PayloadError> {
        let bound_to = codec::context("output", job);
        let size = codec::total_size(&output.manifests);
        let seal = move || {
            let plain = serde_json::to_vec(&output).map_err(PayloadError::unfit)?;
            if plain.len() > codec::MAX_UNPACKED {
                let limit = codec::MAX_UNPACKED >> 20;
                return Err(PayloadError::unfit(format!("the output passes the limit of {limit} MiB")));
            }
            Ok(keys.seal(&bound_to, &codec::pack(&plain).map_err(PayloadError::unfit)?))
        };
        let (key_id, sealed) = compute("seal an output", size, seal).await?;
        self.bus.send_payload(job, key_id, &sealed).await
    }

    /// Fetches and opens the output of a message.
    pub async fn open_output(&self, work: &SliceWork, keys: Arc<Keys>) -> Result<Synthesized, PayloadError> {
        let sealed = self.bus.payload(work, codec::MAX_UNPACKED).await?;
        let key_id = work.key_id.clone();
        let bound_to = codec::context("output", &work.job);
        let size = sealed.len() * codec::EXPANSION;
        let open = move || {
            let Some(packed) = keys.open(&key_id, &bound_to, &sealed) else {
                return Err(PayloadError::unfit("its output is forged, or sealed under a key that is lost"));
            };
            let mut allowance = codec::MAX_UNPACKED;
            let plain = codec::unpack(&packed, &mut allowance).map_err(PayloadError::unfit)?;
            // serde's message may quote a secret value.
            serde_json::from_slice(&plain).map_err(|_| PayloadError::unfit("its output has an unknown form"))
        };
        compute("open an output", size, open).await
    }
}

/// Compressing and encrypting megabytes must not hold up the actor's other messages.
async fn compute<T: Send + 'static>(
    doing: &str,
    bytes: usize,
    work: impl FnOnce() -> Result<T, PayloadError> + Send + 'static,
) -> Result<T, PayloadError> {
    offload_if_large(bytes, work).await.map_err(|error| rondo_bus::Error::new(doing, error))?
}
