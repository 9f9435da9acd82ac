//! The test's own view of the bus.

use std::sync::{Arc, Mutex, OnceLock};

use async_nats::{Client, ConnectOptions, ServerAddr};
use futures::StreamExt;
use rondo_devcluster::Nats;
use serde_json::Value;

use super::{block_on, programs};

/// The NATS server of most tests.
pub fn shared() -> &'static Nats {
    static NATS: OnceLock<Nats> = OnceLock::new();
    NATS.get_or_init(|| Nats::start(programs()).unwrap())
}

/// Hears everything under a prefix.
pub struct Listener {
    pub client: Client,
    heard: Arc<Mutex<Vec<async_nats::Message>>>,
    task: tokio::task::JoinHandle<()>,
}

impl Listener {
    pub fn new(url: &str, prefix: &str) -> Self {
        block_on(async {
            let address: ServerAddr = url.parse().unwrap();
            let login = ConnectOptions::with_user_and_password(
                address.username().unwrap().into(),
                address.password().unwrap().into(),
            );
            let client = login.connect(address).await.unwrap();
            let mut messages = client.subscribe(format!("{prefix}.>")).await.unwrap();
            // A round trip, so that the server has the subscription.
            async_nats::jetstream::new(client.clone()).get_stream("none").await.unwrap_err();

            let heard = Arc::<Mutex<Vec<_>>>::default();
            let sink = heard.clone();
            let task = tokio::spawn(async move {
                while let Some(message) = messages.next().await {
                    sink.lock().unwrap().push(message);
                }
            });
            Self { client, heard, task }
        })
    }

    /// The messages heard so far whose subjects begin so.
    pub fn messages(&self, subject_start: &str) -> Vec<async_nats::Message> {
        self.heard
            .lock()
            .unwrap()
            .iter()
            .filter(|message| message.subject.starts_with(subject_start))
            .cloned()
            .collect()
    }

    /// The bodies of those among [`Self::messages`] that are JSON.
    pub fn bodies(&self, subject_start: &str) -> Vec<Value> {
        self.messages(subject_start)
            .iter()
            .filter_map(|message| serde_json::from_slice(&message.payload).ok())
            .collect()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}
