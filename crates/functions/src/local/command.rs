//! Decides which program runs, and in what environment.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};

use super::variables::objection;
use crate::Error;

/// For a worker that has no PATH.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(super) fn build(words: &[String], variables: &[(String, String)], scratch: &Path) -> Result<Command, Error> {
    let (name, arguments) = words.split_first().ok_or(Error::EmptyCommand)?;
    for (name, value) in variables {
        if let Some(reason) = objection(name, value) {
            return Err(Error::Env { name: name.clone(), reason });
        }
    }
    let search_path = search_path();
    let mut command = Command::new(locate(name, &search_path)?);
    command.args(arguments).current_dir(scratch).env_clear();
    command.env("PATH", search_path).env("HOME", scratch).env("TMPDIR", scratch).envs(variables.iter().cloned());
    Ok(command)
}

pub(crate) fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_else(|| OsString::from(DEFAULT_PATH))
}

/// The path is absolute, because the child starts in another directory.
pub(crate) fn locate(name: &str, search_path: &OsStr) -> Result<PathBuf, Error> {
    let found = if name.contains('/') {
        PathBuf::from(name)
    } else {
        env::split_paths(search_path)
            .map(|folder| folder.join(name))
            .find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
            .ok_or_else(|| Error::NotFound(name.into()))?
    };
    path::absolute(found).map_err(Error::worker("find its own directory"))
}
