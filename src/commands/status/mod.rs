//! `rondo status`

mod table;
mod tree;

use std::process::ExitCode;
use std::time::Duration;

use anstyle::Style;
use anyhow::{Result, bail};
use rondo_cluster::Cluster;
use rondo_inspect::status::{Row, Standing};

use crate::screen::{Format, GREEN, RED, YELLOW};
use crate::session::{self, KubeFlags, StageFlags, Stages};

/// No watch tells of the objects' health or of the stages, so they are looked at this often.
const LOOK: Duration = Duration::from_secs(5);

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
                let composition = session::composition(&cluster, name, &namespace).await?;
                tree::show(&cluster, &stages, composition, args.output, args.watch).await?;
            }
            None => {
                let namespace = if args.all_namespaces { "" } else { &namespace };
                table::show(&cluster, &stages, namespace, args.selector.as_deref(), args.output, args.watch).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn style(row: &Row) -> Style {
    match row.standing() {
        Standing::Ready => GREEN,
        Standing::Stalled => RED,
        _ => YELLOW,
    }
}

/// The names of the stages that do not run, and a sentence about each.
async fn missing(cluster: &Cluster, stages: &Stages) -> (Vec<&'static str>, Vec<String>) {
    stages.read(cluster).await.missing().map(|one| (one.stage.as_str(), one.absence())).unzip()
}
