//! `rondo diff` previews what applying files, a rollback or a deletion would do to the cluster.

mod json;
mod text;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rondo_api::API_VERSION;
use rondo_api::messages::ObjectRef;
use rondo_config::Config;
use rondo_objects::identity::{self, Key};
use rondo_preview::{CompositionDiff, DeletedClaim, Diagnostic, Files, Preview, group_similar};
use rondo_reconcile::plan::Action;
use rondo_typed::member;

use crate::commands::render;
use crate::files::Manifest;
use crate::screen::{self, Format};
use crate::settings::{Defaults, Options};
use crate::{files, session};

/// The exit status when something would change.
const EXIT_CHANGES: u8 = 1;
/// The exit status when something would fail, or cannot be previewed.
pub const EXIT_ERROR: u8 = 2;
/// A preview of fewer Compositions is done before a progress bar could be read.
const MIN_COMPOSITIONS_FOR_BAR: usize = 20;

/// The settings of `rondo run` that a preview uses. The others are accepted, and left out of the help.
pub const SETTINGS: &[&str] = &[
    "config",
    "system-namespace",
    "composition-namespace",
    "composition-label-selector",
    "concurrency-limit",
    "pod-timeout",
    "function-memory-limit",
    "seal-secrets",
    "remote-kubeconfig",
    "field-manager",
    "drift",
    "prune-limit",
    "fail-open",
    "disable-ssa",
    "migrating-field-managers",
    "migrating-fields",
    "default-service-account",
    "no-cross-namespace-bindings",
    "no-cluster-scoped",
];

#[derive(clap::Args)]
pub struct Args {
    /// A file, a folder of them, or - for stdin; may be repeated
    #[arg(short, long = "filename", value_name = "PATH", required_unless_present_any = ["rollback", "delete"], num_args = 1..)]
    files: Vec<std::path::PathBuf>,
    /// Instead of files, show what `rondo rollout undo` would do to this Synthesizer's Compositions
    #[arg(long, value_name = "SYNTHESIZER", conflicts_with = "files")]
    rollback: Option<String>,
    /// The revision that it would go back to
    #[arg(long, value_name = "N", requires = "rollback", conflicts_with = "files")]
    to_revision: Option<i64>,
    /// Show what deleting the named Compositions, or the objects of the files, would take with it
    #[arg(long, conflicts_with = "rollback")]
    delete: bool,
    /// With --delete: Compositions, as NAME or NAMESPACE/NAME, or instances, as KIND/NAME
    #[arg(value_name = "NAME", requires = "delete")]
    names: Vec<String>,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Run the commands of Synthesizers, from the files or the cluster, on this machine and outside their images
    #[arg(long)]
    run_commands: bool,
    #[command(flatten)]
    kube: session::KubeFlags,
    #[command(flatten)]
    options: Options,
}

/// All that a preview has found.
#[derive(Default)]
struct Report {
    /// Says what is previewed, if that is a rollback or a deletion.
    heading: Option<String>,
    /// The objects that the files or the arguments name, each with what would be done to it.
    named_objects: Vec<(ObjectRef, Action)>,
    /// The volume claims that would be deleted with the named objects. Those of the Compositions are in `groups`.
    volumes: Vec<DeletedClaim>,
    /// The affected Compositions. Those in one group would change alike.
    groups: Vec<Vec<CompositionDiff>>,
}

impl Report {
    fn compositions(&self) -> impl Iterator<Item = &CompositionDiff> {
        self.groups.iter().flatten()
    }

    fn exit_code(&self) -> ExitCode {
        if self.compositions().any(|diff| !diff.errors.is_empty()) {
            return ExitCode::from(EXIT_ERROR);
        }
        if !self.named_objects.is_empty() || self.compositions().any(|diff| !diff.changes.is_empty()) {
            return ExitCode::from(EXIT_CHANGES);
        }
        ExitCode::SUCCESS
    }
}

/// A rollback to preview.
struct Rollback<'a> {
    synthesizer: &'a str,
    /// If this is not given, the revision is the one that `rondo rollout undo` would choose.
    to_revision: Option<i64>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let manifests = files::read(&args.files)?;
    session::run(async {
        // A preview never speaks to NATS.
        let config = args.options.config(args.kube.config().await?, "".into(), Defaults::PREVIEW).await?;
        let report = if args.delete {
            preview_delete(&config, &manifests, &args.names).await?
        } else {
            let rollback =
                args.rollback.as_deref().map(|synthesizer| Rollback { synthesizer, to_revision: args.to_revision });
            preview_apply(&config, &manifests, rollback, args.run_commands).await?
        };
        match args.output {
            Format::Text => screen::show(text::report(&report))?,
            Format::Json => screen::data(&format!("{:#}", json::report(&report)))?,
        };
        Ok(report.exit_code())
    })
}

async fn preview_apply(
    config: &Config,
    manifests: &[Manifest],
    rollback: Option<Rollback<'_>>,
    run_commands: bool,
) -> Result<Report> {
    let namespace = &config.cluster.default_namespace;
    let objects: Vec<_> = manifests.iter().map(|manifest| manifest.object.clone()).collect();
    let files = Files { manifests: &objects, offline: &render::offline_objects(manifests, namespace), namespace };
    let locate = |fault: &Diagnostic| render::locate_fault(manifests, fault, &fault.message);
    let mut preview = Preview::new(config, files, run_commands).await.map_err(|fault| anyhow!(locate(&fault)))?;
    let mut heading = None;
    if let Some(Rollback { synthesizer, to_revision }) = rollback {
        let revision = preview.roll_back(synthesizer, to_revision).await.map_err(|fault| anyhow!(fault.message))?;
        heading = Some(format!("A rollback of Synthesizer {synthesizer} to revision {revision}"));
    }

    let bar = progress_bar(preview.affected())?;
    let forecasts = preview.compositions().inspect(|_| bar.inc(1));
    let diffs = forecasts.map(|forecast| CompositionDiff::new(forecast, locate)).try_collect().await?;
    let named_objects = preview
        .written()
        .into_iter()
        .map(|(object, is_new)| (object, if is_new { Action::Created } else { Action::Updated }))
        .collect();
    Ok(Report { heading, named_objects, groups: group_similar(diffs), ..Default::default() })
}

async fn preview_delete(config: &Config, manifests: &[Manifest], names: &[String]) -> Result<Report> {
    ensure!(
        !manifests.is_empty() || !names.is_empty(),
        "--delete needs the name of a Composition or instance, or files"
    );
    let objects = objects_to_delete(config, manifests, names).await?;
    let mut preview = Preview::of_cluster(config).await.map_err(|fault| anyhow!(fault.message))?;
    let deletion = preview.delete(&objects).await.map_err(|fault| anyhow!(fault.message))?;
    for note in &deletion.notes {
        screen::warning(note);
    }

    let heading = if deletion.objects.is_empty() { "None of these objects exists" } else { "A deletion" };
    let mut diffs = Vec::new();
    for forecast in deletion.compositions {
        diffs.push(CompositionDiff::new(forecast, |fault| fault.message.clone())?);
    }
    Ok(Report {
        heading: Some(heading.into()),
        named_objects: deletion.objects.into_iter().map(|object| (object, Action::Deleted)).collect(),
        volumes: deletion.volumes,
        groups: group_similar(diffs),
    })
}

/// The objects of the files, and the named Compositions. For the Composition of an instance, that is the instance.
async fn objects_to_delete(config: &Config, manifests: &[Manifest], names: &[String]) -> Result<Vec<ObjectRef>> {
    let cluster = rondo_kube::connect(config.cluster.clone())?;
    let namespace = &config.cluster.default_namespace;
    let mut objects = Vec::new();
    for manifest in manifests {
        // The subject of a Patch is the object that it patches, which deleting the Patch does not delete.
        if !identity::is_patch(&manifest.object) {
            objects.push(identity::subject(&manifest.object, namespace));
        }
    }
    for name in names {
        ensure!(!name.is_empty(), "the name is empty");
        let composition = session::find_composition(&cluster, name, namespace).await?;
        let itself = identity::object(&identity::kind(API_VERSION, "Composition"), &Key::of(&composition.metadata));
        objects.push(member::object(&composition).unwrap_or(itself));
    }
    Ok(objects)
}

fn progress_bar(length: usize) -> Result<ProgressBar> {
    if length < MIN_COMPOSITIONS_FOR_BAR || !std::io::stdout().is_terminal() {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{pos}/{len} Compositions {wide_bar} {eta}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}
