//! Answers a scrape: the counters of [`metrics`], and gauges that are read afresh so that none outlives its subject.

use std::fmt;
use std::time::Duration;

use futures::future::join_all;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rondo_bus::{Bus, Stage};
use tokio::time::timeout;

use crate::census::{self, Census};
use crate::health;
use crate::metrics::{self, Labels, stage_label};

/// How long a scrape waits for the watcher and for NATS, before it leaves out what they know.
const READ_TIMEOUT: Duration = Duration::from_secs(3);

/// All metrics, as OpenMetrics text.
pub(crate) async fn scrape(stuck_after: Duration) -> Result<String, fmt::Error> {
    let mut gauges = Gauges(Registry::with_prefix("rondo"));
    gauges.add_family("build_info", "The version", [(vec![("version", env!("CARGO_PKG_VERSION"))], 1)]);

    let connections = health::connections();
    let connected = connections.iter().map(|(stage, bus)| (stage_label(*stage), bus.is_some().into()));
    gauges.add_family("nats_connected", "Whether a role has a NATS server", connected);

    if let Some((_, bus)) = connections.iter().find(|(stage, _)| *stage == Stage::Watcher) {
        let is_leader = census::is_leader();
        gauges.add("leader", "Whether this is the active watcher", is_leader.into());
        if let Ok(Some(census)) = timeout(READ_TIMEOUT, census::take(stuck_after)).await {
            gauges.add_census(census);
        }
        // The watcher reads the queues, because a backlog matters most when its stage is not running.
        if is_leader && let Some(bus) = bus {
            let _ = timeout(READ_TIMEOUT, gauges.add_queues(bus)).await;
        }
    }

    let mut text = String::new();
    encode_registry(&mut text, metrics::registry())?;
    encode_registry(&mut text, &gauges.0)?;
    encode_eof(&mut text)?;
    Ok(text)
}

/// The gauges of one scrape.
struct Gauges(Registry);

impl Gauges {
    fn add(&mut self, name: &str, help: &str, value: u64) {
        let gauge = <Gauge>::default();
        gauge.set(value as i64);
        self.0.register(name, help, gauge);
    }

    fn add_family(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).set(value as i64);
        }
        self.0.register(name, help, family);
    }

    fn add_census(&mut self, census: Census) {
        let by_status = census.by_status.into_iter().map(|(status, count)| (vec![("status", status)], count));
        self.add_family("compositions", "The shard's Compositions", by_status);
        self.add("compositions_unhealthy", "Compositions with an object that is down", census.unhealthy);
        self.add("compositions_stalled", "Compositions with a fault that somebody has to mend", census.stalled);
        self.add("compositions_stuck", "Compositions that are long deleting or not applied", census.stuck);

        let by_phase = census.rollouts.map(|(phase, count)| (vec![("phase", phase)], count));
        self.add_family("rollouts", "The shard's Synthesizers", by_phase);
        self.add("rollouts_stalled", "Rollouts that have failed or are rolled back", census.rollouts_stalled);
        self.add("rollout_steps_left", "Steps that rollouts have yet to complete", census.steps_left);
    }

    async fn add_queues(&mut self, bus: &Bus) {
        let backlog = async |stage| Some((stage_label(stage), bus.backlog(stage).await.ok()?));
        let backlogs = join_all(Stage::ALL.map(backlog)).await;
        self.add_family("backlog_messages", "Messages that a stage has yet to finish", backlogs.into_iter().flatten());
        if let Ok(count) = bus.dead_letters().await {
            self.add("dead_letters", "Dead letters that are kept", count);
        }
    }
}
