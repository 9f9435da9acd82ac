//! The way to an API server.
//!
//! Every request that Rondo makes goes through [`Transport`]. `rondo-kube` implements it with HTTPS, and the tests'
//! model cluster implements it in memory, so the same code runs against both.

use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use http::{Method, StatusCode};

use crate::Error;

/// Carries requests to one API server.
pub trait Transport: Send + Sync {
    /// The server's address, for messages.
    fn url(&self) -> &str;

    /// Sends one request. Any answer of the server is a response, also a refusal.
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Response, Error>>;

    /// Fetches the credentials now if they are due, so that a slow plugin does not count against a later time limit.
    fn authenticate(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }
}

/// One HTTP request.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    /// The HTTP method.
    pub method: Method,
    /// The path with its query.
    pub path: &'a str,
    /// The `Accept` header.
    pub accept: &'a str,
    /// The content type and the body.
    pub body: Option<(&'a str, Bytes)>,
    /// The user to impersonate, in place of any that the kubeconfig names.
    pub impersonate: Option<&'a str>,
}

/// The server's answer.
pub struct Response {
    /// The HTTP status.
    pub status: StatusCode,
    /// The `Retry-After` header.
    pub retry_after: Option<Duration>,
    /// The body as it arrives. That of a watch does not end.
    pub body: Body,
}

/// The pieces of a response's body.
pub type Body = BoxStream<'static, Result<Bytes, Error>>;

/// Waits for the whole of a body.
pub(crate) async fn collect(body: Body) -> Result<Bytes, Error> {
    let mut pieces: Vec<Bytes> = body.try_collect().await?;
    Ok(if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() })
}
