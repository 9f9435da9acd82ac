//! Everything that the applier does for one message, with no bus and no actor. The simulation calls the same code.
//!
//! [`Reconciler::reconcile`] reads the Composition and takes these steps, each in its own module:
//!
//! 1. `slots` waits for the tenant's turn.
//! 2. `load` works out the goal, and reads the objects from the slices.
//! 3. `target` connects to the cluster that the objects go to, and checks that it is the right one.
//! 4. [`crate::execute::run`] applies, prunes and repairs.
//! 5. `conclude` writes the slices' states, and then the status or the finalizer.
//!
//! If the Composition changes meanwhile, the steps start over. Afterwards [`Reconciler::retract`] takes back objects
//! that were created after the Composition had gone.

mod conclude;
mod deletion_goal;
mod events;
mod load;
mod retract;
mod slots;
mod target;

use std::time::Duration;

use jiff::Timestamp;
use rondo_api::messages::{ApplyWork, Hints, ObjectRef, Receipt};
use rondo_api::{Cause, Composition, Severity, reasons};
use rondo_manifest::policy::PruneLimit;
use rondo_objects::selector::Shard;
use rondo_objects::target::managed_cluster;
use rondo_objects::words::cause;
use rondo_objects::{identity, meta};
use rondo_pacing::Rate;
use rondo_slices::codec::{Cipher, Unreadable};
use rondo_slices::unwritten;
use rondo_status::dependencies;
use rondo_store::records;
use rondo_store::sealing::Sealing;
use tokio::time::Instant;

use self::conclude::Recorder;
pub use self::deletion_goal::UninstallChecks;
pub use self::events::{Announcement, Announcer};
use self::load::{Loaded, Loader};
use self::retract::Retraction;
pub use self::retract::UnrecordedObjects;
pub use self::slots::ReconcileSlots;
use self::target::{ReachedTarget, TargetFinder};
use crate::execute::{self, Clusters, Live};
use crate::plan::{Goal, Report, Task};

/// How often a reconcile starts over for a newer synthesis before its message goes to the back of the queue.
const MAX_ATTEMPTS: usize = 3;

/// Reconciles Compositions. Everything that outlives one message is borrowed, so this is cheap to make.
#[derive(Clone, Copy)]
pub struct Reconciler<'a> {
    /// The cluster that holds the Compositions, their targets, and how objects are applied there.
    pub clusters: Clusters<'a>,
    /// The keys that open sealed manifests.
    pub sealing: &'a Sealing,
    /// Bounds how many Compositions are reconciled at once.
    pub slots: &'a ReconcileSlots,
    /// Shared by the deletions that are under way.
    pub uninstall_checks: &'a UninstallChecks,
    /// The Compositions to look after.
    pub shard: &'a Shard,
    /// The prune limit of Compositions that name none.
    pub prune_limit: PruneLimit,
    /// How long a deletion waits for credentials that went with their namespace.
    pub release_deadline: Duration,
    /// The limit on requests about objects in the default target.
    pub object_rate: Option<&'a Rate>,
    /// The time of day, for stamps and deadlines. Ages are measured on tokio's clock.
    pub clock: &'a dyn Fn() -> Timestamp,
    /// Is given events and metrics as they come up.
    pub announcer: &'a dyn Announcer,
}

/// Why a message has to come again. Whatever concerns only the Composition or its target goes to its status instead.
#[derive(Debug, thiserror::Error)]
pub enum ReconcileError {
    /// No slot became free, or the Composition kept changing.
    #[error("the applier is busy")]
    Busy,
    /// A request to the cluster that holds the Compositions failed.
    #[error(transparent)]
    HomeCluster(#[from] rondo_cluster::Error),
    /// The thread that decodes large slices did not finish.
    #[error(transparent)]
    DecodeSlices(tokio::task::JoinError),
    /// The states of a slice could not be encoded.
    #[error(transparent)]
    EncodeStates(Unreadable),
}

/// How one attempt at a reconcile ended.
enum AttemptEnd {
    /// The result is recorded.
    Recorded(Receipt),
    /// The Composition changed meanwhile.
    Superseded,
}

/// Why an attempt stopped before it came to the objects.
enum EarlyStop {
    /// The cause goes to the status.
    Blocked(Cause),
    /// The credentials are gone for good, so these objects are left where they are.
    Abandon(Vec<ObjectRef>),
    /// The Composition changed meanwhile.
    Superseded,
    /// Nothing can be recorded.
    Failed(ReconcileError),
}

impl EarlyStop {
    /// A write that the server refuses would be refused again and again, so the status has to tell of it.
    fn after_failure_to_record(error: ReconcileError) -> Self {
        match error {
            ReconcileError::HomeCluster(refusal) if refusal.severity() == Severity::Stalled => {
                let message = format!("cannot record what became of the objects: {refusal}");
                Self::Blocked(cause(reasons::WRITE_REFUSED, Severity::Stalled, message))
            }
            other => Self::Failed(other),
        }
    }
}

impl From<rondo_cluster::Error> for EarlyStop {
    fn from(error: rondo_cluster::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl Reconciler<'_> {
    /// Takes one Composition as far as it can go without waiting, and returns the receipt for the watcher.
    ///
    /// The caller holds the Composition's lock. However this ends, `unrecorded` has to be given to [`Self::retract`]
    /// afterwards.
    pub async fn reconcile(
        &self,
        work: &ApplyWork,
        unrecorded: &mut UnrecordedObjects,
    ) -> Result<Receipt, ReconcileError> {
        for _ in 0..MAX_ATTEMPTS {
            if let AttemptEnd::Recorded(receipt) = self.attempt(work, unrecorded).await? {
                return Ok(Receipt { token: work.token.clone(), ..receipt });
            }
        }
        Err(ReconcileError::Busy)
    }

    /// Removes the objects that [`Self::reconcile`] created too late for their Composition's deletion. This needs no
    /// lock, and as a rule has nothing to do.
    pub async fn retract(&self, unrecorded: UnrecordedObjects) {
        for retraction in unrecorded.0 {
            Box::pin(retraction.run(self.clusters, self.clock)).await;
        }
    }

    async fn attempt(
        &self,
        work: &ApplyWork,
        unrecorded: &mut UnrecordedObjects,
    ) -> Result<AttemptEnd, ReconcileError> {
        let read_at = Instant::now();
        let found = records::get::<Composition>(self.clusters.home, &(&work.job).into()).await?;
        let cleared = self.sealing.open_status(work.unwritten.as_ref(), &work.job).await;
        let is_ours_to_apply = |found: &Composition| {
            dependencies::applicable(&unwritten::counting(cleared.as_ref(), found)) && self.shard.holds(&found.metadata)
        };
        let Some(mut composition) = found.filter(is_ours_to_apply) else {
            return Ok(AttemptEnd::Recorded(Receipt { job: work.job.clone(), ..Default::default() }));
        };

        let target = self.clusters.targets.of(&composition);
        let _slots = self.slots.take(&composition, &target).await.ok_or(ReconcileError::Busy)?;

        match self.reconcile_objects(&mut composition, read_at, work, unrecorded).await {
            Ok(end) => Ok(end),
            Err(EarlyStop::Blocked(cause)) => self.recorder().blocked(&composition, cause, &work.hints.check).await,
            Err(EarlyStop::Abandon(objects)) => self.recorder().abandoned(composition, &objects).await,
            Err(EarlyStop::Superseded) => Ok(AttemptEnd::Superseded),
            Err(EarlyStop::Failed(error)) => Err(error),
        }
    }

    /// `composition` is replaced if its status is written on the way.
    async fn reconcile_objects(
        &self,
        composition: &mut Composition,
        read_at: Instant,
        work: &ApplyWork,
        unrecorded: &mut UnrecordedObjects,
    ) -> Result<AttemptEnd, EarlyStop> {
        let hints = &work.hints;
        let Loaded { goal, approvals, slices, entries, keys } = self.loader().load(composition, work).await?;
        let ReachedTarget { cluster, with_own_rights, owner, labelled } =
            self.target_finder().reach(composition, &entries, hints).await?;

        let record = Live::new(self.clusters, composition, read_at, keys.clone());
        let task = Task {
            settings: self.clusters.settings,
            owner: &owner,
            composition: &meta::cel_view(composition),
            context: &meta::context(composition),
            synthesis: identity::current_uuid(composition),
            hash_key: keys.hash_key(),
            hints: &Hints { orphans: [hints.orphans.as_slice(), &labelled].concat(), ..hints.clone() },
            managed_cluster: managed_cluster(composition),
            goal,
            approvals: &approvals,
            dry_run: false,
            promised: &[],
            clock: self.clock,
        };
        let mut report = execute::run(&cluster, &record, task, entries).await;

        // The namespace has taken the ServiceAccount's rights with it, so what remains is released.
        if report.forbidden
            && let Some(with_own_rights) = with_own_rights
        {
            let Report { entries, changes, .. } = report;
            report = execute::run(&with_own_rights, &record, Task { goal: Goal::Release, ..task }, entries).await;
            report.changes.splice(..0, changes);
        }

        let created = retract::possibly_created(&report);
        let end = self.recorder().reconciled(composition.clone(), slices, report).await;
        let is_recorded = matches!(end, Ok(AttemptEnd::Recorded(_)));
        if !is_recorded && !created.is_empty() && task.managed_cluster.is_none() {
            unrecorded.0.push(Retraction { composition: composition.clone(), cluster, owner, objects: created });
        }
        end.map_err(EarlyStop::after_failure_to_record)
    }

    fn loader(&self) -> Loader<'_> {
        Loader {
            home: self.clusters.home,
            sealing: self.sealing,
            uninstall_checks: self.uninstall_checks,
            default_prune_limit: self.prune_limit,
        }
    }

    fn target_finder(&self) -> TargetFinder<'_> {
        TargetFinder {
            clusters: self.clusters,
            object_rate: self.object_rate,
            release_deadline: self.release_deadline,
            clock: self.clock,
        }
    }

    fn recorder(&self) -> Recorder<'_> {
        Recorder { clusters: self.clusters, clock: self.clock, announcer: self.announcer }
    }
}
