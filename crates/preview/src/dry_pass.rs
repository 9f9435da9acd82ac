//! Does the slicer's work in memory, and the applier's in dry runs.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use rondo_api::messages::Hints;
use rondo_api::{Composition, Decision, ObjectMeta, ResourceSlice, reasons};
use rondo_cluster::Path;
use rondo_commit::{Commit, Proposal};
use rondo_inspect::status::has_unmarked_secrets;
use rondo_manifest::policy;
use rondo_objects::identity::{self, Key, describe};
use rondo_objects::target::{Target, managed_cluster};
use rondo_objects::{kinds, meta, selector, stateful_set};
use rondo_reconcile::deletion::{self, Circumstances};
use rondo_reconcile::execute::{Clusters, Live};
use rondo_reconcile::gate::Approvals;
use rondo_reconcile::plan;
use rondo_reconcile::plan::{Action, Change, Goal, Report, Task};
use rondo_slices::conceal::{conceal, conceal_all, essence};
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_slices::stored;
use rondo_slices::synthesized::Synthesized;
use rondo_status::inputs;
use rondo_store::records;
use serde::Deserialize;

use super::affected::{Candidate, CompositionAction};
use super::live::{CompositionPreview, ObjectChange, Preview};
use super::{Diagnostic, side_effects, volumes};

/// A function's output, with the Composition as it would be while that synthesis is in flight.
pub(super) struct Uncommitted {
    pub composition: Composition,
    pub output: Synthesized,
}

impl Preview<'_> {
    /// Adds to `forecast` what a pass would do: over a new `output`, or else over the current slices.
    pub(super) async fn dry_pass(
        &self,
        candidate: &Candidate,
        output: Option<Uncommitted>,
        mut mask: Mask,
        forecast: &mut CompositionPreview,
    ) -> Result<()> {
        let mut composition = candidate.composition.clone();
        let current = composition.status.current_synthesis.as_ref();
        let (mut slices, missing) = records::slices(&self.home, &composition, current).await?;
        if !missing.is_empty() {
            forecast.notes.push("a slice is missing, so more may be pruned than is shown".into());
        }
        // The old objects hold the old secret values, which only their manifests can name.
        let old = self.entries(&composition, &slices);
        entry::learn_secrets(&mut mask, &old);
        if old.iter().any(|entry| entry.stored.content.as_ref().is_ok_and(|content| !content.sealed)) {
            self.learn_old_inputs(candidate, &mut mask).await?;
        }
        // A past revision may have read Secrets that no ref names any more.
        let own = selector::pick_synthesizer(&composition.spec.synthesizer, &self.old_synthesizers).ok();
        let history = own.and_then(|own| self.histories.get(own.metadata.name.as_ref()?)).cloned().unwrap_or_default();
        let unmarked =
            self.rollback.or(self.candidate).is_some() && has_unmarked_secrets(&composition, &old, own, &history);
        forecast
            .notes
            .extend(unmarked.then(|| "all values are hidden, because nothing records which are secret".into()));
        let unopened: HashSet<_> = (old.iter().map(|entry| &entry.stored))
            .filter_map(|old| old.content.is_err().then_some((&old.object.kind.kind, &old.object.name)))
            .collect();
        if !unopened.is_empty() {
            forecast.notes.push("the sealing key cannot be read, so the values of sealed objects are hidden".into());
        }
        if let Some(output) = output {
            (composition, slices) = self.commit(output, slices).await?;
        }

        let clusters = Clusters {
            home: &self.home,
            targets: &self.targets,
            settings: &self.config.apply,
            field_manager: &self.config.field_manager,
            left_by_eno: &self.left_by_eno,
        };
        let failed = |fault: plan::Fault| anyhow!(fault.cause.message);
        let (cluster, owner) = clusters.target(&composition).await.map_err(failed)?;
        rondo_reconcile::execute::check_eno_target(&cluster, &self.config.apply, &composition, &owner, &old)
            .await
            .map_err(failed)?;
        let mut hints = Hints::default();
        let goal = if candidate.action == CompositionAction::Deleted {
            composition.metadata.deletion_timestamp = Some(meta::stamp(Timestamp::now()));
            let kinds = &composition.status.target.kinds;
            if managed_cluster(&composition).is_none() {
                hints.strays =
                    rondo_reconcile::execute::labelled(&cluster, kinds, &owner.set, &owner.key.namespace).await?;
            }
            // Unless its Symphony is among what is deleted, that stays.
            let owner = meta::controller(&composition.metadata, "Symphony");
            let symphony = owner.map(|owner| ObjectMeta { uid: Some(owner.uid.clone()), ..Default::default() });
            let around = Circumstances { symphony, ..Default::default() };
            deletion::goal(&composition.metadata, &around).map_err(|why| anyhow!(why.message))?
        } else {
            Goal::Apply(policy::of_composition(&composition, self.config.prune_limit)?)
        };
        let at_home = self.targets.of(&composition) == Target::Home;
        let promised = if at_home { self.promised.borrow().clone() } else { Vec::new() };
        let record = Live::new(clusters, &composition, Instant::now(), self.keys.clone());
        let (view, context) = (meta::cel_view(&composition), meta::context(&composition));
        let task = Task {
            settings: &self.config.apply,
            owner: &owner,
            composition: &view,
            context: &context,
            synthesis: identity::current_uuid(&composition),
            hash_key: rondo_slices::codec::Cipher::hash_key(&*self.keys),
            hints: &hints,
            managed_cluster: managed_cluster(&composition),
            goal,
            approvals: &Approvals::of(&composition),
            dry_run: true,
            promised: &promised,
            clock: &Timestamp::now,
        };
        let mut report =
            rondo_reconcile::execute::run(&cluster, &record, task, self.entries(&composition, &slices)).await;
        self.tell_obstacles(&report, &mask, forecast);
        // Whoever will be asked to approve a deletion needs to see it.
        let approvable = report.held.iter().filter(|held| held.only != Some(Decision::Keep));
        let held: HashSet<String> = approvable.map(|held| held.object.clone()).collect();
        if !held.is_empty() {
            let approved = Task { approvals: &Approvals::assuming_all(), ..task };
            report =
                rondo_reconcile::execute::run(&cluster, &record, approved, self.entries(&composition, &slices)).await;
        }

        let created = report.changes.iter().filter(|change| at_home && change.action == Action::Created);
        let containers = created.filter(|change| identity::is_container(&change.object.kind));
        self.promised.borrow_mut().extend(containers.filter_map(|change| Some(change.view.as_ref()?.after.clone())));

        let show = |Change { object, action, view, .. }: Change| {
            let (mut before, mut after) =
                view.map(|view| (essence(view.before), essence(view.after))).unwrap_or_default();
            match unmarked || unopened.contains(&(&object.kind.kind, &object.name)) {
                true => conceal_all(&mut before, &mut after),
                false => conceal(&mut before, &mut after, &mask),
            }
            ObjectChange { held: held.contains(&describe(&object)), object, action, before, after }
        };
        forecast.changes = report.changes.into_iter().filter(|one| one.action != Action::Unchanged).map(show).collect();
        if managed_cluster(&composition).is_none() {
            let lost = |change: &&ObjectChange| {
                change.action == Action::Deleted
                    || change.action == Action::Recreated && kinds::is_claim(&change.object.kind)
            };
            let lost = Vec::from_iter(forecast.changes.iter().filter(lost).map(|change| change.object.clone()));
            forecast.volumes = volumes::taken_by(&cluster, &lost, &mut forecast.notes).await;
            for volume in &mut forecast.volumes {
                if held.contains(&format!("PersistentVolumeClaim {}/{}", volume.namespace, volume.name)) {
                    volume.message.push_str("; it waits for approval");
                }
            }
            let shrinks = |one: &&ObjectChange| {
                kinds::is_stateful_set(&one.object.kind) && stateful_set::sheds_claims(&one.before, &one.after)
            };
            let shrunk = forecast.changes.iter().filter(shrinks);
            forecast.notes.extend(
                shrunk.map(|one| {
                    format!("{} shrinks, and deletes the claims of the pods that go", describe(&one.object))
                }),
            );
            forecast.notes.extend(side_effects::swept_along(&cluster, &forecast.changes).await?);
            forecast
                .notes
                .extend(self.affected_readers(if at_home { &forecast.changes } else { &[] }, forecast.action).await?);
        }
        Ok(())
    }

    /// A slice in clear does not say which of its values came from a Secret, so those that were bound are read.
    async fn learn_old_inputs(&self, Candidate { composition, source, .. }: &Candidate, mask: &mut Mask) -> Result<()> {
        let before = source.and_then(|index| Composition::deserialize(&self.overlay.before[index]).ok());
        let before = before.filter(|before| before.metadata.uid == composition.metadata.uid);
        let composition = before.as_ref().unwrap_or(composition);
        let synthesizer = selector::pick_synthesizer(&composition.spec.synthesizer, &self.old_synthesizers);
        let refs = synthesizer.iter().flat_map(|synthesizer| &synthesizer.spec.refs);
        for reference in refs.filter(|reference| identity::is_kind(&inputs::kind(reference), "", "Secret")) {
            let Some(Key { namespace, name }) =
                inputs::bound(reference, composition).filter(|key| !key.name.is_empty())
            else {
                continue;
            };
            let secret = self.home.get(&Path::collection("v1", "secrets", &namespace).named(&name)).await?;
            mask.learn(&secret.unwrap_or_default());
        }
        Ok(())
    }

    fn entries(&self, composition: &Composition, slices: &[ResourceSlice]) -> Vec<Entry> {
        stored::read(slices, &*self.keys, &identity::job(composition, ""))
            .objects
            .into_iter()
            .map(Entry::from)
            .collect()
    }

    /// Does the slicer's commit in memory. Returns the Composition with its new current synthesis, and that one's slices.
    async fn commit(
        &self,
        Uncommitted { mut composition, output }: Uncommitted,
        current_slices: Vec<ResourceSlice>,
    ) -> Result<(Composition, Vec<ResourceSlice>)> {
        let job = identity::job(&composition, &self.uuid);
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

    /// What would fail or wait. Readiness is left out, since a dry run says nothing of it.
    fn tell_obstacles(&self, report: &Report, mask: &Mask, forecast: &mut CompositionPreview) {
        for (index, (Entry { stored, .. }, fault)) in report.entries.iter().zip(&report.faults).enumerate() {
            let say =
                |text: &str| mask.hide(&format!("{}: {}", describe(&stored.object), text.replace(&self.uuid, "UUID")));
            match fault {
                Some(fault) if report.undecided.contains(&index) => {
                    forecast.notes.push(say(&format!("{}; that waits for `rondo approve`", fault.message)))
                }
                Some(fault) if stored.state.reconciled || fault.reason == reasons::WAITING_FOR_OBJECTS => {
                    forecast.notes.push(say(&fault.message))
                }
                Some(fault) => forecast.faults.push(Diagnostic::new(None, "", say(&fault.message))),
                None if !stored.state.reconciled && !stored.state.waiting.is_empty() => {
                    forecast.notes.push(say(&stored.state.waiting));
                }
                None => {}
            }
        }
    }
}
