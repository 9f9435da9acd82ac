//! The scratch folder of one attempt to install.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use super::cache::Cache;
use super::error::InstallError;
use super::version::Need;
use super::{Found, system};
use crate::process::{Folder, Guarded};

/// How long a package manager or a download may take.
const TOOL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const LOG_LINES: usize = 5;

/// A folder inside the cache, so that a program can be moved from it into place by a rename.
pub(super) struct Staging(Arc<Folder>);

impl Staging {
    pub(super) fn new(cache: &Cache) -> Result<Staging, InstallError> {
        Ok(Staging(Folder::inside(&cache.root)?))
    }

    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn create_folder(&self, name: &str) -> Result<PathBuf, InstallError> {
        let path = self.path().join(name);
        fs::create_dir_all(&path).map_err(|source| InstallError::CreateFolder { path: path.clone(), source })?;
        Ok(path)
    }

    pub(super) fn write(&self, name: &str, contents: &str) -> Result<PathBuf, InstallError> {
        Ok(self.0.write(name, contents)?)
    }

    /// Runs a tool in this folder. A failure quotes the end of the tool's output.
    pub(super) fn run(&self, command: &Command) -> Result<(), InstallError> {
        let tool = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut process = Guarded::spawn(&tool, command, &self.0)
            .map_err(|source| InstallError::StartTool { tool: tool.clone(), source })?;
        let status = process.wait(TOOL_TIMEOUT);
        if status.is_some_and(|status| status.success()) {
            return Ok(());
        }

        // Indented to stand under its item in the list of attempts.
        let log = process.log_tail(LOG_LINES).replace('\n', "\n      ");
        match status {
            Some(status) => Err(InstallError::ToolFailed { tool, status, log }),
            None => Err(InstallError::ToolTimedOut { tool, timeout: TOOL_TIMEOUT, log }),
        }
    }

    /// Takes a program out of its package, and checks that it runs alone: the cache keeps nothing else of the package.
    pub(super) fn extract(&self, unpacked: &Path, need: Need) -> Result<Found, InstallError> {
        let program = need.program.name();
        let extracted = self.create_folder("extracted")?.join(program);
        link_or_copy(&unpacked.join(program), &extracted)
            .map_err(|source| InstallError::Extract { program, source })?;
        Ok(system::examine(&extracted, need)?)
    }
}

/// Follows `from` if it is a symbolic link, as it is in some packages.
fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    let file = fs::canonicalize(from)?;
    if fs::hard_link(&file, to).is_err() {
        fs::copy(&file, to)?;
    }
    Ok(())
}
