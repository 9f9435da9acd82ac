//! The HTTP endpoints for Prometheus and for the kubelet's probes.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::{health, scrape};

/// How long a client may keep a connection.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What one address serves.
pub(crate) struct Endpoints {
    /// The paths, in words.
    pub paths: &'static str,
    router: Router,
}

impl Endpoints {
    /// `stuck_after` is how long a Composition may go without progress before it counts as stuck.
    pub fn metrics(stuck_after: Duration) -> Self {
        Self::new("/metrics", Router::new().route("/metrics", any(metrics)).with_state(stuck_after))
    }

    pub fn probes() -> Self {
        let router = Router::new()
            .route("/healthz", any(async || probe(&health::stuck_threads(health::STUCK_AFTER))))
            .route("/readyz", any(async || probe(&health::unready())));
        Self::new("/healthz and /readyz", router)
    }

    fn new(paths: &'static str, router: Router) -> Self {
        let not_found = move || async move { (StatusCode::NOT_FOUND, format!("this address serves {paths}\n")) };
        Self { paths, router: router.fallback(not_found) }
    }

    /// Answers for ever. `axum::serve` would put no time limit on a connection.
    pub async fn serve(self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let service = TowerToHyperService::new(self.router.clone());
                    let serving =
                        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
                    tokio::spawn(timeout(CONNECTION_TIMEOUT, serving));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection for {}: {error}", self.paths);
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

async fn metrics(State(stuck_after): State<Duration>) -> Response {
    match scrape::scrape(stuck_after).await {
        Ok(text) => ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}

fn probe(problems: &[String]) -> (StatusCode, String) {
    if problems.is_empty() {
        return (StatusCode::OK, "ok\n".into());
    }
    (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n")
}
