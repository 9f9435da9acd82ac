//! The launcher: a static program that an init container drops into a synthesizer's pod.

mod anchor;
mod frames;
mod memory;
mod residue;
mod run;
mod session;
mod sweep;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

const USAGE: &str = "usage: install FOLDER | wait ADDRESS SECONDS | serve ADDRESS SECONDS SCRATCH...";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match dispatch(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "rondo-launcher: {error}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(arguments: &[String]) -> io::Result<()> {
    let seconds = |text: &str| text.parse().map(Duration::from_secs).map_err(io::Error::other);
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["install", folder] => {
            std::fs::copy(std::env::current_exe()?, Path::new(folder).join(rondo_launcher::INSTALLED_AS)).map(drop)
        }
        ["wait", address, patience] => {
            shield()?;
            anchor::wait(address, seconds(patience)?)
        }
        ["serve", address, patience, ref scratch @ ..] => {
            shield()?;
            let _anchor = anchor::hold(address)?;
            session::serve(seconds(patience)?, &Vec::from_iter(scratch.iter().map(PathBuf::from)))
        }
        _ => Err(io::Error::other(USAGE)),
    }
}

/// Functions run as the same user. This keeps them out of our memory and descriptors, and makes their orphans ours.
#[cfg(target_os = "linux")]
fn shield() -> io::Result<()> {
    use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

#[cfg(not(target_os = "linux"))]
fn shield() -> io::Result<()> {
    Err(io::Error::other("it runs only on Linux"))
}
