//! A JSON client for one API server, over a small trait for the transport.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod access;
mod delete;
mod discovery;
mod path;
mod survey;
mod throttle;
pub mod transport;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use access::Right;
pub use delete::{DeleteOptions, OwnRecord};
pub use discovery::Resource;
use http::Method;
pub use path::Path;
use rondo_api::Severity;
use rondo_objects::rejection::Rejection;
use rondo_pacing::{Rate, backoff};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use survey::Survey;
use tokio::time::{sleep, timeout};
pub use watch::{Change, Source, Update};

use self::transport::{Body, Request, Response, Transport, collect};

/// Longer than the server's own limit on a request, so that its answer is the usual end.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const THROTTLED_TRIES: u32 = 5;
const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Why a request failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server refused it.
    #[error(transparent)]
    Rejected(Box<Rejection>),
    /// No answer came. A write may have taken effect all the same.
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    /// The answer was not what was asked for.
    #[error("cannot read the API server's answer: {0}")]
    Garbled(String),
}

impl Error {
    /// The server's refusal, if that is what this is.
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    /// The HTTP status; 0 if there was none.
    pub fn code(&self) -> u16 {
        self.rejection().map_or(0, |rejection| rejection.code)
    }

    /// Whether somebody has to mend it.
    pub fn severity(&self) -> Severity {
        self.rejection().map_or(Severity::Retrying, Rejection::severity)
    }

    /// Whether the server says that the object at this path does not exist. A 404 for the whole kind, or from a
    /// proxy, says no such thing.
    pub fn absent(&self, path: &Path) -> bool {
        self.rejection().is_some_and(|rejection| rejection.code == 404 && rejection.details.name == path.name())
    }

    /// A request that got no answer, for the reason at the bottom of `error`.
    pub fn unreachable(error: impl std::error::Error) -> Self {
        Self::Unreachable(root_cause(&error))
    }

    /// Credentials that cannot be had are as good as refused ones.
    pub fn no_credentials(why: String) -> Self {
        Self::Rejected(
            Rejection { code: 401, message: format!("cannot use the kubeconfig: {why}"), ..Default::default() }.into(),
        )
    }

    /// A request that has run into its time limit.
    pub fn silent() -> Self {
        Self::Unreachable(format!("no answer in {} s", REQUEST_TIMEOUT.as_secs()))
    }
}

/// The message of the innermost source of an error.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// A way of changing an object. Deleting is not one, since that takes [`DeleteOptions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// POST to a collection.
    Create,
    /// PUT.
    Replace,
    /// A forced server-side apply.
    Apply,
    /// A JSON merge patch.
    Merge,
    /// A JSON patch.
    JsonPatch,
}

/// One API server, as one user.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    /// The user that it impersonates, in place of any that the kubeconfig names.
    persona: Option<Arc<str>>,
    rate: Option<Rate>,
    /// Whose share of the requests in flight it uses.
    tenant: Arc<str>,
}

struct Shared {
    transport: Box<dyn Transport>,
    throttle: throttle::Throttle,
    discovery: discovery::Cache,
    survey: survey::Cache,
}

impl Cluster {
    /// A client that sends its requests through `transport`. Nothing is sent yet.
    pub fn new(transport: impl Transport + 'static) -> Self {
        let shared = Shared {
            transport: Box::new(transport),
            throttle: throttle::Throttle::default(),
            discovery: discovery::Cache::default(),
            survey: survey::Cache::default(),
        };
        Self { shared: Arc::new(shared), persona: None, rate: None, tenant: "".into() }
    }

    /// Fetches the credentials now if they are due.
    pub async fn authenticate(&self) -> Result<(), Error> {
        self.shared.transport.authenticate().await
    }

    /// The server's address.
    pub fn url(&self) -> &str {
        self.shared.transport.url()
    }

    /// The same server, as a ServiceAccount.
    pub fn impersonating(&self, namespace: &str, service_account: &str) -> Self {
        let user = format!("system:serviceaccount:{namespace}:{service_account}");
        Self { persona: Some(user.into()), ..self.clone() }
    }

    /// The same server, within this tenant's share of the requests in flight.
    pub fn as_tenant(&self, tenant: &str) -> Self {
        Self { tenant: tenant.into(), ..self.clone() }
    }

    /// The same server, with this limit on requests in place of any other.
    pub fn limited(&self, rate: Option<&Rate>) -> Self {
        Self { rate: rate.cloned(), ..self.clone() }
    }

    /// Reads an object, or finds that it does not exist.
    pub async fn get<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, Error> {
        self.get_as(path, JSON).await
    }

    /// Reads an object's metadata, or finds that it does not exist.
    pub async fn get_metadata(&self, path: &Path) -> Result<Option<Value>, Error> {
        self.get_as(path, METADATA).await
    }

    async fn get_as<T: DeserializeOwned>(&self, path: &Path, accept: &str) -> Result<Option<T>, Error> {
        match self.call(Method::GET, path, accept, None).await {
            Err(error) if error.absent(path) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Changes an object, and returns the server's answer.
    pub async fn write<T: DeserializeOwned>(
        &self,
        verb: Verb,
        path: &Path,
        body: &impl serde::Serialize,
    ) -> Result<T, Error> {
        self.write_as(verb, path, body, JSON).await
    }

    /// Changes an object, and has the server answer with its metadata alone.
    pub async fn write_briefly(&self, verb: Verb, path: &Path, body: &impl serde::Serialize) -> Result<Value, Error> {
        self.write_as(verb, path, body, METADATA).await
    }

    /// Deletes what a permit allows, and returns the server's answer.
    pub async fn delete(&self, path: &Path, permit: impl DeleteOptions) -> Result<Value, Error> {
        self.call(Method::DELETE, path, JSON, Some((JSON, permit.options().to_string()))).await
    }

    /// Finds out what [`Self::delete`] would answer.
    pub async fn try_delete(&self, path: &Path, permit: impl DeleteOptions) -> Result<Value, Error> {
        // The server goes by the body, and an audit log by the URL.
        let mut options = permit.options();
        options["dryRun"] = serde_json::json!(["All"]);
        self.call(Method::DELETE, &path.clone().with("dryRun", "All"), JSON, Some((JSON, options.to_string()))).await
    }

    async fn write_as<T: DeserializeOwned>(
        &self,
        verb: Verb,
        path: &Path,
        body: &impl serde::Serialize,
        accept: &str,
    ) -> Result<T, Error> {
        let (method, content_type) = match verb {
            Verb::Create => (Method::POST, JSON),
            Verb::Replace => (Method::PUT, JSON),
            Verb::Apply => (Method::PATCH, "application/apply-patch+yaml"),
            Verb::Merge => (Method::PATCH, "application/merge-patch+json"),
            Verb::JsonPatch => (Method::PATCH, "application/json-patch+json"),
        };
        let text = serde_json::to_string(body).map_err(|error| Error::Garbled(error.to_string()))?;
        match verb {
            Verb::Apply => {
                self.call(method, &path.clone().with("force", "true"), accept, Some((content_type, yaml_safe(text))))
                    .await
            }
            _ => self.call(method, path, accept, Some((content_type, text))).await,
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &Path,
        accept: &str,
        body: Option<(&str, String)>,
    ) -> Result<T, Error> {
        let body = body.map(|(content_type, text)| (content_type, bytes::Bytes::from(text)));
        let mut tries = 0;
        loop {
            tries += 1;
            if let Some(rate) = &self.rate {
                rate.admit().await;
            }
            let turn = self.shared.throttle.turn(&self.tenant).await;
            let exchange = async {
                let response = self.send(method.clone(), path, accept, body.clone()).await?;
                let pause = response.retry_after;
                Ok((pause, async { collect(accepted(response).await?).await }.await))
            };
            match timeout(REQUEST_TIMEOUT, exchange).await.map_err(|_| Error::silent())?? {
                (pause, Err(error)) if error.code() == 429 => {
                    // The server may be refusing one user or kind alone, which must not stop the others: a request
                    // counts once, and holds no turn while it waits.
                    if tries == 1 {
                        turn.refused();
                    } else {
                        drop(turn);
                    }
                    if tries == THROTTLED_TRIES {
                        return Err(error);
                    }
                    sleep(
                        pause.unwrap_or_default().min(Duration::from_secs(10))
                            + backoff::PASSING.delay(tries, path.as_str()),
                    )
                    .await;
                }
                (_, answer) => {
                    turn.served();
                    return decode(&answer?);
                }
            }
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &Path,
        accept: &str,
        body: Option<(&str, bytes::Bytes)>,
    ) -> Result<Response, Error> {
        let request = Request { method, path: path.as_str(), accept, body, impersonate: self.persona.as_deref() };
        self.shared.transport.send(request).await
    }
}

/// The body of a successful response.
async fn accepted(response: Response) -> Result<Body, Error> {
    let status = response.status;
    if status.is_success() {
        return Ok(response.body);
    }
    let bytes = collect(response.body).await?;
    // Whatever answers in place of an API server must not get its words into a status.
    let mut rejection: Rejection = serde_json::from_slice(&bytes).unwrap_or_default();
    rejection.code = status.as_u16();
    if rejection.message.is_empty() {
        rejection.message = format!("the API server answered {status}");
    }
    Err(Error::Rejected(rejection.into()))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    // serde's own message may quote a value.
    serde_json::from_slice(bytes).map_err(|error| match error.to_string().starts_with("recursion limit") {
        true => Error::Garbled("its nesting is deeper than the limit of 127 levels".into()),
        false => Error::Garbled(format!("{:?} error at byte {}", error.classify(), error.column())),
    })
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves unescaped.
fn yaml_safe(json: String) -> String {
    let special =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(special) {
        return json;
    }
    json.chars().map(|c| if special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
