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

/// These commands set up an installation elsewhere, and the settings of this machine must not leak into it.
const INSTALLERS: [&str; 2] = ["manifests", "setup"];

fn flag_names(command: &Command) -> BTreeSet<String> {
    command.get_arguments().filter_map(Arg::get_long).map(String::from).collect()
}

/// The names of the settings, which are the long flags of `rondo run`.
pub fn setting_names(root: &Command) -> BTreeSet<String> {
    root.find_subcommand("run").map(flag_names).unwrap_or_default()
}

/// Applies `change` to each command that has no subcommands, at any depth, except to the [`INSTALLERS`].
fn change_commands(command: Command, change: &impl Fn(Command) -> Command) -> Command {
    if INSTALLERS.contains(&command.get_name()) {
        command
    } else if command.has_subcommands() {
        command.mut_subcommands(|subcommand| change_commands(subcommand, change))
    } else {
        change(command)
    }
}

/// Applies `change` to each flag that is a setting, in every command. `change` is also given the name of the flag.
fn change_settings(root: Command, change: impl Fn(Arg, &str) -> Arg) -> Command {
    let settings = setting_names(&root);
    change_commands(root, &|command| {
        let command_name = command.get_name().to_owned();
        command.mut_args(|arg| match arg.get_long().and_then(|flag| settings.get(flag)) {
            Some(flag) if !is_command_line_only(&command_name, flag) => change(arg, flag),
            _ => arg,
        })
    })
}

/// `dev` writes to its cluster freely, so no variable or config file may choose that cluster.
fn is_command_line_only(command: &str, flag: &str) -> bool {
    command == "dev" && matches!(flag, "kubeconfig" | "context")
}

fn variable_name(flag: &str) -> String {
    format!("RONDO_{}", flag.to_uppercase().replace('-', "_"))
}

/// Lets every command take its settings from variables, and name a config file.
pub fn with_variables(root: Command) -> Command {
    let root = add_config_flag(root);
    let root = hide_unused_options(root, "diff", diff::SETTINGS);
    let root = hide_unused_options(root, "ui", &[diff::SETTINGS, ui::SETTINGS].concat());
    change_settings(root, |arg, flag| read_from_variable(arg, flag).hide_env_values(true))
}

/// Adds `--config` to each command that has a setting and lacks that flag.
fn add_config_flag(root: Command) -> Command {
    let config = Arg::new("config")
        .long("config")
        .value_name("FILE")
        .value_parser(clap::value_parser!(PathBuf))
        .help("A TOML file whose keys are the flags of `rondo run`")
        .help_heading(None);
    let settings = setting_names(&root);
    change_commands(root, &|command| {
        let flags = flag_names(&command);
        let has_settings = !flags.is_disjoint(&settings);
        if has_settings && !flags.contains("config") { command.arg(&config) } else { command }
    })
}

/// Keeps the [`Options`] that a command accepts but does not use out of its help.
fn hide_unused_options(root: Command, command_name: &str, used: &[&str]) -> Command {
    let options = flag_names(&Options::augment_args(Command::new("")));
    let is_unused = |flag: &str| options.contains(flag) && !used.contains(&flag);
    root.mut_subcommand(command_name, |command| {
        command.mut_args(|arg| if arg.get_long().is_some_and(is_unused) { arg.hide(true) } else { arg })
    })
}

/// Has a flag read its `RONDO_*` variable. A customary variable, such as `NATS_URL`, serves while that one is not set.
fn read_from_variable(arg: Arg, flag: &str) -> Arg {
    let variable = variable_name(flag);
    let has_customary_variable = arg.get_env().is_some();
    if has_customary_variable && std::env::var_os(&variable).is_none() { arg } else { arg.env(variable) }
}

/// The variable that holds the value that clap has refused, if one does.
pub fn variable_at_fault(error: &clap::Error) -> Option<String> {
    // clap names the flag as it does in the usage, such as `--qps <RATE>` or `--debug[=<BOOL>]`.
    let usage = error.get(ContextKind::InvalidArg)?.to_string();
    let flag = usage.strip_prefix("--")?.split([' ', '[', '=']).next()?;
    let refused_value = error.get(ContextKind::InvalidValue)?.to_string();
    let variable = variable_name(flag);
    (std::env::var(&variable).ok()? == refused_value).then_some(variable)
}

/// The config file that the command was given.
pub fn config_file(matches: &ArgMatches) -> Option<PathBuf> {
    match matches.subcommand() {
        Some((_, subcommand)) => config_file(subcommand),
        None => matches.try_get_one::<PathBuf>("config").ok()?.cloned(),
    }
}

/// Makes the values of a TOML file the defaults of the settings.
pub fn with_config_file(root: Command, file: &Path) -> Result<Command> {
    let table = read_config_file(file, &setting_names(&root))
        .with_context(|| format!("cannot use the config file {}", file.display()))?;
    Ok(change_settings(root, |arg, flag| match table.get(flag) {
        Some(toml::Value::Array(items)) => arg.default_values(items.iter().map(to_flag_value)),
        Some(value) => arg.default_value(to_flag_value(value)),
        None => arg,
    }))
}

/// A TOML value as it would be written on the command line, where a string has no quotes.
fn to_flag_value(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn read_config_file(file: &Path, settings: &BTreeSet<String>) -> Result<toml::Table> {
    let text = std::fs::read_to_string(file)?;
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        anyhow!("line {line}: {}", error.message().replace('\n', "; "))
    })?;
    if let Some(key) = table.keys().find(|key| !settings.contains(*key)) {
        match closest(key, settings.iter().map(String::as_str)) {
            Some(setting) => bail!("{key} is not a setting; did you mean {setting}?"),
            None => bail!("{key} is not a setting; the keys are the flags of `rondo run --help`"),
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// The commands at any depth that have this flag, each with the variable that it reads.
    fn commands_with_flag(command: &Command, flag: &str) -> Vec<(String, Option<String>)> {
        let own = command.get_arguments().filter(|arg| arg.get_long() == Some(flag));
        let own = own.map(|arg| (command.get_name().into(), arg.get_env().map(|name| name.display().to_string())));
        own.chain(command.get_subcommands().flat_map(|subcommand| commands_with_flag(subcommand, flag))).collect()
    }

    #[test]
    fn every_command_that_reaches_a_cluster_reads_the_same_variables() {
        let command = with_variables(crate::cli::Command::command());
        for flag in ["context", "kubeconfig"] {
            let commands = commands_with_flag(&command, flag);
            assert!(["undo", "helm", "approve"].iter().all(|name| commands.iter().any(|(found, _)| found == name)));
            for (name, read) in commands {
                assert_eq!(read, (name != "dev").then(|| variable_name(flag)), "--{flag} of {name}");
            }
        }
    }
}
