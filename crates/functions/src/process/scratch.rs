//! A private folder that lasts for one run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, mem, thread};

use crate::offload;

const OWNER_ONLY: u32 = 0o700;

/// A folder that is removed when this is dropped. The path is empty once the removal is under way.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn create() -> io::Result<Self> {
        let permissions = Permissions::from_mode(OWNER_ONLY);
        let folder = tempfile::Builder::new().prefix("rondo-run-").permissions(permissions).tempdir()?;
        Ok(Self(folder.keep()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Removes the folder and, unlike a drop, waits for that. A folder that stays is no reason to fail the run.
    pub(crate) async fn remove(mut self) {
        let _ = offload::run(move |_| {
            remove(&mem::take(&mut self.0));
            Ok(())
        })
        .await;
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let path = mem::take(&mut self.0);
        if !path.as_os_str().is_empty() {
            let _ = thread::Builder::new().spawn(move || remove(&path));
        }
    }
}

fn remove(path: &Path) {
    // A process that was just killed may still finish a write, and some tools leave read-only folders.
    for pause in [0, 10, 100, 0] {
        match fs::remove_dir_all(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => make_writable(path),
            _ => return,
        }
        thread::sleep(Duration::from_millis(pause));
    }
}

fn make_writable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            let _ = fs::set_permissions(&path, Permissions::from_mode(OWNER_ONLY));
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}
