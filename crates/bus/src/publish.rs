//! Sends work, receipts, events and dead letters, and listens to those that need no queue.

use async_nats::{HeaderMap, Subscriber};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use rondo_api::messages::{ApplyWork, Event, EventData, EventType, Job, REFRESHED, Receipt, VERSION};
use rondo_objects::words::shorten;
use serde::Serialize;

use crate::store::Store;
use crate::wire::{decode, encode, fit, plain_json, trace_headers};
use crate::{Bus, Error, Stage, cannot};

impl Bus {
    /// Queues work for a stage, and waits until the server has it.
    pub async fn send(&self, stage: Stage, job: &Job, message: &impl Serialize) -> Result<(), Error> {
        self.store(self.names.store(stage), self.names.work(stage, job), &job.synthesis, encode(message)?).await
    }

    /// Queues a pass. If its hints are more than a message holds, it asks for a look at every object instead.
    pub async fn send_pass(&self, work: &ApplyWork) -> Result<(), Error> {
        let fewer = |work: &mut ApplyWork| {
            let hints = &mut work.hints;
            hints.all |= !std::mem::take(&mut hints.changed).is_empty();
            [&mut hints.strays, &mut hints.delayed].into_iter().for_each(|list| list.truncate(list.len() / 2));
        };
        let store = self.names.store(Stage::Applier);
        let body = fit(work.clone(), self.room(store), encode, fewer)?;
        self.store(store, self.names.work(Stage::Applier, &work.job), &work.job.synthesis, body).await
    }

    pub(crate) async fn store(&self, store: Store, subject: String, synthesis: &str, body: Bytes) -> Result<(), Error> {
        self.writing(store, async || {
            let sent =
                self.jetstream.publish_with_headers(subject.clone(), trace_headers(synthesis), body.clone()).await;
            let doing = || format!("publish to {subject}");
            sent.map_err(cannot(doing()))?.await.map(drop).map_err(cannot(doing()))
        })
        .await
    }

    /// Sends what may be lost, without ever making the sender wait for NATS.
    async fn announce(&self, subject: String, headers: HeaderMap, body: Result<Bytes, Error>) {
        let Ok(body) = body else { return };
        let sending = self.client.publish_with_headers(subject.clone(), headers, body);
        if !matches!(tokio::time::timeout(std::time::Duration::from_secs(1), sending).await, Ok(Ok(()))) {
            tracing::debug!(subject, "dropped a message that NATS did not take");
        }
    }

    /// Tells the watcher that a pass or a refresh has ended. If this is lost, the watcher asks again.
    pub async fn send_receipt(&self, receipt: &Receipt) {
        self.announce(
            self.names.receipts(receipt.token == REFRESHED),
            trace_headers(&receipt.job.synthesis),
            encode(receipt),
        )
        .await;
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
        let namespace = if job.namespace.is_empty() { rondo_api::messages::NO_NAMESPACE } else { &job.namespace };
        let subject = self.names.subject(&format!("event.{}.{namespace}.{}", kind.as_str(), job.name));
        let mut headers = trace_headers(&job.synthesis);
        headers.insert("Content-Type", "application/cloudevents+json");
        let shorter = |Event { data, .. }: &mut Event| {
            data.changes.truncate(data.changes.len() / 2);
            data.message = shorten(&data.message, (data.message.len() / 2).max(256));
        };
        self.announce(subject, headers, fit(event, self.room(Store::Events), plain_json, shorter)).await;
    }

    /// The receipts from now on, for this part or the `whole`. What is none goes to the dead letters.
    pub async fn receipts(&self, whole: bool) -> Result<impl Stream<Item = Receipt> + use<>, Error> {
        let bus = self.clone();
        Ok(self.subscribe(self.names.receipts(whole)).await?.filter_map(move |message| {
            let bus = bus.clone();
            async move {
                let reason = match decode(&message.payload) {
                    Ok(receipt) => return Some(receipt),
                    Err(reason) => reason,
                };
                if let Err(error) = bus.bury(Stage::Watcher, &message.subject, &message.payload, &reason).await {
                    tracing::warn!("dropped a receipt, because {reason}: {error}");
                }
                None
            }
        }))
    }

    /// The events from now on.
    pub async fn events(&self) -> Result<impl Stream<Item = Event> + use<>, Error> {
        Ok(self
            .subscribe(self.names.subject("event.>"))
            .await?
            .filter_map(|message| std::future::ready(decode(&message.payload).ok())))
    }

    async fn subscribe(&self, subject: String) -> Result<Subscriber, Error> {
        let subscriber =
            self.client.subscribe(subject.clone()).await.map_err(cannot(format!("subscribe to {subject}")))?;
        self.flush().await;
        Ok(subscriber)
    }
}
