//! The clusters that objects are applied to.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::Composition;
use rondo_cluster::{Cluster, Path};
use rondo_kube::ConnectError;
use rondo_objects::identity::{digest, text};
use rondo_objects::target::Target;
use serde_json::Value;

use crate::Tenancy;

const DEFAULT_KEYS: [&str; 3] = ["kubeconfig", "value", "value.yaml"];
/// A client that has not been asked for in this long is let go, with its connections.
const IDLE: Duration = Duration::from_secs(600);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a target cannot be used.
#[derive(Debug)]
pub enum Unavailable {
    /// The Secret does not exist.
    NoCredentials(String),
    /// The Secret or file cannot be read, which no watch will report as mended.
    Refused(String),
    /// The Secret does not hold a usable kubeconfig.
    BadCredentials(String),
    /// The cluster that holds the Secret has failed.
    Failed(rondo_cluster::Error),
}

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoCredentials(why) | Self::Refused(why) | Self::BadCredentials(why) => f.write_str(why),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

/// Turns the bytes of a kubeconfig into JSON, or says what is wrong with them.
pub type Reader = fn(&[u8]) -> Result<String, String>;

/// The clients of one actor.
pub struct Targets {
    home: Cluster,
    remote: Option<PathBuf>,
    tenancy: Tenancy,
    read: Reader,
    /// By a digest of the kubeconfig, so that rotated credentials get a new client.
    clients: RefCell<HashMap<String, (Cluster, Instant)>>,
    home_identity: OnceCell<String>,
}

impl Targets {
    /// With no client but that of the home cluster yet.
    pub fn new(home: Cluster, remote: Option<PathBuf>, tenancy: Tenancy, read: Reader) -> Self {
        Self { home, remote, tenancy, read, clients: RefCell::default(), home_identity: OnceCell::new() }
    }

    /// A Composition's target.
    pub fn of(&self, composition: &Composition) -> Target {
        Target::of(composition, self.remote.is_some())
    }

    /// A client for a Composition's target, whose Secret is read as the Composition's ServiceAccount.
    pub async fn connect_for(&self, composition: &Composition) -> Result<Cluster, Unavailable> {
        self.connect(&self.of(composition), &self.tenancy.acting_for(&self.home, composition)).await
    }

    /// The same, as whoever acts for the Composition there. A kubeconfig Secret says that by itself.
    pub async fn connect_as(&self, composition: &Composition) -> Result<Cluster, Unavailable> {
        let cluster = self.connect_for(composition).await?;
        Ok(if matches!(self.of(composition), Target::Secret(..)) {
            cluster
        } else {
            self.tenancy.acting_for(&cluster, composition)
        })
    }

    /// A client for a target. `reader` is who reads its Secret.
    pub async fn connect(&self, target: &Target, reader: &Cluster) -> Result<Cluster, Unavailable> {
        let (secret, entry) = match target {
            Target::Home => return Ok(self.home.clone()),
            Target::Remote => return self.default_remote().await,
            Target::Secret(secret, entry) => (secret, entry.as_str()),
        };
        let data = match reader
            .get::<Value>(&Path::collection("v1", "secrets", &secret.namespace).named(&secret.name))
            .await
        {
            Ok(Some(mut found)) => found["data"].take(),
            Ok(None) => {
                return Err(Unavailable::NoCredentials(format!("the kubeconfig Secret {secret} does not exist")));
            }
            Err(error) if error.code() == 403 => return Err(Unavailable::Refused(error.to_string())),
            Err(error) => return Err(Unavailable::Failed(error)),
        };
        let bad = |why: &dyn std::fmt::Display| {
            Unavailable::BadCredentials(format!("cannot use the kubeconfig in Secret {secret}: {why}"))
        };
        let entries = if entry.is_empty() { DEFAULT_KEYS.as_slice() } else { std::slice::from_ref(&entry) };
        let encoded = entries
            .iter()
            .find_map(|entry| data[*entry].as_str())
            .ok_or_else(|| bad(&format_args!("it has no key {}", entries.join(" or "))))?;
        // Read here, because the client's own parser wants UTF-8 and differs from kubectl's.
        let kubeconfig = (self.read)(&BASE64_STANDARD.decode(encoded).unwrap_or_default())
            .map_err(|error| bad(&format_args!("it is not a valid kubeconfig: {error}")))?;
        self.client(digest(&["secret", &kubeconfig], 32), || rondo_kube::Config::untrusted(&kubeconfig))
            .map_err(|error| bad(&error))
    }

    /// The file is read each time, since whoever rotates its credentials tells nobody.
    async fn default_remote(&self) -> Result<Cluster, Unavailable> {
        let Some(file) = &self.remote else { return Ok(self.home.clone()) };
        let id = digest(&["file", &tokio::fs::read_to_string(file).await.unwrap_or_default()], 32);
        self.client(id, || rondo_kube::Config::load(Some(file), None))
            .map_err(|error| Unavailable::Refused(error.to_string()))
    }

    fn client(
        &self,
        id: String,
        config: impl FnOnce() -> Result<rondo_kube::Config, ConnectError>,
    ) -> Result<Cluster, ConnectError> {
        if let Some((cluster, used)) = self.clients.borrow_mut().get_mut(&id) {
            *used = Instant::now();
            return Ok(cluster.clone());
        }
        let cluster = rondo_kube::connect(config()?)?;
        let mut clients = self.clients.borrow_mut();
        clients.retain(|_, (_, used)| used.elapsed() < IDLE);
        clients.insert(id, (cluster.clone(), Instant::now()));
        Ok(cluster)
    }

    /// The identity of the cluster that holds the Compositions, as others know it.
    pub async fn home_identity(&self) -> Result<&str, rondo_cluster::Error> {
        if let Some(known) = self.home_identity.get() {
            return Ok(known);
        }
        let found = identity(&self.home).await?;
        Ok(self.home_identity.get_or_init(|| found))
    }
}

/// What tells one cluster from another: the UID of `kube-system`, or the address where that may not be read.
pub async fn identity(cluster: &Cluster) -> Result<String, rondo_cluster::Error> {
    let path = Path::collection("v1", "namespaces", "").named("kube-system");
    // A credential plugin has more time than the probe.
    cluster.authenticate().await?;
    let silent = |_| rondo_cluster::Error::Unreachable(format!("no answer in {} s", PROBE_TIMEOUT.as_secs()));
    match tokio::time::timeout(PROBE_TIMEOUT, cluster.get_metadata(&path)).await.map_err(silent)? {
        Ok(Some(namespace)) => Ok(text(&namespace, "/metadata/uid").into()),
        Err(error) if error.code() != 403 => Err(error),
        Ok(None) | Err(_) => Ok(cluster.url().into()),
    }
}
