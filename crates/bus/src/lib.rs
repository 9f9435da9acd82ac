//! Subjects, streams, locks and sealed payloads on NATS JetStream.
//!
//! NATS holds nothing that cannot be rebuilt: whatever finds its stream gone creates it again.
//! This crate is internal to Rondo, and its interface may change in any release.

mod address;
mod connect;
mod dead;
mod follow;
mod history;
mod inspect;

mod lock;
mod names;
mod payload;
mod permissions;
mod publish;
mod queue;
mod service;
mod sizes;
mod store;
mod stranded;
mod streams;
mod unreadable;
mod wire;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use address::{Address, Login};
use async_nats::jetstream;
pub use inspect::{QueueState, Replica};
pub use lock::Lock;
pub use names::{Names, Stage};
pub use payload::PayloadError;
pub use permissions::Permissions;
pub use queue::{Delivery, Queue, Queued};
pub use service::{Endpoint, Service};
pub use sizes::Sizes;
pub use wire::{decode, trace_ids};

/// How long a message or lock stays with a worker that has fallen silent.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Something that NATS did not do.
#[derive(Debug, thiserror::Error)]
#[error("cannot {doing}: {cause}")]
pub struct Error {
    doing: String,
    cause: String,
}

/// Turns a client error into ours.
fn cannot<E: std::fmt::Display>(doing: impl Into<String>) -> impl FnOnce(E) -> Error {
    |cause| Error { doing: doing.into(), cause: cause.to_string() }
}

/// A connection to NATS, under one subject prefix.
#[derive(Clone)]
pub struct Bus {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    names: Arc<Names>,
    role: Option<Stage>,
    replicas: u8,
    sizes: Sizes,
    /// Each stream's limit in bytes, or 0.
    limits: Arc<[AtomicU64; store::Store::ALL.len()]>,
    /// The streams whose last write failed.
    failed: Arc<Mutex<BTreeMap<store::Store, (Instant, String)>>>,
    locks: Arc<tokio::sync::OnceCell<jetstream::kv::Store>>,
}

impl Bus {
    /// The names of its subjects and streams.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Waits, briefly, until what has been published has left this process.
    pub async fn flush(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.client.flush()).await;
    }
}
