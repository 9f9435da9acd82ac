//! Shows events as they come, and tells when everything is ready.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use rondo_api::Composition;
use rondo_api::messages::Event;
use rondo_bus::Bus;
use rondo_cluster::Cluster;
use rondo_objects::selector::Shard;
use tokio::time::{Instant, sleep};

use super::survey::Survey;
use crate::screen;

/// The least time between two surveys of the cluster.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A large fleet takes long to list, so the pause after a survey is this many times as long as the survey was.
const PAUSE_PER_SURVEY: u32 = 5;
/// `dev` stops waiting once everything that is not ready has been stuck for this long.
const STUCK_TIMEOUT: Duration = Duration::from_secs(5);

/// Prints Rondo's events, and waits for the cluster to become ready.
pub struct Progress {
    cluster: Cluster,
    events: LocalBoxStream<'static, Event>,
    shard: Shard,
    timeout: Duration,
    /// The Compositions whose dispatch has been shown, and whose last event has not.
    unfinished: BTreeSet<String>,
}

impl Progress {
    pub async fn start(cluster: &Cluster, bus: &Bus, shard: Shard, timeout: Duration) -> Result<Self> {
        let events = bus.events().await?.fuse().boxed_local();
        Ok(Self { cluster: cluster.clone(), events, shard, timeout, unfinished: BTreeSet::new() })
    }

    /// Prints events until `work` ends.
    pub async fn showing<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                Some(event) = self.events.next() => self.show(event),
                result = &mut work => return result,
            }
        }
    }

    fn show(&mut self, event: Event) {
        let _ = screen::show(screen::format_event("  ", &event));
        match event.r#type.strip_prefix("dev.rondo.") {
            Some("dispatched") => _ = self.unfinished.insert(event.subject),
            Some("ready" | "deleted") => _ = self.unfinished.remove(&event.subject),
            _ => {}
        }
    }

    /// Waits until every Composition is ready and passes `test`, and returns how many Compositions there are.
    pub async fn settle(&mut self, test: impl Fn(&Composition) -> bool) -> Result<usize> {
        let cluster = self.cluster.clone();
        let shard = self.shard.clone();
        let began = Instant::now();
        let mut last_progress = began;
        loop {
            let survey_began = Instant::now();
            let Survey { compositions, unready } = self.showing(Survey::take(&cluster, &shard, &test)).await?;

            if unready.is_empty() {
                self.showing(sleep(POLL_INTERVAL)).await;
                // An event follows its write, so the last ones may still be on their way. They may also be lost.
                if self.unfinished.is_empty() || last_progress.elapsed() > STUCK_TIMEOUT {
                    self.unfinished.clear();
                    return Ok(compositions);
                }
                continue;
            }

            self.showing(sleep(POLL_INTERVAL.max(survey_began.elapsed() * PAUSE_PER_SURVEY))).await;
            if unready.iter().any(|one| !one.needs_a_person) {
                last_progress = Instant::now();
            }
            if last_progress.elapsed() > STUCK_TIMEOUT || began.elapsed() > self.timeout {
                let lines: String = unready.iter().map(|one| format!("\n  {}", one.description)).collect();
                bail!("{lines}");
            }
        }
    }
}
