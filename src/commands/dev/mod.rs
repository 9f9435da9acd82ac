//! `rondo dev`: starts NATS, a private control plane and all four stages, applies the user's files, and keeps the
//! cluster in step with them. With `--kubeconfig` it borrows an existing cluster, in which it deletes nothing.

pub mod apply;
mod borrowed;
mod demo;
mod follow;
mod install;
mod pretend;
mod progress;
mod saves;
mod served;
mod survey;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use rondo_bus::{Address, Bus, Stage};
use rondo_devcluster::{ControlPlane, Nats, Programs};
use rondo_objects::words::count;
use rondo_ui::Server;

use self::apply::Inventory;
use self::follow::Follower;
use self::progress::Progress;
use crate::commands::ui;
use crate::session::EXIT_INTERRUPTED;
use crate::settings::{self, Defaults, Options, Runtime};
use crate::{files, process, screen};

/// Time enough for the watcher to give up its Lease.
const GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// A file to apply, a folder of them, or - for stdin; may be repeated
    #[arg(short, long = "filename", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    /// Show a few tenants being created and updated, and a canary catching a bad version
    #[arg(long, conflicts_with = "kubeconfig")]
    demo: bool,
    /// Exit when all is ready, with 0, or when it cannot become so
    #[arg(long)]
    once: bool,
    /// How long --once waits
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = settings::duration)]
    timeout: Duration,
    /// Use this cluster instead of a private one; no variable or config file stands in for this flag
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of that kubeconfig
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
    /// Where the web page listens, which must be on loopback
    #[arg(long, value_name = "IP:PORT", default_value = ui::ANY_PORT, conflicts_with = "once")]
    ui_addr: SocketAddr,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The events tell the story; the log would repeat it.
    process::log(if args.options.debug { "debug" } else { "error" });
    let manifests = files::read(&args.files)?;
    // Until the actors run, a signal simply ends the process, and the servers' guardians clear up.
    let private = args.kubeconfig.is_none();
    screen::heading(if private { "Starting Kubernetes and NATS" } else { "Starting NATS" });
    let programs = Programs::locate(&screen::note)?;
    let nats = Nats::start(&programs)?;
    let plane = private.then(|| ControlPlane::start(&programs, Default::default())).transpose()?;
    let file = plane.as_ref().map(ControlPlane::kubeconfig).or(args.kubeconfig.as_deref());
    actix::System::new().block_on(async {
        let kubeconfig = rondo_kube::Config::load(file, args.context.as_deref())?;
        let cluster = rondo_kube::connect(kubeconfig.clone())?;
        let defaults = Defaults { runtime: Runtime::Local, cooldown: Duration::ZERO, chart_folders: true };
        let config = args.options.config(kubeconfig, Address::from(nats.url()), defaults).await?;
        let bus = Bus::connect(&config.nats, config.names.clone(), "rondo-dev").await?;
        if !private {
            borrowed::check(&cluster, &config).await?;
        }
        install::crds(&cluster).await?;
        // In a borrowed cluster, a policy would refuse the Compositions of others, and outlive `dev`.
        if private {
            install::admission_policies(&cluster).await?;
            let server_version = cluster.survey(Duration::ZERO).await?.version.clone();
            actix::spawn(pretend::run(cluster.clone(), server_version));
        }
        let namespace = config.shard.namespace.as_ref().unwrap_or(&config.cluster.default_namespace);
        let mut inventory = Inventory::new(&cluster, namespace);
        let mut progress = Progress::start(&cluster, &bus, config.shard.clone(), args.timeout).await?;
        let mut interrupted = pin!(process::interruption()?);
        let page = if args.once { None } else { Some(Server::bind(args.ui_addr, config.clone()).await?) };
        let running = tokio::select! {
            running = rondo_actors::start(config, &Stage::ALL) => running?,
            () = &mut interrupted => return Ok(ExitCode::from(EXIT_INTERRUPTED)),
        };
        if let Some(file) = file {
            screen::note(&format!("export KUBECONFIG={}", file.display()));
        }
        screen::note(&format!("export NATS_URL={}", nats.url()));
        if let Some(page) = page {
            screen::note(&format!("The web page is at {}", page.url()));
            actix::spawn(page.serve());
        }

        let script = async {
            if args.demo {
                demo::play(&cluster, &mut progress).await?;
            }
            if args.once {
                progress.showing(inventory.apply(&manifests)).await?;
                let ready = progress.settle(inventory.is_seen()).await.context("not everything became ready")?;
                screen::heading(&format!("{ready} of {} ready", count(ready, "Composition")));
                return Ok(());
            }
            if private {
                screen::heading("Following. Use kubectl and rondo with the variables above; Ctrl-C ends it all");
            } else {
                screen::heading("Following. Ctrl-C stops Rondo, and leaves what it has applied");
            }
            progress.showing(Follower::new(&args.files, manifests, inventory, &bus, private).run()).await
        };
        let status = tokio::select! {
            result = script => result.map(|()| ExitCode::SUCCESS),
            () = &mut interrupted => Ok(if args.once { ExitCode::from(EXIT_INTERRUPTED) } else { ExitCode::SUCCESS }),
        };
        running.stop(if private { Duration::ZERO } else { GRACE }).await;
        status
    })
}
