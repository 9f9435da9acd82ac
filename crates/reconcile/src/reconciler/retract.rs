//! Takes back what a reconcile created after its Composition's deletion had passed the object by.
//!
//! Any other stale write is undone by the next reconcile. With the Composition gone there is none, and nobody but this
//! applier knows that the object was not meant to stay.

use std::time::Duration;

use backon::Retryable;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use jiff::{SignedDuration, Timestamp};
use rondo_api::Composition;
use rondo_api::messages::{Hints, ObjectRef};
use rondo_cluster::{Cluster, Error};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{self, Key, describe};
use rondo_objects::json::text;
use rondo_objects::meta;
use rondo_objects::words::first_few;
use rondo_pacing::backoff;
use rondo_slices::history::History;
use rondo_store::records::Presence;

use super::deletion_goal::{self, DeletionGoalError, UninstallChecks};
use crate::execute::{self, Clusters, Record, presence};
use crate::gate::Approvals;
use crate::plan::{Action, Goal, Report, Task};

/// An older object may be in use, by somebody who removed the finalizer in order to keep it.
const MAX_AGE: SignedDuration = SignedDuration::from_secs(60);
const RETRIES: usize = 7;

/// The objects that may have been created by attempts whose results were not recorded.
#[derive(Default)]
pub struct UnrecordedObjects(pub(super) Vec<Retraction>);

/// The objects that one such attempt may have created.
pub(super) struct Retraction {
    pub composition: Composition,
    pub cluster: Cluster,
    pub owner: Owner,
    pub objects: Vec<ObjectRef>,
}

#[derive(Debug, thiserror::Error)]
enum RetractError {
    #[error(transparent)]
    Read(#[from] Error),
    #[error("some could not be removed")]
    Remove,
}

/// The objects that a reconcile created, and those whose writes failed, since a write without a reply may have worked.
pub fn possibly_created(report: &Report) -> Vec<ObjectRef> {
    let created = report.changes.iter().filter(|change| matches!(change.action, Action::Created | Action::Recreated));
    let failed = report.entries.iter().zip(&report.faults).filter(|(entry, fault)| entry.wanted() && fault.is_some());
    created.map(|change| &change.object).chain(failed.map(|(entry, _)| &entry.stored.object)).cloned().collect()
}

impl Retraction {
    /// Removes the objects as the deletion would have, if the Composition is gone. No later message could do that, so
    /// this tries again by itself.
    pub async fn run(&self, clusters: Clusters<'_>, clock: &dyn Fn() -> Timestamp) {
        let delays = backoff::PASSING.delays(&self.owner.uid).take(RETRIES);
        if let Err(error) = (|| self.attempt(clusters, clock)).retry(delays).await {
            tracing::warn!("objects may outlive their Composition: {error}");
        }
    }

    async fn attempt(&self, clusters: Clusters<'_>, clock: &dyn Fn() -> Timestamp) -> Result<(), RetractError> {
        let record = GoneComposition { home: clusters.home, owner: &self.owner, history: History::default() };
        if !record.is_current(Duration::ZERO).await? {
            return Ok(());
        }
        let goal = match deletion_goal::read(clusters.home, &UninstallChecks::default(), &self.composition).await {
            Ok((goal @ Goal::Delete(_), _)) => goal,
            Ok(_) | Err(DeletionGoalError::Blocked(_)) => return Ok(()),
            Err(DeletionGoalError::Read(error)) => return Err(error.into()),
        };

        let mut young = Vec::new();
        for object in &self.objects {
            let created = self.creation_time(object).await?;
            if created.is_some_and(|created| clock().duration_since(created) < MAX_AGE) {
                young.push(object.clone());
            }
        }

        let task = Task {
            settings: clusters.settings,
            owner: &self.owner,
            composition: &meta::cel_view(&self.composition),
            context: "",
            synthesis: identity::current_uuid(&self.composition),
            hash_key: Default::default(),
            hints: &Hints { orphans: young, ..Default::default() },
            managed_cluster: None,
            goal,
            approvals: &Approvals::default(),
            dry_run: false,
            promised: &[],
            clock,
        };
        let report = execute::run(&self.cluster, &record, task, Vec::new()).await;
        if !report.changes.is_empty() {
            let names = first_few(report.changes.iter().map(|change| describe(&change.object)).collect());
            tracing::info!("took back what was created too late for the Composition's deletion: {names}");
        }
        if report.faults.iter().any(Option::is_some) {
            return Err(RetractError::Remove);
        }
        Ok(())
    }

    async fn creation_time(&self, object: &ObjectRef) -> Result<Option<Timestamp>, Error> {
        let Some(resource) = self.cluster.resolve_any(&object.kind).await? else { return Ok(None) };
        let live = self.cluster.get_metadata(&resource.path(&object.namespace, &object.name)).await?;
        Ok(live.and_then(|live| text(&live, "/metadata/creationTimestamp").parse().ok()))
    }
}

/// The fence of a retraction, which is current only while no Composition has the name. A namesake would have the same
/// marks, and may want the objects.
struct GoneComposition<'a> {
    home: &'a Cluster,
    owner: &'a Owner,
    history: History,
}

impl Record for GoneComposition<'_> {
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
