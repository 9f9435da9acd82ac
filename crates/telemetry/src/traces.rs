//! One trace for each synthesis. Its ids derive from the synthesis's UUID, so the stages need not pass them on.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use opentelemetry::trace::{Event, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanEvents, SpanLinks, SpanProcessor};
use rondo_api::messages::{EventType, Job};
use rondo_bus::{Stage, trace_ids};
use rondo_objects::words::shorten;

/// The most events of one span.
const MAX_EVENTS: usize = 128;
/// How long an ending process waits for the receiver.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

static PROCESSOR: OnceLock<BatchSpanProcessor> = OnceLock::new();

tokio::task_local! {
    static CURRENT: RefCell<Span>;
}

/// Sends spans to this exporter from now on.
pub(crate) fn start(exporter: SpanExporter) {
    let mut resource = Resource::builder().with_attributes([
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", crate::host()),
    ]);
    let variable = |name| std::env::var(name).unwrap_or_default();
    let has_service_name =
        !variable("OTEL_SERVICE_NAME").is_empty() || variable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=");
    if !has_service_name {
        resource = resource.with_service_name("rondo");
    }

    let mut processor = BatchSpanProcessor::builder(exporter).build();
    processor.set_resource(&resource.build());
    let _ = PROCESSOR.set(processor);
}

/// Sends the spans that are still held.
pub(crate) fn flush() {
    if let Some(processor) = PROCESSOR.get() {
        let _ = processor.shutdown_with_timeout(FLUSH_TIMEOUT);
    }
}

/// What one stage did in one attempt.
pub struct Span {
    began: SystemTime,
    events: Vec<Event>,
    /// Why the attempt failed, if it did.
    pub error: Option<String>,
}

/// Runs `work`, and gathers the events that it reports.
pub async fn record<T>(work: impl Future<Output = T>) -> (T, Span) {
    let fresh = || Span { began: SystemTime::now(), events: Vec::new(), error: None };
    let recording = async {
        let result = work.await;
        (result, CURRENT.with(|span| span.replace(fresh())))
    };
    CURRENT.scope(RefCell::new(fresh()), recording).await
}

/// Adds an event to the span that is being recorded.
pub fn note(kind: EventType, message: &str) {
    let _ = CURRENT.try_with(|span| {
        let mut span = span.borrow_mut();
        if kind == EventType::Failed {
            span.error = Some(message.into());
        }
        if PROCESSOR.get().is_some() && span.events.len() < MAX_EVENTS {
            let attributes = vec![KeyValue::new("message", shorten(message, 1000))];
            span.events.push(Event::new(kind.as_str(), SystemTime::now(), attributes, 0));
        }
    });
}

impl Span {
    /// The time since the attempt began.
    pub fn took(&self) -> Duration {
        self.began.elapsed().unwrap_or_default()
    }

    /// Queues the span for export, if that is on. The watcher's span is the root, and the others are its children.
    pub fn export(self, stage: Stage, job: &Job) {
        let Some(processor) = PROCESSOR.get() else { return };
        let Some((trace, root)) = trace_ids(&job.synthesis) else { return };

        let child = |name| (name, SpanKind::Consumer, uuid::Uuid::new_v4().as_u64_pair().1, SpanId::from(root));
        let (name, span_kind, id, parent_span_id) = match stage {
            Stage::Watcher => ("dispatch", SpanKind::Producer, root, SpanId::INVALID),
            Stage::Synthesizer => child("synthesize"),
            Stage::Slicer => child("slice"),
            Stage::Applier => child("apply"),
        };

        let mut events = SpanEvents::default();
        events.events = self.events;
        processor.on_end(SpanData {
            span_context: SpanContext::new(
                TraceId::from(trace),
                id.into(),
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id,
            parent_span_is_remote: stage != Stage::Watcher,
            span_kind,
            name: name.into(),
            start_time: self.began,
            end_time: SystemTime::now(),
            attributes: vec![
                KeyValue::new("rondo.stage", stage.as_str()),
                KeyValue::new("rondo.composition", format!("{}/{}", job.namespace, job.name)),
            ],
            dropped_attributes_count: 0,
            events,
            links: SpanLinks::default(),
            status: self.error.map_or(Status::Unset, Status::error),
            instrumentation_scope: InstrumentationScope::builder("rondo").build(),
        });
    }
}
