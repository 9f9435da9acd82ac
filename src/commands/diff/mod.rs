//! `rondo diff`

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
const CHANGES: u8 = 1;
/// The exit status when something would fail, or cannot be previewed.
pub const TROUBLE: u8 = 2;
/// A smaller fleet is done before a bar could be read.
const LARGE_FLEET: usize = 20;

/// The settings of `rondo run` that bear on a preview. The others are accepted, and left out of the help.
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

/// All that is shown.
#[derive(Default)]
struct Report {
    /// What is previewed, if that is not applying files.
    heading: Option<String>,
    /// What is done to the objects that were named.
    given: Vec<(ObjectRef, Action)>,
    /// The claims that go with those themselves.
    volumes: Vec<DeletedClaim>,
    groups: Vec<Vec<CompositionDiff>>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let manifests = files::read(&args.files)?;
    session::run(async {
        // A preview never speaks to NATS.
        let config = args.options.config(args.kube.config().await?, "".into(), Defaults::PREVIEW).await?;
        let rollback = args.rollback.as_deref().map(|name| (name, args.to_revision));
        let report = match args.delete {
            true => of_deleting(&config, &manifests, &args.names).await?,
            false => of_applying(&config, &manifests, rollback, args.run_commands).await?,
        };
        match args.output {
            Format::Text => screen::show(text::report(&report))?,
            Format::Json => screen::data(&format!("{:#}", json::report(&report)))?,
        };
        let fails = report.groups.iter().flatten().any(|outcome| !outcome.errors.is_empty());
        let changes = !report.given.is_empty() || report.groups.iter().flatten().any(|one| !one.changes.is_empty());
        Ok(if fails { TROUBLE } else { CHANGES * u8::from(changes) }.into())
    })
}

async fn of_applying(
    config: &Config,
    manifests: &[Manifest],
    rollback: Option<(&str, Option<i64>)>,
    run_commands: bool,
) -> Result<Report> {
    let namespace = &config.cluster.default_namespace;
    let objects: Vec<_> = manifests.iter().map(|manifest| manifest.object.clone()).collect();
    let files = Files { manifests: &objects, offline: &render::given(manifests, namespace), namespace };
    let locate = |fault: &Diagnostic| render::locate(manifests, fault, &fault.message);
    let mut preview = Preview::new(config, files, run_commands).await.map_err(|fault| anyhow!(locate(&fault)))?;
    let mut heading = None;
    if let Some((name, to)) = rollback {
        let target = preview.roll_back(name, to).await.map_err(|fault| anyhow!(fault.message))?;
        heading = Some(format!("A rollback of Synthesizer {name} to revision {target}"));
    }

    let bar = progress_bar(preview.affected())?;
    let forecasts = preview.compositions().inspect(|_| bar.inc(1));
    let outcomes = forecasts.map(|forecast| CompositionDiff::new(forecast, locate)).try_collect().await?;
    let given = preview
        .written()
        .into_iter()
        .map(|(object, new)| (object, if new { Action::Created } else { Action::Updated }));
    Ok(Report { heading, given: given.collect(), groups: group_similar(outcomes), ..Default::default() })
}

async fn of_deleting(config: &Config, manifests: &[Manifest], names: &[String]) -> Result<Report> {
    ensure!(
        !manifests.is_empty() || !names.is_empty(),
        "--delete needs the name of a Composition or instance, or files"
    );
    let (cluster, namespace) = (rondo_kube::connect(config.cluster.clone())?, &config.cluster.default_namespace);
    // For a Patch, `subject` would give its target.
    let given = manifests.iter().filter(|one| !identity::is_patch(&one.object));
    let mut objects = Vec::from_iter(given.map(|one| identity::subject(&one.object, namespace)));
    for name in names {
        ensure!(!name.is_empty(), "the name is empty");
        let composition = session::composition(&cluster, name, namespace).await?;
        let itself = identity::object(&identity::kind(API_VERSION, "Composition"), &Key::of(&composition.metadata));
        objects.push(member::object(&composition).unwrap_or(itself));
    }
    let mut preview = Preview::of_cluster(config).await.map_err(|fault| anyhow!(fault.message))?;
    let deletion = preview.delete(&objects).await.map_err(|fault| anyhow!(fault.message))?;
    deletion.notes.iter().for_each(|note| screen::warning(note));
    let outcomes =
        deletion.compositions.into_iter().map(|forecast| CompositionDiff::new(forecast, |fault| fault.message.clone()));
    Ok(Report {
        heading: Some(if deletion.objects.is_empty() { "None of these objects exists" } else { "A deletion" }.into()),
        given: deletion.objects.into_iter().map(|object| (object, Action::Deleted)).collect(),
        volumes: deletion.volumes,
        groups: group_similar(outcomes.collect::<Result<_>>()?),
    })
}

fn progress_bar(length: usize) -> Result<ProgressBar> {
    if length < LARGE_FLEET || !std::io::stdout().is_terminal() {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{pos}/{len} Compositions {wide_bar} {eta}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}
