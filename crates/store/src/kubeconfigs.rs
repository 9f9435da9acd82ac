//! Connects to targets over HTTPS.
// MIGRATE: move this file to a crate that has both `rondo-kube` and the YAML reader, have the callers of `Targets::new`
// pass `KubeconfigConnector` to `Targets::with_connector`, and drop `rondo-kube` from this crate.

use std::path::{Path, PathBuf};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_cluster::Cluster;
use rondo_kube::Config;

use crate::targets::{Connector, ConnectorError, Targets};
use crate::tenancy::Tenancy;

/// Makes HTTPS clients from kubeconfigs. It holds the function that turns a kubeconfig's bytes into JSON.
struct KubeconfigConnector<E>(fn(&[u8]) -> Result<String, E>);

impl<E: Into<ConnectorError>> Connector for KubeconfigConnector<E> {
    /// The client's own parser wants UTF-8 and differs from kubectl's, so it is given JSON.
    fn parse_kubeconfig(&self, bytes: &[u8]) -> Result<String, ConnectorError> {
        (self.0)(bytes).map_err(Into::into)
    }

    fn connect_untrusted(&self, kubeconfig: &str) -> Result<Cluster, ConnectorError> {
        Ok(rondo_kube::connect(Config::untrusted(kubeconfig)?)?)
    }

    fn read_file<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, String> {
        tokio::fs::read_to_string(file).map(Result::unwrap_or_default).boxed_local()
    }

    fn connect_by_file(&self, file: &Path) -> Result<Cluster, ConnectorError> {
        Ok(rondo_kube::connect(Config::load(Some(file), None)?)?)
    }
}

impl Targets {
    /// Targets that are reached over HTTPS. `read` turns the bytes of a kubeconfig into JSON.
    // MIGRATE: callers should use Targets::with_connector
    pub fn new<E: Into<ConnectorError> + 'static>(
        home: Cluster,
        remote: Option<PathBuf>,
        tenancy: Tenancy,
        read: fn(&[u8]) -> Result<String, E>,
    ) -> Self {
        Self::with_connector(home, remote, tenancy, KubeconfigConnector(read))
    }
}
