//! Reads what a reconcile is about: its goal, and the objects in the slices.

use std::sync::Arc;

use rondo_api::messages::ApplyWork;
use rondo_api::{Composition, ResourceSlice, Severity, reasons};
use rondo_cluster::Cluster;
use rondo_manifest::policy::{self, PruneLimit};
use rondo_objects::words::cause;
use rondo_objects::{identity, meta};
use rondo_pacing::offload_if_large;
use rondo_slices::entry::Entry;
use rondo_slices::keys::Keys;
use rondo_slices::{check, stored};
use rondo_store::records;
use rondo_store::sealing::Sealing;

use super::deletion_goal::{self, DeletionGoalError, UninstallChecks};
use super::{EarlyStop, ReconcileError};
use crate::gate::Approvals;
use crate::plan::Goal;

/// Reads a Composition's goal and slices.
pub struct Loader<'a> {
    pub home: &'a Cluster,
    pub sealing: &'a Sealing,
    pub uninstall_checks: &'a UninstallChecks,
    pub default_prune_limit: PruneLimit,
}

/// What a reconcile is about.
pub struct Loaded {
    pub goal: Goal,
    pub approvals: Approvals,
    /// The slices without their manifests, which have moved to `entries`.
    pub slices: Vec<ResourceSlice>,
    pub entries: Vec<Entry>,
    pub keys: Arc<Keys>,
}

impl Loader<'_> {
    pub async fn load(&self, composition: &Composition, work: &ApplyWork) -> Result<Loaded, EarlyStop> {
        let (goal, approvals) = self.goal(composition).await?;
        // The watcher asks only once when a slice is lost, so its reconciles have to see that.
        let has_to_notice_losses = !work.is_from_slicer() && !meta::deleting(&composition.metadata);
        let (mut slices, missing) = if has_to_notice_losses {
            records::slices(self.home, composition, composition.status.current_synthesis.as_ref()).await?
        } else {
            records::cached_slices(self.home, composition).await?
        };
        let keys = self.sealing.keys_for(&slices).await.map_err(|error| {
            EarlyStop::Blocked(cause(reasons::APPLY_FAILED, Severity::Retrying, format!("{error:#}")))
        })?;

        let size = stored::decoded_size(&slices);
        let composition = composition.clone();
        let decode = move || {
            let contents = stored::take(&mut slices, &*keys, &identity::job(&composition, ""));
            check::whole(&composition, &slices, &missing, &contents).map_err(EarlyStop::Blocked)?;
            let entries = contents.objects.into_iter().map(Entry::from).collect();
            Ok(Loaded { goal, approvals, slices, entries, keys })
        };
        let decoded = offload_if_large(size, decode).await;
        decoded.map_err(|error| EarlyStop::Failed(ReconcileError::DecodeSlices(error)))?
    }

    async fn goal(&self, composition: &Composition) -> Result<(Goal, Approvals), EarlyStop> {
        let invalid = |error| {
            let message = format!("the Composition's {error}");
            EarlyStop::Blocked(cause(reasons::INVALID_ANNOTATION, Severity::Stalled, message))
        };
        if !meta::deleting(&composition.metadata) {
            let limit = policy::of_composition(composition, self.default_prune_limit).map_err(invalid)?;
            return Ok((Goal::Apply(limit), Approvals::of(composition)));
        }

        policy::check_annotations(&meta::cel_view(composition)).map_err(invalid)?;
        deletion_goal::read(self.home, self.uninstall_checks, composition).await.map_err(|error| match error {
            DeletionGoalError::Blocked(cause) => EarlyStop::Blocked(cause),
            DeletionGoalError::Read(error) => error.into(),
        })
    }
}
