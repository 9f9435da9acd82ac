//! Clears away what a run has left.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// Kills every descendant, and returns whether none is left. A process whose parent dies becomes the launcher's child,
/// so having no children is proof.
pub fn kill_descendants() -> bool {
    let began = Instant::now();
    while began.elapsed() < KILL_TIMEOUT {
        match wait(WaitOptions::NOHANG) {
            Err(Errno::CHILD) => return true,
            Ok(Some(_)) => {}
            _ => {
                for child in children() {
                    let _ = kill_process(child, Signal::KILL);
                }
                thread::sleep(Duration::from_millis(1));
            }
        }
    }
    false
}

fn children() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The parent is the second field after the program's name, which is in brackets and may hold any byte.
        let stat = String::from_utf8_lossy(&stat);
        let (_, after_name) = stat.rsplit_once(") ")?;
        let parent = after_name.split(' ').nth(1)?.parse().ok()?;
        (Pid::from_raw(parent) == Some(getpid())).then_some(pid)
    })
}

/// Empties a folder as far as it can. What stays is found as residue.
pub fn empty_folder(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let path = entry.path();
        if fs::remove_file(&path).is_err() {
            make_writable(&path);
            let _ = fs::remove_dir_all(&path);
        }
    }
}

fn make_writable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            let _ = fs::set_permissions(&path, Permissions::from_mode(0o700));
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}
