//! `rondo ui` serves the web page, which acts with the user's own credentials.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use rondo_ui::Server;

use crate::screen;
use crate::session::{self, KubeFlags};
use crate::settings::nats::NatsFlags;
use crate::settings::{Defaults, Options};

/// The settings of `rondo run` that the page uses, in addition to those that `rondo diff` uses.
pub const SETTINGS: &[&str] = &["subject-prefix", "leader-election", "leader-election-id", "leader-election-namespace"];
pub const ANY_PORT: &str = "127.0.0.1:0";

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.help("Show only this namespace [default: all]")))]
pub struct Args {
    /// Where to listen, which must be on loopback; with port 0 the system picks one
    #[arg(long, value_name = "IP:PORT", default_value = ANY_PORT)]
    addr: SocketAddr,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    nats: NatsFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        let cluster = args.kube.config().await?;
        let nats = args.nats.address()?;
        let mut config = args.options.config(cluster, nats, Defaults::PREVIEW).await?;
        config.shard.namespace = args.kube.namespace().or(config.shard.namespace);
        let server = Server::bind(args.addr, config).await?;
        screen::data(&server.url())?;
        screen::aside("Whoever has this address acts with your credentials. Ctrl-C ends it.");
        match server.serve().await {}
    })
}
