//! One `rondo run`: its settings, and the clients and caches that its workers share.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rondo_cluster::{Cluster, Connector, ConnectorError};
use rondo_manifest::policy::{Intervals, PruneLimit};
use rondo_objects::selector::Shard;
use rondo_reconcile::plan;
use rondo_reconcile::reconciler::{Announcement, Announcer, ReconcileSlots, UninstallChecks};
use rondo_schedule::rollout::Pace;
use rondo_schedule::watcher::{self, Duty};
use rondo_slices::keys::Keys;
use rondo_store::Tenancy;
use rondo_store::eno::LeftByEno;
use rondo_store::sealing::Sealing;
use rondo_store::targets::Targets;

use crate::clock::Clock;
use crate::{Clusters, Record, Site};

/// The flags of one process.
#[derive(Clone)]
pub struct Options {
    /// Where objects go, as with `--remote-kubeconfig`.
    pub target: Site,
    /// What its watcher is responsible for.
    pub duty: Duty,
    /// The Compositions to look after.
    pub shard: Shard,
    /// The subject prefix.
    pub prefix: String,
    /// How fast rollouts go that have no `spec.rollout`.
    pub pace: Pace,
    /// The prune limit of Compositions that name none.
    pub prune_limit: PruneLimit,
    /// The field manager that writes objects.
    pub field_manager: String,
    /// How objects are applied.
    pub apply: plan::Settings,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Site::Home,
            duty: Duty::All,
            shard: Shard::default(),
            prefix: "rondo".into(),
            pace: Pace { cooldown: Duration::from_secs(1), max_batch: 10 },
            prune_limit: PruneLimit::None,
            field_manager: "eno".into(),
            apply: plan::Settings {
                drift: Default::default(),
                fail_open: false,
                disable_ssa: false,
                no_cluster_scoped: false,
                intervals: Intervals { default: Duration::from_secs(300), minimum: Duration::from_secs(1) },
                migration: Default::default(),
                part: None,
            },
        }
    }
}

impl Options {
    /// The settings of its watcher.
    pub fn watcher(&self) -> watcher::Settings {
        watcher::Settings {
            duty: self.duty,
            part: self.apply.part_id(None).into(),
            shard: self.shard.clone(),
            prefix: self.prefix.clone(),
            has_remote: self.target == Site::Remote,
            confine_bindings: false,
            postpones_writes: true,
            pace: self.pace,
            prune_limit: self.prune_limit,
            intervals: self.apply.intervals,
            poll_interval: Duration::from_secs(5),
            namespace_cleanup: None,
        }
    }
}

/// The keys that all processes seal with.
pub fn sealing_keys() -> Keys {
    Keys::new(&[1; 32], []).unwrap()
}

/// What the workers of one process share.
pub struct Context {
    pub options: Options,
    pub clock: Clock,
    pub home: Cluster,
    pub targets: Targets,
    pub sealing: Sealing,
    pub slots: ReconcileSlots,
    pub uninstall_checks: UninstallChecks,
    pub left_by_eno: LeftByEno,
    /// The applier's events, until the simulation moves them to its journal.
    pub events: RefCell<Vec<Record>>,
}

impl Context {
    pub fn new(options: Options, clusters: &Clusters, clock: Clock) -> Self {
        let home = clusters.model(Site::Home).connect();
        let remote = ToRemote(clusters.model(Site::Remote).connect());
        let has_remote = options.target == Site::Remote;
        Self {
            targets: Targets::new(home.clone(), has_remote.then(Default::default), Tenancy::default(), remote),
            sealing: Sealing::fixed(Arc::new(sealing_keys())),
            uninstall_checks: UninstallChecks::default(),
            slots: ReconcileSlots::new(16),
            left_by_eno: LeftByEno::new(has_remote.then(|| options.shard.clone())),
            events: RefCell::default(),
            options,
            clock,
            home,
        }
    }
}

impl Announcer for Context {
    fn announce<'a>(&'a self, announcement: Announcement<'a>) -> LocalBoxFuture<'a, ()> {
        if let Announcement::Event { kind, data, .. } = announcement {
            self.events.borrow_mut().push(Record::Event(kind, data.message));
        }
        async {}.boxed_local()
    }
}

/// Every kubeconfig leads to the remote cluster.
struct ToRemote(Cluster);

impl Connector for ToRemote {
    fn parse_kubeconfig(&self, bytes: &[u8]) -> Result<String, ConnectorError> {
        Ok(String::from_utf8(bytes.into())?)
    }

    fn connect_untrusted(&self, _: &str) -> Result<Cluster, ConnectorError> {
        Ok(self.0.clone())
    }

    fn read_file<'a>(&'a self, _: &'a Path) -> LocalBoxFuture<'a, String> {
        async { String::new() }.boxed_local()
    }

    fn connect_by_file(&self, _: &Path) -> Result<Cluster, ConnectorError> {
        Ok(self.0.clone())
    }
}
