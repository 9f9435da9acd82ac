//! Shows events as they come, and tells when everything is ready.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use rondo_api::messages::Event;
use rondo_api::{Composition, Symphony, reasons};
use rondo_apply::cluster::{Cluster, Path, Source};
use rondo_bus::Bus;
use rondo_plan::identity::Key;
use rondo_plan::meta;
use tokio::time::{Instant, sleep};

use crate::screen;

/// The least time between looks at the cluster. A large fleet takes long to list, and is looked at less often.
const LOOK: Duration = Duration::from_millis(100);
/// How long everything that is not ready has to be stuck before waiting is given up.
const STUCK: Duration = Duration::from_secs(5);

pub struct Progress {
    cluster: Cluster,
    events: LocalBoxStream<'static, Event>,
    timeout: Duration,
}

/// Something that is not ready.
struct Laggard {
    line: String,
    /// Whether it needs a person.
    stuck: bool,
}

impl Progress {
    pub async fn start(cluster: &Cluster, bus: &Bus, timeout: Duration) -> Result<Self> {
        Ok(Self { cluster: cluster.clone(), events: bus.events().await?.fuse().boxed_local(), timeout })
    }

    /// Prints events until `work` ends.
    pub async fn showing<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                Some(event) = self.events.next() => drop(screen::show(screen::event("  ", &event))),
                result = &mut work => return result,
            }
        }
    }

    /// Waits until every Composition is ready and passes `test`, and returns how many there are.
    pub async fn settle(&mut self, test: impl Fn(&Composition) -> bool) -> Result<usize> {
        let (cluster, began) = (self.cluster.clone(), Instant::now());
        let mut moved = began;
        loop {
            let asked = Instant::now();
            let (count, laggards) = self.showing(survey(&cluster, &test)).await?;
            // An event follows its write, so the last one may still be on its way.
            self.showing(sleep(if laggards.is_empty() { LOOK } else { LOOK.max(asked.elapsed() * 5) })).await;
            if laggards.is_empty() {
                return Ok(count);
            }
            if !laggards.iter().all(|laggard| laggard.stuck) {
                moved = Instant::now();
            }
            if moved.elapsed() > STUCK || began.elapsed() > self.timeout {
                bail!("{}", laggards.iter().map(|laggard| format!("\n  {}", laggard.line)).collect::<String>());
            }
        }
    }
}

async fn survey(cluster: &Cluster, test: &impl Fn(&Composition) -> bool) -> Result<(usize, Vec<Laggard>)> {
    let all = |path| Source { path, metadata_only: false };
    // Symphonies first: one that is up to date has created its Compositions.
    let (symphonies, _) =
        cluster.list(&all(Path::all::<Symphony>("")), |json| serde_json::from_str::<Symphony>(json).ok()).await?;
    let (compositions, _) =
        cluster.list(&all(Path::all::<Composition>("")), |json| serde_json::from_str::<Composition>(json).ok()).await?;
    let mut laggards = Vec::new();
    for Symphony { metadata, status, .. } in symphonies {
        if status.observed_generation != meta::generation(&metadata) || !status.error.is_empty() {
            laggards.push(Laggard {
                line: format!("Symphony {}: {}", Key::of(&metadata), status.error),
                stuck: !status.error.is_empty(),
            });
        }
    }
    for composition in &compositions {
        let (metadata, status) = (&composition.metadata, &composition.status);
        if status.simplified.status == reasons::READY
            && status.observed_generation == meta::generation(metadata)
            && test(composition)
        {
            continue;
        }
        let condition = |name: &str| status.conditions.iter().find(|condition| condition.r#type == name);
        let why = condition("Ready").map_or("", |ready| &ready.message);
        laggards.push(Laggard {
            line: format!("Composition {}: {}: {why}", Key::of(metadata), status.simplified.status),
            stuck: status.hold.is_some()
                || composition.spec.suspend
                || condition("Stalled").is_some_and(|stalled| stalled.status == "True"),
        });
    }
    Ok((compositions.len(), laggards))
}
