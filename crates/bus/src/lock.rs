//! One applier at a time for a Composition. The lock saves work; safety rests on the cluster's preconditions.

use std::pin::pin;

use async_nats::jetstream::kv::{self, CreateErrorKind};
use rondo_api::messages::Job;

use crate::store::Store;
use crate::{ACK_WAIT, Bus, Error, cannot};

/// A held lock. It expires by itself if it is neither kept nor released.
pub struct Lock {
    bucket: kv::Store,
    key: String,
    revision: u64,
}

impl Bus {
    /// Takes a Composition's lock, unless somebody has it.
    pub async fn lock(&self, job: &Job) -> Result<Option<Lock>, Error> {
        let key = format!("{}.{}", job.namespace, job.name);
        self.writing(Store::Locks, async || {
            let open = || self.jetstream.get_key_value(self.names.name(Store::Locks));
            let bucket = self.locks.get_or_try_init(open).await.map_err(cannot("open the locks"))?;
            match bucket.create(&key, job.synthesis.clone().into()).await {
                Ok(revision) => Ok(Some(Lock { bucket: bucket.clone(), key: key.clone(), revision })),
                Err(error) if error.kind() == CreateErrorKind::AlreadyExists => Ok(None),
                Err(error) => Err(Error::new("take a lock", error)),
            }
        })
        .await
    }
}

impl Lock {
    /// Keeps the lock while `work` runs, and then releases it.
    pub async fn during<T>(mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let result = loop {
            if let Ok(result) = tokio::time::timeout(ACK_WAIT / 3, &mut work).await {
                break result;
            }
            // The renewal is not cancelled when the work ends, or the revision that releases the lock could be lost.
            let mut renewal = pin!(self.bucket.update(&self.key, "".into(), self.revision));
            let (renewed, result) = tokio::select! {
                renewed = &mut renewal => (renewed, None),
                result = &mut work => (renewal.await, Some(result)),
            };
            self.revision = renewed.unwrap_or(self.revision);
            if let Some(result) = result {
                break result;
            }
        };

        if let Err(error) = self.bucket.delete_expect_revision(&self.key, Some(self.revision)).await {
            tracing::debug!(%error, "left a lock to expire");
        }
        result
    }
}
