//! What a process shows of itself: metrics, health, traces and Kubernetes Events.
//!
//! The stages only record things here. The endpoints run on a thread of their own, so they answer even when a stage
//! is stuck.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod census;
pub mod events;
pub mod health;
mod listen;
pub mod metrics;
mod otlp;
mod scrape;
mod server;
pub mod traces;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result};
pub use listen::{InvalidListen, Listen};
use tokio::runtime::{Builder, Runtime};

use self::server::Endpoints;

/// Where metrics, probes and traces go.
pub struct Settings {
    /// Where `/metrics` is served.
    pub metrics: Listen,
    /// Where `/healthz` and `/readyz` are served.
    pub probes: Listen,
    /// How long a Composition may go without progress before it counts as stuck.
    pub stuck_after: Duration,
    /// The base URL of an OTLP/HTTP receiver. Without one, the standard variables may name it.
    pub otlp_endpoint: Option<String>,
}

/// The servers and the exporter. It must be made and dropped outside of any async runtime.
pub struct Telemetry {
    _runtime: Runtime,
}

impl Telemetry {
    /// Starts the servers and the exporter. An address that is taken or a URL that is malformed is an error.
    pub fn start(settings: &Settings) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("telemetry").enable_all().build()?;
        let _inside = runtime.enter();
        let exporter = otlp::exporter(settings.otlp_endpoint.as_deref(), runtime.handle())?;
        let metrics = settings.metrics.bind().context("cannot use --metrics-addr")?;
        let probes = settings.probes.bind().context("cannot use --health-probe-addr")?;

        for (listener, endpoints) in
            [(metrics, Endpoints::metrics(settings.stuck_after)), (probes, Endpoints::probes())]
        {
            if let Some(listener) = listener {
                tracing::info!("serving {} on {}", endpoints.paths, listener.local_addr()?);
                runtime.spawn(endpoints.serve(listener));
            }
        }
        if let Some(exporter) = exporter {
            traces::start(exporter);
        }
        Ok(Self { _runtime: runtime })
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        traces::flush();
    }
}

/// What the process goes by: in a cluster, its pod's name.
pub fn host() -> String {
    std::env::var("HOSTNAME").unwrap_or_else(|_| format!("process-{}", std::process::id()))
}

/// Ignores poisoning, since no state of this crate is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
