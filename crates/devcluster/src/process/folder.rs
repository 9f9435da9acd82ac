//! A private temporary folder with a guardian.

use std::env;
use std::fs::Permissions;
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Child;
use std::sync::Arc;

use tempfile::NamedTempFile;

use crate::error::{Doing, Error};

/// Waits for the end of its input, which comes when the last lease is closed, and then removes the folder.
const GUARDIAN: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1""#;
const MIN_TMPFS_BYTES: u64 = 1 << 30;

/// A folder that only this user can enter, removed once its owner and every process started in it have gone.
pub(crate) struct Folder {
    path: PathBuf,
    // Fields drop in order: the pipe must close before the guardian is awaited.
    lease: PipeWriter,
    _guardian: Awaited,
}

impl Folder {
    pub(crate) const PREFIX: &str = "rondo-";

    pub(crate) fn on_disk() -> Result<Arc<Folder>, Error> {
        Folder::inside(&env::temp_dir())
    }

    /// Prefers tmpfs, unless it is as small as a container's, which etcd's write-ahead log alone would fill.
    pub(crate) fn in_memory() -> Result<Arc<Folder>, Error> {
        let tmpfs = Path::new("/dev/shm");
        match rustix::fs::statvfs(tmpfs) {
            Ok(space) if space.f_bavail.saturating_mul(space.f_frsize) >= MIN_TMPFS_BYTES => {
                Folder::inside(tmpfs).or_else(|_| Folder::on_disk())
            }
            _ => Folder::on_disk(),
        }
    }

    pub(crate) fn inside(parent: &Path) -> Result<Arc<Folder>, Error> {
        let create = || {
            let folder = tempfile::Builder::new()
                .prefix(Folder::PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(path::absolute(parent)?)?;
            let (input, lease) = io::pipe()?;
            let guardian = super::guardian(GUARDIAN).arg(folder.path()).stdin(input).spawn()?;
            Ok(Arc::new(Folder { path: folder.keep(), lease, _guardian: Awaited(guardian) }))
        };
        create().doing(format!("creating a private folder in {}", parent.display()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file with mode 0600, atomically.
    pub(crate) fn write(&self, name: &str, contents: &str) -> Result<PathBuf, Error> {
        let path = self.path.join(name);
        let write = || {
            let mut file = NamedTempFile::new_in(&self.path)?;
            file.write_all(contents.as_bytes())?;
            Ok(file.persist(&path)?)
        };
        write().doing(format!("writing {}", path.display()))?;
        Ok(path)
    }

    /// A copy of the pipe to the guardian. The folder stays for as long as any process holds one open.
    pub(super) fn lease(&self) -> io::Result<PipeWriter> {
        self.lease.try_clone()
    }
}

/// A process that is waited for when this is dropped, so that the folder is gone by the time its `drop` returns.
struct Awaited(Child);

impl Drop for Awaited {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
