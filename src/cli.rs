//! The command line. Flags override `RONDO_*` variables, which override the `--config` file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Arg, CommandFactory, FromArgMatches, Parser};

use crate::{dev, manifests, render, run};

/// A Kubernetes composition engine: write one Synthesizer, stamp out thousands of Compositions.
#[derive(Parser)]
#[command(name = "rondo", version)]
pub enum Command {
    /// Run the actors against a cluster and a NATS server
    #[command(after_help = "Examples:\n  rondo run\n  rondo run --roles applier --nats-url nats://nats:4222")]
    Run(run::Args),
    /// Run a private cluster, NATS and all actors on this machine
    #[command(after_help = "Examples:\n  rondo dev --demo\n  rondo dev -f tenants/ --once")]
    Dev(dev::Args),
    /// Synthesize from files, with no cluster
    #[command(after_help = "Examples:\n  rondo render -f examples/hello.yaml")]
    Render(render::Args),
    /// Print what installs Rondo
    #[command(after_help = "Example:\n  rondo manifests --crds-only | kubectl apply --server-side -f -")]
    Manifests(manifests::Args),
}

/// The commands that run actors, and so take settings from variables and a file.
const CONFIGURED: [&str; 2] = ["run", "dev"];

pub fn parse() -> Result<Command> {
    let mut command = Command::command();
    for name in CONFIGURED {
        command = command.mut_subcommand(name, |subcommand| subcommand.mut_args(with_variable));
    }
    let first_look = command.clone().get_matches();
    let file = first_look.subcommand().and_then(|(_, matches)| matches.try_get_one::<PathBuf>("config").ok()?);
    let matches = match file {
        Some(file) => with_defaults(command, file)
            .with_context(|| format!("cannot use the config file {}", file.display()))?
            .get_matches(),
        None => first_look,
    };
    Ok(Command::from_arg_matches(&matches)?)
}

fn with_variable(arg: Arg) -> Arg {
    let Some(flag) = arg.get_long() else { return arg };
    let own = format!("RONDO_{}", flag.to_uppercase().replace('-', "_"));
    // A customary variable, such as NATS_URL, serves when ours is not set.
    let name = if arg.get_env().is_some() && std::env::var_os(&own).is_none() { None } else { Some(own) };
    match name {
        Some(name) => arg.env(name),
        None => arg,
    }
    .hide_env_values(true)
}

/// Makes the values of a TOML file, whose keys are flags, the defaults.
fn with_defaults(mut command: clap::Command, file: &Path) -> Result<clap::Command> {
    let text = std::fs::read_to_string(file)?;
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line =
            error.span().map_or(1, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
        anyhow::anyhow!("line {line}: {}", error.message())
    })?;
    for (key, value) in table {
        let plain = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let values: Vec<String> =
            value.as_array().map_or_else(|| vec![plain(&value)], |items| items.iter().map(plain).collect());
        let mut known = false;
        for name in CONFIGURED {
            let flag = command
                .find_subcommand(name)
                .and_then(|found| found.get_arguments().find(|arg| arg.get_long() == Some(&key)));
            if let Some(id) = flag.map(|arg| arg.get_id().clone()) {
                known = true;
                command =
                    command.mut_subcommand(name, |found| found.mut_arg(id, |arg| arg.default_values(values.clone())));
            }
        }
        if !known {
            bail!("{key} is not a setting; the keys are the flags of `rondo run --help`");
        }
    }
    Ok(command)
}
