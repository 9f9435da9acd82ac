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

/// Unlike the C library's, it passes what one stage has freed on to the next, and gives it back to the system.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status for a bad flag or setting.
const USAGE: u8 = 2;

fn main() -> ExitCode {
    let fail = |error: anyhow::Error, status: u8| {
        process::complain(&error);
        ExitCode::from(status)
    };
    let command = cli::parse();
    // On an author's machine, Rondo installs what it needs.
    if matches!(command, Ok(Command::Dev(_) | Command::Render(_) | Command::Diff(_) | Command::Ui(_))) {
        rondo_functions::chart::helm::install_with(|| {
            Program::Helm
                .locate(&|progress| drop(writeln!(std::io::stderr(), "{progress}")))
                .map_err(|error| error.to_string())
        });
    }
    let result = match command {
        Err(error) => return fail(error, USAGE),
        Ok(Command::Run(args)) => run::run(*args),
        Ok(Command::Dev(args)) => dev::run(args),
        Ok(Command::Init(args)) => init::run(&args),
        Ok(Command::Schema(args)) => schema::run(&args),
        Ok(Command::Render(args)) => render::run(args),
        Ok(Command::Diff(args)) => diff::run(args).or_else(|error| Ok(fail(error, diff::TROUBLE))),
        Ok(Command::Status(args)) => status::run(args),
        Ok(Command::Rollout(args)) => rollout::run(args).or_else(|error| Ok(fail(error, rollout::TROUBLE))),
        Ok(Command::Approve(args)) => approve::run(args),
        Ok(Command::Events(args)) => events::run(args),
        Ok(Command::Synthesize(args)) => synthesize::run(args),
        Ok(Command::Suspend(args)) => suspend::run(args, OnComposition::Suspend),
        Ok(Command::Resume(args)) => suspend::run(args, OnComposition::Resume),
        Ok(Command::Ui(args)) => ui::run(args),
        Ok(Command::Doctor(args)) => doctor::run(args),
        Ok(Command::Import(source)) => import::run(source),
        Ok(Command::Manifests(args)) => manifests::run(&args),
        Ok(Command::Setup(args)) => setup::run(args),
        Ok(Command::Completions { shell }) => cli::completions(shell),
    };
    result.unwrap_or_else(|error| process::complain(&error))
}
