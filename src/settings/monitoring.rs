//! The flags for metrics, health probes, logs and traces.

use std::time::Duration;

use rondo_telemetry::{Listen, Settings};

use crate::process::LogFormat;
use crate::settings::duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub struct MonitoringFlags {
    /// Where /metrics is served; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    metrics_addr: Listen,
    /// Where /healthz and /readyz are served; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    health_probe_addr: Listen,
    /// How long a Composition may be deleting or not applied before it counts as stuck
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = duration)]
    watchdog_threshold: Duration,
    /// The form of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Send traces to this OTLP/HTTP receiver [default: OTEL_EXPORTER_OTLP_ENDPOINT, or none]
    #[arg(long, value_name = "URL")]
    otlp_endpoint: Option<String>,
}

impl MonitoringFlags {
    pub fn settings(self) -> Settings {
        Settings {
            metrics: self.metrics_addr,
            probes: self.health_probe_addr,
            stuck_after: self.watchdog_threshold,
            otlp_endpoint: self.otlp_endpoint,
        }
    }
}
