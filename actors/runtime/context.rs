//! What one actor works with. Actors share none of it, also when they share a process.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use backon::Retryable;
use futures::TryFutureExt;
use rondo_api::messages::{EventData, EventType, Job};
use rondo_api::{API_VERSION, Composition, KindRef, ObjectMeta, Severity, Synthesis, Synthesizer, keys};
use rondo_apply::Clusters;
use rondo_bus::{Bus, Service, Stage};
use rondo_kube::{Cluster, Path};
use rondo_plan::backoff;
use rondo_plan::object::identity::{self, Key};
use rondo_plan::object::meta;
use rondo_plan::rollout::Notice;
use rondo_plan::schedule::lifecycle;
use rondo_plan::slices::synthesized::Run;
use rondo_store::eno::LeftByEno;
use rondo_store::targets::Targets;
use rondo_store::{Config, records};
use rondo_telemetry::events::{Events, Warning};
use rondo_telemetry::{self, health, metrics, traces};

const PROPERTIES: &str = "/spec/versions/0/schema/openAPIV3Schema/properties";
pub const INSTALL: &str = "rondo manifests --crds-only | kubectl apply --server-side --force-conflicts -f -";

pub struct Context {
    pub stage: Stage,
    pub config: Arc<Config>,
    /// The cluster that holds the Compositions.
    pub home: Cluster,
    pub bus: Bus,
    pub targets: Targets,
    left_by_eno: LeftByEno,
    pub service: Service,
    /// Whether the CRDs were this release's when it started.
    pub crds_are_current: bool,
    events: Events,
}

impl Context {
    /// Connects, waiting for servers that are not up yet. What no waiting mends is an error.
    pub async fn connect(stage: Stage, config: Arc<Config>) -> Result<Self> {
        let home = Cluster::connect(config.cluster.clone())?.limited(config.rates.home.as_ref());
        // Both at once, so that waiting for one does not hide that the other refuses us.
        let bus = Bus::connect_as(&config.nats, config.names.clone(), stage).err_into();
        let (bus, crds_are_current) = tokio::try_join!(
            bus.inspect_ok(|bus| health::reached_bus(stage, bus)),
            await_crds(&home, config.apply.part.is_some()).inspect_ok(|_| health::reached_cluster(stage)),
        )?;
        let service = Service::new(&config.names, stage, &rondo_telemetry::host());
        let targets = Targets::new(home.clone(), &config, rondo_render::read::first_as_json);
        let left_by_eno = LeftByEno::new(&config);
        Ok(Self {
            stage,
            config,
            home,
            bus,
            targets,
            left_by_eno,
            service,
            crds_are_current,
            events: Events::default(),
        })
    }

    /// What a pass needs in order to reach any Composition's objects.
    pub fn clusters(&self) -> Clusters<'_> {
        Clusters { home: &self.home, targets: &self.targets, config: &self.config, left_by_eno: &self.left_by_eno }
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

/// Waits until the API server has Rondo's own CRDs, and tells whether they are this release's. Under Eno's it would silently drop the fields that Rondo adds.
async fn await_crds(home: &Cluster, needs_newest: bool) -> Result<bool> {
    let check = || async {
        let mut outdated = false;
        for (plural, added, newest) in [
            ("compositions", "status/properties/hold", "spec/properties/instance"),
            ("resourceslices", "spec/properties/format", "status/properties/packed"),
        ] {
            let crd = home.get::<serde_json::Value>(&Path::crd(&format!("{plural}.{}", rondo_api::GROUP))).await;
            let crd = crd.map_err(Some)?.unwrap_or_default();
            let has = |field: &str| crd.pointer(&format!("{PROPERTIES}/{field}")).is_some();
            outdated |= !has(newest);
            if !has(added) || outdated && needs_newest {
                return Err(None);
            }
        }
        Ok(outdated)
    };
    let refuses =
        |error: &Option<rondo_kube::Error>| error.as_ref().is_some_and(|error| matches!(error.code(), 401 | 403));
    let waiting = check.retry(backoff::WATCH.delays("")).when(|error| !refuses(error)).notify(|error, _| match error {
        Some(error) => tracing::warn!("waiting for the API server at {}: {error}", home.url()),
        None => tracing::warn!("waiting for Rondo's CRDs: {INSTALL}"),
    });
    let refused = |error: Option<_>| {
        anyhow!(
            "the API server at {} refuses Rondo's credentials: {}",
            home.url(),
            error.as_ref().map(rondo_kube::Error::to_string).unwrap_or_default()
        )
    };
    let outdated = waiting.await.map_err(refused)?;
    if outdated {
        tracing::warn!(
            "the CRDs are those of an earlier release, which cannot store all that protects objects: {INSTALL}"
        );
    }
    Ok(!outdated)
}
