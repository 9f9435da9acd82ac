//! Which proxy stands before a server, by the rules that Go and so kubectl follow, and how to get through it.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

use crate::credentials::basic;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An HTTP, HTTPS or SOCKS5 proxy.
#[derive(Clone)]
pub struct Proxy {
    /// Its scheme, host and port, which may be shown.
    address: Uri,
    login: Option<(String, String)>,
}

impl Proxy {
    /// The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` give for a server.
    pub fn from_environment(server: &Uri) -> Result<Option<Self>, String> {
        Self::choose(server, |name| std::env::var(name).ok())
    }

    fn choose(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let read =
            |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty());
        let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        let wanted = read(name).filter(|_| !is_direct(server, &read("NO_PROXY").unwrap_or_default()));
        wanted.map(|text| Self::parse(name, &text)).transpose()
    }

    /// No error repeats the text, which may hold a password.
    pub(crate) fn parse(source: &str, text: &str) -> Result<Self, String> {
        let invalid = || format!("{source} is not a URL that begins with http://, https:// or socks5://");
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let (login, host) = rest.rsplit_once('@').map_or((None, rest), |(login, host)| (Some(login), host));
        let (scheme, default_port) = match scheme.to_lowercase().as_str() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            "socks5" | "socks5h" => ("socks5", 1080),
            _ => return Err(invalid()),
        };
        let given: Uri = format!("{scheme}://{host}").parse().map_err(|_| invalid())?;
        let (host, port) = (given.host().ok_or_else(invalid)?, given.port_u16().unwrap_or(default_port));
        let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Self {
            address: format!("{scheme}://{host}:{port}").parse().map_err(|_| invalid())?,
            login: login.map(|login| login.split_once(':').unwrap_or((login, ""))).map(|(a, b)| (plain(a), plain(b))),
        })
    }

    async fn open(&self, tcp: HttpConnector, server: Uri, roots: &[Vec<u8>]) -> Result<Stream, BoxError> {
        if self.address.scheme_str() == Some("socks5") {
            let mut socks = SocksV5::new(self.address.clone(), tcp);
            if let Some((name, password)) = self.login.clone() {
                socks = socks.with_auth(name, password);
            }
            return Ok(MaybeHttpsStream::Http(socks.oneshot(server).await?));
        }
        let mut trusted = RootCertStore::empty();
        if self.address.scheme_str() == Some("https") {
            trusted.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            trusted.add_parsable_certificates(roots.iter().map(|der| der.as_slice().into()));
        }
        #[allow(deprecated, reason = "it takes the provider that the Kubernetes and NATS clients take")]
        let tls = ClientConfig::builder().with_root_certificates(trusted).with_no_client_auth();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let mut tunnel = Tunnel::new(self.address.clone(), connector.wrap_connector(tcp));
        if let Some((name, password)) = &self.login {
            tunnel = tunnel.with_auth(basic(name, password)?);
        }
        Ok(tunnel.oneshot(server).await?)
    }
}

/// Whether a server is reached without a proxy: it is on this machine, or `NO_PROXY` names it.
fn is_direct(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let address = host.parse::<IpAddr>().ok().map(|address| address.to_canonical());
    let names = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (name, only) = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
            Some((name, only)) => (name.trim_matches(['[', ']']), only),
            None => (entry, ""),
        };
        let matches = match (name.parse::<IpAddr>(), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
            (Ok(listed), _) => address == Some(listed.to_canonical()),
            _ if address.is_some() || name.is_empty() => false,
            (_, Some(parent)) => host.ends_with(&format!(".{parent}")),
            (_, None) => host == name || host.ends_with(&format!(".{name}")),
        };
        entry == "*" || matches && (only.is_empty() || only.parse() == Ok(port))
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(names)
}

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Opens connections, through a proxy if there is one. TLS to the server goes on top.
#[derive(Clone)]
pub struct Dialer {
    proxy: Option<Proxy>,
    /// Certificates that may vouch for an HTTPS proxy, beside the system's.
    roots: Arc<[Vec<u8>]>,
}

impl Dialer {
    /// One that trusts these certificates too, in DER.
    pub fn new(proxy: Option<Proxy>, roots: Vec<Vec<u8>>) -> Self {
        Self { proxy, roots: roots.into() }
    }

    async fn dial(self, server: Uri) -> Result<Stream, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        // Under Nagle's algorithm a request can wait 40 ms for an acknowledgement.
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let Some(proxy) = &self.proxy else { return Ok(MaybeHttpsStream::Http(tcp.oneshot(server).await?)) };
        let opened = tokio::time::timeout(CONNECT_TIMEOUT * 2, proxy.open(tcp, server, &self.roots)).await;
        opened.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut).into())).map_err(|error| {
            format!(
                "the proxy {}: {}",
                proxy.address.to_string().trim_end_matches('/'),
                rondo_cluster::root_cause(&*error)
            )
            .into()
        })
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let list =
            "Corp.example, .svc,*.wild.test,10.0.0.0/8,192.0.2.1,[2001:db8::1]:6443,2001:db8::2,port.test:8443,,";
        let direct =
            ["localhost", "127.3.0.1:1", "[::1]", "corp.example", "a.CORP.example:1", "api.svc", "a.wild.test"];
        let by_address = ["10.9.9.9", "192.0.2.1:6443", "[2001:db8::1]:6443", "[2001:db8::2]", "port.test:8443"];
        let proxied = ["xcorp.example", "svc", "wild.test", "11.0.0.1", "[2001:db8::1]", "port.test", "a.localhost"];
        for host in direct.iter().chain(&by_address).chain(&proxied) {
            let server = format!("https://{host}").parse().unwrap();
            assert_eq!(is_direct(&server, list), !proxied.contains(host), "{host}");
            assert!(is_direct(&server, "*"));
        }
    }

    #[test]
    fn the_variable_of_the_scheme_counts_and_only_when_it_is_needed() {
        let choose = |server: &str, variables: &[(&str, &str)]| {
            let variable =
                |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
            Proxy::choose(&server.parse().unwrap(), variable)
                .map(|found| found.map(|it| (it.address.to_string(), it.login)))
        };
        let login = Some(("ann".into(), "a@b".into()));
        let both = [("HTTPS_PROXY", ""), ("https_proxy", "ann:a%40b@gate:3128"), ("HTTP_PROXY", "socks5h://socks")];
        assert_eq!(choose("https://api", &both), Ok(Some(("http://gate:3128/".into(), login))));
        assert_eq!(choose("http://api", &both), Ok(Some(("socks5://socks:1080/".into(), None))));
        let broken = [("HTTPS_PROXY", "ftp://ann:hunter2@gate"), ("no_proxy", "near")];
        assert_eq!(choose("https://near", &broken), Ok(None));
        assert!(
            choose("https://far", &broken).is_err_and(|why| why.starts_with("HTTPS_PROXY") && !why.contains("hunter"))
        );
    }
}
