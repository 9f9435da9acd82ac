//! Subjects, streams, queues and locks on NATS JetStream.
//!
//! Each stage reads one queue, which is a durable consumer of a work-queue stream. NATS holds nothing that cannot be
//! rebuilt, except for requests: whatever finds its stream or consumer gone creates it again, and the watcher publishes
//! lost work again.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod address;
mod connect;
mod dead_letters;
mod error;
mod guard;
mod history;
mod inspect;
mod lock;
mod names;
mod payload;
mod permissions;
mod publish;
mod queue;
mod repair;
mod request;
mod service;
mod sizes;
mod store;
mod streams;
mod subscribe;
mod wire;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use address::{Address, Login};
use async_nats::jetstream;
pub use error::Error;
pub use inspect::{QueueState, Replica};
pub use lock::Lock;
pub use names::{InvalidName, Names, ReceiptScope, Stage};
pub use payload::PayloadError;
pub use permissions::Permissions;
pub use queue::{Delivery, Queue, Queued};
pub use service::{Endpoint, Service};
pub use sizes::{InvalidSizes, Sizes};
pub use wire::{DecodeError, decode, trace_ids};

use self::error::cannot;
use self::repair::ConsumerWatch;
use self::store::Store;
use self::streams::WriteFailure;

/// How long a message or lock stays with a worker that has fallen silent.
pub const ACK_WAIT: Duration = Duration::from_secs(10);

/// A connection to NATS, under one subject prefix.
#[derive(Clone)]
pub struct Bus {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    names: Arc<Names>,
    /// The stage whose permissions the connection has; `None` for a command.
    role: Option<Stage>,
    replicas: u8,
    sizes: Sizes,
    /// Each stream's limit in bytes, or 0.
    limits: Arc<[AtomicU64; Store::ALL.len()]>,
    /// The streams whose last write failed.
    write_failures: Arc<Mutex<BTreeMap<Store, WriteFailure>>>,
    locks: Arc<tokio::sync::OnceCell<jetstream::kv::Store>>,
    /// For each stage, what the last repair saw of its consumer. A repair holds the lock while it runs.
    consumers: Arc<[tokio::sync::Mutex<ConsumerWatch>; Stage::ALL.len()]>,
}

impl Bus {
    /// The names of the subjects and streams.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Waits, briefly, until what has been published has left this process.
    pub async fn flush(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.client.flush()).await;
    }
}
