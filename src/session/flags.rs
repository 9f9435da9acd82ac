//! The flags with which a command chooses a cluster, a NATS server and a running Rondo, and the connections to those.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use rondo_bus::{Bus, Names};
use rondo_cluster::Cluster;
use rondo_inspect::Installation;
use rondo_inspect::pipeline::Pipeline;

use crate::settings::installation::InstallationFlags;
use crate::settings::nats::NatsFlags;

const NATS_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The name under which NATS lists the connection of a command.
const NATS_CLIENT_NAME: &str = "rondo-cli";

/// The flags that choose a cluster.
#[derive(clap::Args)]
pub struct KubeFlags {
    /// The cluster that holds the Compositions [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
}

impl KubeFlags {
    /// Loads the kubeconfig. The namespace of `-n` replaces that of the context.
    pub async fn config(&self) -> Result<rondo_kube::Config> {
        let mut config = rondo_kube::Config::load(self.kubeconfig.as_deref(), self.context.as_deref())?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace = namespace.clone();
        }
        Ok(config)
    }

    /// The namespace that `-n` names, if it is given.
    pub fn namespace(&self) -> Option<String> {
        self.namespace.clone().filter(|name| !name.is_empty())
    }

    /// Returns a client for the cluster, and the namespace to work in.
    pub async fn connect(&self) -> Result<(Cluster, String)> {
        let config = self.config().await?;
        let namespace = config.default_namespace.clone();
        Ok((rondo_kube::connect(config)?, namespace))
    }
}

/// The flags that choose a bus.
#[derive(clap::Args)]
pub struct BusFlags {
    /// The prefix that Rondo runs with
    #[arg(long, value_name = "PREFIX", default_value = "rondo")]
    subject_prefix: Names,
    #[command(flatten)]
    nats: NatsFlags,
}

impl BusFlags {
    /// Connects to NATS. A stage waits for a server that is down, but a command soon gives up, since a person waits.
    pub async fn connect(self) -> Result<Bus> {
        let address = self.nats.address()?;
        let connecting = Bus::connect(&address, self.subject_prefix, NATS_CLIENT_NAME);
        let Ok(connected) = tokio::time::timeout(NATS_CONNECT_TIMEOUT, connecting).await else {
            bail!("NATS does not answer; check --nats-url or NATS_URL");
        };
        Ok(connected?)
    }
}

/// The flags that choose a running Rondo.
#[derive(clap::Args)]
pub struct StageFlags {
    #[command(flatten)]
    installation: InstallationFlags,
    #[command(flatten)]
    nats: NatsFlags,
}

/// A running Rondo, and the connection to its NATS server.
pub struct Stages {
    pub installation: Installation,
    /// A failure to connect is kept to be shown, since Kubernetes can still tell something about the stages.
    bus: Result<Bus>,
}

impl StageFlags {
    /// Tries once to connect to NATS, and goes on without it if that fails.
    pub async fn connect(self) -> Stages {
        let installation = self.installation.installation();
        let bus = connect_once(self.nats, installation.names.clone()).await;
        Stages { installation, bus }
    }
}

async fn connect_once(nats: NatsFlags, names: Names) -> Result<Bus> {
    Ok(Bus::connect_once(&nats.address()?, names, NATS_CLIENT_NAME).await?)
}

impl Stages {
    /// Reads the state of the stages, their queues and the watcher's Lease.
    pub async fn read(&self, cluster: &Cluster) -> Pipeline {
        let bus = self.bus.as_ref().map_err(|error| format!("{error:#}"));
        Pipeline::read(cluster, &self.installation, bus).await
    }
}
