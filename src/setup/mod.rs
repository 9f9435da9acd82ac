//! `rondo setup`: steps that the manifests and the Compose file run in Rondo's image. They are not for users.

mod compose;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rondo_apply::cluster::{Cluster, Path, Verb, load_config};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::manifests::{Install, nats};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Create the missing Secrets of the bundled NATS server's users
    NatsSecrets(Box<Install>),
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
            Step::NatsSecrets(install) => nats_secrets(&install).await,
            Step::ComposeCredentials { volumes } => compose::credentials(&volumes),
            Step::ComposeInstall { volumes, api_port, nats_port } => {
                compose::install(&volumes, api_port, nats_port).await
            }
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// NATS would read one that begins with a digit as a number.
fn password() -> Result<String> {
    Ok(format!("p{}", rondo_devcluster::token()?))
}

async fn nats_secrets(install: &Install) -> Result<()> {
    let cluster = Cluster::connect(load_config(None, None).await?)?;
    for (user, _) in nats::users(&install.subject_prefix) {
        let name = nats::secret_name(install, user);
        let secret =
            json!({"metadata": {"name": name}, "stringData": {"NATS_USER": user, "NATS_PASSWORD": password()?}});
        let secrets = Path::collection("v1", "secrets", &install.system_namespace);
        match cluster.write::<IgnoredAny>(Verb::Create, &secrets, &secret).await {
            Err(error) if error.code() == 409 => {}
            other => drop(other.with_context(|| format!("cannot create the Secret {name}"))?),
        }
    }
    Ok(())
}
