//! What people are shown and can do, as data for both the terminal and the web page.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

pub mod actions;
pub mod approval;
pub mod fleet;
pub mod pipeline;
pub mod records;
pub mod rollout;
pub mod status;
pub mod text;

use std::path::PathBuf;

use rondo_bus::Names;
use rondo_config::Config;
use rondo_objects::identity::Key;

/// The settings of a running Rondo that it takes to look at it.
#[derive(Clone)]
pub struct Installation {
    /// Where its pods and its sealing key are.
    pub namespace: String,
    /// Its subject prefix.
    pub names: Names,
    /// The Lease of its active watcher, if it takes one.
    pub lease: Option<Key>,
    /// The kubeconfig of the cluster that receives objects by default, if it is another.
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
