//! Sends work, receipts and events.

use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use rondo_api::messages::{ApplyWork, Event, EventData, EventType, Job, NO_NAMESPACE, REFRESHED, Receipt, VERSION};
use rondo_objects::words::shorten;
use serde::Serialize;
use tokio::time::timeout;

use crate::store::Store;
use crate::wire::{encode, plain_json, shrink_to_fit, trace_headers};
use crate::{Bus, Error, ReceiptScope, Stage, cannot};

/// How long a sender waits for the client to take a message that may be lost.
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(1);

impl Bus {
    /// Queues work for a stage, and waits until the server has it.
    pub async fn send(&self, stage: Stage, job: &Job, message: &impl Serialize) -> Result<(), Error> {
        self.store(self.names.store(stage), self.names.work(stage, job), &job.synthesis, encode(message)?).await
    }

    /// Queues a reconcile. If its hints are more than a message holds, it asks for a look at every object instead.
    pub async fn send_pass(&self, work: &ApplyWork) -> Result<(), Error> {
        let drop_hints = |ApplyWork { hints, .. }: &mut ApplyWork| {
            if !hints.changed.is_empty() {
                hints.changed.clear();
                hints.all = true;
            }
            hints.orphans.truncate(hints.orphans.len() / 2);
            hints.delayed.truncate(hints.delayed.len() / 2);
        };
        let store = self.names.store(Stage::Applier);
        let body = shrink_to_fit(work.clone(), self.max_body(store), encode, drop_hints)?;
        self.store(store, self.names.work(Stage::Applier, &work.job), &work.job.synthesis, body).await
    }

    /// Publishes to a stream, and waits until the server has stored the message.
    pub(crate) async fn store(&self, store: Store, subject: String, synthesis: &str, body: Bytes) -> Result<(), Error> {
        let doing = format!("publish to {subject}");
        self.writing(store, async || {
            let sending = self.jetstream.publish_with_headers(subject.clone(), trace_headers(synthesis), body.clone());
            let acknowledgement = sending.await.map_err(cannot(&doing))?;
            acknowledgement.await.map(drop).map_err(cannot(&doing))
        })
        .await
    }

    /// Sends what may be lost, without ever making the sender wait for NATS.
    async fn announce(&self, subject: String, headers: HeaderMap, body: Result<Bytes, Error>) {
        let Ok(body) = body else { return };
        let sending = self.client.publish_with_headers(subject.clone(), headers, body);
        if !matches!(timeout(ANNOUNCE_TIMEOUT, sending).await, Ok(Ok(()))) {
            tracing::debug!(subject, "dropped a message that NATS did not take");
        }
    }

    /// Tells the watcher that a reconcile or a refresh has ended. If the receipt is lost, the watcher asks again.
    pub async fn send_receipt(&self, receipt: &Receipt) {
        let scope = if receipt.token == REFRESHED { ReceiptScope::Whole } else { ReceiptScope::Part };
        self.announce(self.names.receipts(scope), trace_headers(&receipt.job.synthesis), encode(receipt)).await;
    }

    /// Reports an event. The names and the version in `data` are filled in.
    pub async fn report(&self, stage: Stage, kind: EventType, job: &Job, data: EventData) {
        let Job { namespace, name, synthesis, .. } = job.clone();
        let event = Event {
            r#type: format!("dev.rondo.{}", kind.as_str()),
            subject: if namespace.is_empty() { name.clone() } else { format!("{namespace}/{name}") },
            time: jiff::Timestamp::now().to_string(),
            source: format!("/{}/{}", self.names.prefix(), stage.as_str()),
            id: uuid::Uuid::new_v4().to_string(),
            specversion: "1.0".into(),
            data: EventData { namespace, name, synthesis, version: VERSION, ..data },
        };

        let namespace = if job.namespace.is_empty() { NO_NAMESPACE } else { &job.namespace };
        let subject = self.names.subject(&format!("event.{}.{namespace}.{}", kind.as_str(), job.name));
        let mut headers = trace_headers(&job.synthesis);
        headers.insert("Content-Type", "application/cloudevents+json");

        let shorter = |Event { data, .. }: &mut Event| {
            data.changes.truncate(data.changes.len() / 2);
            data.message = shorten(&data.message, (data.message.len() / 2).max(256));
        };
        let body = shrink_to_fit(event, self.max_body(Store::Events), plain_json, shorter);
        self.announce(subject, headers, body).await;
    }
}
