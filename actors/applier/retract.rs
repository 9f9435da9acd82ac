//! Takes back what a pass created after its Composition's deletion had passed the object by.
//!
//! Any other stale write is undone by the next pass. With the Composition gone there is none, and nobody but this
//! applier knows that the object was not meant to stay.

use std::time::Duration;

use anyhow::{Result, ensure};
use backon::Retryable;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use jiff::{SignedDuration, Timestamp};
use rondo_api::Composition;
use rondo_api::messages::{Hints, ObjectRef};
use rondo_cluster::{Cluster, Error};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{self, Key, describe, text};
use rondo_objects::meta;
use rondo_objects::words::first_few;
use rondo_pacing::backoff;
use rondo_reconcile::execute::{Record, presence};
use rondo_reconcile::gate::Approvals;
use rondo_reconcile::pass::{Action, Goal, Report, Task};
use rondo_slices::history::History;
use rondo_store::records::Presence;

use super::parting::parting_goal;
use crate::runtime::context::Context;

/// An older object may be in use, by somebody who removed the finalizer in order to keep it.
const YOUNG: SignedDuration = SignedDuration::from_secs(60);
const RETRIES: usize = 7;

/// What a pass that was not recorded may have created.
pub struct Unrecorded {
    pub composition: Composition,
    pub cluster: Cluster,
    pub owner: Owner,
    pub objects: Vec<ObjectRef>,
}

/// The objects that a pass created, and those whose writes failed, since a write without a reply may have worked.
pub fn created(report: &Report) -> Vec<ObjectRef> {
    let new = report.changes.iter().filter(|change| matches!(change.action, Action::Created | Action::Recreated));
    let failed = report.entries.iter().zip(&report.faults).filter(|(entry, fault)| entry.wanted() && fault.is_some());
    new.map(|change| &change.object).chain(failed.map(|(entry, _)| &entry.stored.object)).cloned().collect()
}

impl Unrecorded {
    /// Removes the objects as the deletion would have, if the Composition is gone. No later message could, so it
    /// tries again by itself.
    pub async fn retract(&self, context: &Context) {
        let delays = backoff::PASSING.delays(&self.owner.uid).take(RETRIES);
        if let Err(error) = (|| self.try_retract(context)).retry(delays).await {
            tracing::warn!("objects may outlive their Composition: {error:#}");
        }
    }

    async fn try_retract(&self, context: &Context) -> Result<()> {
        let record = Gone { home: &context.home, owner: &self.owner, history: History::default() };
        if !record.is_current(Duration::ZERO).await? {
            return Ok(());
        }
        let Ok((goal @ Goal::Delete(_), _)) = parting_goal(&context.home, &self.composition).await? else {
            return Ok(());
        };
        let mut strays = Vec::new();
        for object in &self.objects {
            strays.extend(self.is_young(object).await?.then(|| object.clone()));
        }
        let task = Task {
            settings: &context.config.apply,
            owner: &self.owner,
            composition: &meta::cel_view(&self.composition),
            context: "",
            synthesis: identity::current_uuid(&self.composition),
            hash_key: Default::default(),
            hints: &Hints { strays, ..Default::default() },
            managed_cluster: None,
            goal,
            approvals: &Approvals::default(),
            dry_run: false,
            promised: &[],
            clock: &Timestamp::now,
        };
        let report = rondo_reconcile::execute::run(&self.cluster, &record, task, Vec::new()).await;
        if !report.changes.is_empty() {
            let names = first_few(report.changes.iter().map(|change| describe(&change.object)).collect());
            tracing::info!("took back what was created too late for the Composition's deletion: {names}");
        }
        ensure!(report.faults.iter().all(Option::is_none), "some could not be removed");
        Ok(())
    }

    async fn is_young(&self, object: &ObjectRef) -> Result<bool, Error> {
        let Some(resource) = self.cluster.resolve_any(&object.kind).await? else { return Ok(false) };
        let live = self.cluster.get_metadata(&resource.path(&object.namespace, &object.name)).await?;
        let created = live.and_then(|live| text(&live, "/metadata/creationTimestamp").parse().ok());
        Ok(created.is_some_and(|created| Timestamp::now().duration_since(created) < YOUNG))
    }
}

/// The fence of a retraction: a namesake would have the same marks, and may want the objects.
struct Gone<'a> {
    home: &'a Cluster,
    owner: &'a Owner,
    history: History,
}

impl Record for Gone<'_> {
    fn is_current(&self, _: Duration) -> LocalBoxFuture<'_, Result<bool, Error>> {
        async { Ok(presence(self.home, &self.owner.key).await? == Presence::Gone) }.boxed_local()
    }

    fn history(&self) -> LocalBoxFuture<'_, Result<&History, Error>> {
        async { Ok(&self.history) }.boxed_local()
    }

    /// What this applier has just created cannot be Eno's.
    fn unmarked_users<'a>(&'a self, _: &'a ObjectRef) -> LocalBoxFuture<'a, Result<Vec<(Key, Presence)>, Error>> {
        async { Ok(Vec::new()) }.boxed_local()
    }

    fn presence<'a>(&'a self, composition: &'a Key) -> LocalBoxFuture<'a, Result<Presence, Error>> {
        presence(self.home, composition).boxed_local()
    }
}
