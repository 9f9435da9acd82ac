//! Carries out the steps of a pass against one cluster, or through a hub.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod cascade;
mod claim_owners;
mod claims;
mod converge;
mod foresee;
mod gate;
mod hooks;
mod hub;
mod nested;
mod patch;
mod reach;
mod record;
mod recreate;
mod remove;
mod repair;
mod requests;
mod room;
mod settle;
mod share;
mod shrink;
mod strays;
mod takeover;
mod write;

use std::cell::Cell;
use std::ops::Deref;

pub use cascade::held_by;
pub use foresee::Clusters;
use futures::{StreamExt, stream};
pub use record::{Live, Record, presence};
use rondo_api::messages::ObjectRef;
use rondo_cluster::Cluster;
use rondo_slices::entry::Entry;
use serde_json::Value;
pub use strays::{labelled, labelled_where};
pub use takeover::check_eno_target;

use self::requests::on_conflict;
use crate::pass::{Fault, Operation, Outcome, Pass, Report, Step, Task};

/// The most objects that one pass has in flight.
const WIDTH: usize = 16;

/// A pass, with the clusters that it asks.
struct Executor<'a> {
    plan: Pass<'a>,
    cluster: &'a Cluster,
    record: &'a dyn Record,
    /// Whether it only asks the gate, and sends not even a dry run.
    only_reads: bool,
    claim_owners: claim_owners::Cache,
    awaited_successors: nested::Successors,
    own_namespaces: reach::OwnNamespaces,
}

impl<'a> Deref for Executor<'a> {
    type Target = Pass<'a>;

    fn deref(&self) -> &Pass<'a> {
        &self.plan
    }
}

/// Makes one pass in `cluster`. The report's first entries are the given ones with their new states; strays follow.
pub async fn run(cluster: &Cluster, record: &dyn Record, task: Task<'_>, entries: Vec<Entry>) -> Report {
    let mut executor = Executor::new(Pass::new(task, entries), cluster, record);
    while let Some(step) = executor.plan.next_step() {
        executor.carry_out(step).await;
    }
    let mut report = executor.plan.finish(|kind| Some(cluster.known(kind)?.namespaced));
    if !task.hints.check.is_empty() && !report.superseded {
        let read = async |index: usize| {
            (index, read(cluster, &report.entries[index].stored.object).await.map_err(|error| error.to_string()))
        };
        let read: Vec<_> = stream::iter(report.to_check(&task)).map(read).buffered(WIDTH).collect().await;
        report.health = Some((task.hints.check.clone(), report.health(&task, &read)));
    }
    report
}

/// A live object; null if there is none.
async fn read(cluster: &Cluster, object: &ObjectRef) -> Result<Value, rondo_cluster::Error> {
    let Some(resource) = cluster.resolve(&object.kind).await? else { return Ok(Value::Null) };
    Ok(cluster.get(&resource.path(&object.namespace, &object.name)).await?.unwrap_or_default())
}

impl<'a> Executor<'a> {
    fn new(plan: Pass<'a>, cluster: &'a Cluster, record: &'a dyn Record) -> Self {
        Self {
            plan,
            cluster,
            record,
            only_reads: false,
            claim_owners: Default::default(),
            awaited_successors: Default::default(),
            own_namespaces: Default::default(),
        }
    }

    async fn carry_out(&mut self, step: Step) {
        match step {
            Step::FindStrays(candidates) => {
                let strays = self.find_strays(candidates).await;
                self.plan.add_strays(strays);
            }
            Step::Each(operation, entries) => {
                let outcomes = self.each(operation, entries).await;
                self.plan.record(outcomes);
            }
            Step::FindBlockers(tombstones) => {
                let blockers = self.in_the_way(&tombstones).await;
                self.plan.found(blockers);
            }
            Step::FindFinalizing(crds) => {
                let finalizing =
                    stream::iter(crds).filter(|index| self.has_finalizing_resources(*index)).collect().await;
                self.plan.found(finalizing);
            }
            Step::Deliver(cluster) => self.deliver(&cluster).await,
        }
    }

    async fn each(&self, operation: Operation, entries: Vec<usize>) -> Vec<(usize, Outcome)> {
        let superseded = Cell::new(false);
        let one = async |index: usize| {
            let outcome = if superseded.get() { None } else { self.one(operation, index).await }?;
            superseded.set(superseded.get() || outcome.superseded());
            Some((index, outcome))
        };
        stream::iter(entries).map(one).buffer_unordered(WIDTH).filter_map(std::future::ready).collect().await
    }

    /// Returns nothing for an entry that stays as it is.
    async fn one(&self, operation: Operation, index: usize) -> Option<Outcome> {
        let result = match operation {
            _ if self.entries[index].is_hooks() => on_conflict(|| self.hooks(index)).await,
            Operation::Apply => self.apply(index).await,
            Operation::Repair => return self.after_repair(index, on_conflict(|| self.restore(index)).await),
            Operation::Remove | Operation::RemoveAndAwait => {
                on_conflict(|| self.remove(index, operation == Operation::RemoveAndAwait)).await
            }
            Operation::Watch => self.postpone_prune(index).await,
        };
        match result {
            Ok(outcome) => outcome,
            Err(fault) => Some(self.failed(index, fault).await),
        }
    }

    async fn apply(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        self.check_annotations(&self.entries[index])?;
        if let Some(awaiting) = self.awaiting(index) {
            return Ok(Some(awaiting));
        }
        if self.entries[index].stored.patch {
            return on_conflict(|| self.patch(index)).await;
        }
        let Some(outcome) = self.converge(index).await? else { return Ok(None) };
        Ok(Some(self.excuse_unused_claim(index, outcome).await))
    }

    async fn failed(&self, index: usize, fault: Fault) -> Outcome {
        let Entry { stored, rules } = &self.entries[index];
        let judged = self.fails_open(index, &fault) && self.pruning() && !stored.deleted && !rules.checks.is_empty();
        let live =
            if judged { self.locate(&stored.object).await.ok().flatten().and_then(|(_, live)| live) } else { None };
        self.failure(index, fault, live.as_ref())
    }
}
