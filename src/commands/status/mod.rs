//! `rondo status` shows many Compositions as a table, or one as a tree.

mod fleet;
mod single;
mod table;
mod tree;

use std::process::ExitCode;
use std::time::Duration;

use anstyle::Style;
use anyhow::{Result, bail};
use rondo_cluster::Cluster;
use rondo_inspect::status::{CompositionState, Row};

use crate::screen::{Format, GREEN, RED, YELLOW};
use crate::session::{self, KubeFlags, StageFlags, Stages};

/// How often `--watch` reads the health of the objects and the state of the stages, which no watch reports.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// One Composition, as NAME or NAMESPACE/NAME, or an instance, as KIND/NAME
    name: Option<String>,
    /// List the Compositions of all namespaces
    #[arg(short = 'A', long, conflicts_with_all = ["name", "namespace"])]
    all_namespaces: bool,
    /// List only the Compositions with these labels
    #[arg(short = 'l', long, conflicts_with = "name")]
    selector: Option<String>,
    /// Go on, and show each change
    #[arg(short, long)]
    watch: bool,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    stages: StageFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        let (cluster, namespace) = args.kube.connect().await?;
        let stages = args.stages.connect().await;
        match args.name.as_deref() {
            Some("") => bail!("the name is empty"),
            Some(name) => {
                let composition = session::find_composition(&cluster, name, &namespace).await?;
                single::show(&cluster, &stages, composition, args.output, args.watch).await?;
            }
            None => {
                let namespace = if args.all_namespaces { "" } else { &namespace };
                let selector = args.selector.as_deref().unwrap_or_default();
                if args.watch {
                    fleet::watch(&cluster, &stages, namespace, selector, args.output).await?;
                } else {
                    fleet::show(&cluster, &stages, namespace, selector, args.output).await?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// The colour in which the status of a Composition is shown.
fn status_style(row: &Row) -> Style {
    match row.state() {
        CompositionState::Ready => GREEN,
        CompositionState::Stalled => RED,
        _ => YELLOW,
    }
}

/// A stage that is known not to run.
struct MissingStage {
    name: &'static str,
    /// A sentence on what does not happen without the stage.
    consequence: String,
}

async fn missing_stages(cluster: &Cluster, stages: &Stages) -> Vec<MissingStage> {
    let pipeline = stages.read(cluster).await;
    pipeline.missing().map(|state| MissingStage { name: state.stage.as_str(), consequence: state.absence() }).collect()
}

fn stage_names(missing: &[MissingStage]) -> Vec<&'static str> {
    missing.iter().map(|stage| stage.name).collect()
}
