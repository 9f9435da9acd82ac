//! The Lease that makes one watcher the active one.
//!
//! It only saves work: two active watchers would be safe, since every write is a compare-and-swap.

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::keys;
use rondo_cluster::{Change, Cluster, Error, Path, Source, Verb};
use rondo_config::Leadership;
use rondo_manifest::desired::pinned;
use rondo_objects::json::text;
use rondo_pacing::backoff;
use rondo_store::records;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long a watcher that stops tries to free the Lease.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// The Lease as this watcher last wrote it.
struct Held {
    lease: Value,
    /// When that write began.
    written_at: Instant,
}

pub struct Lease<'a> {
    home: &'a Cluster,
    settings: &'a Leadership,
    /// The name under which this watcher holds the Lease.
    identity: String,
    /// Whether this Rondo takes charts that are folders. `rondo diff` reads that from the Lease.
    takes_chart_folders: bool,
    held: Option<Held>,
}

impl<'a> Lease<'a> {
    pub fn new(home: &'a Cluster, settings: &'a Leadership, takes_chart_folders: bool) -> Self {
        let host = rondo_telemetry::host();
        Self { home, settings, identity: format!("{host}_{}", uuid::Uuid::new_v4()), takes_chart_folders, held: None }
    }

    fn collection(&self) -> Path {
        Path::collection("coordination.k8s.io/v1", "leases", &self.settings.lease.namespace)
    }

    fn path(&self) -> Path {
        self.collection().named(&self.settings.lease.name)
    }

    /// Waits until the Lease is free, or has not changed for its duration by this process's clock, and takes it.
    pub async fn acquire(&mut self) {
        let path = self.collection().with("fieldSelector", &format!("metadata.name={}", self.settings.lease.name));
        let source = Source { path, metadata_only: false };
        let (sender, seen) = watch::channel(None::<Value>);
        let report = |change: Change<Value>, _| match change {
            Change::Listed(mut found) => _ = sender.send(found.pop()),
            Change::Applied(lease) => _ = sender.send(Some(lease)),
            Change::Removed(_) => _ = sender.send(None),
            Change::Failed(error) => tracing::warn!("cannot watch the Lease: {error}"),
            Change::Listing => {}
        };

        let home = self.home;
        tokio::select! {
            () = self.take_when_free(seen) => {}
            () = home.watch_always(&source, |json| serde_json::from_str(json).ok(), report) => {}
        }
    }

    /// `seen` is the Lease as the watch shows it.
    async fn take_when_free(&mut self, mut seen: watch::Receiver<Option<Value>>) {
        // Until the first list, nothing is known.
        let _ = seen.changed().await;
        for pause in backoff::WATCH.delays(&self.identity) {
            let lease = seen.borrow_and_update().clone();
            if let Some(duration) = lease.as_ref().and_then(|lease| self.duration_of_other_holder(lease))
                && timeout(duration, seen.changed()).await.is_ok()
            {
                continue;
            }

            let mut spec = self.renewed_spec();
            spec["acquireTime"] = spec["renewTime"].clone();
            match self.write(lease.as_ref(), spec).await {
                Ok(()) => return tracing::info!("took the Lease {}", self.settings.lease),
                Err(error) if error.code() == 409 => {}
                Err(error) => tracing::warn!("cannot take the Lease {}: {error}", self.settings.lease),
            }
            let _ = timeout(pause, seen.changed()).await;
        }
    }

    /// How long the Lease lasts without a renewal, if another watcher holds it.
    fn duration_of_other_holder(&self, lease: &Value) -> Option<Duration> {
        if holder(lease).is_empty() || holder(lease) == self.identity {
            return None;
        }
        Some(lease["spec"]["leaseDurationSeconds"].as_u64().map_or(self.settings.duration, Duration::from_secs))
    }

    /// Renews the Lease, and ends when it is lost or might be.
    pub async fn keep(&mut self) {
        while let Some(held) = &self.held {
            let expires = held.written_at + self.settings.duration;
            let lease = held.lease.clone();
            sleep(self.settings.duration / 3).await;
            if timeout_at(expires, self.renew(lease, expires)).await != Ok(true) {
                self.held = None;
            }
        }
    }

    /// Tries to renew the Lease until it expires, and returns whether this watcher still holds it.
    async fn renew(&mut self, lease: Value, expires: Instant) -> bool {
        let mut result = self.write(Some(&lease), self.renewed_spec()).await;
        while let Err(error) = &result {
            if Instant::now() >= expires {
                return false;
            }
            tracing::warn!("cannot renew the Lease: {error}");
            sleep(self.settings.duration / 20).await;

            // The write that failed may have gone through unheard, so the Lease is read afresh.
            result = match self.home.get::<Value>(&self.path()).await {
                Ok(Some(lease)) if holder(&lease) == self.identity => {
                    self.write(Some(&lease), self.renewed_spec()).await
                }
                Ok(_) => return false,
                Err(error) => Err(error),
            };
        }
        true
    }

    /// Frees the Lease, so that a standby need not wait for it to run out.
    pub async fn release(&mut self) {
        if self.held.take().is_none() {
            return;
        }
        let free = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "remove", "path": "/spec/holderIdentity"},
        ]);
        let _ = timeout(RELEASE_TIMEOUT, self.home.write::<Value>(Verb::JsonPatch, &self.path(), &free)).await;
    }

    fn renewed_spec(&self) -> Value {
        json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.settings.duration.as_secs().max(1),
            "renewTime": format!("{:.6}", Timestamp::now()),
        })
    }

    /// Writes `spec` if the Lease is still as it was `read`, or creates the Lease if there was none.
    async fn write(&mut self, read: Option<&Value>, spec: Value) -> Result<(), Error> {
        let written_at = Instant::now();
        let key = &self.settings.lease;
        let annotations = json!({keys::CHART_FOLDERS: self.takes_chart_folders.to_string()});
        let lease = match read {
            Some(read) => {
                let patch = json!({"metadata": {"annotations": annotations}, "spec": spec});
                self.home.write(Verb::Merge, &self.path(), &pinned(patch, read)).await?
            }
            None => {
                let new = json!({"metadata": {"name": key.name, "annotations": annotations}, "spec": spec});
                records::create_in_own_namespace(self.home, &self.collection(), &key.namespace, &new).await?
            }
        };
        self.held = Some(Held { lease, written_at });
        Ok(())
    }
}

fn holder(lease: &Value) -> &str {
    text(lease, "/spec/holderIdentity")
}
