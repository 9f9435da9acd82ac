//! The manual's page of commands and flags, from their help.

use std::collections::BTreeSet;

use clap::{Arg, Command, CommandFactory};

use super::table_row;
use crate::settings::sources;

const INTRODUCTION: &str = "# Flags

This page is generated from `rondo COMMAND --help`. Each flag of `rondo run` is also a [setting](../running.md#settings), with
a variable and a key in the config file. [Commands](../commands.md) explains more.
";

pub fn page() -> String {
    let root = sources::with_variables(crate::cli::Command::command());
    let settings = sources::setting_names(&root);
    let mut commands: Vec<_> = root.get_subcommands().collect();
    commands.sort_by_key(|command| command.get_name());

    let mut page = String::from(INTRODUCTION);
    for command in commands {
        page += &command_section("rondo", command, &settings);
    }
    page
}

/// The section for a command, followed by those for its subcommands.
fn command_section(parent: &str, command: &Command, settings: &BTreeSet<String>) -> String {
    if command.is_hide_set() {
        return String::new();
    }
    let name = format!("{parent} {}", command.get_name());
    let mut text = format!("\n## {name}\n\n{}.\n", command.get_about().unwrap());
    if let Some(after_help) = command.get_after_help() {
        let after_help = after_help.to_string();
        let (_heading, examples) = after_help.split_once(':').unwrap();
        text += &format!("\n```sh{}\n```\n", examples.replace("\n  ", "\n"));
    }

    // Settings under a heading are described once, for `run`.
    let is_repeated = |arg: &&Arg| {
        let is_setting = arg.get_long().is_some_and(|flag| settings.contains(flag));
        name != "rondo run" && is_setting && arg.get_help_heading().is_some()
    };
    let (repeated, own): (Vec<_>, Vec<_>) =
        command.get_arguments().filter(|arg| !arg.is_hide_set()).partition(is_repeated);
    text += &flag_tables(own);
    if !repeated.is_empty() {
        let names: Vec<_> = repeated.iter().map(|arg| format!("`--{}`", arg.get_long().unwrap())).collect();
        text += &format!("\nIt also takes these flags of [`rondo run`](#rondo-run): {}.\n", names.join(", "));
    }

    for subcommand in command.get_subcommands() {
        text += &command_section(&name, subcommand, settings);
    }
    text
}

/// A table for each heading of the help.
fn flag_tables(mut args: Vec<&Arg>) -> String {
    args.sort_by_key(|arg| arg.get_help_heading());
    let mut text = String::new();
    for group in args.chunk_by(|one, other| one.get_help_heading() == other.get_help_heading()) {
        if let Some(heading) = group[0].get_help_heading() {
            text += &format!("\n### {heading}\n");
        }
        text += "\n| Flag | Default | Meaning |\n|---|---|---|\n";
        text.extend(group.iter().map(|arg| flag_row(arg)));
    }
    text
}

fn flag_row(arg: &Arg) -> String {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let default_values: Vec<_> =
        arg.get_default_values().iter().map(|value| format!("`{}`", value.display())).collect();
    let default_values = default_values.join(", ");
    // A default that clap does not know is written at the end of the help, as `[default: ...]`.
    let (description, default) =
        help.strip_suffix(']').and_then(|help| help.split_once(" [default: ")).unwrap_or((&help, &default_values));

    let mut sentences = Vec::new();
    if !description.is_empty() {
        sentences.push(description.to_owned());
    }
    let choices: Vec<_> = arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    let is_boolean = choices.first().is_some_and(|first| first == "`true`");
    if !choices.is_empty() && !is_boolean {
        sentences.push(format!("One of {}", choices.join(", ")));
    }
    if let Some(variable) = arg.get_env().and_then(|name| name.to_str())
        && !variable.starts_with("RONDO_")
    {
        sentences.push(format!("`{variable}` sets it too"));
    }
    table_row(&[&format!("`{}`", flag_syntax(arg)), default, &sentences.join(". ")])
}

/// How a flag is written, such as `-o, --output FORMAT`.
fn flag_syntax(arg: &Arg) -> String {
    let mut words = Vec::new();
    if let Some(short) = arg.get_short() {
        words.push(format!("-{short},"));
    }
    if let Some(long) = arg.get_long() {
        words.push(format!("--{long}"));
    }
    if arg.get_action().takes_values()
        && let Some(value_names) = arg.get_value_names()
    {
        words.push(value_names.join(" "));
    }
    words.join(" ")
}
