//! The launcher: a static program that an init container copies into a Synthesizer's pod. It has three commands:
//!
//! - `install` runs in the init container, and copies the launcher into a shared volume.
//! - `wait` is the first process of the function's container. It keeps the container alive for one session.
//! - `serve` is that session. The worker starts it over `pods/exec`, and sends it one run after another.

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
use std::{env, fs};

use rondo_launcher::INSTALLED_AS;

const USAGE: &str = "usage: install FOLDER | wait ADDRESS SECONDS | serve ADDRESS SECONDS SCRATCH...";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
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
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["install", folder] => {
            fs::copy(env::current_exe()?, Path::new(folder).join(INSTALLED_AS))?;
            Ok(())
        }
        ["wait", address, timeout] => {
            isolate_from_functions()?;
            anchor::wait(address, seconds(timeout)?)
        }
        ["serve", address, timeout, ref scratch @ ..] => {
            isolate_from_functions()?;
            let _anchor = anchor::hold(address)?;
            let scratch: Vec<PathBuf> = scratch.iter().map(PathBuf::from).collect();
            session::serve(seconds(timeout)?, &scratch)
        }
        _ => Err(io::Error::other(USAGE)),
    }
}

/// Functions run as the same user as the launcher. This keeps them out of its memory and descriptors, and makes it the
/// parent of any process that they leave behind.
#[cfg(target_os = "linux")]
fn isolate_from_functions() -> io::Result<()> {
    use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

#[cfg(not(target_os = "linux"))]
fn isolate_from_functions() -> io::Result<()> {
    Err(io::Error::other("it runs only on Linux"))
}
