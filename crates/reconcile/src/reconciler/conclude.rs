//! Writes down how a reconcile ended: the slices' states, and then the Composition's status or its finalizer.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rondo_api::messages::{EventData, EventType, ObjectRef, Receipt};
use rondo_api::{Cause, Composition, ResourceSlice, ResourceState};
use rondo_objects::identity::{self, Key, version_number};
use rondo_objects::meta;
use rondo_objects::target::{LOCAL, Target, managed_cluster};
use rondo_slices::states::{self, ChangedStates};
use rondo_slices::{generated, packing};
use rondo_status::eno::left_ready_by_eno;
use rondo_store::generated::GeneratedSecret;
use rondo_store::records;

use super::events::{self, Announcement, Announcer};
use super::{AttemptEnd, ReconcileError};
use crate::execute::Clusters;
use crate::plan::{Conclusion, Report, still_applies};

/// Only a few slices are written at a time, so that a large synthesis leaves the server and the client to others too.
const CONCURRENT_SLICE_WRITES: usize = 4;

/// Records the end of a reconcile in the cluster that holds the Compositions, and announces it.
pub struct Recorder<'a> {
    pub clusters: Clusters<'a>,
    pub clock: &'a dyn Fn() -> Timestamp,
    pub announcer: &'a dyn Announcer,
}

impl Recorder<'_> {
    /// Records why the objects could not be reconciled. `check` is the health check that a rollout has asked for.
    pub async fn blocked(
        &self,
        composition: &Composition,
        cause: Cause,
        check: &str,
    ) -> Result<AttemptEnd, ReconcileError> {
        let conclusion = Conclusion::blocked(cause, self.part_id(composition), check);
        self.write_status(composition, &conclusion, &ChangedStates::default(), &Report::default(), String::new()).await
    }

    /// Lets a Composition go although its objects are out of reach.
    pub async fn abandoned(
        &self,
        composition: Composition,
        objects: &[ObjectRef],
    ) -> Result<AttemptEnd, ReconcileError> {
        self.remove_finalizer(composition, events::abandoned(objects)).await
    }

    /// Records what became of the objects.
    pub async fn reconciled(
        &self,
        composition: Composition,
        slices: Vec<ResourceSlice>,
        mut report: Report,
    ) -> Result<AttemptEnd, ReconcileError> {
        report.mask();
        self.announcer.announce(Announcement::Changes(&report)).await;
        self.announce_drift(&composition, &report).await;

        if report.ends(&composition) {
            self.discard_generated_values(&composition, &report).await?;
            return self.remove_finalizer(composition, events::change_set(&report)).await;
        }

        let end = self.write_states_and_status(&composition, &slices, &report).await;
        // The next reconcile finds these objects unchanged, and would not tell of them.
        if end.is_err() || report.superseded {
            self.announce_progress(&composition, &composition, &report).await;
        }
        end
    }

    async fn write_states_and_status(
        &self,
        composition: &Composition,
        slices: &[ResourceSlice],
        report: &Report,
    ) -> Result<AttemptEnd, ReconcileError> {
        let mut in_composition = ChangedStates::default();
        let mut in_slices = Vec::new();
        for (slice, changed) in slices.iter().zip(report.states(slices)) {
            match changed {
                Some(changed) if states::are_in_composition(slice) => {
                    in_composition.insert(slice, &changed).map_err(ReconcileError::EncodeStates)?;
                    in_slices.push((slice, None));
                }
                changed => in_slices.push((slice, changed)),
            }
        }
        let slice_version = self.write_slices(in_slices, report).await?.to_string();

        let mut end = AttemptEnd::Superseded;
        if !report.superseded {
            let conclusion = Conclusion::of(report, composition, slices, (self.clock)());
            end = self.write_status(composition, &conclusion, &in_composition, report, slice_version).await?;
        }
        // The outcome no longer counts, but the next reconcile has to know what this one has done to the objects.
        if matches!(end, AttemptEnd::Superseded) && !in_composition.is_empty() {
            self.write_only_states(composition, &in_composition).await?;
        }
        Ok(end)
    }

    /// Writes the states that changed, and returns the newest version among the slices.
    async fn write_slices(
        &self,
        slices: Vec<(&ResourceSlice, Option<Vec<ResourceState>>)>,
        report: &Report,
    ) -> Result<u64, ReconcileError> {
        let write = async |(slice, states): (&ResourceSlice, Option<_>)| -> Result<u64, ReconcileError> {
            let Some(states) = states else { return Ok(version_number(meta::version(&slice.metadata))) };
            let status = packing::status(slice, states).map_err(ReconcileError::EncodeStates)?;
            match records::write_states(self.clusters.home, &slice.metadata, status).await {
                Err(error) if report.superseded && matches!(error.code(), 404 | 409) => Ok(0),
                written => Ok(written?),
            }
        };
        let versions = stream::iter(slices).map(write).buffer_unordered(CONCURRENT_SLICE_WRITES);
        versions.try_fold(0, async |newest, version| Ok(version.max(newest))).await
    }

    async fn write_only_states(&self, before: &Composition, states: &ChangedStates) -> Result<(), ReconcileError> {
        let change = |next: &mut Composition| states.record(before, next);
        records::update_status_at(self.clusters.home, before.clone(), self.clock, change).await?;
        Ok(())
    }

    async fn write_status(
        &self,
        before: &Composition,
        conclusion: &Conclusion,
        states: &ChangedStates,
        report: &Report,
        slice_version: String,
    ) -> Result<AttemptEnd, ReconcileError> {
        let is_all_local = self.part_id(before).is_empty()
            && self.clusters.targets.of(before) == Target::Home
            && before.status.target.parts.is_empty();
        let change = |next: &mut Composition| {
            if is_all_local && conclusion.has_reached_target() && next.status.target.cluster.is_empty() {
                next.status.target.cluster = LOCAL.into();
            }
            conclusion.record(before, next, (self.clock)()) && states.record(before, next)
        };
        let after = if left_ready_by_eno(before) && conclusion.is_only_ready() {
            Some(before.clone())
        } else {
            records::update_status_at(self.clusters.home, before.clone(), self.clock, change).await?
        };
        self.announce_progress(before, after.as_ref().unwrap_or(before), report).await;

        let Some(after) = after else { return Ok(AttemptEnd::Superseded) };
        Ok(AttemptEnd::Recorded(Receipt {
            job: identity::job(&after, identity::current_uuid(&after)),
            composition_version: meta::version(&after.metadata).into(),
            slice_version,
            retry: conclusion.retry,
            unsettled: report.unsettled.clone(),
            ..Default::default()
        }))
    }

    /// Deletes the generated values of a Composition that has nothing left. Without the right to, this leaves them.
    async fn discard_generated_values(&self, composition: &Composition, report: &Report) -> Result<(), ReconcileError> {
        if composition.status.generated.is_empty() || generated::is_still_needed(composition, &report.entries) {
            return Ok(());
        }
        let Clusters { home, targets, .. } = self.clusters;
        let discard = async { GeneratedSecret::read(home, targets.tenancy(), composition).await?.delete().await };
        match discard.await {
            Err(error) if error.code() == 403 => tracing::warn!("the generated values stay: {error}"),
            deleted => deleted?,
        }
        Ok(())
    }

    /// Removes the finalizer of a Composition that has nothing left.
    async fn remove_finalizer(
        &self,
        mut composition: Composition,
        data: EventData,
    ) -> Result<AttemptEnd, ReconcileError> {
        let home = self.clusters.home;
        let synthesis = &composition.status.current_synthesis.clone().unwrap_or_default();
        while let Err(error) = records::set_finalizer::<Composition>(home, &composition.metadata, false).await {
            if !matches!(error.code(), 404 | 409) {
                return Err(error.into());
            }
            let fresh = records::get::<Composition>(home, &Key::of(&composition.metadata)).await?;
            let Some(fresh) = fresh.filter(|fresh| still_applies(&composition, fresh)) else {
                return Ok(AttemptEnd::Superseded);
            };
            // The Composition has not changed, so another try would fail in the same way.
            if fresh.metadata.resource_version == composition.metadata.resource_version {
                return Err(error.into());
            }
            composition = fresh;
        }

        let composition = &composition;
        self.announcer.announce(Announcement::Event { kind: EventType::Deleted, composition, synthesis, data }).await;
        Ok(AttemptEnd::Recorded(Receipt { job: identity::job(composition, &synthesis.uuid), ..Default::default() }))
    }

    async fn announce_progress(&self, before: &Composition, after: &Composition, report: &Report) {
        let Some(earlier) = &before.status.current_synthesis else { return };
        let Some(synthesis) = &after.status.current_synthesis else { return };
        for (kind, data) in events::progress(earlier, synthesis, report) {
            self.announcer.announce(Announcement::Event { kind, composition: after, synthesis, data }).await;
        }
    }

    async fn announce_drift(&self, composition: &Composition, report: &Report) {
        let Some(synthesis) = &composition.status.current_synthesis else { return };
        for drifted in report.drifted.iter().take(events::MAX_LISTED) {
            for announcement in events::drift(composition, synthesis, drifted) {
                self.announcer.announce(announcement).await;
            }
        }
    }

    fn part_id(&self, composition: &Composition) -> &str {
        self.clusters.settings.part_id(managed_cluster(composition))
    }
}
