//! Finds a program as a shell would.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{self, PathBuf};

use rustix::fs::{Access, access};

use crate::Error;

/// The search path of a worker that has no PATH.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The worker's PATH.
pub(crate) fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_else(|| OsString::from(DEFAULT_PATH))
}

/// The path of a program. It is absolute, because the child starts in another directory.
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
