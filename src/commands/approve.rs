//! `rondo approve` lists the deletions that Rondo holds back, asks, and records the decision.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use rondo_api::{Composition, Decision, Synthesizer};
use rondo_cluster::Cluster;
use rondo_inspect::actions::{self, Write};
use rondo_inspect::approval::Held;
use rondo_inspect::records;
use rondo_objects::identity::Key;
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
        if let Some(name) = &args.synthesizer {
            let synthesizers = records::synthesizers(&cluster, "").await?;
            let synthesizer = synthesizers.get(name).ok_or_else(|| anyhow!("Synthesizer {name} does not exist"))?;
            let compositions = session::compositions_using(&cluster, name, &synthesizers).await?;
            let plan = |current: &Synthesizer| {
                let held = Held::of_synthesizer(current, &compositions).within(args.kube.namespace());
                held.plan(decision, &current.metadata)
            };
            confirm_and_record(&cluster, synthesizer, plan, &args).await
        } else {
            let name = args.name.as_deref().unwrap_or_default();
            let composition = session::find_composition(&cluster, name, &namespace).await?;
            let plan = |current: &Composition| Held::of_composition(current).plan(decision, &current.metadata);
            confirm_and_record(&cluster, &composition, plan, &args).await
        }
    })
}

/// Lists the held objects, asks for confirmation, and records the decision on `target`.
///
/// `plan` gives the write that records it. The write is planned again from the current `target`, and is made only if it
/// has not changed, so that nobody approves an object that they were not shown.
async fn confirm_and_record<K: Kind>(
    cluster: &Cluster,
    target: &K,
    plan: impl Fn(&K) -> Result<Write>,
    args: &Args,
) -> Result<ExitCode> {
    let key = Key::of(target.meta());
    let subject = format!("{} {key}", K::kind(&()));
    let proposed = plan(target).context(subject.clone())?;
    screen::show(&proposed.effect)?;
    for object in &proposed.objects {
        let line = if args.keep { screen::printable(object) } else { screen::paint(RED, object) };
        screen::show(format!("  {line}"))?;
    }
    if !args.yes {
        ensure!(screen::ask_to_go_ahead().await?, "nothing is approved; answer yes, or pass --yes");
    }
    let plan_if_unchanged = |current: &K| {
        let write = plan(current)?;
        ensure!(write.patch == proposed.patch, "what is held has changed meanwhile; run the command again");
        Ok(write)
    };
    let done = actions::perform(cluster, &key, plan_if_unchanged).await?;
    screen::show(screen::printable(&format!("{subject}: {done}")))?;
    Ok(ExitCode::SUCCESS)
}
