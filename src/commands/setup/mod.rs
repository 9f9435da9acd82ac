//! `rondo setup`: steps that the manifests and the Compose file run in Rondo's image. They are not for users.

mod compose;
mod nats;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::commands::manifests::Install;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: SetupStep,
}

#[derive(clap::Subcommand)]
enum SetupStep {
    /// Create the missing Secrets of the bundled NATS server's users
    NatsSecrets {
        #[command(flatten)]
        install: Box<Install>,
        /// Where the server's certificate and key are left
        #[arg(long, default_value = crate::commands::manifests::nats::TLS_FOLDER)]
        tls_folder: PathBuf,
    },
    /// Write the credentials of the Compose services, unless they exist
    ComposeCredentials { volumes: PathBuf },
    /// Wait for Compose's API server, install Rondo's CRDs and roles, and write the kubeconfigs
    ComposeInstall {
        volumes: PathBuf,
        /// The API server's port on the host
        #[arg(long)]
        api_port: u16,
        /// NATS's port on the host
        #[arg(long)]
        nats_port: u16,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::process::log("info");
    actix::System::new().block_on(async {
        match args.step {
            SetupStep::NatsSecrets { install, tls_folder } => nats::secrets(&install, &tls_folder).await,
            SetupStep::ComposeCredentials { volumes } => compose::credentials(&volumes),
            SetupStep::ComposeInstall { volumes, api_port, nats_port } => {
                compose::install(&volumes, api_port, nats_port).await
            }
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// A random password. It begins with a letter, because NATS would read a leading digit as the start of a number.
fn password() -> Result<String> {
    Ok(format!("p{}", rondo_devcluster::token()?))
}
