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
const IN_HAND: usize = 1024;
/// The most Compositions that one request is being recorded in.
const WIDTH: usize = 8;
/// Between the writes for one Composition, so that its syntheses can commit too.
const PAUSE: Duration = Duration::from_millis(250);
const MAX_ID: usize = 128;

/// Takes requests, and looks after the streams. It never ends.
pub async fn serve(context: Rc<Context>, watcher: Recipient<Work<Request>>) {
    let never = CancellationToken::new();
    let sizing = async { context.bus.fit_streams().await.unwrap_or_else(|error| tracing::warn!("{error}")) };
    tokio::join!(worker::serve(context.clone(), watcher, IN_HAND, &never), context.bus.guard_queues(), sizing);
}

/// Requests for one Composition that are written together.
#[derive(Default)]
struct Batch {
    ids: RefCell<Vec<String>>,
    /// Held by the batch that is being written, and passed on to the next.
    turn: Rc<Mutex<()>>,
    /// Whether the Composition exists.
    outcome: OnceCell<Result<bool, Error>>,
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

    /// `members` are those of the Synthesizer that it names; `None` if this watcher is no longer the active one.
    pub async fn handle(
        &self,
        request: Request,
        attempt: Attempt,
        members: Option<Option<Vec<Key>>>,
    ) -> Result<(), Failure> {
        let subject = self.context.bus.names().requests();
        if attempt.subject != subject {
            return Err(Failure::Dead(format!("the only request is {subject}")));
        }
        if request.id.len() > MAX_ID {
            return Err(Failure::Dead(format!("its id is longer than {MAX_ID} bytes")));
        }
        let id = if request.id.is_empty() { attempt.id } else { request.id };
        match (request.namespace.as_str(), request.name.as_str(), request.synthesizer.as_str()) {
            ("", "", synthesizer) if !synthesizer.is_empty() => {
                let members = members
                    .ok_or_else(|| anyhow!("this watcher is no longer the active one"))?
                    .ok_or_else(|| Failure::Dead(format!("Synthesizer {synthesizer:?} does not exist")))?;
                // One that cannot be written must not keep the request from the rest.
                let record = async |key: Key| self.record(&key, &id).await.map(drop);
                let results: Vec<_> = stream::iter(members).map(record).buffer_unordered(WIDTH).collect().await;
                Ok(results.into_iter().collect::<Result<(), _>>()?)
            }
            (namespace, name, "") if is_name(namespace) && is_name(name) => {
                let key = Key::new(namespace, name);
                self.record(&key, &id)
                    .await?
                    .then_some(())
                    .ok_or_else(|| Failure::Dead(format!("this shard has no Composition {key}")))
            }
            _ => Err(Failure::Dead("it must have either a valid namespace and name, or a synthesizer".into())),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

impl Requests {
    /// False if there is no such Composition.
    async fn record(&self, key: &Key, id: &str) -> Result<bool, Error> {
        let batch = self.open.borrow_mut().entry(key.clone()).or_default().clone();
        batch.ids.borrow_mut().push(id.into());
        let write = async || {
            let _turn = batch.turn.lock().await;
            let next = Rc::new(Batch { turn: batch.turn.clone(), ..Batch::default() });
            self.open.borrow_mut().insert(key.clone(), next.clone());
            let outcome = self.write(key, &batch.ids.take()).await;
            if next.ids.borrow().is_empty() {
                self.open.borrow_mut().remove(key);
            } else {
                tokio::time::sleep(PAUSE).await;
            }
            outcome
        };
        batch.outcome.get_or_init(write).await.clone()
    }

    async fn write(&self, key: &Key, ids: &[String]) -> Result<bool, Error> {
        let home = self.context.home.as_tenant("requests");
        let found = records::get::<Composition>(&home, key).await?;
        let Some(composition) = found.filter(|found| self.context.config.shard.holds(&found.metadata)) else {
            return Ok(false);
        };
        let change = |next: &mut Composition| {
            ids.iter().for_each(|id| lifecycle::request(next, id));
            true
        };
        Ok(records::update_status(&home, composition, change).await?.is_some())
    }
}
