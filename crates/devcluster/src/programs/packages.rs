//! Package managers, used without root and without installing anything on the system.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::error::InstallError;
use super::staging::Staging;
use super::system::tool;

/// The programs that can install from conda-forge, the fastest first.
pub(super) const CONDA: [&str; 3] = ["micromamba", "mamba", "conda"];

/// Settings for updating lists of our own. The system's hooks are for the system's lists, and some need root.
const PRIVATE_LISTS: &str = "\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::Languages \"none\";
";

/// Creates an environment with the package, and returns its folder of programs.
pub(super) fn conda(package: &str, staging: &Staging) -> Result<PathBuf, InstallError> {
    let mut conda = CONDA.into_iter().find_map(tool).ok_or(InstallError::MissingTool("conda"))?;
    let prefix = staging.path().join("environment");
    conda.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    // The environment is about to go, so keep it off the user's list.
    conda.arg(&prefix).arg(package).env("CONDA_REGISTER_ENVS", "false").env("MAMBA_REGISTER_ENVS", "false");
    staging.run(&conda)?;
    Ok(prefix.join("bin"))
}

/// Downloads and unpacks a Debian package, and returns its folder of programs.
pub(super) fn apt(package: &str, staging: &Staging) -> Result<PathBuf, InstallError> {
    let (Some(apt), Some(mut dpkg)) = (tool("apt-get"), tool("dpkg")) else {
        return Err(InstallError::MissingTool("apt-get and dpkg"));
    };
    let cache = format!("-oDir::Cache={}", staging.create_folder("cache")?.display());
    let apt_get =
        |arguments: &[&str]| staging.run(Command::new(apt.get_program()).args(["-q", &cache]).args(arguments));
    // The system's lists are empty in most containers, and may be too stale to download from.
    if apt_get(&["download", package]).is_err() {
        staging.create_folder("lists/partial")?;
        staging.write("apt.conf", PRIVATE_LISTS)?;
        let lists = format!("-oDir::State::Lists={}", staging.path().join("lists").display());
        // One broken source fails the update, though the package may come from another.
        let update = apt_get(&["-c", "apt.conf", &lists, "update"]);
        if let Err(download_error) = apt_get(&[&lists, "download", package]) {
            // If the update failed too, its error is the one that explains.
            update?;
            return Err(download_error);
        }
    }

    let deb = fs::read_dir(staging.path())
        .map_err(InstallError::FindPackage)?
        .flatten()
        .map(|entry| entry.path())
        .find(|path| path.extension().is_some_and(|extension| extension == "deb"))
        .ok_or(InstallError::NoPackage)?;
    let root = staging.create_folder("root")?;
    staging.run(dpkg.arg("-x").arg(deb).arg(&root))?;
    let sbin = root.join("usr/sbin");
    Ok(if sbin.is_dir() { sbin } else { root.join("usr/bin") })
}

/// Builds a Go module, and returns the folder that holds its program.
pub(super) fn go(module: &str, staging: &Staging) -> Result<PathBuf, InstallError> {
    let mut go = tool("go").ok_or(InstallError::MissingTool("go"))?;
    let bin = staging.create_folder("bin")?;
    staging.run(go.args(["install", module]).env("GOBIN", &bin).env("CGO_ENABLED", "0"))?;
    Ok(bin)
}
