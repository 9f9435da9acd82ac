//! Sends one request: waits for the rate limit and the throttle, tries again after a 429, and decodes the answer.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use rondo_objects::rejection::Rejection;
use rondo_pacing::backoff;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use crate::transport::{Body, Request, Response, collect};
use crate::{Cluster, Error, Path};

/// Longer than the server's own limit on a request, so that its answer is the usual end.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// How often a request is sent while the server answers 429.
const THROTTLED_TRIES: u32 = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);

pub(crate) const JSON: &str = "application/json";
pub(crate) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// A response that has been read to its end.
struct Answer {
    retry_after: Option<Duration>,
    body: Result<Bytes, Error>,
}

impl Cluster {
    /// Reads a path. A 404 is an error like any other.
    pub(crate) async fn fetch<T: DeserializeOwned>(&self, path: &Path, accept: &str) -> Result<T, Error> {
        self.call(Method::GET, path, accept, None).await
    }

    /// Sends a request, whose `body` is a content type and a text, and decodes the answer.
    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &Path,
        accept: &str,
        body: Option<(&str, String)>,
    ) -> Result<T, Error> {
        let body = body.map(|(content_type, text)| (content_type, Bytes::from(text)));
        let request = Request { method, body, ..self.get_request(path, accept) };

        let mut tries = 0;
        loop {
            tries += 1;
            if let Some(rate) = &self.rate {
                rate.admit().await;
            }
            let in_flight = self.server.throttle.acquire(&self.tenant).await;
            let answer = within(REQUEST_TIMEOUT, self.exchange(request.clone())).await?;

            let refusal = match answer.body {
                Err(error) if error.code() == 429 => error,
                body => {
                    in_flight.served();
                    return decode(&body?);
                }
            };
            // The server may be refusing one user or kind alone, which must not stop the others. So only a request's
            // first refusal narrows the throttle, and the request holds no slot while it waits.
            if tries == 1 {
                in_flight.refused();
            } else {
                drop(in_flight);
            }
            if tries == THROTTLED_TRIES {
                return Err(refusal);
            }
            let retry_after = answer.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
            sleep(retry_after + backoff::PASSING.delay(tries, path.as_str())).await;
        }
    }

    /// Whether the server answers, and has finished starting. Until then it may refuse requests for no lasting reason.
    pub async fn is_ready(&self) -> bool {
        match self.stream(&Path::root("/readyz"), "*/*").await {
            Ok(_) => true,
            // A server or a proxy that will not tell is taken to be ready.
            Err(error) => (400..500).contains(&error.code()) && error.code() != 429,
        }
    }

    /// Opens a response that does not end. It counts against neither the rate limit nor the throttle.
    pub(crate) async fn stream(&self, path: &Path, accept: &str) -> Result<Body, Error> {
        let open = async {
            let response = self.server.transport.send(self.get_request(path, accept)).await?;
            body_if_successful(response).await
        };
        within(REQUEST_TIMEOUT, open).await
    }

    fn get_request<'a>(&'a self, path: &'a Path, accept: &'a str) -> Request<'a> {
        let impersonate = self.impersonate.as_deref();
        Request { method: Method::GET, path: path.as_str(), accept, body: None, impersonate }
    }

    async fn exchange(&self, request: Request<'_>) -> Result<Answer, Error> {
        let response = self.server.transport.send(request).await?;
        let retry_after = response.retry_after;
        let body = match body_if_successful(response).await {
            Ok(body) => collect(body).await,
            Err(error) => Err(error),
        };
        Ok(Answer { retry_after, body })
    }
}

/// Gives up on a request after a time limit.
pub(crate) async fn within<T>(limit: Duration, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(limit, request).await.map_err(|_| Error::timed_out(limit))?
}

async fn body_if_successful(response: Response) -> Result<Body, Error> {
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

/// Parses an answer. An error does not repeat serde's message, which may quote a secret value.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            return Error::Garbled("its nesting is deeper than the limit of 127 levels".into());
        }
        Error::Garbled(format!("{:?} error at byte {}", error.classify(), error.column()))
    })
}
