//! Connects to targets over HTTPS.

use std::path::Path;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_cluster::{Cluster, Connector, ConnectorError};

use crate::config::Config;
use crate::transport::connect;

/// Makes HTTPS clients from kubeconfigs.
pub struct KubeconfigConnector;

impl Connector for KubeconfigConnector {
    /// kube-client's parser wants UTF-8 and differs from kubectl's, so it is given JSON.
    fn parse_kubeconfig(&self, bytes: &[u8]) -> Result<String, ConnectorError> {
        Ok(rondo_yaml::first_as_json(bytes)?)
    }

    fn connect_untrusted(&self, kubeconfig: &str) -> Result<Cluster, ConnectorError> {
        Ok(connect(Config::untrusted(kubeconfig)?)?)
    }

    fn read_file<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, String> {
        tokio::fs::read_to_string(file).map(Result::unwrap_or_default).boxed_local()
    }

    fn connect_by_file(&self, file: &Path) -> Result<Cluster, ConnectorError> {
        Ok(connect(Config::load(Some(file), None)?)?)
    }
}
