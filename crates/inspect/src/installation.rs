//! Where to find a running Rondo.

use std::path::PathBuf;

use rondo_bus::Names;
use rondo_config::Config;
use rondo_objects::identity::Key;

/// The settings of a running Rondo that it takes to look at it.
#[derive(Clone)]
pub struct Installation {
    /// The namespace of Rondo's pods and of its sealing key.
    pub namespace: String,
    /// The subject prefix on the bus.
    pub names: Names,
    /// The Lease of the active watcher, unless leader election is off.
    pub lease: Option<Key>,
    /// The kubeconfig of the default target, if that is not the cluster that holds the Compositions.
    pub remote: Option<PathBuf>,
    /// The field manager that writes objects.
    pub field_manager: String,
}

impl From<&Config> for Installation {
    fn from(config: &Config) -> Self {
        Self {
            namespace: config.system_namespace.clone(),
            names: config.names.clone(),
            lease: config.leadership.as_ref().map(|leadership| leadership.lease.clone()),
            remote: config.remote.clone(),
            field_manager: config.field_manager.clone(),
        }
    }
}
