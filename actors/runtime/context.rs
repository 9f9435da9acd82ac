//! What one actor works with. Actors share none of it, also when they share a process.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::TryFutureExt;
use rondo_api::messages::EventData;
use rondo_bus::{Bus, Service, Stage};
use rondo_cluster::Cluster;
use rondo_config::Config;
use rondo_objects::words::first_few;
use rondo_pacing::backoff;
use rondo_reconcile::execute::Clusters;
use rondo_store::crds;
use rondo_store::eno::LeftByEno;
use rondo_store::targets::Targets;
use rondo_telemetry::events::EventRecorder;
use rondo_telemetry::health;
use tokio::sync::OnceCell;

/// The connections and settings of one actor.
pub struct Context {
    pub stage: Stage,
    pub config: Arc<Config>,
    /// The cluster that holds the Compositions.
    pub home: Cluster,
    pub bus: Bus,
    pub targets: Targets,
    left_by_eno: LeftByEno,
    pub service: Service,
    pub(super) events: EventRecorder,
}

impl Context {
    /// Connects, waiting for servers that are not up yet. A permanent failure is an error.
    ///
    /// The stages of a process share `crds_found`, so that one of them reads the CRDs and the others wait for it.
    pub async fn connect(stage: Stage, config: Arc<Config>, crds_found: &OnceCell<()>) -> Result<Self> {
        let home = rondo_kube::connect(config.cluster.clone())?.limited(config.rates.home.as_ref());
        // Both at once, so that waiting for one does not hide that the other refuses us.
        let bus = Bus::connect_as(&config.nats, config.names.clone(), stage).err_into();
        let (bus, _) = tokio::try_join!(
            bus.inspect_ok(|bus| health::reached_bus(stage, bus)),
            crds_found.get_or_try_init(|| await_crds(&home)).inspect_ok(|_| health::reached_cluster(stage)),
        )?;

        let service = Service::new(&config.names, stage, &rondo_telemetry::host());
        let targets =
            Targets::new(home.clone(), config.remote.clone(), config.tenancy.clone(), rondo_kube::KubeconfigConnector);
        let left_by_eno = config.left_by_eno();
        Ok(Self { stage, config, home, bus, targets, left_by_eno, service, events: EventRecorder::default() })
    }

    /// What a reconcile needs in order to reach any Composition's objects.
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
        let replays = async {
            if self.stage == Stage::Watcher {
                self.bus.serve_replays(&self.service).await?;
            }
            Ok(())
        };
        if let Err(error) = tokio::try_join!(self.bus.advertise(&self.service), replays) {
            tracing::warn!("{error}");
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
