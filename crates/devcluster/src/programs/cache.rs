//! Installed programs, kept as `<cache>/<platform>/<name>/<version>/<name>`.
//!
//! A file gets there by one rename, after it has run and reached the disk. So whatever is there is whole, and looking
//! it up takes no lock and runs nothing.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use super::version::{Need, Version};
use super::{Found, Program, system};
use crate::error::{Doing, Error};
use crate::process::Folder;

pub(super) struct Cache {
    pub(super) root: PathBuf,
}

impl Cache {
    pub(super) fn from_environment() -> Result<Cache, Error> {
        let base = base_folder().doing("choosing the cache folder")?;
        let (os, processor) = system::platform();
        Ok(Cache { root: base.join(format!("{os}-{processor}")) })
    }

    /// The newest copy that meets the need.
    pub(super) fn get(&self, need: Need) -> Option<Found> {
        let name = need.program.name();
        fs::read_dir(self.root.join(name))
            .ok()?
            .flatten()
            .filter_map(|entry| {
                let version = Version::find(entry.file_name().to_str()?)?;
                Some(Found { version, path: entry.path().join(name) })
            })
            .filter(|found| need.check(found.version).is_ok() && system::is_executable(&found.path))
            .max_by_key(|found| found.version)
    }

    /// Makes this the only installer until the file is closed, and clears away what an interrupted one left.
    pub(super) fn lock(&self, progress: &dyn Fn(&str)) -> Result<File, Error> {
        self.lock_and_clean(progress)
            .doing(format!("locking {} (RONDO_CACHE_DIR chooses another folder)", self.root.display()))
    }

    fn lock_and_clean(&self, progress: &dyn Fn(&str)) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        let file = File::create(self.root.join("lock"))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                progress("waiting for another install to finish");
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }

        for entry in fs::read_dir(&self.root)?.flatten() {
            let is_staging_folder = entry.file_name().to_string_lossy().starts_with(Folder::PREFIX);
            if is_staging_folder {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(file)
    }

    /// Moves in a program that is already on the cache's file system.
    pub(super) fn put(&self, program: Program, staged: Found) -> Result<Found, Error> {
        let folder = self.root.join(program.name()).join(staged.version.to_string());
        let path = folder.join(program.name());
        let put = || {
            File::open(&staged.path)?.sync_all()?;
            fs::create_dir_all(&folder)?;
            fs::rename(&staged.path, &path)
        };
        put().doing(format!("storing {}", path.display()))?;
        Ok(Found { path, ..staged })
    }
}

fn base_folder() -> io::Result<PathBuf> {
    if let Some(chosen) = system::variable("RONDO_CACHE_DIR") {
        return path::absolute(chosen);
    }
    if let Some(caches) = system::variable("XDG_CACHE_HOME") {
        return path::absolute(Path::new(&caches).join("rondo"));
    }
    let home = env::home_dir().ok_or_else(|| io::Error::other("there is no home folder; set RONDO_CACHE_DIR"))?;
    path::absolute(home.join(".cache/rondo"))
}
