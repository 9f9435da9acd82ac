//! Records requests for a synthesis in the Compositions that they name. From there on, NATS may lose them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use actix::Recipient;
use anyhow::anyhow;
use futures::{StreamExt, stream};
use rondo_api::Composition;
use rondo_api::messages::Request;
use rondo_cluster::Error;
use rondo_objects::identity::Key;
use rondo_status::lifecycle;
use rondo_store::records;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

use crate::runtime::context::Context;
use crate::runtime::worker::{self, Attempt, Failure, Work};

/// The most requests in hand. Those for one Composition share a write, so a flood of them is soon out of the way.
const MAX_IN_HAND: usize = 1024;
/// The most Compositions that one request is being recorded in at once.
const MAX_WRITES: usize = 8;
/// The pause between the writes for one Composition, so that its syntheses can commit too.
const WRITE_PAUSE: Duration = Duration::from_millis(250);
const MAX_ID_BYTES: usize = 128;

/// Takes requests, and looks after the streams. It never ends.
pub async fn serve(context: Rc<Context>, watcher: Recipient<Work<Request>>) {
    let never = CancellationToken::new();
    let sizing = async { context.bus.fit_streams().await.unwrap_or_else(|error| tracing::warn!("{error}")) };
    tokio::join!(worker::serve(context.clone(), watcher, MAX_IN_HAND, &never), context.bus.guard_queues(), sizing);
}

/// What the watcher knows of the Synthesizer that a request names.
pub enum Members {
    /// Its Compositions in this shard.
    Known(Vec<Key>),
    NoSynthesizer,
    /// This watcher is no longer the active one.
    Unknown,
}

/// Whether a request has found its Composition.
#[derive(Clone, Copy)]
enum Recorded {
    Yes,
    NoSuchComposition,
}

/// Requests for one Composition that are written together.
#[derive(Default)]
struct Batch {
    ids: RefCell<Vec<String>>,
    /// Held by the batch that is being written, and passed on to the next.
    turn: Rc<Mutex<()>>,
    result: OnceCell<Result<Recorded, Error>>,
}

pub struct Requests {
    context: Rc<Context>,
    /// The batches that still take requests.
    open: RefCell<HashMap<Key, Rc<Batch>>>,
}

impl Requests {
    pub fn new(context: Rc<Context>) -> Self {
        Self { context, open: RefCell::default() }
    }

    pub async fn handle(&self, request: Request, attempt: Attempt, members: Members) -> Result<(), Failure> {
        let subject = self.context.bus.names().requests();
        if attempt.subject != subject {
            return Err(Failure::Dead(format!("the only request is {subject}")));
        }
        if request.id.len() > MAX_ID_BYTES {
            return Err(Failure::Dead(format!("its id is longer than {MAX_ID_BYTES} bytes")));
        }

        let id = if request.id.is_empty() { attempt.id } else { request.id };
        match (request.namespace.as_str(), request.name.as_str(), request.synthesizer.as_str()) {
            ("", "", synthesizer) if !synthesizer.is_empty() => match members {
                Members::Known(keys) => Ok(self.record_in_all(keys, &id).await?),
                Members::NoSynthesizer => Err(Failure::Dead(format!("Synthesizer {synthesizer:?} does not exist"))),
                Members::Unknown => Err(Failure::Retry(anyhow!("this watcher is no longer the active one"))),
            },
            (namespace, name, "") if is_name(namespace) && is_name(name) => {
                let key = Key::new(namespace, name);
                match self.record(&key, &id).await? {
                    Recorded::Yes => Ok(()),
                    Recorded::NoSuchComposition => Err(Failure::Dead(format!("this shard has no Composition {key}"))),
                }
            }
            _ => Err(Failure::Dead("it must have either a valid namespace and name, or a synthesizer".into())),
        }
    }

    /// Tries every Composition before it fails, so that one that cannot be written does not keep the request from the rest.
    async fn record_in_all(&self, keys: Vec<Key>, id: &str) -> Result<(), Error> {
        let record = async |key: Key| self.record(&key, id).await;
        let results: Vec<_> = stream::iter(keys).map(record).buffer_unordered(MAX_WRITES).collect().await;
        for result in results {
            result?;
        }
        Ok(())
    }

    /// Adds a request to the Composition's open batch, and waits for that to be written. The first request of a batch
    /// does the writing.
    async fn record(&self, key: &Key, id: &str) -> Result<Recorded, Error> {
        let batch = self.open.borrow_mut().entry(key.clone()).or_default().clone();
        batch.ids.borrow_mut().push(id.into());
        batch.result.get_or_init(|| self.write_batch(key, &batch)).await.clone()
    }

    async fn write_batch(&self, key: &Key, batch: &Batch) -> Result<Recorded, Error> {
        let _turn = batch.turn.lock().await;
        let next = Rc::new(Batch { turn: batch.turn.clone(), ..Batch::default() });
        self.open.borrow_mut().insert(key.clone(), next.clone());

        let result = self.write(key, &batch.ids.take()).await;
        if next.ids.borrow().is_empty() {
            self.open.borrow_mut().remove(key);
        } else {
            tokio::time::sleep(WRITE_PAUSE).await;
        }
        result
    }

    async fn write(&self, key: &Key, ids: &[String]) -> Result<Recorded, Error> {
        let home = self.context.home.as_tenant("requests");
        let found = records::get::<Composition>(&home, key).await?;
        let Some(composition) = found.filter(|found| self.context.config.shard.holds(&found.metadata)) else {
            return Ok(Recorded::NoSuchComposition);
        };

        let add_requests = |next: &mut Composition| {
            for id in ids {
                lifecycle::request(next, id);
            }
            true
        };
        match records::update_status(&home, composition, add_requests).await? {
            Some(_) => Ok(Recorded::Yes),
            None => Ok(Recorded::NoSuchComposition),
        }
    }
}

/// Whether a text could name a namespace or an object, and so is safe in the path of a request.
fn is_name(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
