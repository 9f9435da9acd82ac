//! What the author's commands share: a runtime, and the ways to a cluster and a bus.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::{Stream, stream};
use rondo_api::Composition;
use rondo_bus::{Bus, Names};
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::pipeline::Pipeline;
use rondo_inspect::{Installation, records};
use rondo_objects::identity::Key;
use rondo_typed::member;
use serde::de::DeserializeOwned;

use crate::settings::installation::InstallationFlags;
use crate::settings::nats::NatsFlags;
use crate::{process, screen};

/// The exit status of a program that a signal has cut short.
pub const INTERRUPTED: u8 = 130;
const NATS_PATIENCE: Duration = Duration::from_secs(5);

/// Runs a command. A signal drops it, which ends the processes of its functions.
pub fn run(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    actix::System::new().block_on(async {
        let interrupted = process::interruption()?;
        tokio::select! {
            result = command => result,
            () = interrupted => Ok(ExitCode::from(INTERRUPTED)),
        }
    })
}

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
    /// The client's settings, with the namespace as their default.
    pub async fn config(&self) -> Result<rondo_kube::Config> {
        let mut config = rondo_kube::Config::load(self.kubeconfig.as_deref(), self.context.as_deref())?;
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config)
    }

    /// The namespace that `-n` names, if it is given.
    pub fn namespace(&self) -> Option<String> {
        self.namespace.clone().filter(|name| !name.is_empty())
    }

    /// A client, and the namespace.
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
    /// Unlike an actor, a person is not kept waiting for a server that is down.
    pub async fn connect(self) -> Result<Bus> {
        let address = self.nats.address()?;
        let connecting = tokio::time::timeout(NATS_PATIENCE, Bus::connect(&address, self.subject_prefix, "rondo-cli"));
        Ok(connecting.await.map_err(|_| anyhow!("NATS does not answer; check --nats-url or NATS_URL"))??)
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

/// A running Rondo, and its NATS if that is at hand.
pub struct Stages {
    pub installation: Installation,
    bus: Result<Bus, String>,
}

impl StageFlags {
    pub async fn connect(self) -> Stages {
        let installation = self.installation.installation();
        let connecting = async {
            anyhow::Ok(Bus::connect_once(&self.nats.address()?, installation.names.clone(), "rondo-cli").await?)
        };
        Stages { bus: connecting.await.map_err(|error| format!("{error:#}")), installation }
    }
}

impl Stages {
    pub async fn read(&self, cluster: &Cluster) -> Pipeline {
        Pipeline::read(cluster, &self.installation, self.bus.as_ref().map_err(String::clone)).await
    }
}

/// A Composition as `NAME` or, as events and tables show it, `NAMESPACE/NAME`.
pub fn key(name: &str, namespace: &str) -> Key {
    Key::parse(name).unwrap_or_else(|| Key::new(namespace, name))
}

/// The Composition that a name on the command line means. `A/B` is a namespace and a name or else, as in kubectl, the
/// kind and the name of an instance.
pub async fn composition(cluster: &Cluster, name: &str, namespace: &str) -> Result<Composition> {
    let key = key(name, namespace);
    let named = cluster.get(&Path::of::<Composition>(&key)).await.map_err(|error| records::failure(cluster, &error));
    match (named, name.contains('/')) {
        (Ok(Some(found)), _) => Ok(found),
        (named, false) => named?.ok_or_else(|| anyhow!("Composition {key} does not exist")),
        (named, true) => {
            let all =
                records::list::<Composition>(cluster, Path::all::<Composition>(namespace)).await.unwrap_or_default();
            match all.into_iter().find(|one| member::is_named(one, &key.namespace, &key.name)) {
                Some(found) => Ok(found),
                None => named?.ok_or_else(|| {
                    anyhow!("Composition {key} does not exist, and nor does one for an instance {name} in {namespace}")
                }),
            }
        }
    }
}

/// A collection and its changes. Once it has been listed, an outage is only a warning.
pub fn changes<K: DeserializeOwned>(cluster: &Cluster, source: Source) -> impl Stream<Item = Result<Change<K>>> {
    let (sender, receiver) = futures::channel::mpsc::unbounded();
    let watching = async move {
        let mut listed = false;
        let report = |change, _| match change {
            Change::Failed(error) if listed => {
                screen::warning(&format!("{:#}; trying again", records::failure(cluster, &error)))
            }
            Change::Failed(error) => drop(sender.unbounded_send(Err(records::failure(cluster, &error)))),
            Change::Listing => {}
            change => {
                listed = true;
                let _ = sender.unbounded_send(Ok(change));
            }
        };
        Err(records::failure(cluster, &cluster.watch(&source, |json| serde_json::from_str(json).ok(), report).await))
    };
    stream::select(receiver, stream::once(watching))
}

/// One Composition, to watch.
pub fn only(key: &Key) -> Source {
    let path = Path::all::<Composition>(&key.namespace).with("fieldSelector", &format!("metadata.name={}", key.name));
    Source { path, metadata_only: false }
}
