//! The requests of one reconcile. [`crate::plan`] decides, and this module reads what it needs and sends what it says.
//!
//! [`run`] is the loop. `runner` hands each entry to the job for it:
//!
//! | Job | Module |
//! |---|---|
//! | Apply one desired object | `apply`, which has `settle` act on what was read, and `write` send it |
//! | Keep one as it was last applied | `repair` |
//! | Delete or release one | `remove` |
//! | Run a Patch, or the hooks of an event | `patch`, `hooks` |
//! | Find orphaned objects, or those that are in the way | `orphans`, `conflicts` |
//! | See whether those that have been ready are down | `monitoring` |
//! | Deliver everything as ManifestWorks | `delivery` |
//!
//! The jobs share a `Session`. Every write goes through its `TargetClient`, which first checks that the synthesis is
//! still current. Every delete needs a permit, which its `Gatekeeper` gets from [`crate::gate`].

mod adoption;
mod apply;
mod client;
mod clusters;
mod conflicts;
mod delivery;
mod eno;
mod failure;
mod gatekeeper;
mod hooks;
mod monitoring;
mod orphans;
mod patch;
mod reach;
mod ready_condition;
mod record;
mod remove;
mod repair;
mod runner;
mod session;
mod settle;
mod sharing;
mod stateful_set;
mod unused_claim;
mod write;

use futures::{StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_cluster::Cluster;
use rondo_slices::entry::Entry;
use rondo_status::health::Finding;
use serde_json::Value;

use self::client::WriteMode;
pub use self::clusters::{Clusters, Live};
pub use self::eno::check_eno_target;
pub use self::gatekeeper::held_by;
pub use self::orphans::{labelled, labelled_where};
pub use self::record::{Record, presence};
use self::session::Session;
use crate::plan::steps::{ReconcileStep, Sequencer};
use crate::plan::{self, Inventory, Report, Task, health};

/// The most objects that one reconcile has in flight.
const CONCURRENCY: usize = 16;

/// Reconciles `entries` in `cluster`. The report has those entries with their new states, and then orphaned objects.
pub async fn run(cluster: &Cluster, record: &dyn Record, task: Task<'_>, entries: Vec<Entry>) -> Report {
    let mode = if task.dry_run { WriteMode::DryRun } else { WriteMode::Real };
    let session = Session::new(cluster, record, task.owner, mode);
    let mut inventory = Inventory::new(task, entries);
    let mut sequencer = Sequencer::new();

    while let Some(step) = sequencer.next_step(&mut inventory) {
        match step {
            ReconcileStep::FindOrphans(candidates) => {
                let found = orphans::confirm(&session.client, &inventory, candidates).await;
                plan::orphans::add(&mut inventory, found);
            }
            ReconcileStep::Each(operation, entries) => {
                let outcomes = runner::run_each(&session, &inventory, operation, entries).await;
                inventory.record(outcomes);
            }
            ReconcileStep::FindBlockers(tombstones) => {
                sequencer.found(conflicts::find_blockers(&session, &mut inventory, &tombstones).await);
            }
            ReconcileStep::FindFinalizing(crds) => {
                let is_busy = |crd: &usize| gatekeeper::has_finalizing_resources(cluster, inventory.entry(*crd));
                sequencer.found(stream::iter(crds).filter(is_busy).collect().await);
            }
            ReconcileStep::Deliver(managed_cluster) => {
                delivery::deliver(&session.client, &mut inventory, &managed_cluster).await;
            }
        }
    }

    if !task.dry_run && task.managed_cluster.is_none() {
        monitoring::update(&session.client, &mut inventory).await;
    }
    let mut report = inventory.finish(|kind| Some(cluster.known(kind)?.namespaced));
    if !task.hints.check.is_empty() && !report.superseded {
        report.health = Some((task.hints.check.clone(), check_health(cluster, &task, &report).await));
    }
    report
}

/// Answers a rollout's question whether the objects are healthy now.
async fn check_health(cluster: &Cluster, task: &Task<'_>, report: &Report) -> Finding {
    let read = async |index: usize| (index, read_or_null(cluster, &report.entries[index].stored.object).await);
    let reads = stream::iter(health::entries_to_read(report, task)).map(read);
    let readings: Vec<_> = reads.buffered(CONCURRENCY).collect().await;
    health::finding(report, task, &readings)
}

async fn read_or_null(cluster: &Cluster, object: &ObjectRef) -> Result<Value, rondo_cluster::Error> {
    let Some(resource) = cluster.resolve(&object.kind).await? else { return Ok(Value::Null) };
    Ok(cluster.get(&resource.path(&object.namespace, &object.name)).await?.unwrap_or_default())
}
