//! The flags that identify an installation. `rondo run` takes them, and so do the commands that inspect a running Rondo.

use std::ffi::OsString;

use rondo_bus::Names;
use rondo_inspect::Installation;
use rondo_objects::identity::Key;

use super::values::{Switch, non_empty, non_empty_path};

#[derive(clap::Args)]
pub struct InstallationFlags {
    /// The namespace of the sealing key and the Lease
    #[arg(long, value_name = "NAMESPACE", default_value = "rondo-system")]
    system_namespace: String,
    /// Begins every subject, and names the streams, buckets and Lease
    #[arg(long, value_name = "PREFIX", default_value = "rondo")]
    subject_prefix: Names,
    /// Take a Lease, so that standby watchers can run
    #[arg(long, switch = true, help_heading = "Watcher")]
    leader_election: bool,
    /// The Lease's name [default: PREFIX-watcher]
    #[arg(long, value_name = "NAME", help_heading = "Watcher")]
    leader_election_id: Option<String>,
    /// The Lease's namespace [default: the system namespace]
    #[arg(long, value_name = "NAMESPACE", help_heading = "Watcher")]
    leader_election_namespace: Option<String>,
    /// Apply objects to this cluster, unless a Composition names its own
    #[arg(long, value_name = "FILE", help_heading = "Applier")]
    remote_kubeconfig: Option<OsString>,
    /// The field manager that writes objects
    #[arg(long, value_name = "NAME", default_value = "eno", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = "Applier")]
    field_manager: String,
}

impl InstallationFlags {
    pub fn installation(self) -> Installation {
        let lease = Key {
            namespace: non_empty(self.leader_election_namespace).unwrap_or(self.system_namespace.clone()),
            name: non_empty(self.leader_election_id).unwrap_or(self.subject_prefix.lease()),
        };
        Installation {
            namespace: self.system_namespace,
            names: self.subject_prefix,
            lease: self.leader_election.then_some(lease),
            remote: non_empty_path(self.remote_kubeconfig),
            field_manager: self.field_manager,
        }
    }
}
