//! The command line.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::{
    approve, dev, diff, doctor, events, import, init, manifests, render, rollout, run, schema, status, suspend,
    synthesize, ui,
};
use crate::screen;
use crate::settings::{eno, sources};

/// A Kubernetes composition engine: write one Synthesizer, stamp out thousands of Compositions.
#[derive(Parser)]
#[command(name = "rondo", version, after_help = examples(&[
    ("dev --demo", "see it work, on a private cluster"),
    ("render -f app/", "what do these files make?"),
    ("diff -f app/", "what would they change?"),
    ("status -A", "what is not ready, and why?"),
    ("ui", "the same, in a browser"),
]))]
pub enum Command {
    /// Run Rondo's stages against a cluster and a NATS server
    #[command(args_override_self = true, after_help = examples(&[
        ("run", "all four stages"),
        ("run --roles applier --config rondo.toml", "one stage, with settings from a file"),
    ]))]
    Run(Box<run::Args>),
    /// Run a private cluster, NATS and all stages on this machine, and apply files as they are saved
    #[command(after_help = examples(&[
        ("dev --demo", "a few tenants, and a rollout"),
        ("dev -f app/", "apply a folder, and again at each save"),
        ("dev -f app/ --once", "exit with 0 if all becomes ready"),
        ("dev -f app/ --kubeconfig kind.yaml", "use a cluster that has no Rondo of its own"),
    ]))]
    Dev(dev::Args),
    /// Write a small Synthesizer with an API of its own, and an instance of that
    #[command(after_help = examples(&[
        ("init app/", "a web app"),
        ("init db/ --kind Database --chart ./postgresql", "an API for a chart"),
    ]))]
    Init(init::Args),
    /// Print JSON Schema, with which an editor checks and completes manifests
    #[command(after_help = examples(&[
        ("schema -f app/ > schema.json", "Rondo's kinds, and the APIs in a folder"),
        ("schema WebApp -f app/", "one kind"),
    ]))]
    Schema(schema::Args),
    /// Synthesize from files, with no cluster
    #[command(after_help = examples(&[
        ("render -f app/", "the objects of each Composition in a folder"),
        ("render -f synthesizer.yaml -f - -o json", "with the rest from stdin, as one List"),
    ]))]
    Render(render::Args),
    /// Show what would change if files were applied; exits 0 (nothing), 1 (changes) or 2 (error)
    #[command(after_help = examples(&[
        ("diff -f synthesizer.yaml", "across all of its Compositions"),
        ("diff -f app/ -o json", "for CI"),
        ("diff --rollback tenant", "what going back would do"),
        ("diff --delete webapp/shop", "what deleting it would take along"),
    ]))]
    Diff(diff::Args),
    /// Show how Compositions stand, and what they wait for
    #[command(after_help = examples(&[
        ("status -A", "a table of the fleet"),
        ("status -n shop web --watch", "one Composition's inputs and objects, as they change"),
        ("status webapp/shop", "the same for an instance"),
    ]))]
    Status(status::Args),
    /// Follow, approve, pause and undo the rollout of a Synthesizer
    #[command(after_help = examples(&[
        ("rollout status tenant --watch", "exit with 0 when it is complete"),
        ("rollout history tenant --diff 3 4", "what changed between two revisions?"),
        ("rollout undo tenant --to-revision 3", "go back, until there is a new revision"),
    ]))]
    Rollout(rollout::Args),
    /// Decide about deletions of data that Rondo holds back
    #[command(after_help = examples(&[
        ("approve -n shop web", "list what would go, ask, and delete it"),
        ("approve webapp/shop --keep", "release an instance's held objects instead"),
        ("approve --synthesizer tenant --yes", "for a rollout and all of its Compositions, without asking"),
    ]))]
    Approve(approve::Args),
    /// Follow the events on the bus
    #[command(after_help = examples(&[
        ("events", "of all Compositions"),
        ("events -n shop web -o json", "of one, as CloudEvents"),
        ("events --since 2h --no-follow", "what has happened?"),
    ]))]
    Events(events::Args),
    /// Ask for a new synthesis
    #[command(after_help = examples(&[
        ("synthesize -n shop web --wait", "exit with its outcome"),
        ("synthesize --synthesizer tenant", "for all of a Synthesizer's Compositions"),
    ]))]
    Synthesize(synthesize::Args),
    /// Stop all work on Compositions, and leave their objects as they are
    #[command(after_help = examples(&[("suspend -n shop web", "so that you can change its objects by hand")]))]
    Suspend(suspend::Args),
    /// Let suspended Compositions go on
    #[command(after_help = examples(&[("resume -n shop web", "Rondo repairs what was changed meanwhile")]))]
    Resume(suspend::Args),
    /// Serve a web page for the fleet, with your own credentials
    #[command(after_help = examples(&[
        ("ui", "open the address that it prints"),
        ("ui -n shop --addr 127.0.0.1:7700", "one namespace, on a port that you choose"),
    ]))]
    Ui(ui::Args),
    /// Check an installation, and say what to do about each fault; exits 1 if there is one
    #[command(after_help = examples(&[
        ("doctor", "the CRDs, rights, sealing key, NATS, stages, Lease and queues"),
        ("doctor --config rondo.toml -o json", "with the settings that Rondo runs with"),
    ]))]
    Doctor(doctor::Args),
    /// Print what takes over something that another tool has installed
    #[command(subcommand, after_help = examples(&[
        ("import helm db -n shop --chart postgresql --repo https://charts.example.com", ""),
    ]))]
    Import(import::Source),
    /// Print what installs Rondo
    #[command(after_help = examples(&[
        ("manifests | kubectl apply --server-side -f -", "install Rondo, with NATS"),
        ("manifests --inputs configmaps --outputs deployments.apps", "with fewer rights"),
        ("manifests --crds-only", "for a `rondo run` of your own"),
    ]))]
    Manifests(manifests::Args),
    /// Print the script that completes commands and flags in a shell
    #[command(after_help = examples(&[
        ("completions bash > ~/.local/share/bash-completion/completions/rondo", ""),
        ("completions fish > ~/.config/fish/completions/rondo.fish", ""),
    ]))]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Setup(crate::commands::setup::Args),
}

/// The section of a help text that lists example command lines, each with an optional comment.
fn examples(examples: &[(&str, &str)]) -> String {
    let width = examples.iter().map(|(line, _)| line.len()).max().unwrap_or(0);
    let mut text = screen::paint(screen::BOLD.underline(), "Examples:");
    for (line, comment) in examples {
        if comment.is_empty() {
            text += &format!("\n  rondo {line}");
        } else {
            text += &format!("\n  rondo {line:width$}  # {comment}");
        }
    }
    text
}

/// Parses the command, with its flags from the arguments, the environment and the config file.
pub fn parse() -> Result<Command> {
    let parser = sources::with_variables(Command::command());
    let eno::Translated { arguments, warnings } =
        eno::translate(std::env::args_os().collect(), &sources::setting_names(&parser));

    let mut matches = parser.clone().try_get_matches_from(&arguments).map_err(|error| usage_error(&error, None))?;
    // The arguments name the config file, so they are parsed a second time with its values as the defaults.
    if let Some(file) = sources::config_file(&matches) {
        let parser = sources::with_config_file(parser, &file)?;
        matches = parser.try_get_matches_from(&arguments).map_err(|error| usage_error(&error, Some(&file)))?;
    }

    let mut command = Command::from_arg_matches(&matches)?;
    if let Command::Run(args) = &mut command {
        args.warnings = warnings;
    }
    Ok(command)
}

/// Turns an error of clap into one that begins with the config file or variable at fault, if there is one.
///
/// clap also reports a request for help or for the version as an error. That is printed, and ends the process.
fn usage_error(error: &clap::Error, config_file: Option<&std::path::Path>) -> anyhow::Error {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let message = on_one_line(&error.render().to_string());
    let source = match config_file {
        Some(file) => Some(file.display().to_string()),
        None => sources::variable_at_fault(error),
    };
    match source {
        Some(source) => anyhow!("{source}: {message}"),
        None => anyhow!("{message}"),
    }
}

/// Puts clap's message on one line and drops the usage, since the last line of a process is often all that is read.
fn on_one_line(message: &str) -> String {
    let paragraphs: Vec<String> = message
        .split("\n\n")
        .take_while(|paragraph| !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more"))
        .map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    paragraphs.join("; ").trim_start_matches("error: ").to_owned()
}

/// Prints the completion script for a shell.
pub fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut sources::with_variables(Command::command()), "rondo", &mut script);
    screen::data(String::from_utf8_lossy(&script).trim_end())?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usage_error_keeps_its_tip_and_loses_the_usage() {
        let message = "error: no such\n  flag\n\n  tip: try --all\n\nUsage: rondo\n\nFor more information, try --help";
        assert_eq!(on_one_line(message), "no such flag; tip: try --all");
    }
}
