//! `rondo dev`

mod apply;
mod demo;
mod progress;

use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use rondo_apply::cluster::{Cluster, load_config};
use rondo_bus::{Address, Bus, Stage};
use rondo_devcluster::{ControlPlane, Nats, Programs};

use self::progress::Progress;
use crate::files::{self, Manifest};
use crate::options::{self, Defaults, Options, Runtime};
use crate::session::INTERRUPTED;
use crate::{process, screen};

#[derive(clap::Args)]
pub struct Args {
    /// A file to apply, a folder of them, or - for stdin
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Show a few tenants being created, updated and pruned
    #[arg(long)]
    demo: bool,
    /// Exit when all is ready, with 0, or when it cannot become so
    #[arg(long)]
    once: bool,
    /// How long --once waits
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = options::duration)]
    timeout: Duration,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The events tell the story; the log would repeat it.
    process::log(if args.options.debug { "debug" } else { "error" });
    let manifests = files::read(&args.files)?;
    // Until the actors run, a signal simply ends the process, and the servers' guardians clear up.
    screen::heading("Starting Kubernetes and NATS");
    let programs = Programs::locate(&screen::note)?;
    let nats = Nats::start(&programs)?;
    let plane = ControlPlane::start(&programs, Default::default())?;
    actix::System::new().block_on(async {
        let mut interrupted = pin!(process::interruption()?);
        let (once, kubeconfig) = (args.once, load_config(Some(plane.kubeconfig()), None).await?);
        let cluster = Cluster::connect(kubeconfig.clone())?;
        let address = Address::from(nats.url());
        let config = args
            .options
            .config(
                kubeconfig,
                address,
                Defaults { runtime: Runtime::Local, cooldown: Duration::ZERO, chart_folders: true },
            )
            .await?;
        let bus = Bus::connect(&config.nats, config.names.clone(), "rondo-dev").await?;
        apply::install_crds(&cluster).await?;
        let running = rondo_actors::start(config, &Stage::ALL).await?;
        screen::note(&format!("export KUBECONFIG={}", plane.kubeconfig().display()));
        screen::note(&format!("export NATS_URL={}", nats.url()));

        let mut progress = Progress::start(&cluster, &bus, args.timeout).await?;
        let script = async {
            if args.demo {
                demo::play(&cluster, &mut progress).await?;
            }
            apply_and_follow(&cluster, &manifests, &mut progress, once).await
        };
        let status = tokio::select! {
            result = script => result.map(|()| ExitCode::SUCCESS),
            () = &mut interrupted => Ok(if once { ExitCode::from(INTERRUPTED) } else { ExitCode::SUCCESS }),
        };
        running.stop(Duration::ZERO).await;
        status
    })
}

async fn apply_and_follow(
    cluster: &Cluster,
    manifests: &[Manifest],
    progress: &mut Progress,
    once: bool,
) -> Result<()> {
    if !manifests.is_empty() {
        screen::heading(&format!("Applying {} object{}", manifests.len(), if manifests.len() == 1 { "" } else { "s" }));
        progress.showing(apply::apply(cluster, manifests)).await?;
    }
    if once {
        let ready = progress.settle(|_| true).await.context("not everything became ready")?;
        screen::heading(&format!("{ready} of {ready} Compositions ready"));
        return Ok(());
    }
    screen::heading("Following. Use kubectl and nats with the variables above; Ctrl-C ends it all");
    progress.showing(std::future::pending()).await
}
