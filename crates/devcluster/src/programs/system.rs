//! What this machine already has.

use std::env;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Found;
use super::error::{Unusable, VersionCommandError};
use super::version::{Need, Version};
use crate::process::poll;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads an environment variable. An empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The system and processor, as Go projects name them in releases.
pub(super) fn platform() -> (&'static str, &'static str) {
    let system = if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS };
    let processor = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    (system, processor)
}

/// The executables called `name` on `PATH`, then in the `sbin` beside each `bin`: Debian puts servers in `/usr/sbin`
/// and leaves that off users' `PATH`.
pub(super) fn on_path(name: &str) -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&variable("PATH").unwrap_or_default()).collect();
    let bins = folders.iter().filter(|folder| folder.ends_with("bin"));
    let sbins: Vec<_> = bins.map(|bin| bin.with_file_name("sbin")).collect();
    folders.extend(sbins);

    let mut found = Vec::new();
    for folder in folders {
        if let Ok(file) = path::absolute(folder.join(name))
            && is_executable(&file)
            && !found.contains(&file)
        {
            found.push(file);
        }
    }
    found
}

/// A command for the first executable of this name, if there is one.
pub(super) fn tool(name: &str) -> Option<Command> {
    on_path(name).first().map(Command::new)
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Runs the program to see whether it meets the need.
pub(super) fn examine(path: &Path, need: Need) -> Result<Found, Unusable> {
    let path = path::absolute(path).map_err(Unusable::Path)?;
    let arguments = need.program.version_arguments();
    let output = ask_version(&path, arguments).map_err(|source| Unusable::VersionCommand { arguments, source })?;
    let version = Version::find(&output).ok_or_else(|| Unusable::NoVersion(output.trim().into()))?;
    need.check(version)?;
    Ok(Found { path, version })
}

fn ask_version(path: &Path, arguments: &[&str]) -> Result<String, VersionCommandError> {
    let mut command = Command::new(path);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // Without this, etcd 3.4 on Arm will not even say its version.
    let (_, processor) = platform();
    command.env("ETCD_UNSUPPORTED_ARCH", processor);
    let mut child = command.spawn()?;
    let Some(status) = poll(VERSION_TIMEOUT, || child.try_wait().ok().flatten()) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(VersionCommandError::TimedOut(VERSION_TIMEOUT));
    };
    let mut output = String::new();
    if let Some(mut stdout) = child.stdout {
        stdout.read_to_string(&mut output)?;
    }
    if status.success() { Ok(output) } else { Err(VersionCommandError::Failed(status)) }
}
