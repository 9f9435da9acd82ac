//! The Prometheus metrics. Every label has a fixed set of values.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use futures::future::join_all;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use rondo_api::messages::EventType;
use rondo_bus::{Bus, Stage};
use rondo_reconcile::pass::{Action, Report};
use tokio::time::timeout;

use super::{census, health};

/// How long a scrape waits for the watcher and for NATS, before it leaves out what they know.
const ASKING: Duration = Duration::from_secs(3);
const BUCKETS: [f64; 14] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

type Labels = Vec<(&'static str, &'static str)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// How one go at a message ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// It is done.
    Done,
    /// It was handled, and a Composition's status now shows a failure.
    Failed,
    /// It met a fault, and will come again.
    Retried,
    /// A lock or slot was taken.
    Deferred,
    /// It went to the dead letters.
    Dead,
}

impl Outcome {
    const ALL: [Self; 5] = [Self::Done, Self::Failed, Self::Retried, Self::Deferred, Self::Dead];

    fn labels(self, stage: Stage) -> Labels {
        let word = match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Retried => "retried",
            Self::Deferred => "deferred",
            Self::Dead => "dead",
        };
        vec![("stage", stage.as_str()), ("outcome", word)]
    }
}

struct Metrics {
    messages: Family<Labels, Counter>,
    durations: Histograms,
    waits: Histograms,
    in_progress: Family<Labels, Gauge>,
    slots: Family<Labels, Gauge>,
    events: Family<Labels, Counter>,
    actions: Family<Labels, Counter>,
    panics: Family<Labels, Counter>,
    registry: Registry,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
        registry.register(name, help, metric.clone());
        metric
    }
    let histograms = || Histograms::new_with_constructor(|| Histogram::new(BUCKETS));
    let mut registry = Registry::with_prefix("rondo");
    let to = &mut registry;
    Metrics {
        messages: add(to, "messages", "Attempts at a message, by how they ended", Family::default()),
        durations: add(to, "message_duration_seconds", "How long an attempt took", histograms()),
        waits: add(to, "message_wait_seconds", "How long a message waited for its first delivery", histograms()),
        in_progress: add(to, "messages_in_progress", "Messages in hand", Family::default()),
        slots: add(to, "message_slots", "The most messages that can be in hand", Family::default()),
        events: add(to, "events", "Events sent on the bus", Family::default()),
        actions: add(to, "object_actions", "What was done to objects", Family::default()),
        panics: add(to, "panics", "Panics that were caught", Family::default()),
        registry,
    }
});

fn of(stage: Stage) -> Labels {
    vec![("stage", stage.as_str())]
}

/// Shows a role's counters at zero, since `increase` does not see a series begin.
pub fn enrol(stage: Stage) {
    Outcome::ALL.iter().for_each(|outcome| drop(METRICS.messages.get_or_create(&outcome.labels(stage))));
    drop(METRICS.panics.get_or_create(&of(stage)));
}

/// Sets how many messages a stage takes at once.
pub fn set_slots(stage: Stage, slots: usize) {
    METRICS.slots.get_or_create(&of(stage)).set(slots as i64);
}

/// Counts an event.
pub fn count_event(kind: EventType) {
    METRICS.events.get_or_create(&vec![("type", kind.as_str())]).inc();
}

/// Counts what a pass did to objects.
pub fn count_actions(report: &Report) {
    for change in report.changes.iter().filter(|change| change.action != Action::Unchanged) {
        METRICS.actions.get_or_create(&vec![("action", change.action.as_str())]).inc();
    }
}

/// Counts a panic.
pub fn count_panic(stage: Stage) {
    METRICS.panics.get_or_create(&of(stage)).inc();
}

/// A message in hand, until this is dropped.
pub struct InHand(Stage);

impl InHand {
    /// `waited` is given for a first delivery.
    pub fn new(stage: Stage, waited: Option<Duration>) -> Self {
        waited.inspect(|waited| METRICS.waits.get_or_create(&of(stage)).observe(waited.as_secs_f64()));
        METRICS.in_progress.get_or_create(&of(stage)).inc();
        Self(stage)
    }

    /// Records how it ended.
    pub fn ended(self, outcome: Outcome, took: Duration) {
        METRICS.messages.get_or_create(&outcome.labels(self.0)).inc();
        if outcome != Outcome::Deferred {
            METRICS.durations.get_or_create(&of(self.0)).observe(took.as_secs_f64());
        }
    }
}

impl Drop for InHand {
    fn drop(&mut self) {
        METRICS.in_progress.get_or_create(&of(self.0)).dec();
    }
}

/// The gauges that are read afresh for each scrape, so that none outlives what it describes.
struct Readings(Registry);

impl Readings {
    fn one(&mut self, name: &str, help: &str, value: u64) {
        let gauge = <Gauge>::default();
        gauge.set(value as i64);
        self.0.register(name, help, gauge);
    }

    fn each(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value as i64));
        self.0.register(name, help, family);
    }
}

/// All metrics, as OpenMetrics text.
pub async fn scrape(stuck_after: Duration) -> Result<String, fmt::Error> {
    let (mut now, connections) = (Readings(Registry::with_prefix("rondo")), health::connections());
    now.each("build_info", "The version", [(vec![("version", env!("CARGO_PKG_VERSION"))], 1)]);
    let connected = connections.iter().map(|(stage, bus)| (of(*stage), bus.is_some().into()));
    now.each("nats_connected", "Whether a role has a NATS server", connected);
    if let Some((_, bus)) = connections.iter().find(|(stage, _)| *stage == Stage::Watcher) {
        let leading = census::leading();
        now.one("leader", "Whether this is the active watcher", leading.into());
        if let Ok(Some(census)) = timeout(ASKING, census::take(stuck_after)).await {
            let by_status = census.by_status.into_iter().map(|(word, count)| (vec![("status", word)], count));
            now.each("compositions", "The shard's Compositions", by_status);
            now.one("compositions_stalled", "Compositions with a fault that somebody has to mend", census.stalled);
            now.one("compositions_stuck", "Compositions that are long deleting or not applied", census.stuck);
            now.each(
                "rollouts",
                "The shard's Synthesizers",
                census.rollouts.map(|(phase, count)| (vec![("phase", phase)], count)),
            );
            now.one("rollouts_stalled", "Rollouts that have failed or are rolled back", census.rollouts_stalled);
            now.one("rollout_steps_left", "Steps that rollouts have yet to complete", census.steps_left);
        }
        if let Some(bus) = bus.as_ref().filter(|_| leading) {
            let _ = timeout(ASKING, read_queues(bus, &mut now)).await;
        }
    }
    let mut text = String::new();
    encode_registry(&mut text, &METRICS.registry)?;
    encode_registry(&mut text, &now.0)?;
    encode_eof(&mut text).map(|()| text)
}

/// The watcher reads them, because a backlog matters most when its stage is not running.
async fn read_queues(bus: &Bus, now: &mut Readings) {
    let backlogs = join_all(Stage::ALL.map(async |stage| Some((of(stage), bus.backlog(stage).await.ok()?)))).await;
    now.each("backlog_messages", "Messages that a stage has yet to finish", backlogs.into_iter().flatten());
    if let Ok(count) = bus.dead_letters().await {
        now.one("dead_letters", "Dead letters that are kept", count);
    }
}
