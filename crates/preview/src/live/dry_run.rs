//! Does the slicer's work in memory, and the applier's in dry runs.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use rondo_api::messages::Hints;
use rondo_api::{Composition, Decision, ObjectMeta, ResourceSlice, reasons};
use rondo_cluster::Cluster;
use rondo_commit::{Commit, Proposal};
use rondo_manifest::marks::Owner;
use rondo_manifest::policy;
use rondo_objects::identity::{self, describe};
use rondo_objects::meta;
use rondo_objects::target::{Target, managed_cluster};
use rondo_reconcile::deletion::{self, Circumstances};
use rondo_reconcile::execute::{self, Clusters, Live};
use rondo_reconcile::gate::Approvals;
use rondo_reconcile::plan::{Action, Change, Fault, Goal, Report, Task};
use rondo_slices::codec::Cipher;
use rondo_slices::conceal::essence;
use rondo_slices::entry::Entry;
use rondo_slices::mask::Mask;
use rondo_slices::stored;
use rondo_store::records;

use super::affected::Candidate;
use super::redaction::Redaction;
use super::synthesis::Uncommitted;
use super::{CompositionAction, CompositionPreview, ObjectChange, Preview};
use crate::Diagnostic;

/// A reconcile that is ready to be tried.
struct DryReconcile<'a> {
    composition: &'a Composition,
    slices: &'a [ResourceSlice],
    target: &'a Cluster,
    owner: &'a Owner,
    goal: Goal,
    hints: Hints,
}

/// What a reconcile would do.
struct DryOutcome {
    /// The changes, including those that would follow an approval.
    changes: Vec<Change>,
    /// The descriptions of the objects whose deletion would wait for approval.
    held: HashSet<String>,
}

impl Preview<'_> {
    /// Adds to `preview` what a reconcile would do with a new `output`, or else with the current slices.
    pub(super) async fn dry_run(
        &self,
        candidate: &Candidate,
        output: Option<Uncommitted>,
        mask: Mask,
        preview: &mut CompositionPreview,
    ) -> Result<()> {
        let mut composition = candidate.composition.clone();
        let current = composition.status.current_synthesis.as_ref();
        let (mut slices, missing) = records::slices(&self.home, &composition, current).await?;
        if !missing.is_empty() {
            preview.notes.push("a slice is missing, so more may be pruned than is shown".into());
        }
        let current_entries = self.entries(&composition, &slices);
        let redaction = self.redaction(candidate, &current_entries, mask).await?;
        redaction.explain(&mut preview.notes);

        if let Some(output) = output {
            (composition, slices) = self.commit_in_memory(output, slices).await?;
        }

        let (target, owner) = self.connect_to_target(&composition, &current_entries).await?;
        let mut hints = Hints::default();
        let goal = if candidate.action == CompositionAction::Deleted {
            composition.metadata.deletion_timestamp = Some(meta::stamp(Timestamp::now()));
            if managed_cluster(&composition).is_none() {
                let kinds = &composition.status.target.kinds;
                hints.orphans = execute::labelled(&target, kinds, &owner.set, &owner.key.namespace).await?;
            }
            deletion_goal(&composition)?
        } else {
            Goal::Apply(policy::of_composition(&composition, self.config.prune_limit)?)
        };

        let reconcile =
            DryReconcile { composition: &composition, slices: &slices, target: &target, owner: &owner, goal, hints };
        let DryOutcome { changes, held } = self.reconcile(reconcile, &redaction.mask, preview).await;
        if self.applies_at_home(&composition) {
            self.promise_new_containers(&changes);
        }
        preview.changes = changes
            .into_iter()
            .filter(|change| change.action != Action::Unchanged)
            .map(|change| redacted(change, &held, &redaction))
            .collect();

        // A cluster that is reached through ManifestWorks cannot be asked about side effects.
        if managed_cluster(&composition).is_none() {
            self.add_side_effects(&composition, &target, &held, preview).await?;
        }
        Ok(())
    }

    pub(super) fn applies_at_home(&self, composition: &Composition) -> bool {
        self.targets.of(composition) == Target::Home
    }

    fn clusters(&self) -> Clusters<'_> {
        Clusters {
            home: &self.home,
            targets: &self.targets,
            settings: &self.config.apply,
            field_manager: &self.config.field_manager,
            left_by_eno: &self.left_by_eno,
        }
    }

    fn entries(&self, composition: &Composition, slices: &[ResourceSlice]) -> Vec<Entry> {
        let inventory = stored::read(slices, &*self.keys, &identity::job(composition, ""));
        inventory.objects.into_iter().map(Entry::from).collect()
    }

    /// Returns the Composition with its new current synthesis, and the slices of that synthesis.
    async fn commit_in_memory(
        &self,
        uncommitted: Uncommitted,
        current_slices: Vec<ResourceSlice>,
    ) -> Result<(Composition, Vec<ResourceSlice>)> {
        let Uncommitted { mut composition, output } = uncommitted;
        let job = identity::job(&composition, &self.synthesis_uuid);
        let proposal = Proposal {
            composition: &composition,
            job: &job,
            run: &output.run,
            manifests: output.manifests,
            current_slices,
            seal_secrets: self.config.seal_secrets,
        };
        let commit = Commit::prepare(&self.home, &self.keys, proposal).await?;
        ensure!(commit.apply_to(&mut composition, Timestamp::now()), "the Composition takes no new synthesis");
        Ok((composition, commit.into_slices()))
    }

    async fn connect_to_target(&self, composition: &Composition, current: &[Entry]) -> Result<(Cluster, Owner)> {
        let to_error = |fault: Fault| anyhow!(fault.cause.message);
        let (target, owner) = self.clusters().target(composition).await.map_err(to_error)?;
        execute::check_eno_target(&target, &self.config.apply, composition, &owner, current).await.map_err(to_error)?;
        Ok((target, owner))
    }

    /// Runs the applier in dry runs. What would fail or wait goes to `preview`.
    async fn reconcile(
        &self,
        reconcile: DryReconcile<'_>,
        mask: &Mask,
        preview: &mut CompositionPreview,
    ) -> DryOutcome {
        let DryReconcile { composition, slices, target, owner, goal, hints } = reconcile;
        let promised =
            if self.applies_at_home(composition) { self.promised_containers.borrow().clone() } else { Vec::new() };
        let record = Live::new(self.clusters(), composition, Instant::now(), self.keys.clone());
        let task = Task {
            settings: &self.config.apply,
            owner,
            composition: &meta::cel_view(composition),
            context: &meta::context(composition),
            synthesis: identity::current_uuid(composition),
            hash_key: Cipher::hash_key(&*self.keys),
            hints: &hints,
            managed_cluster: managed_cluster(composition),
            goal,
            approvals: &Approvals::of(composition),
            dry_run: true,
            promised: &promised,
            clock: &Timestamp::now,
        };
        let mut report = execute::run(target, &record, task, self.entries(composition, slices)).await;
        self.add_obstacles(&report, mask, preview);

        // Whoever will be asked to approve a deletion needs to see it, so a second run assumes the approval.
        let approvable = report.held.iter().filter(|held| held.only != Some(Decision::Keep));
        let held: HashSet<String> = approvable.map(|held| held.object.clone()).collect();
        if !held.is_empty() {
            let approved = Task { approvals: &Approvals::assuming_all(), ..task };
            report = execute::run(target, &record, approved, self.entries(composition, slices)).await;
        }
        DryOutcome { changes: report.changes, held }
    }

    /// Adds what would fail or wait. Readiness is left out, since a dry run says nothing about it.
    fn add_obstacles(&self, report: &Report, mask: &Mask, preview: &mut CompositionPreview) {
        for (index, (entry, fault)) in report.entries.iter().zip(&report.faults).enumerate() {
            let state = &entry.stored.state;
            let about_object = |message: &str| {
                let message = message.replace(&self.synthesis_uuid, "UUID");
                mask.hide(&format!("{}: {message}", describe(&entry.stored.object)))
            };
            match fault {
                Some(fault) if report.undecided.contains(&index) => {
                    preview.notes.push(about_object(&format!("{}; that waits for `rondo approve`", fault.message)));
                }
                Some(fault) if state.reconciled || fault.reason == reasons::WAITING_FOR_OBJECTS => {
                    preview.notes.push(about_object(&fault.message));
                }
                Some(fault) => preview.faults.push(Diagnostic::general(about_object(&fault.message))),
                None if !state.reconciled && !state.waiting.is_empty() => {
                    preview.notes.push(about_object(&state.waiting));
                }
                None => {}
            }
        }
    }

    /// Lets later rounds assume the Namespaces and CRDs that these changes would create.
    fn promise_new_containers(&self, changes: &[Change]) {
        for change in changes {
            if change.action == Action::Created
                && identity::is_container(&change.object.kind)
                && let Some(view) = &change.view
            {
                self.promised_containers.borrow_mut().push(view.after.clone());
            }
        }
    }
}

/// What the applier would do with the objects of a deleted Composition.
fn deletion_goal(composition: &Composition) -> Result<Goal> {
    // The Symphony is taken to stay. If it is deleted too, the preview has marked the Composition with a label.
    let symphony = meta::controller(&composition.metadata, "Symphony")
        .map(|owner| ObjectMeta { uid: Some(owner.uid.clone()), ..Default::default() });
    let circumstances = Circumstances { symphony, ..Default::default() };
    deletion::goal(&composition.metadata, &circumstances).map_err(|cause| anyhow!(cause.message))
}

fn redacted(change: Change, held: &HashSet<String>, redaction: &Redaction) -> ObjectChange {
    let Change { object, action, view, .. } = change;
    let (mut before, mut after) = view.map(|view| (essence(view.before), essence(view.after))).unwrap_or_default();
    redaction.apply(&object, &mut before, &mut after);
    ObjectChange { held: held.contains(&describe(&object)), object, action, before, after }
}
