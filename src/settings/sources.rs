//! The flags of `rondo run` are settings: a flag overrides its `RONDO_*` variable, which overrides the `--config`
//! file. Another command that has one of them reads it the same way.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::error::ContextKind;
use clap::{Arg, ArgMatches, Args, Command};
use rondo_objects::words::closest;

use crate::commands::{diff, ui};
use crate::settings::Options;

/// These print an installation for another place, so the settings of this one must not get into that.
const INSTALLERS: [&str; 2] = ["manifests", "setup"];

fn flags(command: &Command) -> BTreeSet<String> {
    command.get_arguments().filter_map(Arg::get_long).map(String::from).collect()
}

pub fn settings(command: &Command) -> BTreeSet<String> {
    command.find_subcommand("run").map(flags).unwrap_or_default()
}

/// Changes each command that does something, at any depth of subcommands.
fn change_commands(command: Command, change: &impl Fn(Command) -> Command) -> Command {
    match command.has_subcommands() {
        _ if INSTALLERS.contains(&command.get_name()) => command,
        true => command.mut_subcommands(|subcommand| change_commands(subcommand, change)),
        false => change(command),
    }
}

/// Changes each flag that is a setting, in every command.
fn change_settings(command: Command, change: impl Fn(Arg, &str) -> Arg) -> Command {
    let settings = settings(&command);
    change_commands(command, &|command| {
        // `dev` writes to its cluster freely, so only its own command line may name one.
        let is_dev = command.get_name() == "dev";
        let applies = |flag: &&String| !is_dev || !["kubeconfig", "context"].contains(&flag.as_str());
        command.mut_args(|arg| match arg.get_long().and_then(|flag| settings.get(flag)).filter(applies) {
            Some(flag) => change(arg, flag),
            None => arg,
        })
    })
}

fn variable(flag: &str) -> String {
    format!("RONDO_{}", flag.to_uppercase().replace('-', "_"))
}

pub fn with_variables(mut command: Command) -> Command {
    let config = Arg::new("config").long("config").value_name("FILE").value_parser(clap::value_parser!(PathBuf));
    let config = config.help("A TOML file whose keys are the flags of `rondo run`").help_heading(None);
    let settings = settings(&command);
    command = change_commands(command, &|one| {
        let own = flags(&one);
        if own.contains("config") || own.is_disjoint(&settings) { one } else { one.arg(&config) }
    });
    let options = flags(&Options::augment_args(Command::new("")));
    for (name, more) in [("diff", &[][..]), ("ui", ui::SETTINGS)] {
        let idle = |flag: &str| options.contains(flag) && !diff::SETTINGS.contains(&flag) && !more.contains(&flag);
        let hide = |arg: Arg| if arg.get_long().is_some_and(idle) { arg.hide(true) } else { arg };
        command = command.mut_subcommand(name, |one| one.mut_args(hide));
    }
    change_settings(command, |arg, flag| {
        let own = variable(flag);
        // A customary variable, such as NATS_URL, serves when ours is not set.
        let customary = arg.get_env().is_some() && std::env::var_os(&own).is_none();
        if customary { arg } else { arg.env(own) }.hide_env_values(true)
    })
}

/// The variable that holds the value that clap has refused, if one does.
pub fn variable_at_fault(error: &clap::Error) -> Option<String> {
    let [flag, value] =
        [ContextKind::InvalidArg, ContextKind::InvalidValue].map(|kind| Some(error.get(kind)?.to_string()));
    let name = variable(flag?.strip_prefix("--")?.split([' ', '[', '=']).next()?);
    (std::env::var(&name).ok()? == value?).then_some(name)
}

/// The config file that the command was given.
pub fn file(matches: &ArgMatches) -> Option<PathBuf> {
    match matches.subcommand() {
        Some((_, subcommand)) => file(subcommand),
        None => matches.try_get_one::<PathBuf>("config").ok()?.cloned(),
    }
}

/// Makes the values of a TOML file the defaults.
pub fn with_file(command: Command, file: &Path) -> Result<Command> {
    let table =
        read(file, &settings(&command)).with_context(|| format!("cannot use the config file {}", file.display()))?;
    let plain = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    Ok(change_settings(command, |arg, flag| match table.get(flag) {
        Some(toml::Value::Array(items)) => arg.default_values(items.iter().map(plain)),
        Some(value) => arg.default_value(plain(value)),
        None => arg,
    }))
}

fn read(file: &Path, settings: &BTreeSet<String>) -> Result<toml::Table> {
    let text = std::fs::read_to_string(file)?;
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line =
            error.span().map_or(1, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
        anyhow!("line {line}: {}", error.message().replace('\n', "; "))
    })?;
    match table.keys().find(|key| !settings.contains(*key)) {
        None => Ok(table),
        Some(key) => match closest(key, settings.iter().map(String::as_str)) {
            Some(setting) => bail!("{key} is not a setting; did you mean {setting}?"),
            None => bail!("{key} is not a setting; the keys are the flags of `rondo run --help`"),
        },
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// The commands at any depth that have this flag, each with the variable that it reads.
    fn having(command: &Command, flag: &str) -> Vec<(String, Option<String>)> {
        let own = command.get_arguments().filter(|arg| arg.get_long() == Some(flag));
        let own = own.map(|arg| (command.get_name().into(), arg.get_env().map(|name| name.display().to_string())));
        own.chain(command.get_subcommands().flat_map(|subcommand| having(subcommand, flag))).collect()
    }

    #[test]
    fn every_command_that_reaches_a_cluster_reads_the_same_variables() {
        let command = with_variables(crate::cli::Command::command());
        for flag in ["context", "kubeconfig"] {
            let commands = having(&command, flag);
            assert!(["undo", "helm", "approve"].iter().all(|name| commands.iter().any(|(found, _)| found == name)));
            for (name, read) in commands {
                assert_eq!(read, (name != "dev").then(|| variable(flag)), "--{flag} of {name}");
            }
        }
    }
}
