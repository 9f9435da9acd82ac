//! How a kubeconfig becomes a client, without saying over which transport.

use std::path::Path;

use futures::future::LocalBoxFuture;

use crate::Cluster;

/// Why a [`Connector`] cannot use a kubeconfig.
pub type ConnectorError = Box<dyn std::error::Error + Send + Sync>;

/// Makes clients from kubeconfigs. A test gives one that returns clients of model servers.
pub trait Connector: Send {
    /// Turns the bytes of a Secret's kubeconfig into JSON.
    fn parse_kubeconfig(&self, bytes: &[u8]) -> Result<String, ConnectorError>;
    /// A client for such JSON. A tenant wrote it, so it must not read files or run programs.
    fn connect_untrusted(&self, kubeconfig: &str) -> Result<Cluster, ConnectorError>;
    /// The text of the operator's kubeconfig file, which shows when its credentials rotate; empty if it is unreadable.
    fn read_file<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, String>;
    /// A client for the operator's kubeconfig file.
    fn connect_by_file(&self, file: &Path) -> Result<Cluster, ConnectorError>;
}
