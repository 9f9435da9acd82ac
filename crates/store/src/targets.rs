//! The clusters that objects are applied to.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::Composition;
use rondo_cluster::{Cluster, Connector, ConnectorError, Error, Path};
use rondo_objects::identity::{Key, digest};
use rondo_objects::json::text;
use rondo_objects::target::Target;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::tenancy::Tenancy;

/// The entries of a Secret in which a kubeconfig is looked for, if the Composition names none.
const DEFAULT_ENTRIES: [&str; 3] = ["kubeconfig", "value", "value.yaml"];
/// A client that has not been asked for in this long is dropped, with its connections.
const MAX_IDLE: Duration = Duration::from_secs(600);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a target cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    /// The Secret does not exist.
    #[error("{0}")]
    NoCredentials(String),
    /// The Secret or file cannot be read. No watch will report when that is fixed.
    #[error("{0}")]
    Refused(String),
    /// The Secret does not hold a usable kubeconfig.
    #[error("{0}")]
    BadCredentials(String),
    /// The cluster that holds the Secret has failed.
    #[error(transparent)]
    Failed(Error),
}

/// The clients of one actor.
pub struct Targets {
    home: Cluster,
    /// The kubeconfig of the default target, if that is not the home cluster.
    remote: Option<PathBuf>,
    tenancy: Tenancy,
    connector: Box<dyn Connector>,
    /// By a digest of the kubeconfig, so that rotated credentials get a new client.
    clients: RefCell<HashMap<String, CachedClient>>,
    home_identity: OnceCell<String>,
}

struct CachedClient {
    cluster: Cluster,
    last_used: Instant,
}

impl Targets {
    /// Targets with no client but that of the home cluster yet.
    pub fn new(home: Cluster, remote: Option<PathBuf>, tenancy: Tenancy, connector: impl Connector + 'static) -> Self {
        let connector = Box::new(connector);
        Self { home, remote, tenancy, connector, clients: RefCell::default(), home_identity: OnceCell::new() }
    }

    /// Who acts for Compositions.
    pub fn tenancy(&self) -> &Tenancy {
        &self.tenancy
    }

    /// A Composition's target.
    pub fn of(&self, composition: &Composition) -> Target {
        Target::of(composition, self.remote.is_some())
    }

    /// A client for a Composition's target, whose Secret is read as the Composition's ServiceAccount.
    pub async fn connect_for(&self, composition: &Composition) -> Result<Cluster, Unavailable> {
        self.connect(&self.of(composition), &self.tenancy.acting_for(&self.home, composition)).await
    }

    /// A client for a Composition's target, as whoever acts for the Composition there.
    pub async fn connect_as(&self, composition: &Composition) -> Result<Cluster, Unavailable> {
        let cluster = self.connect_for(composition).await?;
        Ok(match self.of(composition) {
            // The kubeconfig in a Secret says by itself who acts.
            Target::Secret(..) => cluster,
            Target::Home | Target::Remote => self.tenancy.acting_for(&cluster, composition),
        })
    }

    /// A client for a target. `reader` is who reads its Secret.
    pub async fn connect(&self, target: &Target, reader: &Cluster) -> Result<Cluster, Unavailable> {
        match target {
            Target::Home => Ok(self.home.clone()),
            Target::Remote => self.connect_to_default_remote().await,
            Target::Secret(secret, entry) => self.connect_by_secret(secret, entry, reader).await,
        }
    }

    async fn connect_by_secret(&self, secret: &Key, entry: &str, reader: &Cluster) -> Result<Cluster, Unavailable> {
        let path = Path::collection("v1", "secrets", &secret.namespace).named(&secret.name);
        let data = match reader.get::<Value>(&path).await {
            Ok(Some(mut found)) => found["data"].take(),
            Ok(None) => {
                return Err(Unavailable::NoCredentials(format!("the kubeconfig Secret {secret} does not exist")));
            }
            Err(error) if error.code() == 403 => return Err(Unavailable::Refused(error.to_string())),
            Err(error) => return Err(Unavailable::Failed(error)),
        };

        let unusable = |why: &dyn Display| {
            Unavailable::BadCredentials(format!("cannot use the kubeconfig in Secret {secret}: {why}"))
        };
        let entries = if entry.is_empty() { DEFAULT_ENTRIES.as_slice() } else { std::slice::from_ref(&entry) };
        let Some(encoded) = entries.iter().find_map(|entry| data[*entry].as_str()) else {
            return Err(unusable(&format_args!("it has no key {}", entries.join(" or "))));
        };
        let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let kubeconfig = self
            .connector
            .parse_kubeconfig(&bytes)
            .map_err(|error| unusable(&format_args!("it is not a valid kubeconfig: {error}")))?;

        let id = digest(&["secret", &kubeconfig], 32);
        self.cached_client(id, || self.connector.connect_untrusted(&kubeconfig)).map_err(|error| unusable(&error))
    }

    /// The file is read each time, since whoever rotates its credentials tells nobody.
    async fn connect_to_default_remote(&self) -> Result<Cluster, Unavailable> {
        let Some(file) = &self.remote else { return Ok(self.home.clone()) };
        let id = digest(&["file", &self.connector.read_file(file).await], 32);
        self.cached_client(id, || self.connector.connect_by_file(file))
            .map_err(|error| Unavailable::Refused(error.to_string()))
    }

    fn cached_client(
        &self,
        id: String,
        connect: impl FnOnce() -> Result<Cluster, ConnectorError>,
    ) -> Result<Cluster, ConnectorError> {
        if let Some(client) = self.clients.borrow_mut().get_mut(&id) {
            client.last_used = Instant::now();
            return Ok(client.cluster.clone());
        }

        let cluster = connect()?;
        let mut clients = self.clients.borrow_mut();
        clients.retain(|_, client| client.last_used.elapsed() < MAX_IDLE);
        clients.insert(id, CachedClient { cluster: cluster.clone(), last_used: Instant::now() });
        Ok(cluster)
    }

    /// The identity of the cluster that holds the Compositions, as other clusters know it.
    pub async fn home_identity(&self) -> Result<&str, Error> {
        if let Some(known) = self.home_identity.get() {
            return Ok(known);
        }
        let found = identity(&self.home).await?;
        Ok(self.home_identity.get_or_init(|| found))
    }
}

/// What tells one cluster from another: the UID of `kube-system`, or the address where that may not be read.
pub async fn identity(cluster: &Cluster) -> Result<String, Error> {
    // A credential plugin has more time than the probe.
    cluster.authenticate().await?;

    let path = Path::collection("v1", "namespaces", "").named("kube-system");
    let Ok(answer) = timeout(PROBE_TIMEOUT, cluster.get_metadata(&path)).await else {
        return Err(Error::timed_out(PROBE_TIMEOUT));
    };
    match answer {
        Ok(Some(namespace)) => Ok(text(&namespace, "/metadata/uid").into()),
        Err(error) if error.code() != 403 => Err(error),
        Ok(None) | Err(_) => Ok(cluster.url().into()),
    }
}
