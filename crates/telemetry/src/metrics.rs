//! The Prometheus metrics that the stages keep as they work. Every label has a fixed set of values.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use rondo_api::messages::EventType;
use rondo_bus::Stage;

const BUCKETS: [f64; 14] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

pub(crate) type Labels = Vec<(&'static str, &'static str)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// How one attempt at a message ended.
#[derive(Clone, Copy, PartialEq)]
pub enum MessageOutcome {
    /// The message is done.
    Done,
    /// The message was handled, and a Composition's status now shows a failure.
    Failed,
    /// The attempt met a fault, and the message will come again.
    Retried,
    /// A lock or slot was taken.
    Deferred,
    /// The message went to the dead letters.
    Dead,
}

impl MessageOutcome {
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

pub(crate) fn registry() -> &'static Registry {
    &METRICS.registry
}

pub(crate) fn stage_label(stage: Stage) -> Labels {
    vec![("stage", stage.as_str())]
}

/// Shows a role's counters at zero, since `increase` does not see a series begin.
pub fn register(stage: Stage) {
    for outcome in MessageOutcome::ALL {
        drop(METRICS.messages.get_or_create(&outcome.labels(stage)));
    }
    drop(METRICS.panics.get_or_create(&stage_label(stage)));
}

/// Sets how many messages a stage takes at once.
pub fn set_slots(stage: Stage, slots: usize) {
    METRICS.slots.get_or_create(&stage_label(stage)).set(slots as i64);
}

/// Counts an event.
pub fn count_event(kind: EventType) {
    METRICS.events.get_or_create(&vec![("type", kind.as_str())]).inc();
}

/// Counts one thing that a reconcile has done to an object.
pub fn count_action(action: &'static str) {
    METRICS.actions.get_or_create(&vec![("action", action)]).inc();
}

/// Counts a panic.
pub fn count_panic(stage: Stage) {
    METRICS.panics.get_or_create(&stage_label(stage)).inc();
}

/// Counts a message as in progress, until this is dropped.
pub struct InProgress(Stage);

impl InProgress {
    /// `waited` is the time in the queue, which is given only for a first delivery.
    pub fn new(stage: Stage, waited: Option<Duration>) -> Self {
        if let Some(waited) = waited {
            METRICS.waits.get_or_create(&stage_label(stage)).observe(waited.as_secs_f64());
        }
        METRICS.in_progress.get_or_create(&stage_label(stage)).inc();
        Self(stage)
    }

    /// Records how the attempt ended.
    pub fn ended(self, outcome: MessageOutcome, took: Duration) {
        METRICS.messages.get_or_create(&outcome.labels(self.0)).inc();
        if outcome != MessageOutcome::Deferred {
            METRICS.durations.get_or_create(&stage_label(self.0)).observe(took.as_secs_f64());
        }
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        METRICS.in_progress.get_or_create(&stage_label(self.0)).dec();
    }
}
