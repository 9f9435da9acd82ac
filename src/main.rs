//! The `rondo` command.

mod cli;
mod commands;
mod files;
#[cfg(test)]
mod generated;
mod process;
mod screen;
mod session;
mod settings;

use std::io::Write;
use std::process::ExitCode;

use rondo_devcluster::Program;
use rondo_inspect::actions::OnComposition;

use self::cli::Command;
use self::commands::{
    approve, dev, diff, doctor, events, import, init, manifests, render, rollout, run, schema, setup, status, suspend,
    synthesize, ui,
};

/// Unlike the C library's allocator, mimalloc lets one stage reuse the memory that another has freed, and returns
/// unused memory to the system.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status for a bad flag or setting.
const EXIT_USAGE: u8 = 2;

fn main() -> ExitCode {
    let command = match cli::parse() {
        Ok(command) => command,
        Err(error) => {
            process::print_error(&error);
            return ExitCode::from(EXIT_USAGE);
        }
    };
    process::allow_many_open_files();
    if is_for_authors(&command) {
        install_helm_on_demand();
    }
    let error_status = error_status(&command);
    run_command(command).unwrap_or_else(|error| {
        process::print_error(&error);
        error_status
    })
}

/// Whether a command runs functions on an author's machine, where Rondo installs the programs that it needs.
fn is_for_authors(command: &Command) -> bool {
    matches!(command, Command::Dev(_) | Command::Render(_) | Command::Diff(_) | Command::Ui(_) | Command::Import(_))
}

fn install_helm_on_demand() {
    rondo_functions::chart::helm::install_with(|| {
        Program::Helm.locate(&|progress| {
            let _ = writeln!(std::io::stderr(), "{progress}");
        })
    });
}

/// The exit status if a command fails. `diff` and `rollout` cannot use 1, which is one of their answers.
fn error_status(command: &Command) -> ExitCode {
    match command {
        Command::Diff(_) => ExitCode::from(diff::EXIT_ERROR),
        Command::Rollout(_) => ExitCode::from(rollout::EXIT_ERROR),
        _ => ExitCode::FAILURE,
    }
}

fn run_command(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(*args),
        Command::Dev(args) => dev::run(args),
        Command::Init(args) => init::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Render(args) => render::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Status(args) => status::run(args),
        Command::Rollout(args) => rollout::run(args),
        Command::Approve(args) => approve::run(args),
        Command::Events(args) => events::run(args),
        Command::Synthesize(args) => synthesize::run(args),
        Command::Suspend(args) => suspend::run(args, OnComposition::Suspend),
        Command::Resume(args) => suspend::run(args, OnComposition::Resume),
        Command::Ui(args) => ui::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Import(source) => import::run(source),
        Command::Manifests(args) => manifests::run(&args),
        Command::Setup(args) => setup::run(args),
        Command::Completions { shell } => cli::completions(shell),
    }
}
