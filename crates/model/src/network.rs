//! The way from Rondo's client to the model server.
//!
//! A request waits until the test serves it. The test so chooses the order of all requests, what else happens between
//! two of them, and which of them fail. A watch that a client opens here does not lag.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures::channel::{mpsc, oneshot};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use http::StatusCode;
use rondo_cluster::transport::{Body, Request, Response, Transport};
use rondo_cluster::{Cluster, Error};
use serde_json::{Value, json};
use tokio::task;

use crate::call::{Call, Verb};
use crate::refusal::Refusal;
use crate::server::{Change, Server};
use crate::watch::{Watch, WatchEvent};

/// A server, and the requests that are on their way to it.
pub struct Model {
    /// The server, for whoever does not need to go through the network.
    pub server: Server,
    url: String,
    inbox: Inbox,
    streams: Vec<(Watch, mpsc::UnboundedSender<Bytes>)>,
}

type Inbox = Arc<Mutex<Vec<Waiting>>>;

/// A request that has not reached the server yet.
pub struct Waiting {
    /// What it asks for.
    pub call: Call,
    /// The tokio task that has sent it.
    pub task: Option<task::Id>,
    reply: oneshot::Sender<Result<Response, Error>>,
}

/// What becomes of a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Delivery {
    /// The server answers it.
    Answered,
    /// It is refused, and has no effect.
    Refused(Refusal),
    /// It has its effect, but the connection breaks before the answer arrives.
    AnswerLost,
    /// It is a read, and is answered by a cache that has missed the object's last change.
    CacheBehind,
}

/// A request that has been served.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// What it asked for.
    pub call: Call,
    /// The HTTP status, even if the client never got it.
    pub code: u16,
    /// What it changed.
    pub change: Option<Change>,
}

impl Model {
    /// Puts a server on the network.
    pub fn new(server: Server, url: &str) -> Self {
        Self { server, url: url.into(), inbox: Inbox::default(), streams: Vec::new() }
    }

    /// A new client, with caches of its own.
    pub fn connect(&self) -> Cluster {
        Cluster::new(Connection { url: self.url.clone(), inbox: self.inbox.clone() })
    }

    /// The requests that wait, the oldest first. Those whose senders have given up or crashed are dropped.
    pub fn waiting(&self) -> MutexGuard<'_, Vec<Waiting>> {
        let mut inbox = lock(&self.inbox);
        inbox.retain(|request| !request.reply.is_canceled());
        inbox
    }

    /// Serves a request that has been taken from [`Model::waiting`].
    pub fn serve(&mut self, request: Waiting, delivery: &Delivery) -> Exchange {
        let Waiting { call, reply, .. } = request;
        let logged = self.server.log().len();
        let answer = match delivery {
            Delivery::Refused(refusal) => Err(refusal.clone()),
            Delivery::CacheBehind => self.server.answer_from_old_cache(&call).map(|object| whole_body(&object)),
            _ if call.verb == Verb::Watch => self.open_stream(&call),
            _ => self.server.answer(&call).map(|object| whole_body(&object)),
        };

        let (code, body) = match answer {
            Ok(body) => (200, body),
            Err(refusal) => (refusal.code, whole_body(&refusal.to_status())),
        };
        let response = if *delivery == Delivery::AnswerLost {
            Err(connection_reset())
        } else {
            Ok(Response { status: StatusCode::from_u16(code).unwrap_or_default(), retry_after: None, body })
        };
        // The sender may have given up meanwhile.
        let _ = reply.send(response);

        self.feed_streams();
        Exchange { call, code, change: self.server.log().get(logged).cloned() }
    }

    fn open_stream(&mut self, call: &Call) -> Result<Body, Refusal> {
        let selection = call.selection(self.server.kind_called(call)?);
        let version = call.parameter("resourceVersion").parse().unwrap_or(self.server.version());
        let (sender, lines) = mpsc::unbounded();
        self.streams.push((self.server.watch(selection, version), sender));
        Ok(lines.map(Ok).boxed())
    }

    /// Tells the clients' watches of all changes so far. Call it after writing to [`Model::server`] directly.
    pub fn feed_streams(&mut self) {
        self.streams.retain_mut(|(watch, sender)| {
            while let Some(event) = watch.next(&self.server) {
                let line = match event {
                    WatchEvent::Applied(object, _) => json!({"type": "MODIFIED", "object": *object}),
                    WatchEvent::Removed(object, _) => json!({"type": "DELETED", "object": *object}),
                    WatchEvent::Broken => return false,
                };
                let _ = sender.unbounded_send(format!("{line}\n").into());
            }
            !sender.is_closed()
        });
    }
}

struct Connection {
    url: String,
    inbox: Inbox,
}

impl Transport for Connection {
    fn url(&self) -> &str {
        &self.url
    }

    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Response, Error>> {
        let (reply, response) = oneshot::channel();
        lock(&self.inbox).push(Waiting { call: Call::from_http(&request), task: task::try_id(), reply });
        Box::pin(async { response.await.unwrap_or_else(|_| Err(connection_reset())) })
    }
}

fn lock(inbox: &Inbox) -> MutexGuard<'_, Vec<Waiting>> {
    inbox.lock().unwrap_or_else(PoisonError::into_inner)
}

fn whole_body(answer: &Value) -> Body {
    stream::iter([Ok(Bytes::from(answer.to_string()))]).boxed()
}

fn connection_reset() -> Error {
    Error::Unreachable("connection reset by peer".into())
}
