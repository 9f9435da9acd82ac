//! What would become of each Composition of a cluster if some files were applied.
//!
//! A preview has these steps:
//!
//! 1. [`overlay`] applies the files in dry runs, to learn what the cluster would hold.
//! 2. [`affected`] finds the Compositions that this would affect, and sorts them into rounds by their dependencies.
//! 3. For each Composition, [`synthesis`] runs the function if a synthesis would be owed.
//! 4. [`dry_run`] slices the output in memory, and has the applier reconcile it in dry runs.
//!
//! The preview of a rollout, a rollback or a [`deletion`] has no files, and chooses its Compositions in another way.

mod affected;
mod api_check;
mod composition;
mod deletion;
mod dry_run;
mod overlay;
mod redaction;
mod revisions;
mod side_effects;
mod synthesis;
mod volumes;

use std::cell::RefCell;
use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use rondo_api::StableVersion;
use rondo_api::messages::ObjectRef;
use rondo_cluster::Cluster;
use rondo_config::Config;
use rondo_inspect::records::{self, Histories, Synthesizers};
use rondo_objects::identity;
use rondo_schedule::rollout::{History, UndoRequest, undo_target};
use rondo_slices::keys::Keys;
use rondo_store::eno::LeftByEno;
use rondo_store::sealing;
use rondo_store::targets::Targets;
use serde_json::Value;
use tokio::sync::OnceCell;

pub use self::affected::CompositionAction;
use self::affected::{Affected, Candidate};
pub use self::composition::{CompositionPreview, ObjectChange};
pub use self::deletion::DeletionPreview;
use self::overlay::Overlay;
use self::side_effects::ReadersByInput;
pub use self::volumes::DeletedClaim;
use crate::{Diagnostic, FileObjects};

/// An author's files.
pub struct Files<'a> {
    /// The manifests as they were written.
    pub manifests: &'a [Value],
    /// Those manifests as `render` sees them, in the same order.
    pub offline: &'a FileObjects,
    /// The namespace of the manifests that name none.
    pub namespace: &'a str,
}

/// What decides the revision of a Composition that follows its Synthesizer's rollouts.
#[derive(Debug)]
enum Scenario {
    /// The files are applied, and any rollout that they start runs to its end.
    ApplyFiles,
    /// The Synthesizer is rolled back to this revision and these inputs.
    Rollback(StableVersion),
    /// This revision reaches every Composition.
    Rollout(i64),
}

/// A change to a cluster, and the Compositions that it affects.
pub struct Preview<'a> {
    config: &'a Config,
    home: Cluster,
    targets: Targets,
    keys: Arc<Keys>,
    left_by_eno: LeftByEno,
    /// Whether the commands of Synthesizers may be run on this machine.
    run_commands: bool,

    scenario: Scenario,
    /// The files as they were written.
    offline: &'a FileObjects,
    /// The files as the cluster would store them.
    overlay: Overlay,
    /// The Synthesizers as they are now.
    old_synthesizers: Synthesizers,
    /// The Synthesizers once the files are applied.
    synthesizers: Synthesizers,
    histories: Histories,
    /// The Compositions to preview. Each is in a later round than those that it depends on.
    rounds: Vec<Vec<Candidate>>,

    /// Stands for the UUID that each synthesis would get.
    synthesis_uuid: String,
    /// The Namespaces and CRDs of the files, and those that earlier rounds would create. Dry runs assume that they
    /// exist.
    promised_containers: RefCell<Vec<Value>>,
    /// This is filled when it is first needed, since that takes a list of all Compositions.
    readers: OnceCell<ReadersByInput>,
    /// Whether the cluster's Rondo renders a chart that is a folder. This too is filled when it is first needed.
    takes_chart_folders: OnceCell<bool>,
}

impl<'a> Preview<'a> {
    /// The preview of applying files. With `run_commands`, the commands of Synthesizers are run on this machine.
    pub async fn new(config: &'a Config, files: Files<'a>, run_commands: bool) -> Result<Self, Diagnostic> {
        let home =
            rondo_kube::connect(config.cluster.clone()).map_err(|error| Diagnostic::general(format!("{error:#}")))?;
        let overlay = Overlay::new(&home, &files).await?;
        let Affected { old_synthesizers, synthesizers, candidates } =
            affected::find(&home, &overlay, &config.shard).await?;
        let keys = sealing::peek(&home, &config.system_namespace)
            .await
            .map_err(|error| Diagnostic::general(format!("{error:#}")))?;
        // A user who may not read revisions gets an error only for a Composition that needs one.
        let histories = records::histories(&home).await.unwrap_or_default();

        let targets =
            Targets::new(home.clone(), config.remote.clone(), config.tenancy.clone(), rondo_kube::KubeconfigConnector);
        let is_container = |manifest: &&Value| identity::is_container(&identity::subject(manifest, "").kind);
        let containers = files.manifests.iter().filter(is_container).cloned().collect();
        Ok(Self {
            config,
            home,
            targets,
            keys: Arc::new(keys),
            left_by_eno: config.left_by_eno(),
            run_commands,
            scenario: Scenario::ApplyFiles,
            offline: files.offline,
            overlay,
            old_synthesizers,
            synthesizers,
            histories,
            rounds: affected::in_rounds(candidates),
            synthesis_uuid: uuid::Uuid::new_v4().to_string(),
            promised_containers: RefCell::new(containers),
            readers: OnceCell::new(),
            takes_chart_folders: OnceCell::new(),
        })
    }

    /// A preview with no files, and so far no Compositions. It runs no Synthesizer's command.
    pub async fn of_cluster(config: &'a Config) -> Result<Self, Diagnostic> {
        static NO_OBJECTS: FileObjects = FileObjects::EMPTY;
        Self::new(config, Files { manifests: &[], offline: &NO_OBJECTS, namespace: "" }, false).await
    }

    /// Makes this the preview of a Synthesizer's rollback, and returns the revision that it goes back to. Without `to`,
    /// that is the revision which `rondo rollout undo` would choose.
    pub async fn roll_back(&mut self, name: &str, to: Option<i64>) -> Result<i64, Diagnostic> {
        let Some(synthesizer) = self.synthesizers.get(name) else {
            return Err(Diagnostic::general(format!("Synthesizer {name} does not exist")));
        };
        let Some(state) = &synthesizer.status.rollout else {
            return Err(Diagnostic::general(format!("Synthesizer {name} has no spec.rollout")));
        };
        let no_history = History::default();
        let history = self.histories.get(name).unwrap_or(&no_history);
        let request = to.map_or(UndoRequest::Back, UndoRequest::Confirmed);
        let target = undo_target(state, history, request).map_err(Diagnostic::general)?;
        let revision = target.revision;

        self.select_compositions_of(name).await?;
        self.scenario = Scenario::Rollback(target);
        Ok(revision)
    }

    /// Makes this the preview of a revision reaching all the Compositions that follow their Synthesizer.
    pub async fn roll_out(&mut self, name: &str, revision: i64) -> Result<(), Diagnostic> {
        if self.histories.get(name).and_then(|history| history.get(revision)).is_none() {
            return Err(Diagnostic::general(format!("revision {revision} of Synthesizer {name} does not exist")));
        }
        self.select_compositions_of(name).await?;
        self.scenario = Scenario::Rollout(revision);
        Ok(())
    }

    async fn select_compositions_of(&mut self, synthesizer: &str) -> Result<(), Diagnostic> {
        let users = affected::users_of(&self.home, &self.config.shard, &self.synthesizers, synthesizer).await?;
        self.rounds = affected::in_rounds(users);
        Ok(())
    }

    /// The objects of the files that would be written, each with whether it is new.
    pub fn written(&self) -> Vec<(ObjectRef, bool)> {
        self.overlay.changed_objects().collect()
    }

    /// How many Compositions the change affects.
    pub fn affected(&self) -> usize {
        self.rounds.iter().map(Vec::len).sum()
    }

    /// A preview of each affected Composition, in any order.
    pub fn compositions(&self) -> impl Stream<Item = CompositionPreview> {
        stream::iter(&self.rounds).flat_map(move |round| {
            stream::iter(round)
                .map(move |candidate| self.preview_composition(candidate))
                .buffer_unordered(self.config.concurrency_limit)
        })
    }
}
