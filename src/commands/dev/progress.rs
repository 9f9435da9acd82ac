//! Shows events as they come, and tells when everything is ready.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use rondo_api::messages::Event;
use rondo_api::{Composition, Symphony, Synthesizer, phases, reasons};
use rondo_bus::Bus;
use rondo_cluster::{Cluster, Path};
use rondo_inspect::status::Row;
use rondo_inspect::{records, rollout};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::selector::{self, Shard};
use rondo_schedule::owed::{self, Surroundings};
use rondo_schedule::rollout::{History, Source};
use rondo_typed::definition;
use rondo_typed::instance::Instance;
use tokio::time::{Instant, sleep};

use crate::screen;

/// The least time between looks at the cluster. A large fleet takes long to list, and is looked at less often.
const LOOK: Duration = Duration::from_millis(100);
/// How long everything that is not ready has to be stuck before waiting is given up.
const STUCK: Duration = Duration::from_secs(5);

pub struct Progress {
    cluster: Cluster,
    events: LocalBoxStream<'static, Event>,
    shard: Shard,
    timeout: Duration,
    /// The Compositions whose dispatch has been shown, and whose last event has not.
    unfinished: BTreeSet<String>,
}

/// Something that is not ready.
struct Laggard {
    line: String,
    /// Whether it needs a person.
    stuck: bool,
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

    /// Waits until every Composition is ready and passes `test`, and returns how many there are.
    pub async fn settle(&mut self, test: impl Fn(&Composition) -> bool) -> Result<usize> {
        let (cluster, shard, began) = (self.cluster.clone(), self.shard.clone(), Instant::now());
        let mut moved = began;
        loop {
            let asked = Instant::now();
            let (count, laggards) = self.showing(survey(&cluster, &shard, &test)).await?;
            self.showing(sleep(if laggards.is_empty() { LOOK } else { LOOK.max(asked.elapsed() * 5) })).await;
            if laggards.is_empty() {
                // An event follows its write, so the last ones may still be on their way. They may also be lost.
                if self.unfinished.is_empty() || moved.elapsed() > STUCK {
                    self.unfinished.clear();
                    return Ok(count);
                }
                continue;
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

/// The APIs that are not served as they are written, and the instances that are not ready.
async fn instances(cluster: &Cluster, shard: &Shard) -> Result<Vec<Laggard>> {
    let mut laggards = Vec::new();
    for (name, Synthesizer { spec, status, .. }) in records::synthesizers(cluster, "").await? {
        let Some((api, standing)) = spec.api.zip(status.api) else { continue };
        if let Some(why) = standing.cause {
            let line = screen::printable(&format!("Synthesizer {name}: {}: {}", why.reason, why.message));
            laggards.push(Laggard { line, stuck: why.reason != reasons::RECONCILING });
            continue;
        }
        let Some(resource) = cluster.resolve(&definition::kind(&api)).await? else { continue };
        let path = resource.collection(shard.namespace.as_deref().unwrap_or_default());
        for Instance { kind, metadata, status, .. } in records::list(cluster, path).await? {
            let seen = status.conditions.iter().filter(|_| status.observed_generation == meta::generation(&metadata));
            let (word, message) = match seen.clone().find(|one| one.status == "True") {
                Some(standing) if standing.r#type == "Ready" => continue,
                Some(standing) => (&*standing.reason, &*standing.message),
                None => ("Unseen", "Rondo has not seen this generation yet"),
            };
            let line = screen::printable(&format!("{kind} {}: {word}: {message}", Key::of(&metadata)));
            laggards.push(Laggard { line, stuck: word != reasons::RECONCILING && seen.count() > 0 });
        }
    }
    Ok(laggards)
}

async fn survey(
    cluster: &Cluster,
    shard: &Shard,
    test: &impl Fn(&Composition) -> bool,
) -> Result<(usize, Vec<Laggard>)> {
    let namespace = shard.namespace.as_deref().unwrap_or_default();
    // Instances and Symphonies first: one that is up to date has created its Compositions.
    let mut laggards = instances(cluster, shard).await?;
    let mut symphonies = records::list::<Symphony>(cluster, Path::all::<Symphony>(namespace)).await?;
    let mut compositions = records::list::<Composition>(cluster, Path::all::<Composition>(namespace)).await?;
    let synthesizers: BTreeMap<_, _> =
        records::synthesizers(cluster, "").await?.into_iter().map(|(name, one)| (name, Rc::new(one))).collect();
    let (histories, none) = (records::histories(cluster).await?, History::default());
    symphonies.retain(|one| shard.holds(&one.metadata));
    compositions.retain(|one| shard.holds(&one.metadata));
    for Symphony { metadata, status, .. } in symphonies {
        if status.observed_generation != meta::generation(&metadata) || !status.error.is_empty() {
            laggards.push(Laggard {
                line: format!("Symphony {}: {}", Key::of(&metadata), status.error),
                stuck: !status.error.is_empty(),
            });
        }
    }
    let used = |name: &String| {
        compositions.iter().any(|one| {
            selector::pick_synthesizer(&one.spec.synthesizer, &synthesizers)
                .is_ok_and(|picked| picked.metadata.name.as_ref() == Some(name))
        })
    };
    for (name, synthesizer) in synthesizers.iter().filter(|(name, one)| one.spec.rollout.is_some() && used(name)) {
        let rollout::RolloutSummary { phase, message } = rollout::summary(synthesizer);
        if phase != phases::COMPLETE {
            let stuck = ![phases::PROGRESSING, phases::ROLLING_BACK].contains(&phase);
            laggards
                .push(Laggard { line: screen::printable(&format!("Synthesizer {name}: {phase}: {message}")), stuck });
        }
    }
    for composition in &compositions {
        let (row, status) = (Row::of(composition), &composition.status);
        // In a cluster that outlives a session, what was ready may owe a synthesis to a changed Synthesizer.
        let behind =
            selector::pick_synthesizer(&composition.spec.synthesizer, &synthesizers).is_ok_and(|synthesizer| {
                let around = Surroundings {
                    source: &Source::of(
                        composition,
                        synthesizer,
                        histories.get(&Key::of(&synthesizer.metadata).name).unwrap_or(&none),
                    ),
                    inputs: &status.input_revisions,
                    missing: Vec::new(),
                    rewound: Vec::new(),
                    blocked: None,
                };
                owed::trigger(composition, &around).is_some()
            });
        if row.status != reasons::READY || behind || !test(composition) {
            laggards.push(Laggard {
                line: screen::printable(&format!("Composition {}: {}: {}", row.key(), row.status, row.message)),
                stuck: status.hold.is_some() || composition.spec.suspend || row.stalled,
            });
        }
    }
    Ok((compositions.len(), laggards))
}
