//! What would become of each Composition of a cluster if some files were applied.

use std::cell::RefCell;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Synthesizer, keys, reasons};
use rondo_cluster::Cluster;
use rondo_config::Config;
use rondo_functions::{Clusters, RunInputs, Runtimes};
use rondo_inspect::records::{self, Histories, Synthesizers};
use rondo_manifest::policy;
use rondo_objects::identity::{self, Key};
use rondo_objects::{kinds, meta, selector};
use rondo_reconcile::plan::Action;
use rondo_schedule::owed::{self, Surroundings, dispatch};
use rondo_schedule::rollout::{History, Rollout, Source, undo_target};
use rondo_slices::keys::Keys;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::{Run, Synthesized};
use rondo_status::inputs;
use rondo_store::eno::LeftByEno;
use rondo_store::sealing;
use rondo_store::targets::Targets;
use rondo_typed::member;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::affected::{self, Candidate, CompositionAction};
use super::dry_pass::Uncommitted;
use super::overlay::Overlay;
use super::synthesis::Trial;
use super::{DeletedClaim, Diagnostic, FileObjects, revisions};

/// Compositions by the inputs that they are bound to. A cluster-scoped input is there with and without a namespace.
pub(super) type Readers = std::collections::HashMap<identity::Identity, Vec<Key>>;

/// An author's files.
pub struct Files<'a> {
    /// The manifests as they were written.
    pub manifests: &'a [Value],
    /// The same, as `render` sees them.
    pub offline: &'a FileObjects,
    /// The namespace of those that name none.
    pub namespace: &'a str,
}

/// What would become of one Composition.
pub struct CompositionPreview {
    /// The Composition.
    pub composition: Key,
    /// The name that its author knows it by: its instance's, if it has one.
    pub known_as: Key,
    /// What the files do to it.
    pub action: CompositionAction,
    /// What would be done to its objects.
    pub changes: Vec<ObjectChange>,
    /// The claims that would go with those that are deleted.
    pub volumes: Vec<DeletedClaim>,
    /// What would fail, or cannot be previewed.
    pub faults: Vec<Diagnostic>,
    /// What would wait, and the function's warnings.
    pub notes: Vec<String>,
}

/// What would be done to one object.
pub struct ObjectChange {
    /// The object.
    pub object: ObjectRef,
    /// The action.
    pub action: Action,
    /// Whether it waits for `rondo approve`.
    pub held: bool,
    /// The object before, without secret values; null if there is nothing to show.
    pub before: Value,
    /// The object after, likewise.
    pub after: Value,
}

/// Files, and the Compositions that they bear on.
pub struct Preview<'a> {
    pub(super) config: &'a Config,
    pub(super) home: Cluster,
    pub(super) targets: Targets,
    pub(super) keys: Arc<Keys>,
    /// Stands for the UUID that each synthesis would get.
    pub(super) uuid: String,
    /// The Namespaces and CRDs of the files, and those that earlier rounds would create.
    pub(super) promised: RefCell<Vec<Value>>,
    pub(super) overlay: Overlay,
    pub(super) synthesizers: Synthesizers,
    pub(super) old_synthesizers: Synthesizers,
    pub(super) readers: OnceCell<Readers>,
    pub(super) left_by_eno: LeftByEno,
    pub(super) histories: Histories,
    /// The revision that is gone back to, if this is the preview of a rollback.
    pub(super) rollback: Option<i64>,
    /// The revision that is gone on to, if this is the preview of a rollout.
    pub(super) candidate: Option<i64>,
    offline: &'a FileObjects,
    pub(super) rounds: Vec<Vec<Candidate>>,
    run_commands: bool,
}

impl<'a> Preview<'a> {
    /// With `run_commands`, the commands of Synthesizers are run on this machine.
    pub async fn new(config: &'a Config, files: Files<'a>, run_commands: bool) -> Result<Self, Diagnostic> {
        let general = |error: &dyn std::fmt::Display| Diagnostic::new(None, "", format!("{error:#}"));
        let home = rondo_kube::connect(config.cluster.clone()).map_err(|error| general(&error))?;
        let overlay = Overlay::new(&home, files.manifests, files.offline, files.namespace).await?;
        let ([old_synthesizers, synthesizers], candidates) = affected::find(&home, &overlay, &config.shard).await?;
        let keys = sealing::peek(&home, &config.system_namespace).await.map_err(|error| general(&error))?;
        let container = |manifest: &&Value| identity::is_container(&identity::subject(manifest, "").kind);
        Ok(Self {
            targets: Targets::new(
                home.clone(),
                config.remote.clone(),
                config.tenancy.clone(),
                rondo_kube::KubeconfigConnector,
            ),
            keys: Arc::new(keys),
            uuid: uuid::Uuid::new_v4().to_string(),
            promised: RefCell::new(files.manifests.iter().filter(container).cloned().collect()),
            readers: OnceCell::new(),
            left_by_eno: config.left_by_eno(),
            // Whoever may not read them is told so where one is needed.
            histories: records::histories(&home).await.unwrap_or_default(),
            rollback: None,
            candidate: None,
            offline: files.offline,
            config,
            home,
            overlay,
            synthesizers,
            old_synthesizers,
            rounds: affected::in_rounds(candidates),
            run_commands,
        })
    }

    /// With no files, and so far no Compositions. It runs no Synthesizer's command.
    pub async fn of_cluster(config: &'a Config) -> Result<Self, Diagnostic> {
        static NOTHING: FileObjects = FileObjects::EMPTY;
        Self::new(config, Files { manifests: &[], offline: &NOTHING, namespace: "" }, false).await
    }

    /// Makes it the preview of a rollback: to this revision, or else to where `rondo rollout undo` goes. Returns that.
    pub async fn roll_back(&mut self, name: &str, to: Option<i64>) -> Result<i64, Diagnostic> {
        let fault = |why: String| Diagnostic::new(None, "", why);
        let synthesizer =
            self.synthesizers.get(name).ok_or_else(|| fault(format!("Synthesizer {name} does not exist")))?;
        let state = synthesizer
            .status
            .rollout
            .as_ref()
            .ok_or_else(|| fault(format!("Synthesizer {name} has no spec.rollout")))?;
        let target = undo_target(state, self.histories.get(name).unwrap_or(&History::default()), to)
            .map_err(|error| fault(error.to_string()))?;
        let members = affected::members(&self.home, &self.config.shard, &self.synthesizers, name).await?;
        (self.rollback, self.rounds) = (Some(target), affected::in_rounds(members));
        Ok(target)
    }

    /// Makes it the preview of a rollout: of a revision reaching all the Compositions that follow their Synthesizer.
    pub async fn roll_out(&mut self, name: &str, revision: i64) -> Result<(), Diagnostic> {
        if self.histories.get(name).and_then(|history| history.get(revision)).is_none() {
            return Err(Diagnostic::new(None, "", format!("revision {revision} of Synthesizer {name} does not exist")));
        }
        let members = affected::members(&self.home, &self.config.shard, &self.synthesizers, name).await?;
        (self.candidate, self.rounds) = (Some(revision), affected::in_rounds(members));
        Ok(())
    }

    /// What a Composition would be made from. What is to be said of that goes to `notes`.
    fn source(&self, composition: &Composition, synthesizer: &Synthesizer, notes: &mut Vec<String>) -> Source {
        let (name, none) = (Key::of(&synthesizer.metadata).name, History::default());
        let history = self.histories.get(&name).unwrap_or(&none);
        if let Some(target) = self.rollback.filter(|_| Rollout::follows(composition)) {
            let mut undone = synthesizer.clone();
            undone
                .status
                .rollout
                .iter_mut()
                .for_each(|state| (state.stable_revision, state.ended, state.uneven) = (target, state.number, false));
            return Source::of(composition, &undone.into(), history);
        }
        if self.candidate.is_some() && Rollout::follows(composition) {
            let mut pinned = composition.clone();
            pinned.spec.synthesizer.revision = self.candidate;
            return Source::of(&pinned, &synthesizer.clone().into(), history);
        }
        let (source, note) = revisions::foresee(composition, self.old_synthesizers.get(&name), synthesizer, history);
        notes.extend(note);
        source
    }

    /// The objects of the files that would be written, each with whether it is new.
    pub fn written(&self) -> Vec<(ObjectRef, bool)> {
        self.overlay.changed().collect()
    }

    /// How many Compositions the files bear on.
    pub fn affected(&self) -> usize {
        self.rounds.iter().map(Vec::len).sum()
    }

    /// A forecast for each of them, in any order.
    pub fn compositions(&self) -> impl Stream<Item = CompositionPreview> {
        let forecast = async |candidate: &Candidate| {
            let (composition, action) = (Key::of(&candidate.composition.metadata), candidate.action);
            let instance = member::object(&candidate.composition);
            let known_as = instance.map_or(composition.clone(), |one| Key::new(&one.namespace, &one.name));
            let (changes, volumes, faults, notes) = Default::default();
            let mut forecast = CompositionPreview { composition, known_as, action, changes, volumes, faults, notes };
            let conformed = self.conformed(candidate);
            if let Err(fault) = self.foresee(conformed.as_ref().unwrap_or(candidate), &mut forecast).await {
                forecast.faults.push(fault);
            }
            forecast
        };
        let width = self.config.concurrency_limit;
        stream::iter(&self.rounds).flat_map(move |round| stream::iter(round).map(forecast).buffer_unordered(width))
    }

    /// An instance's Composition with what the API of its revision gives it.
    fn conformed(&self, Candidate { composition: old, source, action }: &Candidate) -> Option<Candidate> {
        let synthesizer = member::crd_of(old).and(self.synthesizers.get(&old.spec.synthesizer.name))?;
        let mut composition = old.clone();
        member::conform(&mut composition, &self.source(old, synthesizer, &mut Vec::new()).synthesizer);
        *composition.metadata.generation.get_or_insert(0) += i64::from(composition.spec != old.spec);
        Some(Candidate { composition, source: *source, action: *action })
    }

    async fn foresee(&self, candidate: &Candidate, forecast: &mut CompositionPreview) -> Result<(), Diagnostic> {
        let (Candidate { composition, source, action }, mut mask) = (candidate, Mask::default());
        policy::of_composition(composition, self.config.prune_limit)
            .map_err(|malformed| Diagnostic::new(*source, &malformed.pointer(), &malformed))?;
        if composition.spec.suspend {
            forecast.notes.push("nothing is done until spec.suspend is unset".into());
            if *action != CompositionAction::Deleted {
                return Ok(());
            }
        }
        let output = match action {
            CompositionAction::Deleted => None,
            _ => self.synthesize(candidate, &mut mask, &mut forecast.notes).await?,
        };
        // Without a synthesis, new labels and annotations still earn the objects a pass.
        let current = composition.status.current_synthesis.as_ref();
        let passed = current.and_then(|current| current.progress.as_ref()).map(|progress| &progress.context);
        if output.is_some()
            || current.is_some()
                && (*action == CompositionAction::Deleted || passed != Some(&meta::context(composition)))
        {
            self.dry_pass(candidate, output, mask, forecast)
                .await
                .map_err(|error| Diagnostic::new(None, "", format!("{error:#}")))?;
        }
        let synthesizer = selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers);
        if current.is_some() && synthesizer.is_ok_and(|one| one.spec.rollout.is_some()) {
            let data = forecast.changes.iter().filter(|change| {
                change.action == Action::Created && kinds::is_data_itself(&change.object.kind, &change.after)
            });
            let kept = data.map(|change| {
                format!("a rollback would keep {} until its deletion is approved", identity::describe(&change.object))
            });
            forecast.notes.extend(Vec::from_iter(kept));
        }
        Ok(())
    }

    /// The output of the synthesis that would be owed, if one would be.
    async fn synthesize(
        &self,
        Candidate { composition, source, .. }: &Candidate,
        mask: &mut Mask,
        notes: &mut Vec<String>,
    ) -> Result<Option<Uncommitted>, Diagnostic> {
        let synthesizer = selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers)
            .map_err(|why| Diagnostic::new(*source, "/spec/synthesizer", why))?;
        let made_from = self.source(composition, synthesizer, notes);
        if let Some(missing) = &made_from.missing {
            return Err(Diagnostic::new(*source, "/spec/synthesizer", &missing.message));
        }
        let synthesizer = &*made_from.synthesizer;
        let trial = Trial { given: &self.overlay.given, composition, source: *source, synthesizer };
        let mut waits = |why: String| {
            notes.push(format!("it is not synthesized: {why}"));
            Ok(None)
        };
        // What lacks an input already is no fault of these files.
        let lacking = composition.status.hold.as_ref().is_some_and(|hold| hold.reason == reasons::MISSING_INPUTS);
        let found = match trial.inputs(Some(&self.home), &self.config.tenancy).await {
            Err(fault) if lacking && !self.overlay.changes(*source) => return waits(fault.message),
            found => found?,
        };
        let revisions: Vec<_> = found.iter().map(|input| inputs::revision_of(&input.key, &input.object)).collect();
        if let Some(why) = inputs::out_of_lockstep(&revisions, synthesizer, composition) {
            return waits(why);
        }
        let around = Surroundings {
            source: &made_from,
            inputs: &revisions,
            missing: Vec::new(),
            rewound: Vec::new(),
            blocked: None,
        };
        let Some(trigger) = owed::trigger(composition, &around) else {
            let deaf = meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) == Some("true");
            return if deaf { waits(format!("it has {}", keys::IGNORE_SIDE_EFFECTS)) } else { Ok(None) };
        };
        for input in &found {
            let object = identity::subject(&input.object, "");
            let given = trial.given.find(&object.kind, &Key::of_live(&input.object));
            given.into_iter().for_each(|(index, _)| mask.learn(&self.overlay.before[index]));
        }

        let old = self.old_synthesizers.get(&Key::of(&synthesizer.metadata).name);
        if old.is_some_and(|old| old.spec.image != synthesizer.spec.image) && !synthesizer.spec.image.is_empty() {
            notes
                .push(format!("this is what the command does on this machine; {} was not run", synthesizer.spec.image));
        }
        let (job, mut run) = (identity::job(composition, &self.uuid), Run::default());
        let given =
            RunInputs { inputs: found, generated: trial.generated(Some(&self.home), &self.config.tenancy).await? };
        let output = trial.call(&self.runtimes(&trial), &job, given, &mut run, mask).await;
        notes.extend(run.results.iter().filter(|one| one.severity == "warning").map(|one| one.message.clone()));
        if matches!(output, Ok(Some(_))) && run.outputs != composition.status.outputs {
            notes.push(format!("its outputs become {}", Value::from(run.outputs.clone())));
        }
        let Some(manifests) = output? else { return Ok(None) };
        let mut in_flight = composition.clone();
        dispatch(&mut in_flight, &made_from, trigger, &self.uuid, jiff::Timestamp::now());
        Ok(Some(Uncommitted { composition: in_flight, output: Synthesized { run, manifests } }))
    }

    /// Only what the author's own file says may read a folder here. Whoever can write to the cluster
    /// must not, and a dry run merges what they wrote into the file's Synthesizer.
    fn runtimes(&self, trial: &Trial) -> Runtimes<'_> {
        let own = trial.synthesizer_source().map(|index| self.offline.object(index).clone());
        let own = own.and_then(|own| serde_json::from_value::<Synthesizer>(own).ok()).map(|own| own.spec);
        let spec = &trial.synthesizer.spec;
        let chart = |spec: &rondo_api::SynthesizerSpec| spec.helm.as_ref().map(|helm| helm.chart.clone());
        let chart_folders = own.is_some_and(|own| chart(&own) == chart(spec));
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
            chart_folders,
        }
    }
}
