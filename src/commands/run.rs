//! `rondo run` runs some or all of the stages, until a signal stops them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use rondo_bus::{Address, Sizes, Stage};
use rondo_telemetry::Telemetry;

use crate::process;
use crate::settings::monitoring::MonitoringFlags;
use crate::settings::nats::NatsFlags;
use crate::settings::{Defaults, Options, Runtime, non_empty_path};

/// How long the stages get to finish their work after a signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// The stages that this process runs
    #[arg(long, value_delimiter = ',', default_value = "watcher,synthesizer,slicer,applier")]
    roles: Vec<Stage>,
    /// The cluster that holds the Compositions [default: KUBECONFIG, ~/.kube/config, or the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<OsString>,
    /// The context of the kubeconfig
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    nats: NatsFlags,
    /// How many servers hold each stream that Rondo creates
    #[arg(long, value_name = "COUNT", default_value = "1", value_parser = clap::value_parser!(u8).range(1..=5))]
    nats_replicas: u8,
    /// The size limits of streams, such as events=1Gi,dead=8Mi [default: as much of 968Mi as fits]
    #[arg(long, value_name = "SIZES")]
    nats_max_bytes: Option<Sizes>,
    #[command(flatten)]
    monitoring: MonitoringFlags,
    /// What is to be logged about the arguments.
    #[arg(skip)]
    pub warnings: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    process::log_as(args.monitoring.log_format, if args.options.debug { "debug" } else { "info" });
    for warning in &args.warnings {
        tracing::warn!("{warning}");
    }
    let system = actix::System::new();
    let mut interrupted = pin!(system.block_on(async { process::interruption() })?);
    let config = system.block_on(async {
        let sizes = args.nats_max_bytes.unwrap_or_default();
        let nats = Address { replicas: args.nats_replicas, sizes, ..args.nats.address()? };
        let cluster = rondo_kube::Config::load(non_empty_path(args.kubeconfig).as_deref(), args.context.as_deref())?;
        let defaults = Defaults { runtime: Runtime::Pod, cooldown: Duration::from_secs(60), chart_folders: false };
        args.options.config(cluster, nats, defaults).await
    })?;
    let _telemetry = Telemetry::start(&args.monitoring.settings())?;
    system.block_on(async {
        // Sorted, and with each stage once.
        let roles = Vec::from_iter(BTreeSet::from_iter(args.roles));
        let running = tokio::select! {
            running = rondo_actors::start(config, &roles) => running?,
            () = &mut interrupted => return Ok(ExitCode::SUCCESS),
        };
        tracing::info!("running the {}", roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", "));
        interrupted.await;
        running.stop(SHUTDOWN_GRACE).await;
        Ok(ExitCode::SUCCESS)
    })
}
