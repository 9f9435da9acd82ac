//! Sends spans as OTLP over HTTP or HTTPS.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use rondo_kube::{Dialer, Proxy};
use rustls::{ClientConfig, RootCertStore};
use tokio::runtime::Handle;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 * 1024;

/// A value, and the flag or variable that it came from.
struct Setting {
    name: String,
    value: String,
}

/// Reads one of OpenTelemetry's standard variables. The one for traces comes before the general one.
fn variable(suffix: &str) -> Option<Setting> {
    let read = |name: String| {
        let value = std::env::var(&name).ok().filter(|value| !value.is_empty())?;
        Some(Setting { name, value })
    };
    read(format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}")).or_else(|| read(format!("OTEL_EXPORTER_OTLP_{suffix}")))
}

/// The exporter, if a receiver is named. It takes headers from the standard variables by itself.
pub(crate) fn exporter(flag: Option<&str>, runtime: &Handle) -> Result<Option<SpanExporter>> {
    let Some(Setting { name, value: url }) = endpoint(flag) else { return Ok(None) };
    let Some(uri) = parse_url(&url) else {
        bail!("{name} must be a URL such as http://HOST:4318, with no user or password");
    };
    let roots = if uri.scheme_str() == Some("https") { roots()? } else { RootCertStore::empty() };
    check_encoding()?;
    let timeout = request_timeout()?;

    #[allow(deprecated, reason = "it takes the provider that the Kubernetes and NATS clients take")]
    let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let dialer = Dialer::new(Proxy::from_environment(&uri)?, Vec::new());
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
    let client = Client::builder(TokioExecutor::new()).build(connector.wrap_connector(dialer));

    let sender = Sender { client, runtime: runtime.clone(), timeout };
    let exporter = SpanExporter::builder().with_http().with_endpoint(url).with_http_client(sender).build();
    exporter.map(Some).context(format!("cannot export to {name}"))
}

/// The URL that spans are posted to. Only the variable for traces gives it whole; the others give a base.
fn endpoint(flag: Option<&str>) -> Option<Setting> {
    let mut endpoint = match flag {
        Some(url) if !url.is_empty() => Setting { name: "--otlp-endpoint".into(), value: url.into() },
        _ => variable("ENDPOINT")?,
    };
    if !endpoint.name.contains("TRACES") {
        endpoint.value = format!("{}/v1/traces", endpoint.value.trim_end_matches('/'));
    }
    Some(endpoint)
}

fn parse_url(url: &str) -> Option<Uri> {
    let uri: Uri = url.parse().ok()?;
    let has_user = uri.authority()?.as_str().contains('@');
    let is_http = matches!(uri.scheme_str(), Some("http" | "https"));
    (is_http && !has_user).then_some(uri)
}

fn check_encoding() -> Result<()> {
    if let Some(Setting { name, value }) = variable("PROTOCOL") {
        ensure!(value == "http/protobuf", "{name} is {value}, and Rondo speaks only http/protobuf");
    }
    if let Some(Setting { name, value }) = variable("COMPRESSION") {
        ensure!(value == "none", "{name} is {value}, and Rondo does not compress spans");
    }
    Ok(())
}

fn request_timeout() -> Result<Duration> {
    let Some(Setting { name, value }) = variable("TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    Ok(Duration::from_millis(value.parse().context(format!("{name} is not in milliseconds"))?))
}

fn roots() -> Result<RootCertStore> {
    let (found, source) = match variable("CERTIFICATE") {
        Some(Setting { name, value: file }) => {
            (rustls_native_certs::load_certs_from_paths(Some(Path::new(&file)), None), format!("{file} ({name})"))
        }
        None => (rustls_native_certs::load_native_certs(), "the system's store".into()),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    ensure!(!roots.is_empty(), "cannot read a CA certificate for the OTLP receiver from {source}");
    Ok(roots)
}

/// The exporter's HTTP client. It uses the [`Dialer`], so the proxy variables mean the same as for the API server.
#[derive(Debug)]
struct Sender {
    client: Client<HttpsConnector<Dialer>, Full<Bytes>>,
    /// The exporter calls from a thread that has no runtime.
    runtime: Handle,
    timeout: Duration,
}

#[async_trait::async_trait]
impl HttpClient for Sender {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.client.clone();
        let timeout = self.timeout;
        let exchange = async move {
            let (head, body) = client.request(request.map(Full::new)).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
            anyhow::Ok(Response::from_parts(head, body.to_bytes()))
        };

        let result = self.runtime.spawn(async move { tokio::time::timeout(timeout, exchange).await? }).await?;
        match &result {
            Ok(response) if response.status().is_success() => {}
            Ok(response) => tracing::warn!("the OTLP receiver answers {}", response.status()),
            Err(error) => tracing::warn!("cannot reach the OTLP receiver: {error:#}"),
        }
        Ok(result?)
    }
}
