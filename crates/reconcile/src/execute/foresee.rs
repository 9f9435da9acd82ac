//! Finds out, by reads alone, what the gate would say of a Composition's deletions.
//!
//! A rollout's preflight asks this of an output that is not stored yet. A parent asks it of a nested Composition
//! before it prunes that, so that people are asked while the child can still be kept whole.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use rondo_api::Composition;
use rondo_api::messages::Hints;
use rondo_cluster::Cluster;
use rondo_manifest::marks::Owner;
use rondo_manifest::policy::PruneLimit;
use rondo_objects::identity::{self, is_container};
use rondo_objects::target::{self, Target};
use rondo_objects::{kinds, meta};
use rondo_slices::codec::Cipher;
use rondo_slices::entry::Entry;
use rondo_slices::keys::Keys;
use rondo_slices::stored;
use rondo_store::eno::LeftByEno;
use rondo_store::records;
use rondo_store::targets::{self, Targets};

use crate::execute::{Executor, Live, WIDTH};
use crate::gate::{Approvals, DeletedBy, Loss, Refusal};
use crate::pass::{Fault, Goal, Operation, Pass, Settings, Task};

/// How deep nested Compositions are looked into. One that lies deeper is taken to hold data.
const DEPTH: usize = 8;

/// The way to the cluster that holds the Compositions, and to their targets.
#[derive(Clone, Copy)]
pub struct Clusters<'a> {
    /// The cluster that holds the Compositions.
    pub home: &'a Cluster,
    /// The clients of their targets.
    pub targets: &'a Targets,
    /// How objects are applied.
    pub settings: &'a Settings,
    /// The field manager that writes objects.
    pub field_manager: &'a str,
    /// What Eno's slices list.
    pub left_by_eno: &'a LeftByEno,
}

impl Clusters<'_> {
    /// The cluster that a Composition's objects go to, as whoever acts for it there. Nothing is recorded.
    pub async fn target(&self, composition: &Composition) -> Result<(Cluster, Owner), Fault> {
        let unavailable = |why: targets::Unavailable| Fault::stalled(why.to_string());
        let (identity, home) = match self.targets.of(composition) {
            Target::Home => (target::LOCAL.into(), ""),
            _ => {
                let cluster = self.targets.connect_for(composition).await.map_err(unavailable)?;
                let silent = |error| Fault::passing(format!("the target cluster at {}: {error}", cluster.url()));
                (targets::identity(&cluster).await.map_err(silent)?, self.targets.home_identity().await?)
            }
        };
        let recorded = target::recorded(composition, self.settings.part_id(target::managed_cluster(composition)));
        if !recorded.is_empty() && recorded != identity {
            return Err(Fault::stalled(format!(
                "its objects are in cluster {recorded}, but the target here is cluster {identity}"
            )));
        }
        let cluster = self.targets.connect_as(composition).await.map_err(unavailable)?;
        Ok((cluster, Owner::of(composition, home, self.field_manager)))
    }

    /// The gate's refusals if a Composition had these entries, and nothing had been approved.
    pub async fn foresee_pruning(
        &self,
        composition: &Composition,
        entries: Vec<Entry>,
        keys: Arc<Keys>,
    ) -> Vec<Refusal> {
        self.foresee(composition, entries, Goal::Apply(PruneLimit::None), keys, 0).await
    }

    /// The data that deleting a nested Composition would lose; `None` if that cannot be told.
    pub(crate) async fn losses_with(
        &self,
        composition: &Composition,
        keys: Arc<Keys>,
        depth: usize,
    ) -> Result<Option<Vec<Loss>>, Fault> {
        let current = composition.status.current_synthesis.as_ref();
        let (slices, missing) = records::slices(self.home, composition, current).await?;
        let mut contents = stored::read(&slices, &*keys, &identity::job(composition, ""));
        if depth > DEPTH || !missing.is_empty() || !contents.unreadable.is_empty() {
            return Ok(None);
        }
        for stored in contents.objects.iter_mut().filter(|stored| !(stored.deleted && stored.state.deleted)) {
            stored.begin_deletion();
        }
        let entries = contents.objects.into_iter().map(Entry::from).collect();
        let refusals = self.foresee(composition, entries, Goal::Delete(DeletedBy::Rondo), keys, depth).await;
        Ok(Some(refusals.iter().flat_map(Refusal::lost_data).cloned().collect()))
    }

    async fn foresee(
        &self,
        composition: &Composition,
        entries: Vec<Entry>,
        goal: Goal,
        keys: Arc<Keys>,
        depth: usize,
    ) -> Vec<Refusal> {
        let is_going = |entry: &Entry| entry.stored.deleted || matches!(goal, Goal::Delete(_));
        let may_lose_data = |entry: &Entry| {
            let kind = &entry.stored.object.kind;
            kinds::is_stateful_set(kind) || is_going(entry) && kinds::may_hold_data(kind)
        };
        // That an ordinary object owns a claim is not worth a call to a remote cluster, which may be gone for good.
        let is_at_home = self.targets.of(composition) == Target::Home;
        if !entries.iter().any(|entry| may_lose_data(entry) || is_at_home && is_going(entry)) {
            return Vec::new();
        }

        let managed_cluster = target::managed_cluster(composition);
        let reached = if managed_cluster.is_none() { self.target(composition).await.ok() } else { None };
        let unreached = Owner::of(composition, "", self.field_manager);
        let task = Task {
            settings: &Settings { part: None, ..self.settings.clone() },
            owner: reached.as_ref().map_or(&unreached, |(_, owner)| owner),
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
        let pass = Pass::new(task, entries);
        let Some((cluster, _)) = &reached else {
            return pass.going().filter_map(|index| pass.refusal_unseen(index)).collect();
        };
        let record = Live::nested(*self, composition, keys, depth);
        Executor { only_reads: true, ..Executor::new(pass, cluster, &record) }.refusals().await
    }
}

impl Executor<'_> {
    /// Goes through the removals as a pass would, with Namespaces and CRDs last, and then through the StatefulSets.
    async fn refusals(mut self) -> Vec<Refusal> {
        let mut suspects = Vec::new();
        for index in self.going() {
            if self.may_lose_data(index).await {
                suspects.push(index);
            }
        }
        let (containers, others): (Vec<usize>, Vec<usize>) =
            suspects.iter().partition(|index| is_container(&self.entries[**index].stored.object.kind));
        for step in [others, containers] {
            let outcomes = self.each(Operation::Remove, step).await;
            self.plan.record(outcomes);
        }
        let refusal = |index: usize| match &self.faults[index].as_ref()?.refusal {
            Some(refusal) => Some(Refusal::clone(refusal)),
            None => self.refusal_unseen(index),
        };
        let mut refusals: Vec<Refusal> = suspects.into_iter().filter_map(refusal).collect();
        if self.pruning() {
            let shrinking = stream::iter(0..self.entries.len()).map(|index| self.foresee_shrinking(index));
            refusals.extend(shrinking.buffered(WIDTH).collect::<Vec<_>>().await.into_iter().flatten());
        }
        refusals
    }

    /// Whether an entry's object is worth a read: it may be data, or it owns a claim.
    async fn may_lose_data(&self, index: usize) -> bool {
        let stored = &self.entries[index].stored;
        if kinds::may_hold_data(&stored.object.kind) {
            return true;
        }
        let Some(record) = stored.applied().and_then(|record| record.live) else { return false };
        let Ok(Some(place)) = self.place(&stored.object).await else { return false };
        self.claim_owners(&place.object.namespace).await.is_ok_and(|owners| !owners.owned_by(&record.uid).is_empty())
    }
}
