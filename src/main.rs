//! The `rondo` command.

mod cli;
mod dev;
mod diff;
mod events;
mod files;
mod manifests;
mod options;
mod process;
mod render;
mod run;
mod screen;
mod session;
mod setup;
mod status;
mod synthesize;

use std::process::ExitCode;

use cli::Command;

/// The exit status for a bad flag or setting.
const USAGE: u8 = 2;

fn main() -> ExitCode {
    let fail = |error: anyhow::Error, status: u8| {
        process::complain(&error);
        ExitCode::from(status)
    };
    let result = match cli::parse() {
        Err(error) => return fail(error, USAGE),
        Ok(Command::Run(args)) => run::run(*args),
        Ok(Command::Dev(args)) => dev::run(args),
        Ok(Command::Render(args)) => render::run(args),
        Ok(Command::Diff(args)) => diff::run(args).or_else(|error| Ok(fail(error, diff::TROUBLE))),
        Ok(Command::Status(args)) => status::run(args),
        Ok(Command::Events(args)) => events::run(args),
        Ok(Command::Synthesize(args)) => synthesize::run(args),
        Ok(Command::Manifests(args)) => manifests::run(&args),
        Ok(Command::Setup(args)) => setup::run(args),
        Ok(Command::Completions { shell }) => cli::completions(shell),
    };
    result.unwrap_or_else(|error| process::complain(&error))
}
