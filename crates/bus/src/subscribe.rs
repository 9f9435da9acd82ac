//! Listens to the messages that need no queue: receipts and events.

use std::future::ready;

use async_nats::{Message, Subscriber};
use futures::{Stream, StreamExt};
use rondo_api::messages::{Event, Receipt};

use crate::{Bus, Error, ReceiptScope, Stage, cannot, decode};

impl Bus {
    /// The receipts from now on. A message that is no receipt goes to the dead letters.
    pub async fn follow_receipts(&self, scope: ReceiptScope) -> Result<impl Stream<Item = Receipt> + use<>, Error> {
        let bus = self.clone();
        let messages = self.subscribe(self.names.receipts(scope)).await?;
        Ok(messages.filter_map(move |message| bus.clone().read_receipt(message)))
    }

    /// The events from now on.
    pub async fn events(&self) -> Result<impl Stream<Item = Event> + use<>, Error> {
        let messages = self.subscribe(self.names.subject("event.>")).await?;
        Ok(messages.filter_map(|message| ready(decode(&message.payload).ok())))
    }

    async fn read_receipt(self, message: Message) -> Option<Receipt> {
        let reason = match decode(&message.payload) {
            Ok(receipt) => return Some(receipt),
            Err(error) => error.to_string(),
        };
        if let Err(error) = self.dead_letter(Stage::Watcher, &message.subject, &message.payload, &reason).await {
            tracing::warn!("dropped a receipt, because {reason}: {error}");
        }
        None
    }

    async fn subscribe(&self, subject: String) -> Result<Subscriber, Error> {
        let doing = format!("subscribe to {subject}");
        let subscriber = self.client.subscribe(subject).await.map_err(cannot(doing))?;
        self.flush().await;
        Ok(subscriber)
    }
}
