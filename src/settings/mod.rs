//! The flags that configure the stages, for `run` and `dev` alike.

pub mod eno;
pub mod installation;
pub mod monitoring;
pub mod nats;
mod pods;
mod rates;
pub mod sources;
mod values;

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use rondo_bus::Address;
use rondo_config::{Config, ImageRuntime, Leadership};
use rondo_inspect::Installation;
use rondo_manifest::before_write::Migration;
use rondo_manifest::policy::{Drift, Intervals, PruneLimit};
use rondo_objects::selector::{Labels, Shard};
use rondo_reconcile::plan::{Part, Settings};
use rondo_schedule::rollout::Pace;
use rondo_store::Tenancy;

use self::installation::InstallationFlags;
use self::pods::PodFlags;
use self::rates::RateFlags;
use self::values::{Switch, non_empty, non_empty_items, positive_duration};
pub use self::values::{duration, non_empty_path, size};

#[derive(Clone, Copy, ValueEnum)]
pub enum Runtime {
    /// In a pod
    Pod,
    /// As a child of the worker, without the image; for trusted authors only
    Local,
}

/// The defaults that depend on the command.
pub struct Defaults {
    pub runtime: Runtime,
    pub cooldown: Duration,
    /// Whether a Synthesizer may name a folder on this machine as its chart.
    pub chart_folders: bool,
}

impl Defaults {
    /// For a command that only works out what the stages would do.
    pub const PREVIEW: Self = Self { runtime: Runtime::Local, cooldown: Duration::ZERO, chart_folders: false };
}

#[derive(clap::Args)]
pub struct Options {
    /// A TOML file whose keys are these flags
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Log in more detail
    #[arg(long, switch = false)]
    pub debug: bool,
    #[command(flatten)]
    installation: InstallationFlags,

    /// Look only after the Compositions of this namespace
    #[arg(long, value_name = "NAMESPACE", help_heading = "Sharding")]
    composition_namespace: Option<String>,
    /// Look only after the Compositions with these labels
    #[arg(long, value_name = "SELECTOR", help_heading = "Sharding")]
    composition_label_selector: Option<Labels>,
    /// Apply only the manifests that this CEL expression is true of, and leave the others to other processes
    #[arg(long, value_name = "EXPRESSION", help_heading = "Sharding")]
    resource_filter: Option<String>,

    /// How long the Lease lasts without renewal
    #[arg(long, value_name = "DURATION", default_value = "12s", value_parser = positive_duration, help_heading = "Watcher")]
    leader_election_lease_duration: Duration,
    /// The least time between the batches of a rollout; 0 for all at once [default: 1m; 0 in dev]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Watcher")]
    rollout_cooldown: Option<Duration>,
    /// The largest batch of a rollout
    #[arg(long, value_name = "COUNT", default_value = "128", help_heading = "Watcher")]
    rollout_max_batch: NonZeroU32,
    /// Clear what a force-deleted namespace left behind
    #[arg(long, switch = true, help_heading = "Watcher")]
    namespace_cleanup: bool,
    /// How long a namespace must be gone before what it left is cleared
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = duration, help_heading = "Watcher")]
    ns_creation_grace_period: Duration,
    /// How often an object that cannot be watched is checked for readiness
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = positive_duration, help_heading = "Watcher")]
    readiness_poll_interval: Duration,

    /// Where a Synthesizer's program runs [default: pod; local in dev]
    #[arg(long, value_name = "RUNTIME", help_heading = "Synthesizer")]
    image_runtime: Option<Runtime>,
    /// The most functions that this process runs at once
    #[arg(long, value_name = "COUNT", default_value = "10", help_heading = "Synthesizer")]
    concurrency_limit: NonZeroU16,
    /// The time limit of one run of a function
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration, help_heading = "Synthesizer")]
    pod_timeout: Duration,
    /// The memory of helm or a local program, and for reading one output
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = size, help_heading = "Synthesizer")]
    function_memory_limit: usize,
    /// Seal Secrets, and all that is made from one, in slices; without it, slices are stored as Eno stores them
    #[arg(long, switch = true, help_heading = "Slicer")]
    seal_secrets: bool,

    /// The most Compositions that this process applies at once
    #[arg(long, value_name = "COUNT", default_value = "32", help_heading = "Applier")]
    max_concurrent_reconciles: NonZeroU16,
    /// What is done about drift by default: correct, report or ignore
    #[arg(long, value_name = "MODE", default_value = "correct", help_heading = "Applier")]
    drift: Drift,
    /// The most that one synthesis may prune without approval: none, a count or a percentage
    #[arg(long, value_name = "LIMIT", default_value = "none", help_heading = "Applier")]
    prune_limit: PruneLimit,
    /// Count an object as applied even if its write fails, unless it says otherwise
    #[arg(long, switch = false, help_heading = "Applier")]
    fail_open: bool,
    /// Write with merge patches instead of server-side apply
    #[arg(long, switch = false, help_heading = "Applier")]
    disable_ssa: bool,
    /// Take fields over from these field managers
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        env = "MIGRATING_FIELD_MANAGERS",
        help_heading = "Applier"
    )]
    migrating_field_managers: Vec<String>,
    /// Take over the fields under these dotted paths
    #[arg(long, value_name = "PATHS", value_delimiter = ',', env = "MIGRATING_FIELDS", help_heading = "Applier")]
    migrating_fields: Vec<String>,
    /// The reconcile interval of objects that ask for the default one
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration, help_heading = "Applier")]
    default_reconcile_interval: Duration,
    /// The shortest reconcile interval
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = positive_duration, help_heading = "Applier")]
    min_reconcile_interval: Duration,
    /// How long a deletion waits for credentials that went with their namespace, before it leaves the objects
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration, help_heading = "Applier")]
    release_deadline: Duration,

    /// Impersonate this ServiceAccount of a Composition's namespace, unless it names its own
    #[arg(long, value_name = "NAME", help_heading = "Tenancy")]
    default_service_account: Option<String>,
    /// Refuse bindings to objects in other namespaces
    #[arg(long, switch = false, help_heading = "Tenancy")]
    no_cross_namespace_bindings: bool,
    /// Refuse to write cluster-scoped objects
    #[arg(long, switch = false, help_heading = "Tenancy")]
    no_cluster_scoped: bool,

    #[command(flatten)]
    rates: RateFlags,
    #[command(flatten)]
    pods: PodFlags,
}

impl Options {
    /// Checks the flags, and turns them into the configuration of the stages. Also sets this process's memory limit for
    /// functions.
    pub async fn config(self, cluster: rondo_kube::Config, nats: Address, defaults: Defaults) -> Result<Config> {
        let part = parse_resource_filter(self.resource_filter)?;
        let migration = migration(self.migrating_field_managers, self.migrating_fields)?;
        let Installation { namespace, names, lease, remote, field_manager } = self.installation.installation();
        if let Some(file) = &remote {
            // Loaded only to report a bad kubeconfig at once.
            rondo_kube::Config::load(Some(file), None)?;
        }
        rondo_functions::limit_memory(self.function_memory_limit);
        Ok(Config {
            cluster,
            remote,
            rates: self.rates.rates(),
            nats,
            names: names.with_part(part.as_ref().map_or("", Part::id)),
            pods: self.pods.settings(&namespace),
            system_namespace: namespace,
            shard: Shard {
                namespace: non_empty(self.composition_namespace),
                labels: self.composition_label_selector.unwrap_or_default(),
            },
            leadership: lease.map(|lease| Leadership { lease, duration: self.leader_election_lease_duration }),
            tenancy: Tenancy {
                default_service_account: non_empty(self.default_service_account),
                no_cross_namespace_bindings: self.no_cross_namespace_bindings,
            },
            pace: Pace {
                cooldown: self.rollout_cooldown.unwrap_or(defaults.cooldown),
                max_batch: self.rollout_max_batch.get(),
            },
            namespace_cleanup: self.namespace_cleanup.then_some(self.ns_creation_grace_period),
            poll_interval: self.readiness_poll_interval,
            image_runtime: match self.image_runtime.unwrap_or(defaults.runtime) {
                Runtime::Pod => ImageRuntime::Pod,
                Runtime::Local => ImageRuntime::Local,
            },
            chart_folders: defaults.chart_folders,
            concurrency_limit: self.concurrency_limit.get().into(),
            run_timeout: self.pod_timeout,
            seal_secrets: self.seal_secrets,
            field_manager,
            max_concurrent_reconciles: self.max_concurrent_reconciles.get().into(),
            apply: Settings {
                drift: self.drift,
                fail_open: self.fail_open,
                disable_ssa: self.disable_ssa,
                no_cluster_scoped: self.no_cluster_scoped,
                intervals: Intervals { default: self.default_reconcile_interval, minimum: self.min_reconcile_interval },
                migration,
                part,
            },
            prune_limit: self.prune_limit,
            release_deadline: self.release_deadline,
        })
    }
}

fn parse_resource_filter(filter: Option<String>) -> Result<Option<Part>> {
    let Some(filter) = non_empty(filter) else { return Ok(None) };
    let part = Part::parse(&filter).map_err(|error| anyhow!("--resource-filter is invalid: {error}"))?;
    Ok(Some(part))
}

fn migration(managers: Vec<String>, fields: Vec<String>) -> Result<Migration> {
    let migration = Migration { managers: non_empty_items(managers), fields: non_empty_items(fields) };
    if migration.managers.is_empty() != migration.fields.is_empty() {
        bail!("--migrating-field-managers and --migrating-fields work only together");
    }
    Ok(migration)
}
