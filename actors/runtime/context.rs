//! What one actor works with. Actors share none of it, also when they share a process.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::TryFutureExt;
use rondo_api::messages::{EventData, EventType, Job};
use rondo_api::{API_VERSION, Composition, KindRef, ObjectMeta, Severity, Synthesis, Synthesizer, keys};
use rondo_bus::{Bus, Service, Stage};
use rondo_cluster::Cluster;
use rondo_config::Config;
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_objects::words::first_few;
use rondo_pacing::backoff;
use rondo_reconcile::execute::Clusters;
use rondo_schedule::rollout::Notice;
use rondo_slices::synthesized::Run;
use rondo_status::lifecycle;
use rondo_store::eno::LeftByEno;
use rondo_store::targets::Targets;
use rondo_store::{crds, records};
use rondo_telemetry::events::{Events, Warning};
use rondo_telemetry::{self, health, metrics, traces};

pub struct Context {
    pub stage: Stage,
    pub config: Arc<Config>,
    /// The cluster that holds the Compositions.
    pub home: Cluster,
    pub bus: Bus,
    pub targets: Targets,
    left_by_eno: LeftByEno,
    pub service: Service,

    events: Events,
}

impl Context {
    /// Connects, waiting for servers that are not up yet. What no waiting mends is an error.
    pub async fn connect(stage: Stage, config: Arc<Config>) -> Result<Self> {
        let home = rondo_kube::connect(config.cluster.clone())?.limited(config.rates.home.as_ref());
        // Both at once, so that waiting for one does not hide that the other refuses us.
        let bus = Bus::connect_as(&config.nats, config.names.clone(), stage).err_into();
        let (bus, ()) = tokio::try_join!(
            bus.inspect_ok(|bus| health::reached_bus(stage, bus)),
            await_crds(&home).inspect_ok(|_| health::reached_cluster(stage)),
        )?;
        let service = Service::new(&config.names, stage, &rondo_telemetry::host());
        let targets = Targets::new(
            home.clone(),
            config.remote.clone(),
            config.tenancy.clone(),
            rondo_functions::read::first_as_json,
        );
        let left_by_eno = config.left_by_eno();
        Ok(Self { stage, config, home, bus, targets, left_by_eno, service, events: Events::default() })
    }

    /// What a pass needs in order to reach any Composition's objects.
    pub fn clusters(&self) -> Clusters<'_> {
        Clusters {
            home: &self.home,
            targets: &self.targets,
            settings: &self.config.apply,
            field_manager: &self.config.field_manager,
            left_by_eno: &self.left_by_eno,
        }
    }

    /// Answers as a NATS service, for as long as the connection lives. A standby watcher replays dead letters too.
    pub async fn advertise(&self) {
        let replays =
            async { if self.stage == Stage::Watcher { self.bus.serve_replays(&self.service).await } else { Ok(()) } };
        if let Err(error) = tokio::try_join!(self.bus.advertise(&self.service), replays) {
            tracing::warn!("{error}");
        }
    }

    /// Shows a warning where `kubectl describe` finds it.
    pub async fn warn(&self, composition: &Composition, warning: Warning<'_>) {
        self.warn_of(&identity::kind(API_VERSION, "Composition"), &composition.metadata, warning).await;
    }

    /// The same for an object of any kind.
    pub async fn warn_of(&self, kind: &KindRef, object: &ObjectMeta, warning: Warning<'_>) {
        Box::pin(self.events.record(&self.home, (kind, object), "Warning", warning)).await;
    }

    /// Records that a synthesis has failed, if it is still in flight. `run` has the error.
    pub async fn fail_synthesis(&self, composition: Composition, job: &Job, run: &Run) -> Result<()> {
        let fail = |next: &mut Composition| lifecycle::fail(next, job, run, jiff::Timestamp::now());
        if let Some(written) = records::update_status(&self.home, composition, fail).await?
            && let Some(synthesis) = &written.status.in_flight_synthesis
        {
            match &run.blocked {
                Some(cause) if cause.severity == Severity::Waiting => {
                    tracing::info!(composition = %Key::from(job), "{}", cause.message)
                }
                blocked => {
                    let error = blocked.as_ref().map(|cause| &*cause.message).or(lifecycle::first_error(&run.results));
                    self.report(EventType::Failed, &written, synthesis, says(error.unwrap_or_default())).await
                }
            }
        }
        Ok(())
    }

    /// Reports that a rollout has entered another step or phase.
    pub async fn report_rollout(&self, synthesizer: &Synthesizer, Notice { reason, message, warning }: &Notice) {
        let name = Key::of(&synthesizer.metadata).name;
        match warning {
            true => tracing::warn!(synthesizer = name, "rollout: {message}"),
            false => tracing::info!(synthesizer = name, "rollout: {message}"),
        }
        metrics::count_event(EventType::Rollout);
        self.bus.report(self.stage, EventType::Rollout, &Job { name, ..Job::default() }, says(message)).await;
        let (kind, reason) = (if *warning { "Warning" } else { "Normal" }, &format!("Rollout{reason}"));
        let about = (&identity::kind(API_VERSION, "Synthesizer"), &synthesizer.metadata);
        Box::pin(self.events.record(&self.home, about, kind, Warning { reason, message, related: None })).await;
    }

    /// Reports an event about one synthesis of a Composition.
    pub async fn report(&self, kind: EventType, composition: &Composition, synthesis: &Synthesis, data: EventData) {
        let job = identity::job(composition, &synthesis.uuid);
        let (key, what) = (Key::from(&job), kind.as_str());
        let [operation, origin] =
            [keys::OPERATION_ID, keys::OPERATION_ORIGIN].map(|name| meta::log_field(composition, name));
        match kind {
            EventType::Failed | EventType::Drifted => {
                tracing::warn!(composition = %key, operation, origin, "{what}: {}", data.message)
            }
            _ => tracing::info!(composition = %key, operation, origin, "{what}: {}", data.message),
        }
        metrics::count_event(kind);
        traces::note(kind, &data.message);
        let failure = (kind == EventType::Failed).then(|| data.message.clone());
        self.bus.report(self.stage, kind, &job, EventData { request_ids: synthesis.request_ids.clone(), ..data }).await;
        if let Some(message) = &failure {
            let cause =
                synthesis.progress.as_ref().and_then(|progress| progress.cause.as_ref()).or(synthesis.blocked.as_ref());
            let reason = cause.map_or("SynthesisFailed", |cause| &cause.reason);
            self.warn(composition, Warning { reason, message, related: None }).await;
        }
    }
}

/// The details of an event that has only a message.
pub fn says(message: impl Into<String>) -> EventData {
    EventData { message: message.into(), ..Default::default() }
}

/// Waits until the API server has the CRDs of this release. Fails only if it refuses Rondo's credentials.
async fn await_crds(home: &Cluster) -> Result<()> {
    for pause in backoff::WATCH.delays("") {
        match crds::flaws(home).await {
            Ok(flaws) if flaws.is_empty() => break,
            Ok(flaws) => tracing::warn!("waiting for Rondo's CRDs ({}): {}", first_few(flaws), crds::INSTALL),
            Err(error) if matches!(error.code(), 401 | 403) => {
                bail!("the API server at {} refuses Rondo's credentials: {error}", home.url())
            }
            Err(error) => tracing::warn!("waiting for the API server at {}: {error}", home.url()),
        }
        tokio::time::sleep(pause).await;
    }
    Ok(())
}
