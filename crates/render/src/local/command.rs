//! Decides which program runs, and in what environment.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{self, Path, PathBuf},
    process::Command,
};

use rustix::fs::{Access, access};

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

/// The variables come from the composition's author, who must not choose what the synthesizer's command runs.
fn objection(name: &str, value: &str) -> Option<&'static str> {
    let well_formed =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !well_formed {
        Some("a name must be letters, digits and underscores, and not start with a digit")
    } else if matches!(name, "PATH" | "BASH_ENV" | "ENV") || name.starts_with("LD_") || name.starts_with("DYLD_") {
        Some("it would change what is executed")
    } else {
        value.contains('\0').then_some("its value holds a NUL character")
    }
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
