//! The `rondo` command.

mod cli;
mod dev;
mod files;
mod manifests;
mod options;
mod process;
mod render;
mod run;
mod screen;
mod session;

use std::process::ExitCode;

use cli::Command;

fn main() -> ExitCode {
    let result = cli::parse().and_then(|command| match command {
        Command::Run(args) => run::run(args),
        Command::Dev(args) => dev::run(args),
        Command::Render(args) => render::run(args),
        Command::Manifests(args) => manifests::run(&args),
    });
    result.unwrap_or_else(|error| process::complain(&error))
}
