//! `rondo approve`

use std::io::Write as _;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use rondo_api::{Composition, Decision, Synthesizer};
use rondo_cluster::{Cluster, Path};
use rondo_inspect::actions::{self, Write};
use rondo_inspect::approval::Held;
use rondo_inspect::records;
use rondo_objects::identity::Key;
use rondo_objects::selector;
use rondo_store::records::Kind;

use crate::screen::{self, RED};
use crate::session::{self, KubeFlags};

#[derive(clap::Args)]
pub struct Args {
    /// The Composition, as NAME or NAMESPACE/NAME, or the instance, as KIND/NAME
    #[arg(required_unless_present = "synthesizer", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Decide for this Synthesizer's rollout, and for its Compositions in all namespaces, or in that of -n
    #[arg(long, value_name = "NAME", conflicts_with = "name", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    synthesizer: Option<String>,
    /// Release the objects instead, so that they stay in the cluster
    #[arg(long)]
    keep: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        let (cluster, namespace) = args.kube.connect().await?;
        let decision = if args.keep { Decision::Keep } else { Decision::Delete };
        match (&args.synthesizer, &args.name) {
            (Some(name), _) => {
                let synthesizers = records::synthesizers(&cluster, "").await?;
                let shown = synthesizers.get(name).ok_or_else(|| anyhow!("Synthesizer {name} does not exist"))?;
                let mut members: Vec<Composition> = records::list(&cluster, Path::all::<Composition>("")).await?;
                members.retain(|member| {
                    selector::pick_synthesizer(&member.spec.synthesizer, &synthesizers)
                        .is_ok_and(|picked| picked == shown)
                });
                let plan = |read: &Synthesizer| {
                    let held = Held::of_synthesizer(read, &members).within(args.kube.namespace());
                    held.plan(decision, &read.metadata)
                };
                decide(&cluster, shown, plan, &args).await
            }
            (None, name) => {
                let shown = session::composition(&cluster, name.as_deref().unwrap_or_default(), &namespace).await?;
                let plan = |read: &Composition| Held::of_composition(read).plan(decision, &read.metadata);
                decide(&cluster, &shown, plan, &args).await
            }
        }
    })
}

/// Lists what a write would decide about, asks, and makes it if it still decides about the same.
async fn decide<K: Kind>(
    cluster: &Cluster,
    shown: &K,
    plan: impl Fn(&K) -> Result<Write>,
    args: &Args,
) -> Result<ExitCode> {
    let key = Key::of(shown.meta());
    let subject = format!("{} {key}", K::kind(&()));
    let proposed = plan(shown).context(subject.clone())?;
    screen::show(&proposed.effect)?;
    for object in &proposed.objects {
        let line = if args.keep { screen::printable(object) } else { screen::paint(RED, object) };
        screen::show(format!("  {line}"))?;
    }
    if !args.yes {
        ensure!(agrees().await?, "nothing is approved; answer yes, or pass --yes");
    }
    let unchanged = |read: &K| {
        let write = plan(read)?;
        ensure!(write.patch == proposed.patch, "what is held has changed meanwhile; run the command again");
        Ok(write)
    };
    let done = actions::perform(cluster, &key, unchanged).await?;
    screen::show(screen::printable(&format!("{subject}: {done}")))?;
    Ok(ExitCode::SUCCESS)
}

/// On a thread of its own, so that Ctrl-C ends the command while it waits for the answer.
async fn agrees() -> Result<bool> {
    write!(std::io::stderr(), "Go ahead? [y/N] ")?;
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
    let answer = receiver.await?.transpose().context("cannot read the answer")?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
