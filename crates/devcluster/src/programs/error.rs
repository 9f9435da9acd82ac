//! Why one copy of a program, or one way to install it, was passed over. The search collects these for its report.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use super::version::Version;

/// Why a file cannot serve as a program.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error(transparent)]
    Path(io::Error),
    #[error("running it with {}: {source}", arguments.join(" "))]
    VersionCommand { arguments: &'static [&'static str], source: VersionCommandError },
    #[error("no version in its answer {0:?}")]
    NoVersion(String),
    #[error("version {version} is older than {oldest}")]
    TooOld { version: Version, oldest: Version },
    #[error("version {version} is newer than kube-apiserver {api_server}")]
    TooNew { version: Version, api_server: Version },
}

/// Why a program did not print its version.
#[derive(Debug, thiserror::Error)]
pub(super) enum VersionCommandError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("{0}")]
    Failed(ExitStatus),
}

/// Why one route did not install a program.
#[derive(Debug, thiserror::Error)]
pub(super) enum InstallError {
    #[error("no {0} on PATH")]
    MissingTool(&'static str),
    #[error("creating {}: {source}", path.display())]
    CreateFolder { path: PathBuf, source: io::Error },
    #[error("running {tool}: {source}")]
    StartTool { tool: String, source: io::Error },
    #[error("{tool} failed ({status}): {log}")]
    ToolFailed { tool: String, status: ExitStatus, log: String },
    #[error("{tool} did not finish in {timeout:?}: {log}")]
    ToolTimedOut { tool: String, timeout: Duration, log: String },
    #[error("looking for the package: {0}")]
    FindPackage(#[source] io::Error),
    #[error("apt-get downloaded no package")]
    NoPackage,
    #[error("downloading {url}: {source}")]
    Download { url: String, source: Box<InstallError> },
    #[error("reading {file}: {source}")]
    ReadDownload { file: String, source: io::Error },
    #[error("{checksums} has no checksum for {file}")]
    NoChecksum { checksums: String, file: String },
    #[error("{url} has checksum {actual}, but {published} is published")]
    WrongChecksum { url: String, actual: String, published: String },
    #[error("making {file} executable: {source}")]
    MakeExecutable { file: String, source: io::Error },
    #[error("taking {program} from the package: {source}")]
    Extract { program: &'static str, source: io::Error },
    #[error(transparent)]
    Unusable(#[from] Unusable),
    /// The cache or the staging folder could not be written.
    #[error(transparent)]
    Storage(#[from] crate::Error),
}
