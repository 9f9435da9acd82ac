//! Finds what a run has changed and sweeping cannot undo, such as a file in one of the image's volumes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What outlives a process without being a file, and what a function could set for us and so for the next one.
const TABLES: [&str; 4] = ["/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg", "/proc/self/limits"];
/// Writable mounts that hold no files of a function's.
const KERNEL: [&str; 6] = ["proc", "sysfs", "devpts", "cgroup", "cgroup2", "devtmpfs"];

/// The pod before its first run.
pub struct Baseline {
    scratch: Vec<PathBuf>,
    volumes: Vec<PathBuf>,
    state: State,
}

type State = BTreeMap<PathBuf, String>;

impl Baseline {
    pub fn take(scratch: &[PathBuf]) -> Self {
        let mut volumes = volumes(&String::from_utf8_lossy(&fs::read("/proc/self/mounts").unwrap_or_default()));
        volumes.retain(|volume| !scratch.contains(volume));
        Self { scratch: scratch.into(), state: state(&volumes), volumes }
    }

    /// Something that is not as it was, if anything is. It names nothing that a function named, which could be secret.
    pub fn residue(&self) -> Option<String> {
        let filled = |folder: &&PathBuf| fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        if let Some(folder) = self.scratch.iter().find(filled) {
            return Some(format!("files in {}", folder.display()));
        }
        let now = state(&self.volumes);
        let changed = |path: &&PathBuf| now.get(*path) != self.state.get(*path);
        let path = self.state.keys().chain(now.keys()).find(changed)?;
        Some(format!(
            "a change to {}",
            path.ancestors().find(|known| self.state.contains_key(*known)).unwrap_or(Path::new("/")).display()
        ))
    }
}

/// The writable mounts. Outside a container, where the root is writable, there is nothing to be gained by looking.
fn volumes(mounts: &str) -> Vec<PathBuf> {
    let writable = mounts.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        [_, place, kind, options, ..] if options.starts_with("rw") && !KERNEL.contains(&kind) => Some(unescape(place)),
        _ => None,
    });
    let writable: Vec<_> = writable.filter(|place| !place.starts_with("/proc") && !place.starts_with("/sys")).collect();
    if writable.iter().any(|place| place == Path::new("/")) { Vec::new() } else { writable }
}

/// The kernel writes a space or a backslash as a backslash and three octal digits.
fn unescape(place: &str) -> PathBuf {
    let mut parts = place.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (code, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.extend(u8::from_str_radix(code, 8));
        bytes.extend(rest.bytes());
    }
    OsString::from_vec(bytes).into()
}

fn state(volumes: &[PathBuf]) -> State {
    let mut state = State::from_iter(TABLES.map(|table| (table.into(), fs::read_to_string(table).unwrap_or_default())));
    for volume in volumes {
        let device = volume.symlink_metadata().map(|metadata| metadata.dev()).ok();
        let mut pending = vec![volume.clone()];
        while let Some(path) = pending.pop() {
            let Some(found) = path.symlink_metadata().ok().filter(|found| Some(found.dev()) == device) else {
                continue;
            };
            if found.is_dir() {
                pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            }
            // No process can set the time of the last change.
            if found.is_dir() || found.is_file() {
                state.insert(path, format!("{} {}.{}", found.size(), found.ctime(), found.ctime_nsec()));
            }
        }
    }
    state
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_writable_mounts_of_a_read_only_root_are_volumes() {
        let mounts = "overlay / overlay ro,relatime 0 0\nproc /proc proc rw 0 0\ntmpfs /proc/kcore tmpfs rw 0 0\n\
                      /dev/a /my\\040data ext4 rw,relatime 0 0\n/dev/a /etc/hosts ext4 ro 0 0\n";
        assert_eq!(volumes(mounts), [Path::new("/my data")]);
        assert!(volumes(&mounts.replace("overlay ro", "overlay rw")).is_empty());
    }

    #[test]
    fn a_new_file_deep_in_a_volume_is_residue() {
        let volume = tempfile::tempdir().unwrap();
        let deep = volume.path().join("a/b");
        fs::create_dir_all(&deep).unwrap();
        let volumes = vec![volume.path().to_owned()];
        let baseline = Baseline { scratch: vec![], state: state(&volumes), volumes };
        assert_eq!(baseline.residue(), None);
        fs::write(deep.join("secret"), "").unwrap();
        assert_eq!(baseline.residue(), Some(format!("a change to {}", deep.display())));
    }
}
