//! Tells people what has happened: in the log, the metrics and the trace, on the bus, and as Kubernetes Events.

use anyhow::Result;
use jiff::Timestamp;
use rondo_api::messages::{EventData, EventType, Job};
use rondo_api::{API_VERSION, Composition, KindRef, ObjectMeta, Severity, Synthesis, Synthesizer, keys};
use rondo_objects::eno;
use rondo_objects::identity::{self, Key};
use rondo_schedule::rollout::Notice;
use rondo_slices::synthesized::Run;
use rondo_status::{lifecycle, results};
use rondo_store::records;
use rondo_telemetry::events::{EventLevel, InvolvedObject, Warning};
use rondo_telemetry::{metrics, traces};

use super::context::{Context, says};

impl Context {
    /// Shows a warning about a Composition where `kubectl describe` finds it.
    pub async fn warn(&self, composition: &Composition, warning: Warning<'_>) {
        self.warn_of(&identity::kind(API_VERSION, "Composition"), &composition.metadata, warning).await;
    }

    /// Shows a warning about an object of any kind where `kubectl describe` finds it.
    pub async fn warn_of(&self, kind: &KindRef, metadata: &ObjectMeta, warning: Warning<'_>) {
        let object = InvolvedObject { kind, metadata };
        Box::pin(self.events.record(&self.home, object, EventLevel::Warning, warning)).await;
    }

    /// Records that a synthesis has failed, if it is still in flight. `run` has the error.
    pub async fn fail_synthesis(&self, composition: Composition, job: &Job, run: &Run) -> Result<()> {
        let fail = |next: &mut Composition| lifecycle::fail(next, job, run, Timestamp::now());
        let Some(written) = records::update_status(&self.home, composition, fail).await? else { return Ok(()) };
        let Some(synthesis) = &written.status.in_flight_synthesis else { return Ok(()) };

        let error = match &run.blocked {
            Some(cause) if cause.severity == Severity::Waiting => {
                tracing::info!(composition = %Key::from(job), "{}", cause.message);
                return Ok(());
            }
            Some(cause) => &cause.message,
            None => results::first_error(&run.results).unwrap_or_default(),
        };
        self.report(EventType::Failed, &written, synthesis, says(error)).await;
        Ok(())
    }

    /// Reports that a rollout has entered another step or phase.
    pub async fn report_rollout(&self, synthesizer: &Synthesizer, Notice { reason, message, warning }: &Notice) {
        let name = Key::of(&synthesizer.metadata).name;
        let level = if *warning {
            tracing::warn!(synthesizer = name, "rollout: {message}");
            EventLevel::Warning
        } else {
            tracing::info!(synthesizer = name, "rollout: {message}");
            EventLevel::Normal
        };
        metrics::count_event(EventType::Rollout);
        self.bus.report(self.stage, EventType::Rollout, &Job { name, ..Job::default() }, says(message)).await;

        let kind = identity::kind(API_VERSION, "Synthesizer");
        let object = InvolvedObject { kind: &kind, metadata: &synthesizer.metadata };
        let content = Warning { reason: &format!("Rollout{reason}"), message, related: None };
        Box::pin(self.events.record(&self.home, object, level, content)).await;
    }

    /// Reports an event about one synthesis of a Composition. A failure becomes a Kubernetes Event too.
    pub async fn report(&self, kind: EventType, composition: &Composition, synthesis: &Synthesis, data: EventData) {
        let job = identity::job(composition, &synthesis.uuid);
        log_event(kind, composition, &Key::from(&job), &data.message);
        metrics::count_event(kind);
        traces::note(kind, &data.message);

        let failure = (kind == EventType::Failed).then(|| data.message.clone());
        self.bus.report(self.stage, kind, &job, EventData { request_ids: synthesis.request_ids.clone(), ..data }).await;
        if let Some(message) = &failure {
            self.warn(composition, Warning { reason: failure_reason(synthesis), message, related: None }).await;
        }
    }
}

fn log_event(kind: EventType, composition: &Composition, key: &Key, message: &str) {
    let what = kind.as_str();
    let operation = eno::log_field(composition, keys::OPERATION_ID);
    let origin = eno::log_field(composition, keys::OPERATION_ORIGIN);
    if matches!(kind, EventType::Failed | EventType::Drifted) {
        tracing::warn!(composition = %key, operation, origin, "{what}: {message}");
    } else {
        tracing::info!(composition = %key, operation, origin, "{what}: {message}");
    }
}

fn failure_reason(synthesis: &Synthesis) -> &str {
    let while_applying = synthesis.progress.as_ref().and_then(|progress| progress.cause.as_ref());
    while_applying.or(synthesis.blocked.as_ref()).map_or("SynthesisFailed", |cause| &cause.reason)
}
