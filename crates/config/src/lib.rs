//! The settings of a running Rondo, after flags, variables and files have been read.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

use std::time::Duration;

use rondo_bus::{Address, Names};
use rondo_manifest::policy::PruneLimit;
use rondo_objects::selector::Shard;
use rondo_pacing::Rate;
use rondo_reconcile::pass::Settings;
use rondo_schedule::batches::Pace;
use rondo_schedule::watcher::{self, Duty};
use rondo_store::Tenancy;

/// The settings of all roles. Processes of one shard are given the same.
#[derive(Clone)]
pub struct Config {
    /// The cluster that holds the Compositions.
    pub cluster: rondo_kube::Config,
    /// The kubeconfig of the cluster that receives objects by default, if it is another.
    pub remote: Option<std::path::PathBuf>,
    /// Where NATS is.
    pub nats: Address,
    /// The subject prefix.
    pub names: Names,
    /// Where the sealing key is kept.
    pub system_namespace: String,
    /// The Compositions to look after.
    pub shard: Shard,
    /// How one watcher becomes the active one; `None` if there is only one.
    pub leadership: Option<Leadership>,
    /// What Compositions may do.
    pub tenancy: Tenancy,
    /// How many requests may be made each second.
    pub rates: Rates,

    /// How fast rollouts go.
    pub pace: Pace,
    /// How long a namespace must be gone before what remains in it is cleared; `None` never to do so.
    pub namespace_cleanup: Option<Duration>,
    /// How often an object is looked at while it is waited for and cannot be watched.
    pub poll_interval: Duration,

    /// How `spec.image` Synthesizers run.
    pub image_runtime: ImageRuntime,
    /// The pods in which they run.
    pub pods: rondo_functions::pods::Settings,
    /// Whether a chart may be a folder of this machine.
    pub chart_folders: bool,
    /// The most functions that run at once.
    pub concurrency_limit: usize,
    /// The time limit of one run.
    pub run_timeout: Duration,
    /// Whether secret manifests are sealed in slices.
    pub seal_secrets: bool,

    /// The field manager that writes objects.
    pub field_manager: String,
    /// The most Compositions that are applied at once.
    pub max_concurrent_reconciles: usize,
    /// How objects are applied.
    pub apply: Settings,
    /// The prune limit of Compositions that name none.
    pub prune_limit: PruneLimit,
    /// How long deletion waits for credentials that went with their namespace.
    pub release_deadline: Duration,
}

impl Config {
    /// An empty index of what Eno's slices list, for this shard.
    pub fn left_by_eno(&self) -> rondo_store::eno::LeftByEno {
        rondo_store::eno::LeftByEno::new(self.remote.as_ref().map(|_| self.shard.clone()))
    }

    /// The settings of a watcher with this duty.
    pub fn watcher(&self, duty: Duty) -> watcher::Settings {
        watcher::Settings {
            duty,
            part: self.names.part().into(),
            shard: self.shard.clone(),
            prefix: self.names.prefix().into(),
            has_remote: self.remote.is_some(),
            confine_bindings: self.tenancy.no_cross_namespace_bindings,
            pace: self.pace,
            prune_limit: self.prune_limit,
            intervals: self.apply.intervals,
            poll_interval: self.poll_interval,
            namespace_cleanup: self.namespace_cleanup,
        }
    }
}

/// Limits on requests per second, which the roles of a process share. There are none by default.
#[derive(Clone, Debug, Default)]
pub struct Rates {
    /// To the cluster that holds the Compositions.
    pub home: Option<Rate>,
    /// About applied objects in the default target, in place of `home` if that is the same cluster.
    pub objects: Option<Rate>,
    /// Writes that record a change of an input.
    pub inputs: Option<Rate>,
}

/// How `spec.image` Synthesizers run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageRuntime {
    /// In a pod.
    Pod,
    /// As a child of the worker, without the image.
    Local,
}

/// The Lease that makes a watcher the active one.
#[derive(Clone, Debug)]
pub struct Leadership {
    /// Its namespace and name.
    pub lease: rondo_objects::identity::Key,
    /// How long it lasts without renewal.
    pub duration: Duration,
}
