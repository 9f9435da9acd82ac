//! Opens TCP connections, directly or through one of hyper-util's proxy connectors.
//!
//! kube-client's connector leaves Nagle's algorithm on, and sends no password to a SOCKS5 proxy. It also speaks to an
//! HTTPS proxy with the API server's TLS settings, so it does not trust the system's certificates for the proxy.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use rondo_cluster::root_cause;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceExt};

use crate::credentials::basic;
use crate::proxy::{Proxy, ProxyLogin};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

/// A failure at a proxy. It has no `source`, so that [`root_cause`] gives the message that names the proxy.
#[derive(Debug, thiserror::Error)]
#[error("the proxy {}: {}", address.to_string().trim_end_matches('/'), root_cause(&**cause))]
struct ProxyError {
    address: Uri,
    cause: BoxError,
}

/// Opens connections, through a proxy if there is one. TLS to the server goes on top.
#[derive(Clone)]
pub struct Dialer {
    proxy: Option<Proxy>,
    roots: Arc<[Vec<u8>]>,
}

impl Dialer {
    /// `roots` are certificates in DER that may vouch for an HTTPS proxy, beside the system's.
    pub fn new(proxy: Option<Proxy>, roots: Vec<Vec<u8>>) -> Self {
        Self { proxy, roots: roots.into() }
    }

    async fn dial(self, server: Uri) -> Result<Stream, BoxError> {
        let Some(proxy) = &self.proxy else {
            return Ok(MaybeHttpsStream::Http(tcp().oneshot(server).await?));
        };
        let cause = match timeout(CONNECT_TIMEOUT * 2, self.through(proxy, server)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(cause)) => cause,
            Err(_) => io::Error::from(io::ErrorKind::TimedOut).into(),
        };
        Err(ProxyError { address: proxy.address.clone(), cause }.into())
    }

    async fn through(&self, proxy: &Proxy, server: Uri) -> Result<Stream, BoxError> {
        if proxy.address.scheme_str() == Some("socks5") {
            let mut socks = SocksV5::new(proxy.address.clone(), tcp());
            if let Some(ProxyLogin { name, password }) = proxy.login.clone() {
                socks = socks.with_auth(name, password);
            }
            return Ok(MaybeHttpsStream::Http(socks.oneshot(server).await?));
        }

        let connector = HttpsConnectorBuilder::new().with_tls_config(self.tls_to(proxy)).https_or_http().enable_http1();
        let mut tunnel = Tunnel::new(proxy.address.clone(), connector.wrap_connector(tcp()));
        if let Some(ProxyLogin { name, password }) = &proxy.login {
            tunnel = tunnel.with_auth(basic(name, password)?);
        }
        Ok(tunnel.oneshot(server).await?)
    }

    fn tls_to(&self, proxy: &Proxy) -> ClientConfig {
        let mut trusted = RootCertStore::empty();
        if proxy.address.scheme_str() == Some("https") {
            trusted.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            trusted.add_parsable_certificates(self.roots.iter().map(|der| der.as_slice().into()));
        }
        #[allow(deprecated, reason = "it takes the provider that the Kubernetes and NATS clients take")]
        ClientConfig::builder().with_root_certificates(trusted).with_no_client_auth()
    }
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Under Nagle's algorithm a request can wait 40 ms for an acknowledgement.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp
}

impl Service<Uri> for Dialer {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        Box::pin(self.clone().dial(server))
    }
}
