//! The NATS servers of a run, and a client that repeats what it hears and looks for what is left behind.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Message, jetstream};
use futures::{StreamExt, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

use crate::faults::Dice;
use crate::operations::server::{Port, Server};
use crate::support::*;

/// Small, so that an output of modest size goes through the object store.
const SETTINGS: &str = "max_payload: 64KB";

pub struct Bus {
    pub servers: Vec<Server>,
    pub client: Client,
    prefix: String,
    /// All work and receipts that Rondo has sent.
    heard: Arc<Mutex<Vec<Message>>>,
    /// Whether each of those is sent again as soon as it is heard.
    doubling: Arc<AtomicBool>,
    _listening: AbortOnDropHandle<()>,
    _ports: Vec<Port>,
}

impl Bus {
    pub fn start(nodes: usize, prefix: &str) -> Self {
        let ports: Vec<_> = (0..nodes).map(|_| Port::claim()).collect();
        let routes: Vec<_> = ports.iter().map(|port| format!("nats://127.0.0.1:{}", port.number)).collect();
        // Unadvertised, so that no client finds a way around its relays.
        let cluster = |port: &Port| {
            if nodes == 1 {
                return String::new();
            }
            format!(
                "cluster {{ name: c, listen: \"127.0.0.1:{}\", no_advertise: true, routes: {routes:?} }}",
                port.number
            )
        };
        let servers: Vec<_> = ports.iter().map(|port| Server::new(&format!("{SETTINGS}\n{}", cluster(port)))).collect();

        let heard = Arc::<Mutex<Vec<_>>>::default();
        let doubling = Arc::<AtomicBool>::default();
        block_on(async {
            let options = ConnectOptions::new().reconnect_delay_callback(|_| Duration::from_millis(100));
            let client = options.connect(servers.iter().map(Server::address).collect::<Vec<_>>()).await.unwrap();
            let subscribe = async |rest: &str| client.subscribe(format!("{prefix}.{rest}")).await.unwrap();
            let mut messages = futures::stream::select(subscribe("work.>").await, subscribe("receipt").await);
            let sender = client.clone();
            let sink = heard.clone();
            let doubles = doubling.clone();
            let listening = AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(message) = messages.next().await {
                    // What Rondo sends has a trace header, and a repeat has none.
                    if message.headers.is_some() {
                        if doubles.load(SeqCst) {
                            repeat(&sender, &message).await;
                        }
                        sink.lock().unwrap().push(message);
                    }
                }
            }));
            Self { servers, client, prefix: prefix.into(), heard, doubling, _listening: listening, _ports: ports }
        })
    }

    /// From now on, all work and receipts come twice.
    pub fn start_doubling(&self) {
        self.doubling.store(true, SeqCst);
    }

    pub fn stop_doubling(&self) {
        self.doubling.store(false, SeqCst);
    }

    /// Sends messages of the past again, in any order.
    pub fn replay(&self, count: usize, dice: &mut Dice) {
        let heard = self.heard.lock().unwrap().clone();
        for _ in 0..count.min(heard.len()) {
            block_on(repeat(&self.client, &heard[dice.below(heard.len())]));
        }
    }

    /// Fails if there is work, a dead letter, a part of a payload or a lock.
    pub fn check_empty(&self) -> Result<(), String> {
        let name = self.prefix.to_uppercase();
        let look = async {
            let jetstream = jetstream::new(self.client.clone());
            for (stream, subjects) in [
                (format!("{name}_WORK"), ">".to_string()),
                (format!("{name}_REQUESTS"), ">".into()),
                (format!("{name}_DEAD"), ">".into()),
                (format!("OBJ_{name}_PAYLOADS"), format!("$O.{name}_PAYLOADS.C.>")),
            ] {
                let subjects = jetstream.get_stream_no_info(&stream).await?.info_with_subjects(subjects).await?;
                let left: Vec<_> = subjects.try_collect().await?;
                if let Some(first) = left.first() {
                    let positions = positions(&jetstream, &stream).await?;
                    anyhow::bail!("{stream} has {} subjects, such as {first:?}{positions}", left.len());
                }
            }

            let locks = jetstream.get_key_value(format!("{name}_LOCKS")).await?;
            let keys: Vec<_> = locks.stream.info_with_subjects(">").await?.try_collect().await?;
            for (subject, _) in keys {
                let key = subject.strip_prefix(&locks.prefix).unwrap_or(&subject);
                anyhow::ensure!(locks.get(key).await?.is_none(), "{key} is locked");
            }
            Ok(())
        };
        block_on(look).map_err(|error| format!("NATS: {error}"))
    }
}

/// Where a stream and its consumers stand, which tells a slow stage from a stuck consumer.
async fn positions(jetstream: &jetstream::Context, stream: &str) -> anyhow::Result<String> {
    let stream = jetstream.get_stream(stream).await?;
    let mut text = format!("\n{:?}", stream.cached_info().state);
    for consumer in stream.consumers().try_collect::<Vec<_>>().await? {
        text += &format!(
            "\n{}: delivered {}, acknowledged {}, {} waiting, {} in hand",
            consumer.name,
            consumer.delivered.stream_sequence,
            consumer.ack_floor.stream_sequence,
            consumer.num_pending,
            consumer.num_ack_pending
        );
    }
    Ok(text)
}

async fn repeat(client: &Client, message: &Message) {
    let _ = client.publish(message.subject.clone(), message.payload.clone()).await;
}
