//! Finds out, by reads alone, what the gate would say of a Composition's deletions.
//!
//! A rollout's preflight asks this of an output that is not stored yet. A parent asks it of a nested Composition
//! before it prunes that, so that people are asked while the child can still be kept whole.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use rondo_api::Composition;
use rondo_api::messages::Hints;
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::Write;
use rondo_objects::identity::{self, is_container};
use rondo_objects::target::{self, Target};
use rondo_objects::{kinds, meta};
use rondo_slices::codec::Cipher;
use rondo_slices::entry::Entry;
use rondo_slices::keys::Keys;
use rondo_slices::stored;
use rondo_store::records;
use tokio::time::Instant;

use super::{Clusters, Live};
use crate::execute::client::WriteMode;
use crate::execute::session::Session;
use crate::execute::{CONCURRENCY, runner, stateful_set};
use crate::gate::{Approvals, DeletedBy, Loss, Refusal};
use crate::plan::desired::{DesiredObject, Version};
use crate::plan::removal::{self, Completion};
use crate::plan::steps::Operation;
use crate::plan::{EntryRef, Fault, Goal, Inventory, Settings, Task};

/// How deep nested Compositions are looked into. One that lies deeper is taken to hold data.
const MAX_DEPTH: usize = 8;

/// A look into one Composition.
pub struct Foresight<'a> {
    pub clusters: Clusters<'a>,
    pub composition: &'a Composition,
    pub keys: Arc<Keys>,
    /// Within how many other Compositions this one is being looked into.
    pub depth: usize,
}

impl Foresight<'_> {
    /// The data that deleting the Composition would lose; `None` if that cannot be told.
    pub async fn losses(self) -> Result<Option<Vec<Loss>>, Fault> {
        let composition = self.composition;
        let current = composition.status.current_synthesis.as_ref();
        let (slices, missing) = records::slices(self.clusters.home, composition, current).await?;
        let mut contents = stored::read(&slices, &*self.keys, &identity::job(composition, ""));
        if self.depth > MAX_DEPTH || !missing.is_empty() || !contents.unreadable.is_empty() {
            return Ok(None);
        }

        for stored in &mut contents.objects {
            let was_pruned = stored.deleted && stored.state.deleted;
            if !was_pruned {
                stored.begin_deletion();
            }
        }
        let entries = contents.objects.into_iter().map(Entry::from).collect();
        let refusals = self.refusals(entries, Goal::Delete(DeletedBy::Rondo)).await;
        Ok(Some(refusals.iter().flat_map(Refusal::lost_data).cloned().collect()))
    }

    /// The gate's refusals if these entries were reconciled for `goal`, and nothing had been approved.
    pub async fn refusals(self, entries: Vec<Entry>, goal: Goal) -> Vec<Refusal> {
        if !entries.iter().any(|entry| self.is_worth_a_look(entry, goal)) {
            return Vec::new();
        }

        let Self { clusters, composition, keys, depth } = self;
        let managed_cluster = target::managed_cluster(composition);
        let reached = if managed_cluster.is_none() { clusters.target(composition).await.ok() } else { None };
        let (cluster, owner) = reached.unzip();
        let owner = owner.unwrap_or_else(|| Owner::of(composition, "", clusters.field_manager));
        let task = Task {
            settings: &Settings { part: None, ..clusters.settings.clone() },
            owner: &owner,
            composition: &meta::cel_view(composition),
            context: "",
            synthesis: identity::current_uuid(composition),
            hash_key: keys.hash_key(),
            hints: &Hints::default(),
            managed_cluster,
            goal,
            approvals: &Approvals::default(),
            dry_run: true,
            promised: &[],
            clock: &Timestamp::now,
        };
        let inventory = Inventory::new(task, entries);
        let Some(cluster) = cluster else {
            let pending = inventory.iter().filter(|entry| removal::is_pending(*entry));
            return pending.filter_map(removal::refusal_unseen).collect();
        };

        let record = Live { depth, ..Live::new(clusters, composition, Instant::now(), keys) };
        rehearse(&Session::new(&cluster, &record, &owner, WriteMode::ReadOnly), inventory).await
    }

    fn is_worth_a_look(&self, entry: &Entry, goal: Goal) -> bool {
        let kind = &entry.stored.object.kind;
        let is_removed = entry.stored.deleted || matches!(goal, Goal::Delete(_));
        // That an ordinary object owns a claim is not worth a call to a remote cluster, which may be gone for good.
        let is_at_home = || self.clusters.targets.of(self.composition) == Target::Home;
        kinds::is_stateful_set(kind) || is_removed && (kinds::may_hold_data(kind) || is_at_home())
    }
}

/// Goes through the removals as a reconcile would, with Namespaces and CRDs last, and then through the StatefulSets.
async fn rehearse(session: &Session<'_>, mut inventory: Inventory<'_>) -> Vec<Refusal> {
    let mut suspects = Vec::new();
    for entry in inventory.iter() {
        if removal::is_pending(entry) && may_lose_data(session, entry).await {
            suspects.push(entry.index);
        }
    }
    let (containers, others): (Vec<usize>, Vec<usize>) =
        suspects.iter().partition(|index| is_container(&inventory.entry(**index).object().kind));
    for step in [others, containers] {
        let outcomes = runner::run_each(session, &inventory, Operation::Remove(Completion::ByStrategy), step).await;
        inventory.record(outcomes);
    }

    let mut refusals: Vec<Refusal> = suspects.iter().filter_map(|index| refusal_met(inventory.entry(*index))).collect();
    if inventory.task.is_applying() {
        let shrinking = stream::iter(inventory.iter()).map(|entry| refusal_to_shrink(session, entry));
        refusals.extend(shrinking.buffered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().flatten());
    }
    refusals
}

/// The refusal that an entry's removal has met. If it met another fault, its manifest has to tell.
fn refusal_met(entry: EntryRef) -> Option<Refusal> {
    entry.fault()?.refusal().cloned().or_else(|| removal::refusal_unseen(entry))
}

/// Whether an entry's object is worth a read: it may be data, or it owns a claim.
async fn may_lose_data(session: &Session<'_>, entry: EntryRef<'_>) -> bool {
    if kinds::may_hold_data(&entry.object().kind) {
        return true;
    }
    let Some(record) = entry.stored().applied().and_then(|record| record.live) else { return false };
    let Ok(Some(place)) = session.client.place(entry.object()).await else { return false };
    let owners = session.gatekeeper.claim_owners(&place.object.namespace).await;
    owners.is_ok_and(|owners| !owners.owned_by(&record.uid).is_empty())
}

/// The refusal that applying an entry would meet, if it is a StatefulSet that shrinks.
async fn refusal_to_shrink(session: &Session<'_>, entry: EntryRef<'_>) -> Option<Refusal> {
    if !entry.get().wanted() || entry.get().awaits().is_some() || !kinds::is_stateful_set(&entry.object().kind) {
        return None;
    }
    let Ok(Some((place, Some(live)))) = session.client.locate(entry.object()).await else { return None };
    let desired = DesiredObject::new(entry, Version::Current, &place.object, Some(&live)).ok()?;
    if !matches!(desired.modes.write, Write::Apply | Write::Replace) {
        return None;
    }
    stateful_set::refusal_to_shrink(&session.gatekeeper, &desired, &live).await.ok()?
}
