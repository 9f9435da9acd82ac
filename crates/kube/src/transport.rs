//! Sends the requests of a [`Cluster`] over HTTPS.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderValue, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use rondo_cluster::transport::{Request, Response, Transport};
use rondo_cluster::{Cluster, Error};

use crate::client::Impersonate;
use crate::connection::{Client, Connection};
use crate::error::SetupError;
use crate::{Config, ConnectError};

/// A client for the server of a kubeconfig. Its connections live on the current runtime, and nothing is sent yet.
pub fn connect(config: Config) -> Result<Cluster, ConnectError> {
    Https::new(config).map(Cluster::new)
}

/// The connections to one real API server.
pub struct Https {
    url: String,
    connection: Connection,
}

impl Https {
    /// Fails for those mistakes in a kubeconfig that show without a server.
    pub fn new(config: Config) -> Result<Self, ConnectError> {
        let url = config.inner.cluster_url.to_string().trim_end_matches('/').to_string();
        let connection = Connection::new(config).map_err(|cause| SetupError::Client { url: url.clone(), cause })?;
        Ok(Self { url, connection })
    }

    /// kube-client's client with the present credentials, for requests that a [`Cluster`] cannot make.
    pub async fn client(&self) -> Result<kube::Client, Error> {
        Ok(self.connection.client().await.map_err(Error::no_credentials)?.inner)
    }

    /// Sends a request, and once more if the server refuses credentials that have since been renewed.
    async fn exchange(&self, request: Request<'_>) -> Result<Response, Error> {
        let client = self.connection.client().await.map_err(Error::no_credentials)?;
        let response = attempt(&client, &request).await?;
        if response.status != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }

        let renewed = self.connection.client_after_refusal(&client).await.map_err(Error::no_credentials)?;
        if renewed.generation == client.generation {
            return Ok(response);
        }
        attempt(&renewed, &request).await
    }
}

impl Transport for Https {
    fn url(&self) -> &str {
        &self.url
    }

    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Response, Error>> {
        Box::pin(self.exchange(request))
    }

    fn authenticate(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { self.client().await.map(drop) })
    }
}

async fn attempt(client: &Client, request: &Request<'_>) -> Result<Response, Error> {
    let mut builder =
        http::Request::builder().method(&request.method).uri(request.path).header(header::ACCEPT, request.accept);
    if let Some(user) = request.impersonate {
        builder = builder.extension(Impersonate(HeaderValue::try_from(user).map_err(Error::unreachable)?));
    }
    let built = match request.body.clone() {
        Some((content_type, bytes)) => builder.header(header::CONTENT_TYPE, content_type).body(bytes.into()),
        None => builder.body(Body::empty()),
    };

    let response = client.inner.send(built.map_err(Error::unreachable)?).await.map_err(Error::unreachable)?;
    let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Ok(Response {
        status: response.status(),
        retry_after: seconds.map(Duration::from_secs),
        body: response.into_body().into_data_stream().map_err(Error::unreachable).boxed(),
    })
}
