//! The Lease that makes one watcher the active one.
//!
//! It only saves work: two active watchers would be safe, since every write is a compare-and-swap.

use std::time::Duration;

use jiff::Timestamp;
use rondo_cluster::{Change, Cluster, Error, Path, Source, Verb};
use rondo_config::Leadership;
use rondo_objects::identity::text;
use rondo_pacing::backoff;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub struct Lease<'a> {
    home: &'a Cluster,
    settings: &'a Leadership,
    holder: String,
    /// The Lease as we last wrote it, and when that write began.
    held: Option<(Value, Instant)>,
}

impl<'a> Lease<'a> {
    pub fn new(home: &'a Cluster, settings: &'a Leadership) -> Self {
        let host = rondo_telemetry::host();
        Self { home, settings, holder: format!("{host}_{}", uuid::Uuid::new_v4()), held: None }
    }

    fn collection(&self) -> Path {
        Path::collection("coordination.k8s.io/v1", "leases", &self.settings.lease.namespace)
    }

    /// Waits until the Lease is free, or has not changed for its duration by our own clock, and takes it.
    pub async fn acquire(&mut self) {
        let path = self.collection().with("fieldSelector", &format!("metadata.name={}", self.settings.lease.name));
        let (home, source) = (self.home, Source { path, metadata_only: false });
        let (sender, mut seen) = watch::channel(None::<Value>);
        let report = |change: Change<Value>, _| match change {
            Change::Listed(mut found) => drop(sender.send(found.pop())),
            Change::Applied(lease) => drop(sender.send(Some(lease))),
            Change::Removed(_) => drop(sender.send(None)),
            Change::Failed(error) => tracing::warn!("cannot watch the Lease: {error}"),
            Change::Listing => {}
        };
        let watching = home.watch_always(&source, |json| serde_json::from_str(json).ok(), report);
        let taking = async {
            let _ = seen.changed().await;
            for pause in backoff::WATCH.delays(&self.holder) {
                let lease = seen.borrow_and_update().clone();
                let taken = lease
                    .as_ref()
                    .filter(|lease| ![self.holder.as_str(), ""].contains(&text(lease, "/spec/holderIdentity")));
                let lasts = taken.map(|lease| {
                    lease["spec"]["leaseDurationSeconds"].as_u64().map_or(self.settings.duration, Duration::from_secs)
                });
                if let Some(lasts) = lasts
                    && timeout(lasts, seen.changed()).await.is_ok()
                {
                    continue;
                }
                match self.write(lease, true).await {
                    Ok(()) => return tracing::info!("took the Lease {}", self.settings.lease),
                    Err(error) if error.code() == 409 => {}
                    Err(error) => tracing::warn!("cannot take the Lease {}: {error}", self.settings.lease),
                }
                let _ = timeout(pause, seen.changed()).await;
            }
        };
        tokio::select! { () = taking => {}, () = watching => {} }
    }

    /// Renews the Lease, and ends when it is lost or might be.
    pub async fn keep(&mut self) {
        let mut pause = self.settings.duration / 3;
        while let Some((mut lease, since)) = self.held.clone() {
            sleep(pause).await;
            let deadline = since + self.settings.duration;
            let renew = async {
                // After a failure the last write may have gone through unheard.
                if pause < self.settings.duration / 3 {
                    let path = self.collection().named(&self.settings.lease.name);
                    match self
                        .home
                        .get::<Value>(&path)
                        .await?
                        .filter(|found| text(found, "/spec/holderIdentity") == self.holder)
                    {
                        Some(found) => lease = found,
                        None => return Ok(false),
                    }
                }
                self.write(Some(lease), false).await.map(|()| true)
            };
            match timeout_at(deadline, renew).await {
                Ok(Ok(true)) => pause = self.settings.duration / 3,
                Ok(Err(error)) if Instant::now() < deadline => {
                    tracing::warn!("cannot renew the Lease: {error}");
                    pause = self.settings.duration / 20;
                }
                _ => self.held = None,
            }
        }
    }

    /// Frees the Lease, so that a standby need not wait for it to run out.
    pub async fn release(&mut self) {
        let path = self.collection().named(&self.settings.lease.name);
        let free = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
            {"op": "remove", "path": "/spec/holderIdentity"},
        ]);
        if self.held.take().is_some() {
            let _ = timeout(Duration::from_secs(10), self.home.write::<Value>(Verb::JsonPatch, &path, &free)).await;
        }
    }

    async fn write(&mut self, read: Option<Value>, taking: bool) -> Result<(), Error> {
        let (began, now, key) = (Instant::now(), format!("{:.6}", Timestamp::now()), &self.settings.lease);
        let mut spec = json!({"holderIdentity": self.holder, "leaseDurationSeconds": self.settings.duration.as_secs().max(1), "renewTime": now});
        if taking {
            spec["acquireTime"] = now.into();
        }
        let written = match read {
            Some(read) => {
                self.home
                    .write(
                        Verb::Merge,
                        &self.collection().named(&key.name),
                        &rondo_manifest::desired::pinned(json!({"spec": spec}), &read),
                    )
                    .await?
            }
            None => {
                rondo_store::records::create_in_own_namespace(
                    self.home,
                    &self.collection(),
                    &key.namespace,
                    &json!({"metadata": {"name": key.name}, "spec": spec}),
                )
                .await?
            }
        };
        self.held = Some((written, began));
        Ok(())
    }
}
