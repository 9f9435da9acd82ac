//! A loopback proxy between one Rondo process and the real API server. Rules decide what becomes of each call.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use rondo_devcluster::ControlPlane;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::support::*;

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

/// The sorts of traffic that a rule can tell apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    Read,
    Write,
    /// A write of a Lease or an Event, which no story depends on.
    Chore,
    /// The opening of a watch.
    Watch,
    /// Events on their way down a watch. Whatever their fate, they are only held up.
    Events,
}

/// What a rule does to a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// The proxy answers with this status.
    Refused(u16),
    /// It reaches the server when the rule is lifted.
    Late,
    /// It never reaches the server, and its connection breaks when the rule is lifted.
    Swallowed,
    /// It takes effect, and its connection breaks.
    ReplyLost,
    /// It takes effect, and the reply comes when the rule is lifted.
    ReplyLate,
}

/// What a rule shares with the calls that it strikes.
#[derive(Clone, Default)]
struct Effect {
    lifted: CancellationToken,
    struck: Arc<AtomicUsize>,
}

/// A rule holds until this is dropped.
pub struct Rule {
    struck: Arc<AtomicUsize>,
    _lift: DropGuard,
}

impl Rule {
    /// How many calls have met their fate. Those that take effect count once they have, and swallowed ones never.
    pub fn struck(&self) -> usize {
        self.struck.load(SeqCst)
    }
}

type ChooseFate = Box<dyn FnMut(Call) -> Option<Fate> + Send>;

struct Shared {
    upstream: kube::Client,
    rules: Mutex<Vec<(ChooseFate, Effect)>>,
    /// Cancelled to end the watches that are open, and then replaced.
    expiry: Mutex<CancellationToken>,
    /// The requests that have not been answered yet.
    open: TaskTracker,
    last_call: Mutex<Instant>,
    last_lease_write: Mutex<Option<Instant>>,
}

pub struct Proxy {
    /// The world's kubeconfig, with the proxy as its server.
    pub kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub fn new(plane: &ControlPlane, world: &World) -> Self {
        let original = plane.kubeconfig_as(&format!("rondo-{}", world.namespace)).unwrap();
        block_on(async {
            // Callers bring their own credentials.
            let config = rondo_kube::Config::load(Some(&original), None).unwrap().anonymous();
            let shared = Arc::new(Shared {
                upstream: rondo_kube::Https::new(config).unwrap().client().await.unwrap(),
                rules: Mutex::default(),
                expiry: Mutex::default(),
                open: TaskTracker::new(),
                last_call: Mutex::new(Instant::now()),
                last_lease_write: Mutex::default(),
            });
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            let kubeconfig = world.folder.path().join(format!("kubeconfig-{}", address.port()));
            let text = std::fs::read_to_string(original).unwrap().replace(plane.url(), &format!("http://{address}"));
            std::fs::write(&kubeconfig, text).unwrap();
            Self { kubeconfig, _task: AbortOnDropHandle::new(tokio::spawn(serve(listener, shared.clone()))), shared }
        })
    }

    /// Adds a rule. The oldest that gives a call a fate decides.
    pub fn rule(&self, choose_fate: impl FnMut(Call) -> Option<Fate> + Send + 'static) -> Rule {
        let effect = Effect::default();
        self.shared.rules.lock().unwrap().push((Box::new(choose_fate), effect.clone()));
        Rule { struck: effect.struck, _lift: effect.lifted.drop_guard() }
    }

    /// Ends every watch with 410 Gone. Events that were held up are never seen.
    pub fn expire_watches(&self) {
        std::mem::take(&mut *self.shared.expiry.lock().unwrap()).cancel();
    }

    /// Whether no request is open, and none has begun for so long.
    pub fn idle_for(&self, time: Duration) -> bool {
        self.shared.open.is_empty() && self.shared.last_call.lock().unwrap().elapsed() >= time
    }

    /// When the process last wrote a Lease, which tells which of two watchers leads.
    pub fn last_lease_write(&self) -> Option<Instant> {
        *self.shared.last_lease_write.lock().unwrap()
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let stream = listener.accept().await.unwrap().0;
        let shared = shared.clone();
        let _ = stream.set_nodelay(true);
        let service = hyper::service::service_fn(move |request| shared.clone().answer(request));
        while connections.try_join_next().is_some() {}
        connections.spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Shared {
    fn fate_of(&self, call: Call) -> Option<(Fate, Effect)> {
        let mut rules = self.rules.lock().unwrap();
        rules.retain(|(_, effect)| !effect.lifted.is_cancelled());
        rules.iter_mut().find_map(|(choose_fate, effect)| Some((choose_fate(call)?, effect.clone())))
    }

    /// An error breaks the connection.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let _open = self.open.token();
        let expiry = self.expiry.lock().unwrap().clone();
        let (mut head, body) = request.into_parts();
        let uri = head.uri.to_string();
        let call = match head.method {
            Method::GET if uri.contains("watch=true") => Call::Watch,
            Method::GET => Call::Read,
            _ if uri.contains("/leases") || uri.contains("/events") => Call::Chore,
            _ => Call::Write,
        };
        *self.last_call.lock().unwrap() = Instant::now();
        if call == Call::Chore && uri.contains("/leases") {
            *self.last_lease_write.lock().unwrap() = Some(Instant::now());
        }
        head.headers.remove(header::HOST);
        let request = Request::from_parts(head, body.collect().await?.to_bytes());

        let (fate, effect) = self.fate_of(call).unzip();
        let Effect { lifted, struck } = effect.unwrap_or_default();
        let early_reply = match fate {
            Some(Fate::ReplyLost | Fate::ReplyLate) => Some(self.forward(request.clone(), call, &expiry).await),
            _ => None,
        };
        if fate != Some(Fate::Swallowed) {
            struck.fetch_add(1, SeqCst);
        }
        if matches!(fate, Some(Fate::Late | Fate::Swallowed | Fate::ReplyLate)) {
            lifted.cancelled().await;
        }
        match (fate, early_reply) {
            (Some(Fate::Refused(code)), _) => {
                let response = Response::builder().status(code).header(header::RETRY_AFTER, "1");
                Ok(response.body(whole(status(code).to_string().into()))?)
            }
            (Some(Fate::Swallowed | Fate::ReplyLost), _) => bail!("broken on purpose"),
            (_, Some(reply)) => reply,
            (_, None) => self.forward(request, call, &expiry).await,
        }
    }

    async fn forward(
        self: &Arc<Self>,
        request: Request<Bytes>,
        call: Call,
        expiry: &CancellationToken,
    ) -> Result<Response<Body>> {
        let (mut head, body) = self.upstream.send(request.map(Into::into)).await?.into_parts();
        head.headers.remove(header::TRANSFER_ENCODING);
        let body = if call == Call::Watch && head.status.is_success() {
            self.clone().events(body, expiry.clone())
        } else {
            whole(body.collect_bytes().await?)
        };
        Ok(Response::from_parts(head, body))
    }

    /// Passes a watch on in whole lines, so that an expiry can be put between them.
    fn events(self: Arc<Self>, body: kube::client::Body, expiry: CancellationToken) -> Body {
        // The state is the rest of the watch and a buffer, or `None` once the watch has expired.
        let step = move |state: Option<(kube::client::Body, Vec<u8>)>| {
            let shared = self.clone();
            let expiry = expiry.clone();
            async move {
                let Some((mut body, mut lines)) = state else { return Ok(None) };
                // Gathers whole lines and holds them up while a rule says so. It is false when the server ends the
                // watch.
                let next = async {
                    while lines.last() != Some(&b'\n') {
                        let Some(frame) = body.frame().await else { return anyhow::Ok(false) };
                        lines.extend_from_slice(&frame?.into_data().unwrap_or_default());
                    }
                    if let Some((_, effect)) = shared.fate_of(Call::Events) {
                        effect.struck.fetch_add(1, SeqCst);
                        effect.lifted.cancelled().await;
                    }
                    Ok(true)
                };
                tokio::select! {
                    biased;
                    () = expiry.cancelled() => {
                        let gone = format!("{}\n", json!({"type": "ERROR", "object": status(410)}));
                        anyhow::Ok(Some((Frame::data(gone.into()), None)))
                    }
                    more = next => Ok(more?.then(|| (Frame::data(lines.into()), Some((body, Vec::new()))))),
                }
            }
        };
        StreamBody::new(futures::stream::try_unfold(Some((body, Vec::new())), step)).boxed_unsync()
    }
}

/// The body with which the API server reports an error.
fn status(code: u16) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "refused by the proxy"})
}

fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(anyhow::Error::from).boxed_unsync()
}
