//! The settings of a running Rondo, after flags, variables and files have been read.
//!
//! The binary builds one [`Config`], and each stage reads its own settings from that.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

use std::path::PathBuf;
use std::time::Duration;

use rondo_bus::{Address, Names};
use rondo_functions::program::pod;
use rondo_manifest::policy::PruneLimit;
use rondo_objects::identity::Key;
use rondo_objects::selector::Shard;
use rondo_pacing::Rate;
use rondo_reconcile::plan::Settings;
use rondo_schedule::rollout::Pace;
use rondo_schedule::watcher::{self, Duty};
use rondo_store::Tenancy;
use rondo_store::eno::LeftByEno;

/// The settings of all stages. Every process of one shard has to be given the same settings.
#[derive(Clone)]
pub struct Config {
    /// The cluster that holds the Compositions.
    pub cluster: rondo_kube::Config,
    /// The kubeconfig of the default target, if that is not the cluster that holds the Compositions.
    pub remote: Option<PathBuf>,
    /// Where NATS is.
    pub nats: Address,
    /// The subject prefix, from which the names of the subjects and streams are derived.
    pub names: Names,
    /// The namespace in which the sealing key is kept.
    pub system_namespace: String,
    /// The Compositions that this installation looks after.
    pub shard: Shard,
    /// How one of several watchers becomes the active one. It is `None` if leader election is off.
    pub leadership: Option<Leadership>,
    /// The limits on what a Composition's author can make Rondo read and write.
    pub tenancy: Tenancy,
    /// How many requests may be made each second.
    pub rates: Rates,

    /// How large the batches of a rollout grow, and how long it waits between them.
    pub pace: Pace,
    /// How long a namespace must be gone before what remains in it is cleared. With `None`, it is never cleared.
    pub namespace_cleanup: Option<Duration>,
    /// How often an object is looked at while it is waited for and cannot be watched.
    pub poll_interval: Duration,

    /// How `spec.image` Synthesizers run.
    pub image_runtime: ImageRuntime,
    /// The pods in which `spec.image` Synthesizers run.
    pub pods: pod::Settings,
    /// Whether a chart may be a folder of this machine.
    pub chart_folders: bool,
    /// The most functions that run at once.
    pub concurrency_limit: usize,
    /// The time limit for one run of a function.
    pub run_timeout: Duration,
    /// Whether secret manifests are sealed in slices.
    pub seal_secrets: bool,

    /// The field manager that writes objects.
    pub field_manager: String,
    /// The most Compositions that are reconciled at once.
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
    pub fn left_by_eno(&self) -> LeftByEno {
        let remote_shard = if self.remote.is_some() { Some(self.shard.clone()) } else { None };
        LeftByEno::new(remote_shard)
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
            // `--input-qps` paces syntheses by the writes of their dispatches.
            postpones_writes: self.rates.inputs.is_none(),
            pace: self.pace,
            prune_limit: self.prune_limit,
            intervals: self.apply.intervals,
            poll_interval: self.poll_interval,
            namespace_cleanup: self.namespace_cleanup,
        }
    }
}

/// Limits on requests per second, which the stages of one process share. There are none by default.
#[derive(Clone, Debug, Default)]
pub struct Rates {
    /// The limit for requests to the cluster that holds the Compositions.
    pub home: Option<Rate>,
    /// The limit for requests about applied objects in the default target. For those it replaces `home`.
    pub objects: Option<Rate>,
    /// The limit for status writes that record a change of an input.
    pub inputs: Option<Rate>,
}

/// How `spec.image` Synthesizers run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageRuntime {
    /// The image runs in a pod.
    Pod,
    /// The command runs as a child process of the synthesizer, and the image is not used.
    Local,
}

/// The Lease that makes a watcher the active one.
#[derive(Clone, Debug)]
pub struct Leadership {
    /// The Lease's namespace and name.
    pub lease: Key,
    /// How long the Lease lasts without renewal.
    pub duration: Duration,
}
