//! Decides, as the watcher would, whether a Composition is owed a synthesis, and runs the function if it is.

use std::cell::RefCell;

use jiff::Timestamp;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Synthesizer, keys, reasons};
use rondo_cluster::Path;
use rondo_functions::snapshots::substitute;
use rondo_functions::{Clusters, Input, RunInputs, Runtimes};
use rondo_objects::identity::{self, Key, is_secret};
use rondo_objects::target::{Target, managed_cluster};
use rondo_objects::{lists, meta, selector};
use rondo_schedule::owed::{self, Surroundings, Trigger};
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{Run, Synthesized};
use rondo_status::{inputs, refresh};
use serde_json::Value;

use super::Preview;
use super::affected::Candidate;
use super::revisions::RevisionChoice;
use crate::Diagnostic;
use crate::trial::Trial;

/// A function's output, with the Composition as it would be while that synthesis is in flight.
pub struct Uncommitted {
    pub composition: Composition,
    pub output: Synthesized,
}

impl Preview<'_> {
    /// The output of the synthesis that would be owed, if there would be one. `mask` learns the secret values on the
    /// way.
    pub(super) async fn synthesize(
        &self,
        candidate: &Candidate,
        mask: &mut Mask,
        notes: &mut Vec<String>,
    ) -> Result<Option<Uncommitted>, Diagnostic> {
        let composition = &candidate.composition;
        let newest = selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers)
            .map_err(|why| Diagnostic::new(candidate.source, "/spec/synthesizer", why))?;
        let RevisionChoice { source, note } = self.choose_revision(composition, newest);
        notes.extend(note);
        if let Some(missing) = &source.missing {
            return Err(Diagnostic::new(candidate.source, "/spec/synthesizer", &missing.message));
        }
        let synthesizer = &*source.synthesizer;
        let trial = Trial { files: &self.overlay.after, composition, source: candidate.source, synthesizer };

        let found = match trial.inputs(Some(&self.home), &self.config.tenancy).await {
            Ok(found) => found,
            // The files are not to blame for an input that was missing before them.
            Err(error) if awaits_inputs(composition) && !self.overlay.changes(candidate.source) => {
                notes.push(not_synthesized(&error.message));
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        self.learn_replaced_inputs(&found, mask);
        let kept =
            substitute(&self.home, &*self.keys, synthesizer, composition, &source.snapshots.numbers(), found).await;
        let found = kept.map_err(|problem| Diagnostic::new(candidate.source, "/spec/bindings", problem.message()))?;
        let revisions: Vec<_> = found.iter().map(|input| inputs::revision_of(&input.key, &input.object)).collect();
        if let Some(why) = inputs::out_of_lockstep(&revisions, synthesizer, composition) {
            notes.push(not_synthesized(&why));
            return Ok(None);
        }

        let surroundings = Surroundings {
            source: &source,
            inputs: &revisions,
            missing: Vec::new(),
            rewound: Vec::new(),
            blocked: None,
        };
        let by_lookup = self.looks_up_files(composition) && refresh::followed(composition).is_some();
        let trigger = owed::trigger(composition, &surroundings).or(by_lookup.then_some(Trigger::InputModified));
        let Some(trigger) = trigger else {
            if meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) == Some("true") {
                notes.push(not_synthesized(&format!("it has {}", keys::IGNORE_SIDE_EFFECTS)));
            }
            return Ok(None);
        };

        let Some(output) = self.run_function(&trial, found, mask, notes).await? else { return Ok(None) };
        let mut in_flight = composition.clone();
        owed::dispatch(&mut in_flight, &source, trigger, &self.synthesis_uuid, Timestamp::now());
        Ok(Some(Uncommitted { composition: in_flight, output }))
    }

    /// The files go to the cluster that holds the Compositions, so only lookups in that cluster can find them.
    fn finds_files(&self, composition: &Composition) -> bool {
        self.targets.of(composition) == Target::Home && managed_cluster(composition).is_none()
    }

    fn looks_up_files(&self, composition: &Composition) -> bool {
        self.finds_files(composition) && self.overlay.changes_lookup(composition)
    }

    /// Where the files replace a Secret that is an input, the live objects still hold its old values.
    fn learn_replaced_inputs(&self, inputs: &[Input], mask: &mut Mask) {
        for input in inputs {
            let kind = identity::subject(&input.object, "").kind;
            if let Some((index, _)) = self.overlay.after.find(&kind, &Key::of_live(&input.object)) {
                mask.learn(self.overlay.before(index));
            }
        }
    }

    /// Returns `None` if the whole synthesis awaits a value.
    async fn run_function(
        &self,
        trial: &Trial<'_>,
        inputs: Vec<Input>,
        mask: &mut Mask,
        notes: &mut Vec<String>,
    ) -> Result<Option<Synthesized>, Diagnostic> {
        if self.has_new_image(trial.synthesizer) {
            let image = &trial.synthesizer.spec.image;
            notes.push(format!("this is what the command does on this machine; {image} was not run"));
        }

        let job = identity::job(trial.composition, &self.synthesis_uuid);
        let generated = trial.generated(Some(&self.home), &self.config.tenancy).await?;
        let mut run = Run::default();
        let replaced = RefCell::new(Vec::new());
        let with_files = |object: &ObjectRef, live: Option<Value>| {
            replaced.borrow_mut().extend(live.iter().flat_map(lists::each).filter(|one| is_secret(one)).cloned());
            self.overlay.after.look_up(object, live)
        };
        let mut runtimes = self.runtimes(trial).await;
        if self.finds_files(trial.composition) {
            runtimes.files = Some(&with_files);
        }
        let outcome = trial.call(&runtimes, &job, RunInputs { inputs, generated }, &mut run, mask).await;
        // The live objects still hold the old values of a Secret that the files replace.
        for secret in replaced.borrow().iter() {
            mask.learn(secret);
        }

        // The warnings are shown even if the function has failed.
        let warnings = run.results.iter().filter(|result| result.severity == "warning");
        notes.extend(warnings.map(|warning| warning.message.clone()));
        let Some(manifests) = outcome? else { return Ok(None) };
        if run.outputs != trial.composition.status.outputs {
            notes.push(format!("its outputs become {}", Value::from(run.outputs.clone())));
        }
        Ok(Some(Synthesized { run, manifests }))
    }

    fn has_new_image(&self, synthesizer: &Synthesizer) -> bool {
        let image = &synthesizer.spec.image;
        let old = self.old_synthesizers.get(&Key::of(&synthesizer.metadata).name);
        !image.is_empty() && old.is_some_and(|old| old.spec.image != *image)
    }

    async fn runtimes(&self, trial: &Trial<'_>) -> Runtimes<'_> {
        let clusters = Clusters {
            home: &self.home,
            targets: &self.targets,
            keys: &*self.keys,
            manager: &self.config.field_manager,
            preview: true,
        };
        Runtimes {
            timeout: self.config.run_timeout,
            pods: None,
            clusters: Some(clusters),
            files: None,
            local_commands: self.run_commands,
            chart_folders: self.chart_is_named_in_files(trial) && self.cluster_takes_chart_folders().await,
        }
    }

    /// Whether `rondo dev` runs the cluster. An installed Rondo refuses a chart that is a folder.
    async fn cluster_takes_chart_folders(&self) -> bool {
        let read_lease = async || {
            let Some(Key { namespace, name }) = self.config.leadership.as_ref().map(|one| &one.lease) else {
                return false;
            };
            let path = Path::collection("coordination.k8s.io/v1", "leases", namespace).named(name);
            let lease = self.home.get_metadata(&path).await.ok().flatten().unwrap_or_default();
            lease["metadata"]["annotations"][keys::CHART_FOLDERS] == "true"
        };
        *self.takes_chart_folders.get_or_init(read_lease).await
    }

    /// Only a chart that the author's own file names may be a folder of this machine. Somebody who can write to the
    /// cluster must not choose one, and a dry run merges what they wrote into the file's Synthesizer.
    fn chart_is_named_in_files(&self, trial: &Trial) -> bool {
        if trial.synthesizer.spec.helm.is_none() {
            return false;
        }
        let Some(index) = trial.synthesizer_source() else { return false };
        let Ok(as_written) = serde_json::from_value::<Synthesizer>(self.offline.object(index).clone()) else {
            return false;
        };
        let chart = |synthesizer: &Synthesizer| synthesizer.spec.helm.as_ref().map(|helm| helm.chart.clone());
        chart(&as_written) == chart(trial.synthesizer)
    }
}

fn awaits_inputs(composition: &Composition) -> bool {
    composition.status.hold.as_ref().is_some_and(|hold| hold.reason == reasons::MISSING_INPUTS)
}

fn not_synthesized(why: &str) -> String {
    format!("it is not synthesized: {why}")
}
