//! `rondo manifests`

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Print only the CustomResourceDefinitions
    #[arg(long, required = true)]
    crds_only: bool,
}

pub fn run(_: &Args) -> Result<ExitCode> {
    let documents: Vec<String> = rondo_api::crds().iter().map(serde_saphyr::to_string).collect::<Result<_, _>>()?;
    match std::io::stdout().write_all(documents.join("---\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
